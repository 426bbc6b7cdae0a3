"""What has no generated code on a GPU gives the host's values there, and never visits the host."""

from collections import Counter

import numpy as np
import oars.nn.functional as F
import pytest

import oars
from _oars.engine import prims
from _oars.engine.devices.cuda import cublas, cudnn
from _oars.testing import modes
from tests.devices.conftest import has_real_gpu
from tests.devices.test_gpu import on_host
from tests.ops.table import ALL, Draw


@pytest.fixture
def calls(gpu, monkeypatch):
    """Counts the GPU's reads, and its calls of cuBLAS and cuDNN, real or simulated."""
    counts = Counter()

    def counted(holder, name, key):
        function = getattr(holder, name)

        def call(*arguments, **params):
            counts[key(*arguments)] += 1
            return function(*arguments, **params)

        monkeypatch.setattr(holder, name, call)

    counted(gpu.device, "read", lambda *_: "reads")
    counted(cublas, "matmul", lambda device, x, y: f"gemm {x.dtype.name}")
    counted(cudnn.Cudnn, "convolve", lambda *_: "cudnn")
    monkeypatch.setattr(gpu.device, "cudnn", None)
    return counts


def assert_stays(function, arrays, calls):
    """Eagerly, and as one plan."""
    wanted = on_host(function, arrays)
    for form in (function, oars.jit.to_static(function)):
        tensors = [oars.to_tensor(x) for x in arrays]
        reads = calls["reads"]
        results = form(*tensors)
        assert calls["reads"] == reads
        for got, want in zip(results, wanted, strict=True):
            modes.assert_close(got.numpy(), want)


def with_gradients(function):
    def both(*inputs):
        inputs = [x.detach() for x in inputs]
        floats = [x for x in inputs if x.is_floating_point()]
        for x in floats:
            x.stop_gradient = False
        y = function(*inputs)
        return y, *oars.grad((y * y).sum(), floats)

    return both


CONVOLUTIONS = [  # sizes, kernel, channels, filters, groups, stride, padding, dilation
    ((7, 6), (3, 3), 3, 4, 1, 1, 1, 1),
    ((8, 7), (3, 2), 4, 6, 2, (2, 3), [1, 0, 2, 1], 1),
    ((9, 9), (3, 3), 3, 6, 3, (2, 1), 2, 2),
    ((11,), (1,), 3, 3, 1, 3, 0, 1),
    ((4, 5, 4), (2, 3, 1), 2, 3, 1, 2, 1, 1),
]


def convolution(case, dtype):
    sizes, kernel, channels, filters, groups, stride, padding, dilation = case
    convolve, draw = getattr(F, f"conv{len(sizes)}d"), Draw(dtype)
    function = with_gradients(lambda x, w: convolve(x, w, None, stride, padding, dilation, groups))
    return function, [draw(2, channels, *sizes), draw(filters, channels // groups, *kernel)]


@pytest.mark.parametrize("case", CONVOLUTIONS)
def test_convolutions(case, calls):
    assert_stays(*convolution(case, "float64"), calls)


@pytest.fixture
def dnn(gpu, calls, monkeypatch):
    if not has_real_gpu():
        from libraries_on_cpu import cudnn as library

        monkeypatch.setattr(cudnn, "library", lambda: library)
        monkeypatch.setattr(library, "refused", set())
    elif cudnn.library() is None:
        pytest.skip("cuDNN is not installed")
    with gpu.device.current():
        monkeypatch.setattr(gpu.device, "cudnn", cudnn.Cudnn(gpu.device))
    yield cudnn.library()
    assert has_real_gpu() or not library.faults


@pytest.mark.parametrize(("case", "count"), list(zip(CONVOLUTIONS, [6, 0, 6, 6, 6])))
def test_cudnn_takes_what_it_can(case, count, dnn, calls):
    assert_stays(*convolution(case, "float32"), calls)
    assert calls["cudnn"] == count or not count  # uneven padding goes another way


@pytest.mark.skipif(has_real_gpu(), reason="only the mock can be told to refuse")
def test_what_cudnn_refuses_is_a_product(dnn, calls):
    dnn.refused.add("BackwardFilter")
    assert_stays(*convolution(((5, 5), (3, 3), 3, 5, 1, 1, 0, 1), "float32"), calls)
    assert calls["cudnn"] == 4 and calls["gemm float32"] == 2


@pytest.mark.parametrize("dtype", ["bfloat16", "float16", "float32", "complex128"])
def test_products_keep_their_dtype_and_their_layout(dtype, calls):
    def products(x, y):
        x, y = x.astype(dtype), y.astype(dtype)
        pairs = (x, y), (x, y[0]), (x[0], y), (y.mT, x.mT), (x[:, None], y), (x[:, ::2, ::-1], y)
        return [a @ b for a, b in pairs]

    rng = np.random.default_rng(0)
    arrays = [rng.integers(-3, 4, shape) for shape in [(2, 6, 4), (2, 4, 3)]]
    assert_stays(products, arrays, calls)
    assert {name for name in calls if "gemm" in name} == {f"gemm {dtype}"}


@pytest.mark.parametrize("dtype", ["bfloat16", "float16", "float32", "int16"])
def test_ordering(dtype, calls):
    def order(x):
        x = x.astype(dtype)
        return x.argmax(1), x.argmin(0), *x.topk(3), x.sort(0), x.cumsum(1)

    x = np.random.default_rng(0).integers(-3, 4, (4, 9)).astype(float)
    if dtype != "int16":
        x[1, 4] = x[1, 6] = np.nan
    assert_stays(order, [x], calls)


@pytest.mark.parametrize("dtype", ALL)
def test_assigning_at_indices(dtype, calls):
    def assigned(x, values, rows):
        y, z = x.clone(), x.clone()
        y[rows] = values
        z[rows[:3], [1, 1, 0]] = values[0]
        return y, z

    draw = Draw(dtype)
    assert_stays(assigned, [draw(5, 3), draw(4, 3), np.array([4, -1, 0, 2])], calls)


def test_assigning_under_a_mask_reads_only_a_count(calls):
    x = oars.arange(6.0).astype("bfloat16")
    x[x > 3] = oars.to_tensor([9, 8], "bfloat16")
    assert not calls["reads"] and x.tolist() == [0, 1, 2, 3, 9, 8]


def test_an_index_out_of_range_raises_and_changes_nothing(gpu):
    x = oars.zeros([3])
    with pytest.raises(IndexError, match="3 is out of range"):
        x[oars.to_tensor([0, 3])] = 1
    assert x.tolist() == [0, 0, 0]


@pytest.mark.parametrize("dtype", ["bfloat16", "float16", "float64"])
def test_the_gradient_of_a_lookup(dtype, calls):
    lookup = with_gradients(lambda table, rows: F.embedding(rows, table))
    assert_stays(lookup, [Draw(dtype)(6, 5), np.array([[1, 5, 1], [1, 0, 5]])], calls)


def test_scatters_that_reduce(calls):
    def scatters(x, values, index):
        return [x.put_along_axis(index, values, 0, how) for how in ("add", "mul", "amax", "amin")]

    draw = Draw("float32")
    assert_stays(
        scatters, [draw(3, 2), draw(4, 2), np.array([[0, 1], [2, 1], [0, 1], [0, 0]])], calls
    )


def test_regions(calls):
    rng = np.random.default_rng(0)
    top, left = rng.integers(-2, 5, (4, 2)), rng.integers(-2, 5, (4, 3))
    bounds = [np.array([0, 1, 1, 2]), top, top + rng.integers(0, 4, top.shape), left, left + 3]

    def pooled(x, rows, columns, *bounds):
        sums = prims.region_sum(x, rows, columns, *bounds)
        spread = prims.region_spread(sums, rows, columns, *bounds, dims=x.dims)
        return sums, spread, prims.region_argmax(x, *bounds)

    arrays = [rng.normal(size=shape) for shape in [(2, 5, 6, 3), (4, 2, 3), (4, 3, 2)]]
    wanted = on_host(pooled, arrays + bounds)
    results = pooled(*map(oars.to_tensor, arrays + bounds))
    assert not calls["reads"]
    for got, want in zip(results, wanted):
        modes.assert_close(got.numpy(), want)


def test_ctc(calls):
    loss = with_gradients(lambda x, *others: F.ctc_loss(x, *others, reduction="none"))
    labels, lengths = np.array([[1, 2, 2], [3, 1, 0]], np.int32), np.array([[6, 4], [3, 2]])
    assert_stays(loss, [Draw("float64")(6, 2, 4), labels, *lengths], calls)
