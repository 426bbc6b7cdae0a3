import threading

import numpy as np
import pytest
from oars.distributed.fleet.utils import recompute

import oars
from oars import amp, nn

F = nn.functional
HALF, FULL = oars.bfloat16, oars.float32


def cast(**options):
    return amp.auto_cast(dtype="bfloat16", **options)


def same(a, b):
    return a.dtype is b.dtype and a.tolist() == b.tolist()


O2, PURE = {"level": "O2"}, {"level": "O2", "use_promote": False}


@pytest.mark.parametrize(
    ("options", "call", "dtype"),
    [
        ({}, lambda f, h: f @ f, HALF),
        ({}, lambda f, h: F.linear(f, weight=f, bias=f[0]), HALF),
        ({}, lambda f, h: oars.einsum("ij,jk", f, h), HALF),
        ({}, lambda f, h: f.double() @ f.double(), oars.float64),
        ({}, lambda f, h: h * 2 + h, HALF),
        ({}, lambda f, h: h * f[0, 0], FULL),
        ({}, lambda f, h: h**2, FULL),
        ({}, lambda f, h: h**h, HALF),
        ({}, lambda f, h: h.sum(), FULL),
        ({}, lambda f, h: oars.concat([h, f]), FULL),
        ({}, lambda f, h: oars.where(f > 0, h, f), FULL),
        ({}, lambda f, h: F.mse_loss(h, f), FULL),
        ({}, lambda f, h: h.clip(max=f[0, 0]), HALF),
        ({}, lambda f, h: F.layer_norm(h, 2, f[0], f[0]), FULL),
        ({}, lambda f, h: F.batch_norm(h, f[0] + 0, f[1] + 0, f[0], f[0], True), HALF),
        ({}, lambda f, h: F.conv2d(f[None, None], f[None, None]), HALF),
        ({}, lambda f, h: F.conv2d(f[None, None], f[None, None], f[0, :1]), FULL),
        ({}, lambda f, h: F.conv1d(f[None], f[:, None], groups=2), FULL),
        ({}, lambda f, h: f.clone().index_add_(oars.arange(2), 0, h), FULL),
        ({}, lambda f, h: h.clone().exp_(), HALF),
        ({"custom_black_list": ["matmul_v2"]}, lambda f, h: h @ h, FULL),
        ({"custom_white_list": {"elementwise_add"}}, lambda f, h: f + f, HALF),
        ({"custom_white_list": {"softmax"}}, lambda f, h: F.softmax(f), HALF),
        ({"level": "OD"}, lambda f, h: F.relu(h), FULL),
        ({"level": "O0"}, lambda f, h: f @ f, FULL),
        (O2, lambda f, h: F.layer_norm(h, 2, f[0], f[0]), HALF),
        (O2, lambda f, h: F.embedding(oars.arange(2), h), FULL),
        (O2, lambda f, h: h + f, FULL),
        (PURE, lambda f, h: h + f, HALF),
        (PURE, lambda f, h: oars.zeros_like(f), FULL),
        (PURE, lambda f, h: oars.linalg.inv(h), FULL),
    ],
)
def test_the_dtype_of_a_result(options, call, dtype):
    full = oars.to_tensor([[1.0, 2.0], [3.0, 5.0]])
    half = full.astype(HALF)
    with cast(**options):
        assert call(full, half).dtype is dtype


def test_a_repeated_call_follows_the_block_that_it_is_in():
    x = oars.rand([2, 2])
    for _ in range(40):
        with cast():
            assert (x @ x).dtype is HALF
            with amp.auto_cast(False):
                assert (x @ x).dtype is FULL and not oars.is_autocast_enabled()
            with oars.autocast("cpu"):
                assert (x @ x).dtype is oars.float16
            assert oars.get_autocast_dtype() == "bfloat16"


def test_another_thread_is_not_cast():
    found = []
    with cast():
        thread = threading.Thread(target=lambda: found.append(oars.eye(2) @ oars.eye(2)))
        thread.start()
        thread.join()
    assert found[0].dtype is FULL


def test_gradients_are_those_of_the_casts_written_out(path):
    x, w = (oars.rand([4, 4]).requires_grad_() for _ in range(2))
    expected = oars.grad((x.astype(HALF) @ w.astype(HALF)).astype(FULL).exp().sum(), [x, w])
    with cast(custom_white_list=["elementwise_mul"]):  # which must not reach the gradient rules
        (x @ w).exp().sum().backward()
    assert same(x.grad, expected[0]) and same(w.grad, expected[1])


@pytest.mark.parametrize("full_graph", [False, True])
def test_a_compiled_function_is_cast_as_an_eager_one(full_graph):
    def function(x):
        with amp.auto_cast(False):
            exact = x @ x
        return exact, x @ x

    compiled, x = oars.jit.to_static(function, full_graph=full_graph), oars.rand([4, 4])
    for enable in (True, False, True, False):
        with cast(enable=enable):
            for got, expected in zip(compiled(x), function(x)):
                assert got.dtype is expected.dtype
                np.testing.assert_allclose(got.tolist(), expected.tolist(), rtol=1e-6)


def test_a_flush_within_a_block_does_not_cast_earlier_ops():
    @oars.jit.to_static
    def function(x):
        y = x @ x
        with cast():
            return y.tolist()

    assert function(oars.full([1, 1], 1 + 2**-10)) == [[(1 + 2**-10) ** 2]]


def test_a_cast_is_no_kernel_of_its_own():
    with cast():
        report = oars.jit.explain(F.softmax, oars.ones([64, 64], HALF))
    assert len(report.kernels) == 1


def test_a_lookup_does_not_cast_its_whole_table():
    with cast():
        report = oars.jit.explain(F.embedding, oars.arange(2), oars.ones([4096, 8], HALF))
    assert not any("4096" in str(kernel.results) for kernel in report.kernels)


def test_recompute_casts_again_as_it_did():
    layer, x = nn.Linear(3, 3), oars.rand([2, 3]).requires_grad_()
    grads = []
    for run in (layer, lambda x: recompute(layer, x)):
        with cast():
            y = run(x)
        layer.clear_gradients(False)
        y.sum().backward()
        grads.append(layer.weight.grad)
    assert same(*grads)


def test_a_saved_model_holds_its_casts_and_takes_half_input(tmp_path):
    layer, x = nn.Linear(3, 3), oars.rand([2, 3])
    with cast():
        oars.jit.save(layer, str(tmp_path / "model"), [oars.static.InputSpec([None, 3])])
        expected = layer(x)
    loaded = oars.jit.load(str(tmp_path / "model"))
    assert same(loaded(x), expected)
    with cast():
        assert same(loaded(x.astype(HALF)), expected)


def test_the_tracer_reads_and_sets_the_state():
    tracer, levels = oars.framework._dygraph_tracer(), oars.base.core.AmpLevel
    with cast(level="O2", custom_black_list=["relu"]):
        level, dtype, lists = tracer._amp_level, tracer._amp_dtype, tracer._get_amp_op_list()
    assert (level, dtype, tracer._amp_level) == (levels.O2, "bfloat16", levels.O0)
    tracer._amp_level = level
    tracer._set_amp_op_list(*lists)
    tracer._amp_dtype = dtype
    try:
        product = oars.eye(2) @ oars.eye(2)
        assert (product.dtype, F.relu(product).dtype) == (HALF, FULL)
    finally:
        tracer._amp_level, tracer._amp_dtype = levels.O0, "float32"
    assert not oars.is_autocast_enabled()


@pytest.mark.parametrize(
    "options",
    [
        {"level": "O3"},
        {"dtype": "float32"},
        {"custom_white_list": ["a"], "custom_black_list": ["a"]},
    ],
)
def test_bad_arguments(options):
    with pytest.raises(ValueError, match="auto_cast"), amp.auto_cast(**options):
        pass


def test_an_error_names_the_op():
    with pytest.raises(ValueError, match=r"^matmul"), cast():
        oars.ones([2, 3]) @ oars.ones([2, 3])
