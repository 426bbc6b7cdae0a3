"""Libraries replace and override Paddle's members, and reach others by private paths."""

import oars


def test_a_layer_converts_parameters_whose_to_was_replaced(monkeypatch):
    def to(self, device=None, dtype=None):
        oars.Tensor._to(self, device, dtype, None)
        return self

    monkeypatch.setattr(oars.framework.io.EagerParamBase, "to", to, raising=False)
    assert oars.nn.Linear(1, 1).to(dtype="float64").weight.dtype == oars.float64


def test_a_replaced_to_converts_only_floats(monkeypatch):
    def to(self, device=None, dtype=None):
        return self._to_impl(device=device, dtype=dtype, floating_only=True)

    monkeypatch.setattr(oars.nn.Layer, "to", to)
    layer = oars.nn.Sequential(oars.nn.Linear(1, 1))
    layer.register_buffer("count", oars.zeros([1], "int64"))
    assert layer.to("cpu", "float64")[0].weight.dtype == oars.float64
    assert layer.to(dtype="int32").count.dtype == oars.int64
    layer._to_impl(dtype="float16", include_sublayers=False)
    assert layer[0].weight.dtype == oars.int32


def test_a_library_keeps_hooks_of_its_own():
    hooks, options = {}, {}
    make = oars.nn.layer.layers.HookRemoveHelper
    first, second = make(hooks, extra_hook_dict=options), make(hooks)
    hooks |= {first._hook_id: abs, second._hook_id: len}
    options[first._hook_id] = True
    first.remove()
    assert ([*hooks.values()], options) == ([len], {})


def test_the_generator_by_its_private_path():
    state, first = oars.core.default_cpu_generator().get_state(), oars.rand([2])
    oars.base.libpaddle.default_cpu_generator().set_state(state)
    assert oars.rand([2]).tolist() == first.tolist()


def test_a_cleared_tensor_holds_nothing_and_its_views_keep_theirs():
    x = oars.ones([2])
    view, digest = x[:], x._md5sum()
    assert x._is_initialized()
    x._clear_data()
    assert not x._is_initialized()
    assert (view._numel(), view._md5sum()) == (2, digest)


def test_a_transformer_finds_an_activation_that_was_added(monkeypatch):
    monkeypatch.setattr(oars.nn.functional, "cube", cube := lambda x: x**3, raising=False)
    assert oars.nn.TransformerEncoderLayer(2, 1, 2, activation="cube").activation is cube


def test_an_embedding_takes_its_padding_later():
    layer = oars.nn.Embedding(2, 1)
    layer.padding_idx = 1
    assert layer(oars.to_tensor([1])).item() == 0


def test_a_subclass_of_adam_writes_its_powers_by_slices():
    class Counting(oars.optimizer.AdamW):
        def _append_optimize_op(self, block, param_and_grad):
            power = self._get_accumulator_master(self._beta1_pow_acc_str, param_and_grad[0])
            power[:] = power[:] * 0.5

    weight = oars.create_parameter([1], "float32")
    weight.sum().backward()
    optimizer = Counting(beta1=0.5, parameters=[weight])
    optimizer.step()
    assert optimizer.state_dict()[f"{weight.name}_beta1_pow_acc_0"].tolist() == [0.25]
