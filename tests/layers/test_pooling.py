import inspect
import math

import numpy as np
import pytest
from oars.nn import functional as F

import oars
from oars import nn
from tests.layers.test_convolution import line, ramp


@pytest.mark.parametrize("return_mask", [False, True])
def test_the_first_maximum_gets_the_gradient(path, return_mask):
    x = oars.to_tensor([[[[0.0, 7.0], [7.0, 7.0]]]], stop_gradient=False)
    result = F.max_pool2d(x, 2, return_mask=return_mask)
    (result[0] if return_mask else result).sum().backward()
    assert line(x.grad) == [0, 1, 0, 0]


def test_maxima_keep_nan_and_minus_infinity(path):
    x = oars.to_tensor([[[-math.inf, 1, math.nan, math.nan, 1, -math.inf]]])
    values, mask = F.max_pool1d(x, 2, padding=1, return_mask=True)
    for result in (values, F.max_pool1d(x, 2, padding=1)):
        np.testing.assert_array_equal(line(result), [-math.inf, math.nan, math.nan, -math.inf])
    assert line(mask) == [0, 2, 3, 5]


def test_a_window_of_nothing_but_padding():
    values, mask = F.max_pool1d(ramp(5), 2, 2, 1, return_mask=True, ceil_mode=True)
    assert (line(values), line(mask)) == ([1, 3, 5, -math.inf], [0, 2, 4, -1])


def test_a_window_larger_than_the_input():
    assert (line(F.max_pool1d(ramp(2), 3)), line(F.avg_pool1d(ramp(2), 3))) == ([2], [1.5])


def test_padding_counts_but_what_ceil_mode_adds_does_not():
    assert line(F.avg_pool1d(ramp(6), 3, 2, 1, exclusive=False, ceil_mode=True)) == [1, 3, 5, 3]


@pytest.mark.parametrize("pool", [F.max_pool1d, F.avg_pool1d])
def test_a_kernel_of_one_gives_a_new_tensor(pool):
    x = ramp(2)
    pool(x, 1).zero_()
    assert line(x) == [1, 2]


def test_lp_pooling_neither_overflows_nor_has_a_singular_gradient():
    x = oars.to_tensor([[[3e30, 4e30, 0, 0]]], stop_gradient=False)
    result = F.lp_pool1d(x, 2, 2)
    result.sum().backward()
    assert line(result) + line(x.grad) == pytest.approx([5e30, 0, 0.6, 0.8, 0, 0])
    assert line(F.lp_pool1d(-ramp(4), math.inf, 2)) == [-1, -3]


def test_fractional_bins_are_paddles():
    x = ramp(17)[None]
    assert line(F.fractional_max_pool2d(x, [1, 5], random_u=0.3)) == [3, 7, 10, 14, 17]
    assert line(nn.FractionalMaxPool2D([1, 5], [1, 2], 0.3)(x)) == [2, 5, 9, 13, 17]


def test_fractional_bins_are_drawn_on_every_call():
    oars.seed(0)
    pool = oars.jit.to_static(nn.FractionalMaxPool2D([1, 5]))
    assert len({tuple(line(pool(ramp(17)[None]))) for _ in range(8)}) > 1


def test_unpooling_puts_the_maxima_back():
    values, mask = nn.MaxPool1D(2, return_mask=True)(ramp(5))
    assert line(nn.MaxUnPool1D(2)(values, mask, output_size=[1, 1, 5])) == [0, 2, 0, 4, 0]
    with pytest.raises(ValueError, match="from 0 to 3, got 9"):
        F.max_unpool1d(values, mask * 3, 2)


def test_layers_have_real_parameters_and_paddles_attributes():
    assert list(inspect.signature(nn.AvgPool1D).parameters)[:4] == [
        "kernel_size",
        "stride",
        "padding",
        "exclusive",
    ]
    layer = nn.MaxPool1D(2)
    layer.ksize = 3
    assert line(layer(ramp(6))) == [3, 6]
    assert nn.AdaptiveMaxPool2D(1, return_indices=True).return_mask
