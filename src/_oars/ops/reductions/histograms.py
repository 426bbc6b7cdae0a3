"""Counting elements in bins. A bin holds its lower edge, and the last one its upper edge too."""

from __future__ import annotations

import math
from collections.abc import Sequence

from _oars.engine import prims
from _oars.engine.core import dtypes
from _oars.engine.core.dtypes import DType, as_dtype
from _oars.engine.core.primitive import Spec
from _oars.engine.core.shapes import Shape, differ
from _oars.engine.core.tensor import Tensor
from _oars.engine.runtime.ops import op
from _oars.ops.arguments import (
    IntLike,
    as_inexact,
    as_int,
    as_number,
    as_working,
    require,
    truncated,
    without_gradient,
)
from _oars.utils.docstrings import arguments_of


def _as_weights(weights: Tensor, dims: Shape) -> Tensor:
    if differ(require(weights, dtypes.REALS, "the weights").dims, dims):
        raise ValueError(f"the weights must have shape {list(dims)}, got {list(weights.dims)}")
    return prims.flattened(prims.cast(without_gradient(weights), dtypes.float64))


@op(method=True)
def bincount(
    x: Tensor, weights: Tensor | None = None, minlength: IntLike = 0, name: str | None = None
) -> Tensor:
    """How often each of 0, 1, 2... occurs in `x`, a vector of integers.

    Args:
        weights: What each element counts for, in the place of 1.
        minlength: The least length of the result.

    >>> oars.bincount(oars.to_tensor([2, 0, 2])).tolist()
    [1, 0, 2]
    """
    if not x.dtype.is_integer:
        raise TypeError(f"x must hold integers, got {x.dtype.label}")
    if x.ndim != 1:
        raise ValueError(f"x must be 1-D, got shape {list(x.dims)}")
    if (minlength := as_int(truncated(minlength), "minlength")) < 0:
        raise ValueError(f"minlength must not be negative, got {minlength}")
    x = prims.cast(x, dtypes.int64)
    if weights is None:
        return prims.bincount(x, minlength=minlength)
    totals = prims.bincount(x, _as_weights(weights, x.dims), minlength=minlength)
    return prims.cast(totals, weights.dtype) if weights.dtype.is_inexact else totals


def _as_samples(x: Tensor) -> Tensor:
    x = prims.detach(require(x, dtypes.REALS))
    return as_working(x) if x.dtype.is_inexact else prims.cast(x, dtypes.float64)


def _range(samples: Tensor, given: Sequence[float] | None) -> list[Tensor]:
    """The two ends in double precision: those given, or else those of the numbers in `samples`."""
    if given is not None:
        low, high = (as_number(each, "the range") for each in given)
        if low > high:
            raise ValueError(f"the range must not end before it starts, got [{low}, {high}]")
        return [prims.constant(each, dtypes.float64) for each in (low, high)]
    ends = []
    for extreme, beaten in (prims.reduce_min, math.inf), (prims.reduce_max, -math.inf):
        numbers = prims.pad(prims.select(samples == samples, samples, beaten), 0, 0, 1, beaten)
        ends.append(prims.cast(extreme(numbers, axes=(0,), share=False), dtypes.float64))
    return [prims.select(ends[0] > ends[1], 0, each) for each in ends]


def _even_edges(ends: list[Tensor], bins: int, dtype: DType, margin: float) -> Tensor:
    """The edges of equal bins. A range of one point is widened by `margin` on each side."""
    if (bins := as_int(truncated(bins), "bins")) < 1:
        raise ValueError(f"bins must be positive, got {bins}")
    low, high = (
        prims.ensure(end, prims.is_finite(end), rule="the range must be finite", error=ValueError)
        for end in ends
    )
    spare = prims.cast(low == high, dtypes.float64) * margin
    low, high = low - spare, high + spare
    steps = prims.cast(prims.iota(size=bins + 1), dtypes.float64)
    half_way = steps * ((high * 0.5 - low * 0.5) / bins)  # high - low may overflow
    edges = prims.where(prims.is_finite(high - low), low + half_way * 2, low + half_way + half_way)
    return prims.cast(prims.where(steps == bins, high, edges), dtype)


def _totals(
    columns: list[Tensor], edges: list[Tensor], weights: Tensor | None, density: bool
) -> Tensor:
    """The weight, in double precision, of the points in each cell of a grid."""
    places = []
    for column, marks in zip(columns, edges):
        past = prims.search_sorted(marks, column, right=True)
        places.append(prims.select(column == marks[-1], marks.dims[0] - 1, past))
    # A spare bin at each end of each axis catches what falls outside, and NaN.
    grid = Spec(tuple(marks.dims[0] + 1 for marks in edges), dtypes.float64)
    if weights is None:
        weights = prims.filled(Spec(columns[0].dims, dtypes.float64), 1)
    totals = prims.scatter_add(prims.filled(grid, 0), weights, *places)
    totals = prims.copy(totals[(slice(1, -1),) * len(edges)])
    if density:
        totals = totals / prims.reduce_sum(totals, axes=tuple(range(totals.ndim)))
        for axis, marks in enumerate(prims.cast(each, dtypes.float64) for each in edges):
            widths = marks[1:] - marks[:-1]
            totals = totals / prims.reshape(
                widths, dims=widths.dims + (1,) * (len(edges) - 1 - axis)
            )
    return totals


@op(method=True)
def histogram(
    input: Tensor,
    bins: int = 100,
    min: float = 0.0,
    max: float = 0.0,
    weight: Tensor | None = None,
    density: bool = False,
    name: str | None = None,
) -> Tensor:
    """How many elements of `input` fall in each of `bins` equal bins.

    With `weight` or `density`, the result is float32.

    Args:
        min, max: The range of the bins. If they are equal, it is that of the data.
        weight: What each element counts for, in the place of 1.
        density: Whether to scale the result so that its integral is 1.

    >>> oars.histogram(oars.to_tensor([0, 1, 4]), bins=2).tolist()
    [2, 1]
    """
    samples = prims.flattened(_as_samples(input))
    ends = _range(samples, None if as_number(min) == as_number(max) else (min, max))
    edges = _even_edges(ends, bins, samples.dtype, margin=1)
    weights = None if weight is None else _as_weights(weight, input.dims)
    dtype = dtypes.int64 if weight is None and not density else dtypes.float32
    return prims.cast(_totals([samples], [edges], weights, density), dtype)


@op(method=True)
def histogram_bin_edges(
    input: Tensor, bins: int = 100, min: float = 0.0, max: float = 0.0, name: str | None = None
) -> Tensor:
    """The edges of `bins` equal bins from `min` to `max`; if both are 0, over all of `input`.

    >>> oars.histogram_bin_edges(oars.to_tensor([0, 1, 4]), bins=2).tolist()
    [0.0, 2.0, 4.0]
    """
    given = None if as_number(min) == as_number(max) == 0 else (min, max)
    ends = _range(prims.flattened(_as_samples(input)), given)
    return _even_edges(ends, bins, as_dtype(None), margin=0.5)


def _given_edges(edges: Tensor, dtype: DType) -> Tensor:
    if edges.ndim != 1 or edges.dims[0] < 2:
        raise ValueError(f"edges must be 1-D, with two or more, got shape {list(edges.dims)}")
    edges = prims.cast(prims.detach(edges), dtype)
    rising = edges >= prims.shifted(edges, 0, 1, fill=-math.inf)
    return prims.ensure(edges, rising, rule="the edges must ascend", error=ValueError)


@arguments_of(histogram)
@op(method=True)
def histogramdd(
    x: Tensor,
    bins: int | Sequence[int] | Sequence[Tensor] = 10,
    ranges: Sequence[float] | None = None,
    density: bool = False,
    weights: Tensor | None = None,
    name: str | None = None,
) -> tuple[Tensor, list[Tensor]]:
    """The counts of the points `x` in the cells of a grid, and that grid's edges.

    Args:
        x: Points, whose coordinates lie along the last axis.
        bins: A count of bins; or for each coordinate, a count or a tensor of edges.
        ranges: Two ends for each coordinate, in one flat list; by default, those of the data.
        weights: What each point counts for, in the place of 1.

    >>> oars.histogramdd(oars.to_tensor([[0.0, 0.0], [1.0, 0.0], [1.0, 1.0]]), 2)[0].tolist()
    [[1.0, 0.0], [1.0, 1.0]]
    """
    if x.ndim < 2 or x.dims[-1] == 0:
        raise ValueError(f"x must hold points along its last axis, got shape {list(x.dims)}")
    count = len(bins) if isinstance(bins, Sequence) else x.dims[-1]
    if count != x.dims[-1] or (ranges is not None and len(ranges) != 2 * count):
        raise ValueError(
            f"each of {x.dims[-1]} coordinates needs one entry in bins and two in ranges, "
            f"got {count} and {ranges}"
        )
    points = _as_samples(x)
    columns = [prims.flattened(points[..., axis]) for axis in range(count)]
    edges = []
    for axis, each in enumerate(bins if isinstance(bins, Sequence) else [bins] * count):
        if isinstance(each, Tensor):
            edges.append(_given_edges(each, points.dtype))
        else:
            ends = _range(columns[axis], None if ranges is None else ranges[2 * axis :][:2])
            edges.append(_even_edges(ends, as_int(each, "bins"), points.dtype, margin=0))
    weights = None if weights is None else _as_weights(weights, x.dims[:-1])
    dtype = as_inexact(x).dtype
    totals = prims.cast(_totals(columns, edges, weights, density), dtype)
    return totals, [prims.cast(each, dtype) for each in edges]
