import copy
import pickle
import subprocess
import sys

import numpy as np
import pytest
from oars.utils import unique_name

import oars
from oars import nn


class Net(nn.Layer):
    def __init__(self):
        super().__init__()
        self.inner = nn.Linear(2, 3, oars.ParamAttr(learning_rate=0.5))
        self.register_buffer("count", oars.to_tensor([2**40]))
        self.scale = oars.ones([1])

    def forward(self, x, shift=0):
        return self.inner(x) * self.scale + shift


def test_loading_passes_over_a_state_dict_of_the_users():
    class Trimmed(oars.nn.Linear):
        def state_dict(self):
            return {"bias": self.bias}

    layer = Trimmed(1, 1)
    assert layer.set_state_dict({"weight": oars.ones([1, 1]), "bias": oars.ones([1])}) == ([], [])
    assert layer(oars.ones([1])).item() == 2


def test_a_plain_tensor_is_a_buffer_that_is_not_saved():
    net = Net()
    assert list(net.state_dict()) == ["count", "inner.weight", "inner.bias"]
    assert net.to_static_state_dict()["scale"] is net.get_buffer("scale")
    with pytest.raises(TypeError, match="scale must be a Tensor"):
        net.scale = 2
    net.scale = nn.Parameter(oars.ones([1]))
    assert "scale" in net.state_dict()


def test_automatic_names():
    with unique_name.guard():
        first, second = Net(), Net()
        assert first.create_tensor().name == "net_0._generated_var_0"
    assert [each.name for each in second.parameters()] == ["linear_1.w_0", "linear_1.b_0"]


def test_paths():
    net, other = nn.Sequential(Net()), nn.Linear(1, 1)
    net.set_sublayer("0.inner", other, strict=True)
    assert net.get_parameter("0.inner.bias") is other.bias
    assert [name for name, _ in net.named_modules()] == ["", "0", "0.inner"]
    with pytest.raises(AttributeError, match="Net has no Layer 'outer'"):
        net.set_sublayer("0.outer", other, strict=True)
    with pytest.raises(KeyError, match="no dot"):
        net.register_buffer("a.b", None)


def test_hooks_run_in_order_and_may_replace_values():
    net, x = Net(), oars.zeros([2])
    net.register_forward_pre_hook(lambda _, args, kw: (args, {"shift": 1}), with_kwargs=True)
    net.register_forward_post_hook(lambda _, args, out: out * 2)
    handle = net.register_forward_hook(lambda _, args, kw, out: out + kw["shift"], True, True)
    assert net(x).tolist() == [4, 4, 4]
    handle.remove()
    assert net(x).tolist() == [2, 2, 2]


def test_only_always_call_hooks_outlast_an_error():
    net, calls = Net(), []
    net.register_forward_post_hook(lambda *_: calls.append("plain"))
    net.register_forward_post_hook(lambda *_: calls.append("always"), always_call=True)
    net(oars.ones([2]))
    with pytest.raises(ValueError):
        net(oars.ones([5]))
    assert calls == ["plain", "always", "always"]


def test_state_dict_hooks_and_prefixes():
    net = Net()
    net.inner.register_state_dict_hook(lambda state: {k.upper(): v for k, v in state.items()})
    assert "INNER.BIAS" in net.state_dict()
    assert net.state_dict(use_hook=False, prefix="a.")["a.inner.bias"].stop_gradient


def test_a_strict_load_changes_nothing_unless_all_fits():
    net = Net()
    state = Net().state_dict() | {"inner.bias": oars.ones([4]), "extra": 1}
    before = net.inner.weight.tolist()
    with pytest.raises(RuntimeError, match=r"inner.bias: it receives a shape \[4\]"):
        net.load_state_dict(state)
    assert net.inner.weight.tolist() == before
    with pytest.warns(UserWarning, match="skipped inner.bias"):
        assert net.set_state_dict(state) == (["inner.bias"], ["inner.bias", "extra"])
    assert net.inner.weight.tolist() == state["inner.weight"].tolist()
    assert net.load_state_dict(state, strict=False).missing_keys == ["inner.bias"]


def test_conversion_keeps_the_parameters_and_their_gradients():
    net = Net()
    weight, compiled = net.inner.weight, oars.jit.to_static(lambda: net.inner.weight * 2)
    compiled().sum().backward()
    net.double()
    assert weight is net.inner.weight and not weight.stop_gradient
    assert weight.grad.dtype == compiled().dtype == oars.float64
    assert net.count.item() == 2**40 and net.count.dtype == oars.int64
    net.bfloat16(excluded_layers=nn.Linear)
    assert (weight.dtype, net.scale.dtype) == (oars.float64, oars.bfloat16)
    assert net.to("cpu", "float32").count.dtype == oars.int64
    net.requires_grad_(False).zero_grad()
    assert weight.grad is None and not weight.trainable


@pytest.mark.parametrize("duplicate", [copy.deepcopy, lambda x: pickle.loads(pickle.dumps(x))])
def test_a_copy_is_whole_and_independent(duplicate):
    net = Net()
    net.tied = net.inner.weight
    net.inner.bias.trainable = False
    twin = duplicate(net)
    assert type(twin.tied) is nn.Parameter and twin.tied is twin.inner.weight
    assert twin.tied.optimize_attr == {"learning_rate": 0.5} and not twin.inner.bias.trainable
    twin(oars.ones([2])).sum().backward()
    assert net.tied.grad is None and twin.tied.grad is not None
    np.testing.assert_array_equal(twin.tied, net.tied)


def test_other_ways_to_make_a_parameter():
    made = oars.base.framework.EagerParamBase([2], "int32", name="a", trainable=False)
    assert (made.tolist(), made.name, made.stop_gradient) == ([0, 0], "a", True)
    assert oars.to_tensor([2, 3]).create_parameter("float32").shape == [2, 3]
    assert oars.framework.ParamAttr is oars.base.ParamAttr is oars.ParamAttr
    oars.enable_static()
    assert oars.static.create_parameter([1], "float32", is_bias=True).item() == 0


def test_init_fills_a_trainable_tensor():
    weight = nn.Linear(2, 3).weight
    nn.init.eye_(weight)
    assert weight.tolist() == np.eye(2, 3).tolist() and weight.is_leaf
    nn.init.trunc_normal_(weight, a=1, b=2)
    assert 1 <= weight.min() < weight.max() <= 2


def test_importing_oars_leaves_nn_alone():
    code = "import sys, oars; sys.exit('oars.nn' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0


@pytest.mark.parametrize("cast", [nn.Layer.astype, nn.Layer.type, lambda x, to: x.to(dtype=to)])
def test_a_cast_leaves_integers_and_masks_alone(cast):
    layer = nn.Linear(1, 1)
    layer.register_buffer("positions", oars.to_tensor([2049, 70001]))
    layer.register_buffer("mask", oars.to_tensor([True]))
    assert cast(layer, "float16").weight.dtype == oars.float16
    assert layer.positions.tolist() == [2049, 70001] and layer.mask.dtype == oars.bool
