"""Each loop schedule, at sizes that are no multiple of anything."""

import threading

import numpy as np
import pytest

import oars
from _oars.engine import prims
from _oars.engine.devices.cpu import memory
from _oars.testing import modes
from tests.ops.table import Draw


@pytest.mark.parametrize(
    "dtype", ["uint8", "bfloat16", "float32", "float64", "complex64", "complex128"]
)
def test_transposed_operands(dtype):
    for shape in [(8, 8), (67, 1029), (2, 129, 9), (1031, 65)]:
        x, y = Draw(dtype)(*shape), Draw(dtype)(*shape).swapaxes(-1, -2).copy()

        def add(x, y):
            return x + y.transpose(-1, -2)

        np.testing.assert_array_equal(modes.compiled(add, [x, y]), modes.eagerly(add, [x, y]))


@pytest.mark.parametrize(
    "shape", [(100003,), (3, 50001), (50001, 3), (1031, 1029), (37, 41, 43), (9, 5, 2, 1001)]
)
@pytest.mark.parametrize("name", ["sum", "max"])
def test_reductions_over_every_set_of_axes(name, shape):
    x = np.random.default_rng(0).integers(-1000, 1000, shape).astype(np.float32)
    for mask in range(1, 1 << len(shape)):
        axes = [axis for axis in range(len(shape)) if mask >> axis & 1]
        (got,) = modes.compiled(lambda x, axes=axes: getattr(x, name)(axes), [x])
        np.testing.assert_array_equal(got, getattr(x.astype(float), name)(tuple(axes)))


@pytest.mark.parametrize("perm", [[0, 1, 3, 2], [0, 2, 1, 3], [1, 0, 2, 3]])
def test_floor_divide_by_a_transposed_view(perm, path):
    x, y = np.random.default_rng(0).uniform(0.1, 1, (2, 20, 2, 13, 17))
    view = oars.to_tensor(y.transpose(perm)).transpose(perm)
    np.testing.assert_array_equal(oars.to_tensor(x) // view, x // y)


def test_floor_divide_by_an_as_strided_view(path):
    rng = np.random.default_rng(0)
    x, y = rng.uniform(0.1, 1, (23, 10, 1, 17)), rng.uniform(0.1, 1, (23, 2, 13, 20))
    view = oars.as_strided(oars.to_tensor(y), [23, 1, 13, 1], [520, 260, 20, 1])
    np.testing.assert_array_equal(oars.to_tensor(x) // view, x // y[:, :1, :, :1])


def test_as_strided_stays_inside_its_memory():
    with pytest.raises(ValueError, match="element 8 of memory that has 4"):
        oars.as_strided(oars.ones([4]), [9], [1])


def test_python_threads_share_the_pool():
    totals = {}

    def work(number):
        x = oars.full([300_000], number, "int64")
        totals[number] = {(x + x).sum().item() for _ in range(30)}

    threads = [threading.Thread(target=work, args=(number,)) for number in range(4)]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    assert totals == {number: {600_000 * number} for number in range(4)}


def test_a_buffer_is_reused_only_when_its_last_view_has_gone():
    allocate = memory.allocator((123_457,), oars.float32, (1,))
    first = allocate()
    address, view = first.ctypes.data, first[5:][::2]
    del first
    second = allocate()
    assert second.ctypes.data != address
    del view
    assert allocate().ctypes.data == address


def test_idle_buffers_can_be_freed():
    memory.allocator((1 << 20,), oars.uint8, (1,))()
    assert memory.idle_bytes() >= 1 << 20
    memory.trim()
    assert memory.idle_bytes() == 0


def test_two_equal_sums_in_one_kernel_stay_apart():
    def sums(x):
        return x.sum([0, 1]), x.sum(0), x[None].sum()

    assert [each.item() for each in modes.decomposed(sums, [np.ones((5, 1))])] == [5, 5, 5]


def test_a_sum_placed_over_the_whole_of_a_tensor():
    def placed(x):
        return prims.place(oars.zeros([1, 1], x.dtype), x.sum(keepdim=True), starts=(0, 0))

    assert modes.decomposed(placed, [np.ones((3, 2))])[0].item() == 6
