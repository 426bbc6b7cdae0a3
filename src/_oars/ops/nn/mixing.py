"""Weighted sums of a few elements along one axis, which resizing and pooling are made of.

`indices` and `weights` are [count, taps], or [batch, count, taps] with the batch that `x` has.
An index of -1 stands for no element.
"""

from __future__ import annotations

from functools import partial
from typing import Any, NamedTuple

from _oars.engine import prims
from _oars.engine.core import dtypes
from _oars.engine.core.primitive import Spec
from _oars.engine.core.shapes import replaced
from _oars.engine.core.tensor import Tensor
from _oars.engine.graph.composites import Composite, pulled_back
from _oars.ops.arguments import drop_axes


class _Along(NamedTuple):
    axis: int
    size: int = 0  # of that axis in the result


def _aligned(table: Tensor, axis: int, ndim: int) -> Tensor:
    """Shaped for a tensor of `ndim` dimensions, with the count at `axis` and the taps after it."""
    batch, rest = table.dims[:-2], (*table.dims[-2:], *[1] * (ndim - axis - 2))
    return prims.reshape(table, dims=(*batch, *[1] * (axis - len(batch)), *rest))


def _stacked(x: Tensor, indices: Tensor, axis: int, absent: Any) -> Tensor:
    """Each tap's element, along a new axis after `axis`."""
    picks = _aligned(prims.select(indices < 0, 0, indices), axis, axis + 2)
    leading = [prims.positions(x.dims[:axis] + indices.dims[-2:], each) for each in range(axis)]
    stack = prims.gather(x, *leading, picks)
    return prims.select(_aligned(indices >= 0, axis, stack.ndim), stack, absent)


def _mixed(x: Tensor, indices: Tensor, weights: Tensor, options: _Along) -> Tensor:
    axis = options.axis
    terms = _stacked(x, indices, axis, 0) * _aligned(weights, axis, x.ndim + 1)
    return drop_axes(prims.reduce_sum(terms, axes=(axis + 1,)), (axis + 1,))


def _unmixed(g: Tensor, indices: Tensor, weights: Tensor, options: _Along) -> Tensor:
    x = prims.filled(_resized(g, options=options), 0)
    return pulled_back(partial(_mixed, options=options), [x, indices, weights], g, [1, 0, 0])[0]


def _weight_gradient(x: Tensor, indices: Tensor, g: Tensor, options: _Along) -> Tensor:
    weights = prims.filled(Spec(indices.dims, x.dtype), 0)
    return pulled_back(partial(_mixed, options=options), [x, indices, weights], g, [0, 0, 1])[2]


def _gradients(g: Tensor, operands: Any, wanted: Any, options: _Along) -> list[Any]:
    x, indices, weights = operands
    back = _Along(options.axis, x.dims[options.axis])
    return [
        wanted[0] and _unmix(g, indices, weights, options=back),
        None,
        wanted[2] and _mix_weights(x, indices, g, options=options),
    ]


def _resized(x: Any, *tables: Any, options: _Along) -> Spec:
    return Spec(replaced(x.dims, options.axis, options.size), x.dtype)


_mix = Composite("mix", _mixed, _resized, _gradients)
_unmix = Composite("unmix", _unmixed, _resized)
_mix_weights = Composite(
    "mix_weights", _weight_gradient, lambda x, indices, g, options: Spec(indices.dims, x.dtype)
)


def mix(x: Tensor, axis: int, indices: Tensor, weights: Tensor) -> Tensor:
    """`x` is in working precision."""
    weights, options = prims.cast(weights, x.dtype.real), _Along(axis, indices.dims[-2])
    if x.dtype.is_complex:
        return _mixed(x, indices, weights, options)
    return _mix(x, indices, weights, options=options)


def _peaks_defined(x: Tensor, indices: Tensor, options: _Along) -> tuple[Tensor, Tensor]:
    axis = options.axis
    # A tap with no element repeats the first that has one, and so changes nothing.
    last = prims.reduce_max(indices, axes=(1,), share=False)
    first = prims.reduce_min(prims.select(indices < 0, last, indices), axes=(1,), share=False)
    indices = prims.select(indices < 0, first, indices)
    taps = prims.extreme_index(
        _stacked(prims.detach(x), indices, axis, 0), axis=axis + 1, largest=True
    )
    taps = drop_axes(taps, (axis + 1,))
    where = prims.cast(prims.gather(indices, prims.positions(taps.dims, axis), taps), dtypes.int32)
    return picked(x, where, axis, prims.extremes(x.dtype)[0]), where


def picked(x: Tensor, where: Tensor, axis: int, absent: Any = 0) -> Tensor:
    inside = prims.cast(prims.select(where < 0, 0, where), dtypes.int64)
    return prims.select(where < 0, absent, prims.pick_along(x, inside, axis))


def _unpeaked(g: Tensor, where: Tensor, options: _Along) -> Tensor:
    x = prims.filled(_resized(g, options=options), 0)
    return pulled_back(partial(picked, axis=options.axis), [x, where], g, [1, 0])[0]


def _peak_gradients(g: Any, out: Any, wanted: Any, options: _Along) -> list[Any]:
    back = _Along(options.axis, wanted[0].dims[options.axis])
    return [None if g[0] is None else _unpeak(g[0], out[1], options=back), None]


def _peak_specs(x: Any, indices: Any, options: _Along) -> list[Spec]:
    values = _resized(x, options=options)
    return [values, Spec(values.dims, dtypes.int32)]


_peaks = Composite("peaks", _peaks_defined, _peak_specs, _peak_gradients)
_unpeak = Composite("unpeak", _unpeaked, _resized)


def peaks(x: Tensor, axis: int, indices: Tensor) -> tuple[Tensor, Tensor]:
    """For each ascending row of `indices`, its first greatest element or NaN, and that one's index.

    A row with no element gives the lowest value and -1.
    """
    return _peaks(x, indices, options=_Along(axis, indices.dims[0]))
