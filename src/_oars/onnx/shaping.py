"""The primitives that rearrange, cut and join."""

import dataclasses
import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from _oars.engine import prims
from _oars.engine.core import dtypes
from _oars.engine.core.dim import Dim, is_known, requested, smallest, surely
from _oars.engine.core.primitive import Spec
from _oars.engine.core.shapes import Shape, replaced
from _oars.onnx.emitter import Emitter
from _oars.onnx.tables import writes
from _oars.onnx.terms import Term

_END = 2**63 - 1


def same_dims(a: Sequence[Any], b: Sequence[Any]) -> bool:
    return len(a) == len(b) and all(surely(m == n) for m, n in zip(a, b))


def _added_ones(short: Shape, long: Shape) -> list[int] | None:
    """The axes of size 1 that `long` has and `short` lacks, if that is all their difference."""
    axes: list[int] = []
    for axis, size in enumerate(long):
        position = axis - len(axes)
        if position == len(short) or not surely(short[position] == size):
            if not surely(size == 1):
                return None
            axes.append(axis)
    return axes if len(long) - len(axes) == len(short) else None


def _as_requested(x: Term, asked: list[Any], dims: Shape) -> Term:
    """In a shape that only running tells, a 0 copies the size of `x` unless that is empty."""
    e = x.e
    if e.opset < 14:  # where it always does
        return e.op("Reshape", x, e.integers(asked), dims=dims)
    for axis, (size, entry) in enumerate(zip(x.dims, asked)):
        if not (is_known(entry) or surely(entry > 0) or entry is size):
            copies = e.number(entry == 0) & e.number(math.prod(x.dims) > 0)
            asked[axis] = copies.choose(size, e.number(entry))
    return e.op("Reshape", x, e.integers(asked), dims=dims, allowzero=1)


def _reshaped(x: Term, dims: Shape) -> Term:
    e = x.e
    if x.value is not None and x.ndim < 2 and is_known(*dims):
        return e.constant(x.value.reshape(dims))
    asked = [
        n.operands[0] if isinstance(n, Dim) and n.function is requested and not e.knows(n) else n
        for n in dims
    ]
    if any(a is not b for a, b in zip(asked, dims)):
        return _as_requested(x, asked, dims)
    if axes := _added_ones(x.dims, dims):
        return e.op("Unsqueeze", x, dims=dims, axes=axes)
    if axes := _added_ones(dims, x.dims):
        return e.op("Squeeze", x, dims=dims, axes=axes)
    # Without `allowzero`, which takes opset 14, a size of 0 would copy that of x.
    open = [axis for axis, n in enumerate(dims) if not surely(n > 0)]
    if all(axis < x.ndim and surely(dims[axis] == x.dims[axis]) for axis in open):
        return e.op(
            "Reshape", x, e.integers([n * (a not in open) for a, n in enumerate(dims)]), dims=dims
        )
    if len(open) == 1:
        return e.op("Reshape", x, e.integers(replaced(dims, open[0], -1)), dims=dims)
    return e.op("Reshape", x, e.integers(dims), dims=dims, allowzero=1)


def reshape(x: Term, dims: Shape) -> Term:
    if same_dims(x.dims, dims):
        return x
    return dataclasses.replace(_reshaped(x, dims), fill=x.fill, is_iota=x.is_iota)


def flatten(x: Term) -> Term:
    return reshape(x, (math.prod(x.dims),))


def along(vector: Term, axis: int, ndim: int) -> Term:
    return reshape(vector, vector.dims + (1,) * (ndim - axis - 1))


def expand(x: Term, dims: Shape) -> Term:
    if same_dims(x.dims, dims):
        return x
    if any(surely(size == 0) for size in dims):  # ONNX Runtime would drop an Expand from 1 to 0
        x = x.e.constant(np.zeros([0 if surely(size == 0) else 1 for size in dims], x.dtype.numpy))
    fill = x.fill or (reshape(x, ()) if surely(math.prod(x.dims) == 1) else None)
    return dataclasses.replace(x.e.op("Expand", x, x.e.integers(dims), dims=dims), fill=fill)


def transpose(x: Term, perm: Sequence[int]) -> Term:
    if list(perm) == sorted(perm):
        return x
    return x.e.op("Transpose", x, dims=tuple(x.dims[axis] for axis in perm), perm=list(perm))


def move_axis(x: Term, source: int, destination: int) -> Term:
    perm = [axis for axis in range(x.ndim) if axis != source]
    perm.insert(destination, source)
    return transpose(x, perm)


def concat(parts: Sequence[Term], axis: int) -> Term:
    dims = replaced(parts[0].dims, axis, sum(each.dims[axis] for each in parts))
    parts = [each for each in parts if not surely(each.dims[axis] == 0)] or parts[:1]
    return parts[0].e.op("Concat", *parts, dims=dims, axis=axis) if parts[1:] else parts[0]


def iota(e: Emitter, size: int) -> Term:
    if is_known(size) and size <= 64:
        found = e.constant(np.arange(size, dtype=np.int64))
    else:
        found = e.op("Range", *(e.number(n, dtypes.int64) for n in (0, size, 1)), dims=(size,))
    return dataclasses.replace(found, is_iota=True)


def take(x: Term, index: Term, axis: int = 0) -> Term:
    return x.e.op("Gather", x, index, dims=replaced(x.dims, axis, *index.dims), axis=axis)


def window(x: Term, starts: Shape, dims: Shape, steps: Shape) -> Term:
    cuts = []
    for axis, (size, start, count, step) in enumerate(zip(x.dims, starts, dims, steps)):
        if not is_known(step):
            x = take(x, iota(x.e, count) * step + start, axis)
        elif step < 0:  # the end may lie before the first element, so it counts from the last
            start *= smallest(count, 1)
            cuts.append((start, start - size + count * step, axis, step))
        elif not (surely(start == 0) and step == 1 and surely(count == size)):
            end = start + count * step
            cuts.append((start, _END if surely(end == size) else end, axis, step))
    return x.e.op("Slice", x, *map(x.e.integers, zip(*cuts)), dims=dims) if cuts else x


def narrow(x: Term, axis: int, start: int, count: int, step: int = 1) -> Term:
    starts, steps = replaced((0,) * x.ndim, axis, start), replaced((1,) * x.ndim, axis, step)
    return window(x, starts, replaced(x.dims, axis, count), steps)


def pad(x: Term, before: Sequence[int], after: Sequence[int], fill: Any = 0) -> Term:
    if all(surely(n == 0) for n in (*before, *after)):
        return x
    dims = tuple(a + n + b for a, n, b in zip(before, x.dims, after))
    return x.e.op("Pad", x, x.e.integers([*before, *after]), x.like(fill), dims=dims)


def _laid_over(x: Term, value: Term, starts: Shape, steps: Shape, axis: int = 0) -> Term:
    """One axis at a time: those before `axis` are already the size of the value's."""
    if axis == x.ndim:
        return value
    size, start, count, step = x.dims[axis], starts[axis], value.dims[axis], steps[axis]
    part = _laid_over(narrow(x, axis, start, count, step), value, starts, steps, axis + 1)
    if surely(step == 1):
        end = start + count
        return concat([narrow(x, axis, 0, start), part, narrow(x, axis, end, size - end)], axis)
    new = iota(x.e, count)
    sources = x.e.op(
        "ScatterElements", iota(x.e, size), new * step + start, new + size, dims=(size,)
    )
    return take(concat([x, part], axis), sources, axis)


@writes(prims.place, prims.place_spaced)
def _place(e: Emitter, like: Spec, x: Term, value: Term, starts: Shape, steps: Shape = ()) -> Term:
    if x.fill and not steps:
        after = [size - start - n for size, start, n in zip(x.dims, starts, value.dims)]
        return pad(value, starts, after, x.fill)
    return _laid_over(x, value, starts, steps or (1,) * x.ndim)


@writes(prims.diagonal)
def _diagonal(e: Emitter, like: Spec, x: Term) -> Term:
    size = x.dims[-1]
    rows = reshape(x, (*x.dims[:-2], size * size))
    return take(rows, iota(e, size) * (size + 1), rows.ndim - 1)


@writes(prims.sliding)
def _sliding(e: Emitter, like: Spec, x: Term, size: int, step: int) -> Term:
    return take(x, along(iota(e, like.dims[0]) * step, 0, 2) + iota(e, size))


@writes(prims.strided)
def _strided(e: Emitter, like: Spec, x: Term, dims: Shape, steps: Shape, offset: int) -> Term:
    index = e.number(offset)
    for axis, (size, step) in enumerate(zip(dims, steps)):
        index += along(iota(e, size) * step, axis, len(dims))
    return take(x, index)


writes(prims.reshape)(lambda e, like, x, dims: reshape(x, dims))
writes(prims.broadcast)(lambda e, like, x, dims: expand(x, dims))
writes(prims.transpose)(lambda e, like, x, perm: transpose(x, perm))
writes(prims.window)(lambda e, like, x, **cut: window(x, **cut))
writes(prims.row)(lambda e, like, x, index: take(x, e.number(index)))
writes(prims.concatenate)(lambda e, like, *parts, axis: concat(parts, axis))
writes(prims.iota)(lambda e, like, size: iota(e, size))
