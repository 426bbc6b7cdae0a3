"""Each of a GPU's schedules against the reference, and what its plans ask of CuPy."""

import re

import numpy as np
import oars.nn.functional as F
import pytest

import oars
from _oars.testing import modes
from tests.devices.conftest import has_real_gpu
from tests.engine import test_random_programs as random_programs
from tests.ops.table import ALL, Draw


def on_host(function, arrays):
    with oars.device_guard("cpu"):
        return modes.eagerly(function, arrays)


def assert_as_on_host(function, arrays, run=modes.decomposed):
    for got, want in zip(run(function, arrays), on_host(function, arrays), strict=True):
        modes.assert_close(got, want)


@pytest.mark.parametrize("dtype", ALL)
def test_ragged_strided_and_shifted_operands(dtype, gpu):
    def mixed(x, y, row):
        return x * y.T, x * row, x.flatten()[1:] * x.flatten()[:-1], x[::-1, ::2] * x[:, ::2]

    for rows, columns in [(1, 1), (67, 129), (33, 64)]:
        draw = Draw(dtype)
        assert_as_on_host(mixed, [draw(rows, columns), draw(columns, rows), draw(columns)])


@pytest.mark.parametrize(
    "shape", [(100003,), (3, 20004), (20001, 3), (260, 516), (17, 21, 43), (9, 5, 2, 301)]
)
@pytest.mark.parametrize("name", ["sum", "max"])
def test_reductions_over_every_set_of_axes(name, shape, gpu):
    x = np.random.default_rng(0).integers(-1000, 1000, shape).astype(np.float32)
    for mask in range(1, 1 << len(shape)):
        axes = [axis for axis in range(len(shape)) if mask >> axis & 1]
        (got,) = modes.compiled(lambda x, axes=axes: getattr(x, name)(axes), [x])
        np.testing.assert_array_equal(got, getattr(x.astype(float), name)(tuple(axes)))


@pytest.mark.parametrize("dtype", ALL)
def test_every_type_passes_between_threads(dtype, gpu):
    def totals(x):
        return (x.all(1), x.any(0)) if dtype == "bool" else (x.sum(1), x.sum(0), x[:, :40].sum(1))

    assert_as_on_host(totals, [Draw(dtype)(70, 1100)])


@pytest.mark.parametrize("shape", [(5, 3), (37, 100), (3, 4100)])
@pytest.mark.parametrize("axis", [0, 1])
def test_row_kernels(shape, axis, gpu):
    def rows(x):
        return F.softmax(x, axis), (x - x.mean(axis, keepdim=True)) / x.std(axis, keepdim=True)

    assert_as_on_host(rows, [Draw("float64")(*shape)])


@pytest.mark.parametrize("seed", range(random_programs.COUNT // 5))
def test_random_programs(seed, gpu):
    random_programs.test_values_and_gradients(seed)


def test_a_kernel_that_gives_up_leaves_the_answer_or_the_error_to_the_host(gpu):
    assert_as_on_host(oars.sin, [np.array([1.0, 1e22, -3e300])])
    with pytest.raises(ZeroDivisionError):
        oars.to_tensor([1, 2]) // oars.to_tensor([1, 0])
    with pytest.raises(IndexError):
        oars.ones([3])[oars.to_tensor([3])]
    assert (oars.to_tensor([7]) // oars.to_tensor([2])).item() == 3


def test_a_repeated_plan_is_one_graph_and_never_waits(events):
    @oars.jit.to_static
    def sweeps(x):
        for _ in range(3):
            x = (x / x.sum(0)) / x.sum(1, keepdim=True)
        return x

    x = Draw("float64")(40, 50, low=1)
    (want,) = on_host(sweeps, [x])
    tensor = oars.to_tensor(x)
    for _ in range(12):
        result = sweeps(tensor)
    assert events["graphs"] and not events["reads"]
    tensor.multiply_(oars.to_tensor(2.0, "float64"))
    modes.assert_close(result.numpy(), want)
    modes.assert_close(sweeps(tensor).numpy(), on_host(sweeps, [2 * x])[0])


def test_a_training_step_stays_on_the_gpu(events):
    nn = oars.nn
    net = nn.Sequential(nn.Conv2D(3, 4, 3), nn.BatchNorm2D(4), nn.ReLU(), nn.Flatten())
    net.append(nn.Linear(144, 16))
    optimizer, x = oars.optimizer.Adam(parameters=net.parameters()), oars.randn([8, 3, 8, 8])
    for _ in range(2):
        events.clear()
        net(x).square().mean().backward()
        optimizer.step()
        optimizer.clear_grad()
    assert events["gemm float32"] and events["launches"] and not events["reads"]


def test_memory_statistics(gpu):
    cuda = oars.device.cuda
    cuda.reset_max_memory_allocated()
    before = cuda.memory_allocated()
    x = oars.to_tensor(np.zeros(1 << 20, np.uint8))
    assert cuda.memory_allocated() == before + (1 << 20) <= cuda.memory_reserved()
    del x
    oars.device.synchronize()
    assert cuda.memory_allocated() == before <= cuda.max_memory_allocated() - (1 << 20)
    reserved = cuda.memory_reserved()
    cuda.empty_cache()
    assert cuda.memory_reserved() < reserved <= cuda.max_memory_reserved()
    assert oars.is_compiled_with_cuda() and cuda.get_device_capability() >= (7, 0)


def test_a_gpus_random_state_can_be_restored(gpu):
    state, first = oars.get_cuda_rng_state(), oars.rand([2000])
    oars.set_cuda_rng_state(state)
    assert oars.cuda.is_available() and (oars.rand([2000]) == first).all()


def ptx(function, *shapes):
    report = oars.jit.explain(function, *map(oars.ones, shapes), target="sm_90")
    (kernel,) = report.kernels
    assert ".target sm_90" in kernel.assembly
    return kernel.assembly


def test_accesses_are_sixteen_bytes_wide():
    text = ptx(lambda x, y: x * y + 1, [512, 1024], [1024])
    wide = r"\.global\.(nc\.)?(v4\.[bf]32|v2\.b64)"
    assert len(re.findall(f"ld{wide}", text)) == 2 and re.search(f"st{wide}", text)
    assert ".local" not in text


def test_softmax_is_one_kernel_of_warp_and_block_reductions():
    text = ptx(F.softmax, [512, 8192])
    assert "shfl.sync.bfly" in text and "bar.sync" in text and ".shared" in text


@pytest.mark.skipif(has_real_gpu(), reason="there is a GPU")
def test_asking_for_a_missing_gpu_says_what_to_install():
    assert not oars.is_compiled_with_cuda()
    for ask in (lambda: oars.set_device("gpu"), oars.ones([1]).cuda, lambda: oars.CUDAPlace(0)):
        with pytest.raises(ValueError, match=r"pip install '\.\[cuda\]'"):
            ask()
