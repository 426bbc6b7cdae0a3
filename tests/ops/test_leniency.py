"""Calls that are a little out of the way, and that Paddle runs."""

import numpy as np
import pytest
from oars.engine import prims
from oars.nn import functional as F

import oars

SQUARE = np.float32([[1, 2], [3, 5]])


def test_an_in_place_op_whose_result_is_larger():
    mask, x, y = oars.eye(2, dtype="bool"), oars.ones([2]), oars.ones([1, 2])
    assert oars.where_(mask, x, 0).tolist() == [[1, 0], [0, 1]]
    assert x.shape == [2]
    assert x.masked_fill_(mask, 0) is x
    assert x.tolist() == [[0, 1], [1, 0]]
    y.addmm_(x, x)
    assert y.tolist() == [[2, 1], [1, 2]]


def test_a_mask_may_be_overwritten_before_the_backward_pass():
    x, mask = oars.to_tensor([1.0, 2.0], stop_gradient=False), oars.to_tensor([True, False])
    y = x.masked_fill(mask, 0)
    mask[1] = True
    assert oars.grad(y, x)[0].tolist() == [0, 1]


@pytest.mark.parametrize(
    ("op", "expected"), [(oars.reciprocal, -1 / SQUARE**2), (oars.inverse, [[-6, 4], [3, -2]])]
)
def test_what_was_inverted_may_be_overwritten(op, expected):
    x = oars.to_tensor(SQUARE, stop_gradient=False)
    y = op(operand := x.clone())
    operand[0, 0] = 7
    np.testing.assert_allclose(oars.grad(y, x)[0], expected, 1e-5)


@pytest.mark.parametrize(
    "op", [oars.cdist, oars.vecdot, F.poisson_nll_loss, F.multi_label_soft_margin_loss]
)
def test_an_array_for_the_second_operand(op):
    x = oars.to_tensor(SQUARE)
    np.testing.assert_allclose(op(x, SQUARE.T), op(x, x.T), 1e-6)


def test_a_dtype_by_its_name_in_capitals():
    assert oars.ones([1]).astype(oars.int16.name).dtype == oars.int16


def test_gcd_and_lcm_of_whole_floats():
    x = oars.to_tensor([4.0, 0.0])
    assert (oars.gcd(x, x + 2).tolist(), oars.lcm(x, x + 2).tolist()) == ([2, 2], [12, 0])
    with pytest.raises(ValueError, match="gcd: floats must be whole"):
        oars.gcd(x, x + 0.5)


@pytest.mark.parametrize("size", [3, 300_000])
def test_a_primitive_names_the_parameter_that_got_a_tensor(size):
    with pytest.raises(TypeError, match="iota: size must be plain"):
        prims.iota(size=oars.to_tensor(size))
