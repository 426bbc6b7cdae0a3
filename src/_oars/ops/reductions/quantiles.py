"""Medians and quantiles. A NaN makes the result NaN, except in the forms that skip them."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from _oars.engine import prims
from _oars.engine.core import dtypes
from _oars.engine.core.shapes import Shape
from _oars.engine.core.tensor import Tensor, from_array
from _oars.engine.runtime.ops import op
from _oars.ops.arguments import (
    IntsLike,
    as_axes,
    as_inexact,
    as_number,
    as_working,
    require,
    without_gradient,
)
from _oars.utils.docstrings import arguments_of

_ROUNDINGS = {"lower": prims.floor, "higher": prims.ceil, "nearest": prims.round_even}
_INTERPOLATIONS = ("linear", "midpoint", *_ROUNDINGS)


def _as_rows(x: Tensor, axis: IntsLike | None, keepdim: bool) -> tuple[Tensor, Shape]:
    """A matrix with a row for each result, and the results' shape. An empty row gets one NaN."""
    axes = as_axes(axis, require(x, dtypes.REALS).ndim)
    others = [each for each in range(x.ndim) if each not in axes]
    kept, size = tuple(x.dims[each] for each in others), math.prod(x.dims[each] for each in axes)
    rows = prims.reshape(prims.transpose(x, perm=(*others, *axes)), dims=(math.prod(kept), size))
    if size == 0:
        if not x.dtype.is_inexact:
            raise ValueError(f"shape {list(x.dims)} is empty there, and {x.dtype.label} has no NaN")
        rows = prims.pad(rows, 1, 0, 1, math.nan)
    return rows, tuple(1 if a in axes else n for a, n in enumerate(x.dims)) if keepdim else kept


def _sorted_position(rows: Tensor, fraction: Tensor | float, skip_nan: bool) -> Tensor:
    """How far into each sorted row a fraction of its numbers reaches; or to its first NaN."""
    count = prims.reduce_sum(prims.cast(rows == rows, dtypes.float64), axes=(1,))
    position = prims.select(count == 0, 0, count - 1) * fraction
    return position if skip_nan else prims.where(count < rows.dims[1], count, position)


def _at(ordered: Tensor, position: Tensor) -> Tensor:
    return prims.pick_along(ordered, prims.cast(prims.detach(position), dtypes.int64), 1)


def _between(ordered: Tensor, position: Tensor, weight: Tensor | float) -> Tensor:
    """A blend of the elements on either side of `position`, in double precision."""
    below, above = prims.floor(position), prims.ceil(position)
    low, high = (prims.cast(_at(ordered, each), dtypes.float64) for each in (below, above))
    gap = high - low
    vast = prims.where(below == above, low, low * (1 - weight) + high * weight)
    return prims.where(prims.is_finite(gap), low + gap * weight, vast)


def _sharing_ties(rows: Tensor, chosen: Tensor) -> Tensor:
    """`chosen`, one element of each row, with its gradient shared by the elements equal to it."""
    tied = (rows == chosen) | ((rows != rows) & (chosen != chosen))
    only_tied = prims.select(tied, rows, prims.extremes(rows.dtype)[0])
    return prims.reduce_max(only_tied, axes=(1,), share=True)


def _median(x: Tensor, axis: IntsLike | None, keepdim: bool, mode: str, skip_nan: bool) -> Any:
    if mode not in ("avg", "min"):
        raise ValueError(f"mode must be 'avg' or 'min', got {mode!r}")
    dtype = as_working(x).dtype if mode == "avg" else x.dtype
    exact = mode == "avg" and not x.dtype.is_inexact
    rows, dims = _as_rows(prims.cast(x, dtypes.float64 if exact else dtype), axis, keepdim)
    position = _sorted_position(rows, 0.5, skip_nan)
    if mode == "min" and axis is not None and not isinstance(axis, list | tuple):
        index = _at(prims.argsort(rows, axis=1, descending=False, count=rows.dims[1]), position)
        results = prims.pick_along(rows, index, 1), index
        return tuple(prims.reshape(each, dims=dims) for each in results)
    ordered = prims.sort(rows, axis=1, descending=False)
    middle = _sharing_ties(rows, _at(ordered, position))
    if mode == "avg":
        is_even = position != prims.floor(position)
        average = prims.cast(_between(ordered, position, 0.5), dtype)
        middle = prims.where(is_even, average, prims.cast(middle, dtype))
    return prims.reshape(middle, dims=dims)


@op(method=True, defaults={"mode": "min"})
def median(
    x: Any,
    axis: int | None = None,
    keepdim: bool = False,
    mode: str = "avg",
    name: str | None = None,
) -> Any:
    """The middle value of `x`.

    Args:
        mode: Of two middle values, "avg" gives their average and "min" the lower. With an int for
            `axis`, "min" gives the indices too. It is the default when the caller writes `input` or
            `dim`, PyTorch's words for `x` and `axis`.
        axis: An axis or a list of them; None for all.
        keepdim: Whether the reduced axes stay, at size 1.

    >>> oars.median(oars.to_tensor([4, 1, 9, 2])).item()
    3.0
    """
    if not isinstance(x, Tensor):
        raise TypeError(f"x must be a Tensor, got {type(x).__name__}")
    return _median(x, axis, keepdim, mode, skip_nan=False)


@arguments_of(median)
@op(method=True)
def nanmedian(
    x: Tensor,
    axis: IntsLike | None = None,
    keepdim: bool = False,
    mode: str = "avg",
    name: str | None = None,
) -> Any:
    """The middle value of those elements of `x` that are not NaN.

    Args:
        mode: Of two middle values, "avg" gives their average and "min" the lower. With an int for
            `axis`, "min" gives the indices too.

    >>> oars.nanmedian(oars.to_tensor([4.0, float("nan"), 2.0])).item()
    3.0
    """
    return _median(x, axis, keepdim, mode, skip_nan=True)


def _as_fractions(q: float | Sequence[float] | Tensor) -> Tensor:
    if isinstance(q, Tensor):
        if require(q, dtypes.REALS, "q").ndim > 1:
            raise ValueError(f"q must have at most one axis, got shape {list(q.dims)}")
        fractions = prims.flattened(as_working(without_gradient(q)))
    else:
        numbers = [as_number(each, "q") for each in (q if isinstance(q, list | tuple) else [q])]
        fractions = from_array(np.array(numbers, np.float64))
    if fractions.dims[0] == 0:
        raise ValueError("q must not be empty")
    valid = (fractions >= 0) & (fractions <= 1)
    return prims.ensure(fractions, valid, rule="q must be in [0, 1]", error=ValueError)


def _quantile(
    x: Tensor, q: Any, axis: IntsLike | None, keepdim: bool, interpolation: str, skip_nan: bool
) -> Tensor:
    if interpolation not in _INTERPOLATIONS:
        raise ValueError(f"interpolation must be one of {_INTERPOLATIONS}, got {interpolation!r}")
    fractions = _as_fractions(q)
    dtype = x.dtype if interpolation in _ROUNDINGS else as_inexact(x).dtype
    x = x if dtype is x.dtype else prims.cast(x, dtypes.float64)
    rows, dims = _as_rows(x, axis, keepdim)
    position = _sorted_position(rows, prims.cast(fractions, dtypes.float64), skip_nan)
    if rows.dims[1] <= 2**24:  # a float32 0.3 is to reach element 3 of 11, and no further
        position = prims.cast(prims.cast(position, fractions.dtype), dtypes.float64)
    ordered = prims.sort(rows, axis=1, descending=False)
    if interpolation in _ROUNDINGS:
        found = _at(ordered, _ROUNDINGS[interpolation](position))
    else:
        weight = position - prims.floor(position) if interpolation == "linear" else 0.5
        found = _between(ordered, position, weight)
    found = prims.copy(prims.transpose(prims.cast(found, dtype), perm=(1, 0)))
    return prims.reshape(found, dims=dims if fractions.dims[0] == 1 else (*fractions.dims, *dims))


@arguments_of(median)
@op(method=True)
def quantile(
    x: Tensor,
    q: float | Sequence[float] | Tensor,
    axis: IntsLike | None = None,
    keepdim: bool = False,
    interpolation: str = "linear",
    name: str | None = None,
) -> Tensor:
    """The value a fraction of the way through the sorted elements of `x`.

    Args:
        q: That fraction, from 0 to 1. Several add a first axis to the result.
        interpolation: Between two elements: "linear", "midpoint", "lower", "higher" or "nearest".

    >>> oars.quantile(oars.to_tensor([0.0, 8.0, 4.0]), [0.25, 1]).tolist()
    [2.0, 8.0]
    """
    return _quantile(x, q, axis, keepdim, interpolation, skip_nan=False)


@arguments_of(quantile)
@op(method=True)
def nanquantile(
    x: Tensor,
    q: float | Sequence[float] | Tensor,
    axis: IntsLike | None = None,
    keepdim: bool = False,
    interpolation: str = "linear",
) -> Tensor:
    """The `quantile` of those elements of `x` that are not NaN.

    >>> oars.nanquantile(oars.to_tensor([0.0, float("nan"), 4.0]), 0.25).item()
    1.0
    """
    return _quantile(x, q, axis, keepdim, interpolation, skip_nan=True)
