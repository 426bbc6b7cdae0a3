import math

import numpy as np
import pytest
from oars.testing import check_gradients

import oars
from _oars.testing import modes
from oars import to_tensor


def test_a_product_has_every_derivative_at_zeros():
    cells = to_tensor([0, 1, 0, 2, 0, 1, 0, 0])
    x, values = np.array([2.0, 3, 0]), np.array([0.0, 0, 0, 4, 2, 5, 0, 3])

    def product(x, values):
        return x.put_along_axis(cells, values, 0, "mul")

    check_gradients(product, [x, values], 3, modes={"eager": modes.eagerly})


def test_an_infinite_factor_spoils_only_its_own_cell(path):
    values = to_tensor([math.inf, 2, 3, 4], stop_gradient=False)
    oars.ones([2]).put_along_axis(to_tensor([0, 0, 1, 1]), values, 0, "mul").sum().backward()
    assert values.grad.tolist() == [2, math.inf, 4, 3]


@pytest.mark.parametrize(("include_self", "share"), [(True, 0.25), (False, 1 / 3)])
def test_ties_share_the_gradient_of_an_extreme(path, include_self, share):
    x, values = oars.ones([1], requires_grad=True), oars.ones([3], requires_grad=True)
    x.put_along_axis(to_tensor([0, 0, 0]), values, 0, "amax", include_self).sum().backward()
    assert values.grad.tolist() == pytest.approx([share] * 3)
    assert x.grad.item() == share * include_self


def test_an_extreme_keeps_nan():
    result = oars.zeros([2]).put_along_axis(to_tensor([0, 0]), to_tensor([math.nan, 1]), 0, "amin")
    np.testing.assert_array_equal(result.numpy(), [math.nan, 0])


def test_large_integers_stay_exact(path):
    big, x, first = 2**60 + 1, oars.zeros([1], "int64"), to_tensor([0])
    assert x.index_fill(first, 0, big).item() == big
    assert x.masked_fill(x == 0, big).item() == big
    assert x.put_along_axis(first, big, 0, "mean", False).item() == big
    assert x.index_add(first, 0, to_tensor([big])).item() == big


def test_the_axis_may_come_before_the_index():
    x, index, new = to_tensor([[1, 2], [3, 4]]), to_tensor([[1]]), to_tensor([[9], [8]])
    assert x.gather(1, index).tolist() == x.gather(dim=1, index=index).tolist() == [[2]]
    assert x.gather(1, index=index).tolist() == [[2]]
    assert x.index_select(1, index[0]).tolist() == [[2], [4]]
    assert x.index_add(1, index=index[0], source=new).tolist() == [[1, 11], [3, 12]]
    assert x.scatter(1, index, new, "add").tolist() == [[1, 11], [3, 4]]
    assert x.scatter_(1, index, value=7).tolist() == [[1, 7], [3, 4]]


def test_indices_longer_than_the_axis_do_not_broadcast():
    result = oars.zeros([2, 2]).put_along_axis(to_tensor([[1, 0, 1]]), 1, 1, "add")
    assert result.tolist() == [[1, 2], [0, 0]]


@pytest.mark.parametrize(
    "call",
    [
        lambda x, index: x.gather(index),
        lambda x, index: x.take(index),
        lambda x, index: x.take_along_axis(index, 0),
        lambda x, index: x.put_along_axis_(index, 1, 0, "amax"),
        lambda x, index: x.scatter_(index, x[:2]),
        lambda x, index: x.index_fill_(index, 0, 1),
        lambda x, index: x.index_put_([index], 1),
    ],
)
@pytest.mark.parametrize("error", [IndexError, ValueError])
def test_an_index_out_of_range_is_refused_and_changes_nothing(path, call, error):
    x = oars.arange(3)
    with pytest.raises(error, match=r"\w+: index 3 is out of range"):
        call(x, to_tensor([0, 3]))
    assert x.tolist() == [0, 1, 2]


def test_masked_scatter_needs_enough_values():
    with pytest.raises(ValueError, match="chooses 3 elements, but value has 2"):
        oars.ones([3]).masked_scatter(to_tensor(True), oars.ones([2]))
