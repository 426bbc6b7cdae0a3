"""The stretches of an axis that pooling folds, and their sums and maxima.

A window is a bin on each spatial axis, so pooling takes one axis at a time: a k x k window costs
2k steps. The last axis goes first, which finds the first maximum in row-major order.
"""

from __future__ import annotations

import functools
import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from _oars.engine import prims
from _oars.engine.core import dtypes
from _oars.engine.core.context import local
from _oars.engine.core.dim import is_known, largest, surely
from _oars.engine.core.primitive import Spec
from _oars.engine.core.shapes import replaced
from _oars.engine.core.tensor import Tensor
from _oars.engine.graph.composites import composites_stay_whole
from _oars.ops.arguments import as_working, drop_axes, require
from _oars.ops.nn.mixing import mix, peaks, picked
from _oars.ops.nn.spatial import along, framed, in_format, within

_FEWEST_PLANES = 8  # that fill the lanes, and repay making the indices
_MOST_AT_ONCE = 27  # elements of a window, whose indices are then as many times the result's
_MOST_TAPS = 13  # beyond this, one reduction is better than a step for each element of a bin


@dataclass
class Bins:
    """`count` stretches of an axis of `size`, each at most `width` long."""

    size: int
    count: int
    width: int

    def edges(self) -> tuple[Tensor, Tensor]:
        """Where each bin starts and ends, which may be outside the axis."""
        raise NotImplementedError

    def lengths(self, exclusive: bool) -> Tensor | int:
        """How many elements each has. Unless `exclusive`, padding counts."""
        starts, ends = (within(edge, self.size + 1) for edge in self.edges())
        return ends - starts

    def members(self) -> Tensor:
        """Indices of [count, width], with -1 where a bin has no element."""
        starts, ends = (along(edge, 0, 2) for edge in self.edges())
        wanted = starts + prims.iota(size=self.width)
        return prims.select((wanted >= 0) & (wanted < ends) & (wanted < self.size), wanted, -1)

    def sum(self, x: Tensor, axis: int) -> Tensor:
        indices = self.members()
        return mix(x, axis, indices, prims.filled(Spec(indices.dims, x.dtype.real), 1))

    def maximum(self, x: Tensor, axis: int) -> Tensor:
        return peaks(x, axis, self.members())[0]


@dataclass
class Uneven(Bins):
    starts: Tensor
    ends: Tensor

    def edges(self) -> tuple[Tensor, Tensor]:
        return self.starts, self.ends


@dataclass
class Sliding(Bins):
    """Bins of one width, a `step` apart, on an axis with padding `before` and `after` it."""

    step: int
    before: int = 0
    after: int = 0

    @property
    def overhang(self) -> int:
        """How far the last bin runs past the axis, which may be further than `after`."""
        return largest((self.count - 1) * self.step + self.width - self.before - self.size, 0)

    @property
    def is_whole_axis(self) -> bool:
        whole = self.size if is_known(self.size) else largest(self.size, 1)  # as `covering` has it
        return surely(self.count == 1) and surely(self.width == whole) and surely(self.before == 0)

    def edges(self) -> tuple[Tensor, Tensor]:
        starts = prims.iota(size=self.count) * self.step - self.before
        return starts, starts + self.width

    def lengths(self, exclusive: bool) -> Tensor | int:
        if exclusive:
            return self.width if surely(self.before + self.overhang == 0) else super().lengths(True)
        if surely(self.overhang <= self.after):
            return self.width
        return within(self.size + self.after - self.edges()[0] - 1, self.width) + 1

    def taps(self, x: Tensor, axis: int, fill: Any) -> list[Tensor]:
        """The first element of every bin, then the second, and so on."""
        x = framed(x, ((self.before, self.overhang),) + ((0, 0),) * (x.ndim - axis - 1), fill)
        return [prims.narrow(x, axis, tap, self.count, self.step) for tap in range(self.width)]

    def sum(self, x: Tensor, axis: int) -> Tensor:
        if surely(self.width <= _MOST_TAPS):
            return functools.reduce(prims.add, self.taps(x, axis, 0))
        tiles = self.width == self.step, self.count * self.step == self.size, self.before == 0
        if all(map(surely, tiles)):
            stack = prims.reshape(x, dims=replaced(x.dims, axis, self.count, self.width))
            return drop_axes(prims.reduce_sum(stack, axes=(axis + 1,)), (axis + 1,))
        return super().sum(x, axis)

    def maximum(self, x: Tensor, axis: int) -> Tensor:
        if surely(self.width <= _MOST_TAPS):
            return functools.reduce(_first_largest, self.taps(x, axis, prims.extremes(x.dtype)[0]))
        return super().maximum(x, axis)


def _first_largest(earlier: Tensor, later: Tensor) -> Tensor:
    """Not `maximum`, which would share the gradient between equals."""
    return prims.where((earlier >= later) | (earlier != earlier), earlier, later)


def covering(size: int, count: int) -> Bins:
    """`count` bins that cover an axis. They overlap where their edges would split an element."""
    parts = largest(count, 1)
    if surely(count == 1) or surely(size % parts == 0):
        width = largest(size // parts, 1)
        return Sliding(size, count, width, width)
    marks = prims.iota(size=count) * size
    return Uneven(size, count, size // parts + 2, marks // parts, -(-(marks + size) // parts))


def _from_last(bins: Sequence[Bins]) -> list[tuple[int, Bins]]:
    return list(enumerate(bins, 2))[::-1]


def sums(x: Tensor, bins: Sequence[Bins]) -> Tensor:
    """The sum of each window of a channels-first tensor, which may be a view of it."""
    whole = [
        n for n, each in enumerate(bins, 2) if isinstance(each, Sliding) and each.is_whole_axis
    ]
    if whole:
        x = prims.reduce_sum(x, axes=tuple(whole))
    for axis, each in _from_last(bins):
        x = x if axis in whole else each.sum(x, axis)
    return x


def averages(
    x: Tensor, bins: Sequence[Bins], data_format: str | None = None, exclusive: bool = True
) -> Tensor:
    total = sums(as_working(require(x, dtypes.INEXACT)), bins)
    count: Any = 1
    for axis, each in enumerate(bins, 2):
        lengths = each.lengths(exclusive)
        if isinstance(lengths, Tensor):
            lengths = along(prims.cast(lengths, total.dtype), axis, x.ndim)
        count = lengths * count
    return in_format(prims.cast(total / count, x.dtype), data_format)


def maxima(
    x: Tensor, bins: Sequence[Bins], return_mask: bool = False, data_format: str | None = None
) -> Any:
    """With `return_mask`, also each maximum's index in the flattened spatial axes."""
    require(x, dtypes.REALS)
    needs_indices = return_mask or (local.context.grad_enabled and x.history is not None)
    if (
        needs_indices
        and composites_stay_whole()
        and x.dims[0] * x.dims[1] >= _FEWEST_PLANES
        and math.prod(each.width for each in bins) <= _MOST_AT_ONCE
    ):
        x, mask = _peaks_at_once(x, bins)
    elif return_mask:
        serial = prims.reshape(prims.iota(size=math.prod(x.dims[2:])), dims=x.dims[2:])
        mask = prims.broadcast(prims.cast(serial, dtypes.int32), dims=x.dims)
        for axis, each in _from_last(bins):
            x, where = peaks(x, axis, each.members())
            mask = picked(mask, where, axis, -1)
    else:
        for axis, each in _from_last(bins):
            x = each.maximum(x, axis)
        return in_format(x, data_format, is_new=all(surely(each.width > 1) for each in bins))
    x = in_format(x, data_format)
    return (x, in_format(mask, data_format)) if return_mask else x


def _peaks_at_once(x: Tensor, bins: Sequence[Bins]) -> list[Tensor]:
    """Along the flattened spatial axes, so that the gradient takes one pass."""
    rank, counts = len(bins), tuple(each.count for each in bins)
    flat: Any = 0
    inside: Any = True
    for axis, each in enumerate(bins):  # as [*taps, *counts], which has a long axis last
        dims = replaced(replaced((1,) * 2 * rank, axis, each.width), rank + axis, each.count)
        members = prims.reshape(prims.swap_last(each.members()), dims=dims)
        flat, inside = members + flat * each.size, (members >= 0) & inside
    taps = math.prod(each.width for each in bins)
    indices = prims.reshape(prims.select(inside, flat, -1), dims=(taps, math.prod(counts)))
    pixels = prims.reshape(x, dims=(*x.dims[:2], math.prod(x.dims[2:])))
    found = peaks(pixels, 2, prims.swap_last(indices))
    return [
        prims.reshape.apply(each, {"dims": x.dims[:2] + counts}, temporary=True) for each in found
    ]
