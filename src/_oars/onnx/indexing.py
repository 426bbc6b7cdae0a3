"""Gathers and scatters."""

import functools
import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from _oars.engine import prims
from _oars.engine.core import dtypes
from _oars.engine.core.dim import ANY, Dim, surely, unknown
from _oars.engine.core.primitive import Spec
from _oars.engine.core.shapes import replaced
from _oars.engine.graph.unknown_sizes import element_of
from _oars.onnx.emitter import Emitter, broadcast_dims
from _oars.onnx.shaping import along, concat, expand, flatten, reshape, same_dims, take
from _oars.onnx.tables import writes
from _oars.onnx.terms import Term


def element(x: Term, position: int = 0) -> Any:
    """As an unknown number, which may serve as a size."""
    return Dim(element_of, (x, position), ANY, not x.dtype.is_inexact)


def found(mask: Term) -> Term:
    """Where a mask of one axis holds."""
    rows = mask.e.op("NonZero", mask, dims=(1, unknown()), dtype=dtypes.int64)
    return reshape(rows, rows.dims[1:])


def pick_along(x: Term, index: Term, axis: int) -> Term:
    return x.e.op("GatherElements", x, index, dims=index.dims, axis=axis)


def _takes_whole_axis(index: Term, axis: int, size: int, rank: int) -> bool:
    dims, value = (1,) * (rank - index.ndim) + index.dims, index.value
    counts = index.is_iota or (value is not None and (value.ravel() == np.arange(value.size)).all())
    return counts and axis < rank and same_dims(dims, replaced((1,) * rank, axis, size))


@writes(prims.gather)
def _gather(e: Emitter, like: Spec, x: Term, *indices: Term, **_: Any) -> Term:
    """GatherND takes any indices, but needs them all written out for each element."""
    dims, last = broadcast_dims(*indices), len(indices) - 1
    rank, index = len(dims), indices[-1]
    chosen = [n for n, i in enumerate(indices) if not _takes_whole_axis(i, n, x.dims[n], rank)]
    own = (1,) * (rank - index.ndim) + index.dims
    if chosen in ([], [last]) and same_dims(own[:last], (1,) * last):
        return take(x, reshape(index, own[last:]), last)
    if (
        len(chosen) == 1
        and x.ndim == rank == len(indices)
        and same_dims(replaced(x.dims, chosen[0]), replaced(dims, chosen[0]))
    ):
        return pick_along(x, expand(indices[chosen[0]], dims), chosen[0])
    stacked = concat([reshape(expand(each, dims), (*dims, 1)) for each in indices], rank)
    return e.op("GatherND", x, stacked, dims=like.dims)


def scattered(x: Term, updates: Term, rows: Term, reduction: str = "") -> Term:
    """Along the first axis. ONNX Runtime's ScatterND would let threads race for a repeated row."""
    index = expand(along(rows, 0, x.ndim), updates.dims)
    options: Any = {"reduction": reduction, "since": 18 * (reduction in ("max", "min"))}
    return x.e.op("ScatterElements", x, index, updates, dims=x.dims, **options if reduction else {})


def _flat_index(x: Term, indices: Sequence[Term]) -> Term:
    rows, *others = [(i < 0).choose(i + size, i) for i, size in zip(indices, x.dims)]
    for index, size in zip(others, x.dims[1:]):
        rows = rows * size + index
    return flatten(rows if others else indices[0])


def _scatter(
    reduction: str, e: Emitter, like: Spec, x: Term, updates: Term, *indices: Term
) -> Term:
    rows, rest = _flat_index(x, indices), x.dims[len(indices) :]
    table = reshape(x, (math.prod(x.dims[: len(indices)]), *rest))
    updates = reshape(updates, (math.prod(updates.dims[: updates.ndim - len(rest)]), *rest))
    result = scattered(table, updates, rows, reduction)
    if reduction in ("max", "min") and x.dtype.is_inexact:  # which would pass over NaN
        result = scattered(result, updates.is_nan().choose(updates, 0), rows, "add")
    return reshape(result, x.dims)


for primitive, kind in {
    prims.scatter: "",
    prims.scatter_add: "add",
    prims.scatter_product: "mul",
    prims.scatter_max: "max",
    prims.scatter_min: "min",
}.items():
    writes(primitive)(functools.partial(_scatter, kind))


@writes(prims.nonzero)
def _nonzero(e: Emitter, like: Spec, x: Term) -> Term:
    if not x.ndim or surely(math.prod(x.dims) == 0):
        return expand(e.number(0), (x.ndim, found(flatten(x)).dims[0]))
    return e.op("NonZero", x.cast(dtypes.bool), dims=like.dims, dtype=dtypes.int64)
