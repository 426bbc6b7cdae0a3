"""Sorting, searching, quantiles and histograms, on ties and hard values."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import oars
from oars import to_tensor

NAN, INF = np.nan, np.inf


def gradient(function, values):
    x = to_tensor(values, stop_gradient=False)
    return oars.grad(function(x), x)[0].tolist()


@pytest.mark.parametrize("dtype", ["float16", "bfloat16", "float32", "float64"])
def test_nan_is_largest_and_zeros_tie(dtype):
    x = to_tensor([0.0, -NAN, INF, -0.0, NAN, -INF, -1.0, 0.0]).astype(dtype)
    assert x.argsort().tolist() == [5, 6, 0, 3, 7, 2, 1, 4]
    assert x.argsort(descending=True).tolist() == [1, 4, 2, 0, 3, 7, 6, 5]
    assert x.topk(4).indices.tolist() == [1, 4, 2, 0]
    assert_array_equal(x.sort().astype("float32"), [-INF, -1, 0, 0, 0, INF, NAN, NAN])
    assert x.argmax().item() == x.argmin().item() == 1
    assert oars.searchsorted(x.sort(), x[[5, 2, 4]]).tolist() == [0, 5, 6]


@pytest.mark.parametrize("dtype", ["int8", "int32", "int64"])
def test_extreme_integers(dtype):
    low, high = np.iinfo(dtype).min, np.iinfo(dtype).max
    x = to_tensor([high - 1, low, high, 0, low + 1], dtype)
    assert x.argsort(descending=True).tolist() == [2, 0, 3, 4, 1]
    assert x.unique().tolist() == [low, low + 1, 0, high - 1, high]
    assert x.isin(x[2:3]).tolist() == [False, False, True, False, False]
    assert x[[0, 2]].median(mode="min").item() == high - 1


def test_mixed_dtypes_are_searched_without_rounding():
    assert oars.searchsorted(to_tensor([2.0**24]), to_tensor([2**24 + 1])).tolist() == [1]


def test_searchsorted_keywords():
    ordered, sorter = to_tensor([3, 1, 2]), to_tensor([1, 2, 0])
    found = oars.searchsorted(ordered, to_tensor([2]), True, side="right", sorter=sorter)
    assert found.tolist() == [2] and found.dtype is oars.int32


def test_each_nan_is_distinct():
    x = to_tensor([2.0, NAN, 2.0, NAN])
    values, inverse = x.unique(return_inverse=True)
    assert_array_equal(values, [2, NAN, NAN])
    assert inverse.tolist() == [0, 1, 0, 2]
    assert to_tensor([NAN, NAN, 1.0]).mode().values.item() == 1


def test_nan_in_medians_and_quantiles(path):
    x = to_tensor([[4.0, NAN, 1.0], [NAN, NAN, NAN], [3.0, 1.0, 2.0]])
    assert_array_equal(x.median(1), [NAN, NAN, 2])
    assert_array_equal(x.nanmedian(1), [2.5, NAN, 2])
    assert x.median(1, mode="min")[1].tolist() == [1, 0, 2]
    assert x.nanmedian(1, mode="min")[1].tolist() == [2, 0, 2]
    assert_array_equal(x.quantile(0, 1), [NAN, NAN, 1])
    assert_array_equal(x.nanquantile([0, 1], 1), [[1, NAN, 1], [4, NAN, 3]])
    assert_array_equal(oars.zeros([2, 0]).median(1), [NAN, NAN])
    assert gradient(oars.nanmedian, [1.0, NAN, 3.0]) == [0.5, 0, 0.5]


def test_interpolation_neither_overflows_nor_invents_nan(path):
    assert to_tensor([3e38, 3e38]).median().item() == np.float32(3e38)
    assert to_tensor([-1.5e308, 1.5e308], "float64").median().item() == 0
    assert to_tensor([1.0, INF]).quantile([0, 0.5, 1]).tolist() == [1, INF, INF]
    assert oars.arange(11.0).quantile(to_tensor(0.3), interpolation="higher").item() == 3


def test_tied_medians_share_the_gradient(path):
    assert gradient(oars.median, [2.0, 1.0, 2.0]) == [0.5, 0, 0.5]


def test_median_follows_pytorch_under_its_keywords():
    x = to_tensor([1.0, 2.0, 3.0, 4.0])
    assert [each.item() for each in x.median(dim=0)] == [2, 1]
    assert oars.median(input=x).item() == 2
    assert x.median(dim=0, mode="avg").item() == x.median(axis=0).item() == 2.5


def test_histogram_edge_cases(path):
    assert (oars.arange(10.0) / 10).histogram(10, 0, 1).tolist() == [1] * 10
    assert to_tensor([1.0, NAN, 2.0, INF]).histogram(2, 0, 2).tolist() == [0, 2]
    assert to_tensor([1.0, NAN, 1.0]).histogram(3).tolist() == [0, 2, 0]
    assert oars.zeros([0]).histogram(2).tolist() == [0, 0]
    assert to_tensor([-1.5e308, 1, 1.5e308], "float64").histogram(2).tolist() == [1, 2]


def test_where_in_place_writes_to_x():
    mask, x = to_tensor([True, False]), to_tensor([1.0, 2.0])
    assert oars.where_(mask, x, x[::-1]) is x and x.tolist() == [1, 1]
    assert mask.tolist() == [True, False]


def test_a_python_float_widens_half_precision_in_where():
    assert oars.where(to_tensor([False]), oars.ones([1], "float16"), -1e9).tolist() == [-1e9]


@pytest.mark.parametrize(
    ("call", "error", "message"),
    [
        (lambda x: x.topk(4), ValueError, "topk: k must be from 1 to the size of the axis, 3"),
        (lambda x: x.kthvalue(0), ValueError, "got 0"),
        (lambda x: x[:0].argmax(), ValueError, "no element"),
        (lambda x: x[:0].mode(), ValueError, "no element"),
        (lambda x: x.argmin(dtype="float32"), ValueError, "int32 or int64"),
        (lambda x: x.quantile(to_tensor(1.5)), ValueError, r"q must be in \[0, 1\], got 1.5"),
        (lambda x: x.quantile(0.5, interpolation="cubic"), ValueError, "cubic"),
        (lambda x: x.median(mode="max"), ValueError, "'max'"),
        (lambda x: x.bincount(), TypeError, "integers"),
        (lambda x: to_tensor([-1]).bincount(), ValueError, "got -1"),
        (lambda x: to_tensor([2**63 - 1]).bincount(), ValueError, "got 922"),
        (lambda x: (x / 0).histogram(), ValueError, "finite"),
        (lambda x: x.histogram(2, 3, 1), ValueError, "range"),
        (lambda x: x[:, None].histogramdd((-x,)), ValueError, "ascend"),
        (lambda x: oars.searchsorted(x[None], x), RuntimeError, "shapes"),
        (lambda x: oars.where(x, x, x), ValueError, "dtype bool"),
        (lambda x: oars.where_(x > 0, x), ValueError, "where_: give"),
    ],
)
def test_errors(call, error, message):
    with pytest.raises(error, match=message):
        call(to_tensor([1.0, 2.0, 3.0]))


@pytest.mark.parametrize("size", [5, 300])
@pytest.mark.parametrize("side", ["left", "right"])
def test_many_rows_are_searched_at_once(size, side):
    rng = np.random.default_rng(0)
    choices = [-np.inf, -0.0, 0.0, 1.0, 2.0, np.inf, np.nan]
    rows, values = np.sort(rng.choice(choices, (70, size))), rng.choice(choices, (70, 4))
    found = oars.searchsorted(oars.to_tensor(rows), oars.to_tensor(values), right=side == "right")
    assert found.tolist() == [row.searchsorted(x, side).tolist() for row, x in zip(rows, values)]
