"""Views, in-place writes and autograd agree, on both paths."""

import gc
import weakref

import numpy as np
import pytest
from oars.testing import check_gradients

import oars
from _oars.testing import modes

pytestmark = pytest.mark.usefixtures("path")


def leaf(values):
    return oars.to_tensor(values, stop_gradient=False)


def write_to_a_view(x, w):
    y = x * 2
    y[:, 1:].multiply_(w[:, :2])
    return y


def write_to_the_base(x, w):
    y = x * 2
    view = y.transpose([1, 0])[::2]
    y.multiply_(w)
    return view


def write_to_a_sibling(x, w):
    y = x.exp() + 0
    first, second = y.reshape([6])[1:5], y[1]
    second.pow_(w[0])
    return first * first


def fill_a_constant(x, w):
    y = oars.zeros([2, 3], "float64")
    seen = y[0]
    y[:, ::2] = (x * w)[:, 1:]
    return seen * y


def square_in_place(x, w):
    y = x + w
    return y.multiply_(y).exp_()


def overlap(x, w):
    y = (x * w).flatten()
    y[1:].multiply_(y[:-1])
    return y


def write_to_a_part(x, w):
    z = oars.complex(x, w)
    z.imag().multiply_(x)
    return z * z


def out_into_a_view(x, w):
    y = w * 1
    oars.multiply(x[0], y[0], out=y[1])
    return y


def write_through_strides(x, w):
    y = x * 1
    y[1].as_strided([2, 2], [3, 2]).multiply_(w[:, :2])
    return y


def reshape_in_place(x, w):
    y = x * 1
    row = y[1]
    y.reshape_([3, 2])[2].multiply_(w[0, :2])
    return row


WRITERS = [
    write_to_a_view,
    write_to_the_base,
    write_to_a_sibling,
    fill_a_constant,
    square_in_place,
    overlap,
    write_to_a_part,
    out_into_a_view,
    write_through_strides,
    reshape_in_place,
]


@pytest.mark.parametrize("function", WRITERS)
def test_gradients_through_writes(function, path):
    arrays = list(np.random.default_rng(0).uniform(0.5, 1, (2, 2, 3)))
    run = modes.eagerly if path == "0" else modes.decomposed
    check_gradients(function, arrays, order=2, modes={path: run})


def test_which_results_are_views():
    x = oars.zeros([2, 2])
    views = [
        x.reshape([4]),
        x.flatten(),
        x.transpose([1, 0]),
        x[0],
        x.detach(),
        x.astype("float32"),
    ]
    copies = [x.expand([2, 2]), x.cast("float32"), x[[0, 1]], x.clone(), x * 1, x.numpy()]
    x.add_(oars.ones([2, 2]))
    assert [float(each.min()) for each in views + copies] == [1] * 6 + [0] * 6


def test_augmented_assignment_rebinds():
    x = before = oars.zeros([2])
    x += 1
    assert (x.tolist(), before.tolist()) == ([1, 1], [0, 0])


@pytest.mark.parametrize("reach", [lambda x: x, lambda x: x[1:], lambda x: x.detach()])
def test_an_overwritten_input_raises(reach):
    x, a = leaf([1.0, 2.0]), oars.to_tensor([3.0, 4.0])
    y = (x * a).sum()
    reach(a).add_(oars.to_tensor(1.0))
    with pytest.raises(RuntimeError, match="overwritten in place"):
        y.backward()
    assert x.grad is None


def test_an_overwritten_output_raises():
    y = leaf([1.0]).exp()
    y.add_(y)
    with pytest.raises(RuntimeError, match="overwritten in place"):
        y.backward()


def test_overwriting_what_no_rule_reads_is_fine():
    """A fused op recomputes from its inputs, and that must not show."""
    y, x = leaf([1.0, 2.0, 4.0]), leaf([0.0, 1.0, 3.0])
    area = oars.trapezoid(y, x)
    with oars.no_grad():
        y.multiply_(y)
        x.multiply_(x)
    area.backward()
    assert (y.grad.tolist(), x.grad.tolist()) == ([0.5, 1.5, 1.0], [-1.5, -1.5, 3.0])


def test_a_leaf_refuses_writes_on_the_tape():
    x = leaf([1.0, 2.0])
    for write in (lambda: x.exp_(), lambda: x.__setitem__(0, 5)):
        with pytest.raises(ValueError, match="leaf"):
            write()
    with oars.no_grad():
        x[0] = 5
    assert (x.tolist(), x.is_leaf, x.stop_gradient) == ([5, 2], True, False)


def test_a_failed_write_changes_nothing():
    x = oars.to_tensor([4, 6])
    with pytest.raises(ZeroDivisionError, match="floor_divide_"):
        x.floor_divide_(oars.to_tensor([2, 0]))
    with pytest.raises(ValueError, match=r"add_: .*\[2, 2\].*\[2\]"):
        x.add_(oars.ones([2, 2], "int64"))
    with pytest.raises(ValueError, match="view"):
        oars.add(x, x, out=x[:1])
    assert x.tolist() == [4, 6]


def test_gradients_never_share_memory():
    x, y, seed = leaf([1.0]), leaf([2.0]), oars.ones([1])
    (x + y).backward(seed)
    x.grad.add_(x.grad)
    assert (x.grad.item(), y.grad.item(), seed.item()) == (2, 1, 1)


def test_a_graph_is_freed_after_backward():
    x = leaf([2.0])
    y = x * x
    y.backward(retain_graph=True)
    y.backward()
    assert x.grad.item() == 8
    with pytest.raises(RuntimeError, match="retain_graph=True"):
        y.backward()


def test_memory_returns_without_the_cycle_collector():
    gc.disable()
    try:
        y = oars.trapezoid(leaf([[1.0, 2.0]]).exp(), leaf([0.0, 1.0])).exp()
        y[0].multiply_(y[0])
        array = weakref.ref(y.array)
        del y
        assert array() is None
    finally:
        gc.enable()


def test_a_deep_tape_needs_no_recursion():
    x = y = leaf(1.0)
    for _ in range(3000):
        y = y + x
    y.backward()
    assert x.grad.item() == 3001


def test_a_view_of_a_leaf_may_be_written_and_the_leaf_stays():
    x = leaf([1.0, 2.0])
    (x[:1].scale_(3.0).sum() + x.sum()).backward()
    assert (x.tolist(), x.grad.tolist(), x.is_leaf) == ([3, 2], [4, 1], True)


def test_a_leaf_that_is_assigned_a_constant_still_trains():
    x = leaf([1.0])
    oars.assign(oars.to_tensor([3.0]), x)
    (x * x).backward()
    assert (x.is_leaf, x.grad.item()) == (True, 6)


def test_a_column_may_be_replaced_by_a_function_of_itself():
    x = leaf([[0.0, 0.5], [1.5, 2.0]])
    y = x * 2
    y[:, 1] = y[:, 1] ** 2
    y[:, 0] = y[:, 0].clip(1.0, 5.0)
    y.sum().backward()
    assert x.grad.tolist() == [[0, 4], [2, 16]]


def test_what_paddle_does_not_save_may_be_overwritten():
    x = leaf([0.0])
    y = x * 1
    results = y.expm1(), y.sort(), x.tan().scale_(2.0)
    y[0] = 9
    sum(results).backward()
    assert x.grad.item() == 4


@pytest.mark.parametrize("write", ["set_value", "copy_"])
def test_backward_reads_a_value_that_was_set_since(write):
    x, w = leaf([3.0]), leaf([2.0])
    y = x * w
    getattr(w, write)(oars.to_tensor([5.0]))
    y.backward()
    assert x.grad.item() == 5


def test_freezing_spares_the_pass_that_is_under_way():
    x = leaf([1.0])
    y = x * 2
    x.stop_gradient = True
    y.backward()
    assert x.grad.item() == 2


def test_a_retained_gradient_is_the_last_one_of_the_value_before_a_write():
    y = leaf([1.0, 1.0]) * 2
    y.retain_grads()
    y[0] = 0
    y.scale_(3.0)
    for _ in range(2):
        y.sum().backward(retain_graph=True)
    assert y.grad.tolist() == [0, 3]
