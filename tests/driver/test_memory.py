import cupy
import numpy as np
import pytest

import oars

MIB = 1 << 20


@pytest.fixture
def pool():
    oars.cuda.empty_cache()
    yield cupy.get_default_memory_pool()
    cupy.get_default_memory_pool().set_limit(size=0)


def growing(x):
    """Two values of 1 MiB are done with, by launches that wait, when 12 MiB is asked for."""
    x = x - x.max(0)
    x = x / (1 + x.sum(1, keepdim=True).abs())
    return x.sum(0) * oars.arange(6144, dtype="float32")[:, None] + x.sum()


def test_a_tight_pool_frees_nothing_that_a_launch_needs(pool, driver):
    values = np.random.default_rng(0).random((512, 512), np.float32)
    function, x = oars.jit.to_static(growing), oars.to_tensor(values)
    want = function(x).numpy()
    oars.cuda.empty_cache()
    idle = [oars.empty([MIB], "uint8") for _ in range(16)]
    del idle
    pool.set_limit(size=pool.total_bytes() + 2 * MIB)
    np.testing.assert_array_equal(function(x).numpy(), want)


def test_memory_that_is_dropped_within_a_plan_is_used_again(pool, counting):
    @oars.jit.to_static
    def sweeps(x):
        for _ in range(20):
            x = (x / x.sum(0)) / x.sum(1, keepdim=True)
        return x

    x, before = oars.ones([1024, 1024]), pool.total_bytes()
    sweeps(x)
    assert pool.total_bytes() - before < 24 * MIB


def test_running_out_is_a_memory_error_and_the_gpu_works_on(pool):
    pool.set_limit(size=(limit := pool.total_bytes() + 4 * MIB))
    with pytest.raises(MemoryError):
        oars.ones([limit + 1], "uint8")
    assert oars.ones([2000]).sum().item() == 2000


def test_a_repeated_plan_is_replayed_as_a_graph(driver):
    @oars.jit.to_static
    def sweeps(x):
        for _ in range(3):
            x = (x / x.sum(0)) / x.sum(1, keepdim=True)
        return x

    x = oars.ones([300, 300])
    results = [sweeps(x).numpy() for _ in range(6)]
    assert driver.events["graphs"]
    np.testing.assert_allclose(results, 1 / 300**2, 1e-5)


def test_cufft_gets_aligned_input(monkeypatch):
    seen = []

    def rfftn(x, *_):
        seen.append(x.data.ptr % 8)
        return cupy.empty(4, np.complex64)

    monkeypatch.setattr(cupy.fft, "rfftn", rfftn)
    x = oars.to_tensor(np.ones(7, np.float32))
    oars.fft.rfft(x[1:])
    oars.jit.to_static(lambda x: oars.fft.rfft(x[1:]))(x)
    with oars.testing.jit("0"):
        oars.fft.rfft(x[1:])
    assert seen == [0, 0, 0]
