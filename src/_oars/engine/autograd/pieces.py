"""Gradients that are zero but for a slice or some rows, which add up without a whole array each."""

from __future__ import annotations

import functools
import itertools
import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from _oars.engine import prims
from _oars.engine.core.context import local
from _oars.engine.core.devices import Devices
from _oars.engine.core.primitive import Spec, View
from _oars.engine.core.shapes import broadcast_shapes, replaced
from _oars.engine.core.tensor import Tensor, wrap

SLICES = (prims.window, prims.row)
_FEW = 3  # slices that are as well placed one by one, which fuses


class Slice(NamedTuple):
    value: Tensor
    view: View
    params: dict[str, Any]

    def whole(self, like: Spec) -> Tensor:
        return self.view.put_back(prims.filled(like, 0), self.value, **self.params)

    def as_block(self, like: Spec) -> tuple[int, int, Tensor] | None:
        """If it is cut from one axis alone: that axis, where it starts, and the value."""
        if self.view is prims.row:
            return 0, self.params["index"], prims.reshape(self.value, dims=(1, *like.dims[1:]))
        cut = [axis for axis, size in enumerate(like.dims) if size != self.value.dims[axis]]
        if len(cut) != 1 or any(step != 1 for step in self.params["steps"]):
            return None
        return cut[0], self.params["starts"][cut[0]], self.value


class Rows(NamedTuple):
    """What `scatter_add` would add. If it `is_sparse`, the program has asked to keep it so."""

    value: Tensor
    indices: Sequence[Tensor]
    is_sparse: bool = False

    def private(self) -> Rows:
        """For keeping, since the program may write to what it shows."""
        return Rows(prims.copy(self.value), list(map(prims.copy, self.indices)), self.is_sparse)

    def flattened(self) -> Rows:
        picked = broadcast_shapes(*[index.dims for index in self.indices])
        dims = math.prod(picked), *self.value.dims[len(picked) :]
        indices = [prims.flattened(prims.broadcast(each, dims=picked)) for each in self.indices]
        return Rows(prims.reshape(self.value, dims=dims), indices, self.is_sparse)


def joined(parts: Sequence[Rows]) -> Rows:
    """They have equally many indices."""
    if len(parts) == 1:
        return parts[0]
    columns = zip(*[(each.value, *each.indices) for each in map(Rows.flattened, parts)])
    value, *indices = (prims.concatenate(*each, axis=0) for each in columns)
    return Rows(value, indices, parts[0].is_sparse)


def _may_write() -> bool:
    context = local.context
    return not (context.interpreter or context.grad_enabled or Devices.in_use)


class Pieces:
    """A sum of such gradients, and of whole ones."""

    __slots__ = ("_held", "_is_own", "like", "rows", "slices", "total")

    def __init__(self, like: Any, *pieces: Slice | Rows) -> None:
        self.like, self._held, self._is_own = Spec(like.dims, like.dtype), 0, False
        self.total: Tensor | None = None
        self.slices = [each for each in pieces if type(each) is Slice]
        self.rows = [each for each in pieces if type(each) is Rows]

    @property
    def is_sparse(self) -> bool:
        return self.total is None and not self.slices and all(each.is_sparse for each in self.rows)

    def add(self, other: Tensor | Pieces) -> Pieces:
        if isinstance(other, Pieces):
            self.slices += other.slices
            self.rows += other.rows
            pieces: list[Any] = [
                *other.slices,
                *(each for each in other.rows if not each.is_sparse),
            ]
            self._held += sum(each.value.array.size for each in pieces)
        if (whole := other.total if isinstance(other, Pieces) else other) is not None:
            self._is_own = self.total is not None
            self.total = whole if self.total is None else prims.add(self.total, whole)
        if _may_write() and self._held > math.prod(self.like.dims):
            self._add_slices_in_place()
            self._add_rows()
        return self

    def _add_slices_in_place(self) -> None:
        for piece in self.slices:
            if self.total is None or not self._is_own:
                self.total = prims.copy(self._start())
                self._is_own = True
            part = piece.view.reference(self.total.array, **piece.params)
            if self.like.dtype.is_half:  # in which NumPy's own sums are slow
                part[...] = prims.add(wrap(part, self.like.dtype), piece.value).array
            else:
                local.context.quietly(np.add, part, piece.value.array, out=part)
        self.slices = []

    def _start(self) -> Tensor:
        return prims.filled(self.like, 0) if self.total is None else self.total

    def _add_rows(self) -> None:
        for count in sorted({len(each.indices) for each in self.rows}):
            value, indices, _ = joined([each for each in self.rows if len(each.indices) == count])
            self.total, self._is_own = prims.scatter_add(self._start(), value, *indices), True
        self.rows, self._held = [], 0

    def whole(self) -> Tensor:
        if _may_write() and (self._is_own or (len(self.slices) > 1 and not self._lie_in_a_row())):
            self._add_slices_in_place()
        terms = [] if self.total is None else [self.total]
        are_joined = len(self.slices) > (1 if _may_write() else _FEW)
        terms += self._runs() if are_joined else [x.whole(self.like) for x in self.slices]
        self.total, self.slices = functools.reduce(prims.add, terms) if terms else None, []
        self._add_rows()
        assert self.total is not None
        return self.total

    def _lie_in_a_row(self) -> bool:
        """Whether the slices are cut from one axis, and do not overlap."""
        blocks = [piece.as_block(self.like) for piece in self.slices]
        spans = sorted((n, at, at + x.dims[n]) for n, at, x in filter(None, blocks))
        are_apart = all(a[0] == b[0] and a[2] <= b[1] for a, b in itertools.pairwise(spans))
        return are_apart and len(spans) == len(blocks)

    def _runs(self) -> list[Tensor]:
        """The slices, of which those along one axis that do not overlap are concatenated."""
        terms, blocks, runs = [], [], list[list[Any]]()
        for piece in self.slices:
            if block := piece.as_block(self.like):
                blocks.append(block)
            else:
                terms.append(piece.whole(self.like))
        for axis, start, value in sorted(blocks, key=lambda block: block[:2]):
            run = next((each for each in runs if each[0] == axis and each[1] <= start), None)
            if run is None:
                runs.append(run := [axis, 0, []])
            run[2] += *self._zeros(axis, start - run[1]), value
            run[1] = start + value.dims[axis]
        for axis, end, parts in runs:
            rest = self._zeros(axis, self.like.dims[axis] - end)
            terms.append(prims.concatenate(*parts, *rest, axis=axis))
        return terms

    def _zeros(self, axis: int, size: int) -> list[Tensor]:
        dims = replaced(self.like.dims, axis, size)
        return [prims.filled(Spec(dims, self.like.dtype), 0)] if size else []


def summed(earlier: Any, later: Any) -> Any:
    """Of two gradients, either of which may be Pieces."""
    if type(earlier) is Pieces:
        return earlier.add(later)
    if type(later) is Pieces:
        return later.add(earlier)
    is_launched = earlier._signatures and not (Devices.in_use or local.context.interpreter)
    return earlier + later if is_launched else prims.add.apply(earlier, later)
