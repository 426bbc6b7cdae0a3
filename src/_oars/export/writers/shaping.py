"""The ops that move elements, as Paddle's operators: joining, padding and gathering."""

import functools
from types import SimpleNamespace as Arguments
from typing import Any

from _oars import ops
from _oars.engine.core import dtypes
from _oars.engine.core.dim import is_known, surely
from _oars.engine.core.primitive import Spec
from _oars.engine.core.shapes import broadcast_shapes, replaced
from _oars.export import primitives
from _oars.export.emitter import Emitter, Term
from _oars.export.writers.table import (
    alike,
    direct,
    numbers,
    plain,
    require,
    settings,
    writes,
)
from _oars.formats.pir import Tagged
from _oars.ops import nn as F
from _oars.ops.arguments import as_axis
from _oars.ops.nn.padding import margins_of

_WIDE = (dtypes.int32, dtypes.int64, dtypes.float32, dtypes.float64)
_RANK_LIMIT = 6  # of the kernels that are compiled once for each rank


def _movable(x: Term) -> bool:
    return x.dtype in _WIDE and 0 < x.ndim <= _RANK_LIMIT


@writes(ops.stack)
def _stack(e: Emitter, like: Spec, a: Arguments) -> Term:
    require(isinstance(a.x, list | tuple), plain(a.axis), like.dtype in _WIDE)
    require(all(isinstance(x, Term) and x.dtype is like.dtype for x in a.x))
    return e.op("stack", [list(a.x)], like, axis=as_axis(a.axis or 0, len(like.dims)))


@writes(ops.tile)
def _tile(e: Emitter, like: Spec, a: Arguments) -> Term:
    counts = numbers(a.repeat_times)
    require(_movable(a.x), len(like.dims) <= _RANK_LIMIT, counts)
    return e.op("tile", [a.x, e.integers([1] * (a.x.ndim - len(counts)) + counts)], like)


@writes(ops.roll)
def _roll(e: Emitter, like: Spec, a: Arguments) -> Term:
    require(_movable(a.x), plain(a.axis))
    axes = [as_axis(each, a.x.ndim) for each in ([] if a.axis is None else numbers(a.axis))]
    return e.op("roll", [a.x, e.integers(numbers(a.shifts))], like, axis=Tagged("i64", axes))


def _triangle(name: str, e: Emitter, like: Spec, a: Arguments) -> Term:
    options = settings(a, diagonal=int)
    require(a.x.dtype in _WIDE, abs(options["diagonal"]) < 2**31)
    return e.op(name, [a.x], like, **options)


for triangle in (ops.tril, ops.triu):
    writes(triangle)(functools.partial(_triangle, triangle.__name__))


@writes(F.pad)
def _pad(e: Emitter, like: Spec, a: Arguments) -> Term:
    sizes, rank = numbers(a.pad), a.x.ndim
    require(_movable(a.x), sizes, plain(a.value), all(surely(size >= 0) for size in sizes))
    margins = margins_of(a.x, sizes, a.mode, a.data_format, a.pad_from_left_axis)
    if a.mode == "constant" and is_known(*sizes):
        flat = [size for axis in range(rank) for size in margins.get(axis, (0, 0))]
        return e.op("pad", [a.x, e.scalar(a.value, like.dtype)], like, paddings=flat)
    # The other operator takes volumes, and pads three axes from the last backwards.
    first = 2 if min(margins) >= 2 else 1
    spatial = range(first, first + rank - 2)
    require(3 <= rank <= 5, margins.keys() <= set(spatial))
    flat = [size for axis in reversed(spatial) for size in margins.get(axis, (0, 0))]
    added = [1] * (5 - rank)
    y = e.op(
        "pad3d",
        [
            e.reshape(a.x, replaced(a.x.dims, first, *added, a.x.dims[first])),
            e.integers(flat + [0, 0] * len(added)),
        ],
        Spec(replaced(like.dims, first, *added, like.dims[first]), like.dtype),
        mode=a.mode,
        pad_value=Tagged("f64", float(a.value)),
        data_format="NCDHW" if first == 2 else "NDHWC",
    )
    return e.reshape(y, like.dims)


def _shuffle(op: Any, **kinds: type) -> None:
    direct(op, op.__name__, lambda a: settings(a, **kinds, data_format=str))


_shuffle(F.pixel_shuffle, upscale_factor=int)
_shuffle(F.pixel_unshuffle, downscale_factor=int)
_shuffle(F.channel_shuffle, groups=int)
_shuffle(F.temporal_shift, seg_num=int, shift_ratio=float)


@writes(F.unfold)
def _unfold(e: Emitter, like: Spec, a: Arguments) -> Term:
    require(alike(a.x))
    pairs = dict.fromkeys(("kernel_sizes", "strides", "dilations"), lambda x: numbers(x, 2))
    return e.op("unfold", [a.x], like, **settings(a, **pairs, paddings=lambda x: numbers(x, 4)))


def _slices(name: str, e: Emitter, like: Spec, a: Arguments) -> Term:
    require(isinstance(a.index, Term), getattr(a, "dim", None) is None, plain(a.axis))
    require(_movable(a.x), a.index.ndim == 1)
    inputs, axis = [a.x, e.cast(a.index, dtypes.int64)], as_axis(int(a.axis or 0), a.x.ndim)
    if name == "gather":
        return e.op(name, [*inputs, e.scalar(axis, dtypes.int32)], like)
    return e.op(name, inputs, like, axis=axis)


for picker in (ops.gather, ops.index_select):
    writes(picker)(functools.partial(_slices, picker.__name__))


@writes(ops.take_along_axis)
def _take_along_axis(e: Emitter, like: Spec, a: Arguments) -> Term:
    require(_movable(a.arr), plain(a.axis), a.arr.ndim == a.indices.ndim)
    x, indices, axis = a.arr, e.cast(a.indices, dtypes.int64), as_axis(a.axis, a.arr.ndim)
    if a.broadcast:
        x = primitives.expanded(e, Spec(replaced(like.dims, axis, x.dims[axis]), x.dtype), x)
        indices = primitives.expanded(e, like, indices)
    return e.op("take_along_axis", [x, indices], like, axis=axis)


@writes(ops.masked_select)
def _masked_select(e: Emitter, like: Spec, a: Arguments) -> Term:
    require(_movable(a.x), a.mask.dtype is dtypes.bool)
    both = Spec(broadcast_shapes(a.x.dims, a.mask.dims), like.dtype)
    return e.op("masked_select", [primitives.expanded(e, both, x) for x in (a.x, a.mask)], like)


@writes(F.one_hot)
def _one_hot(e: Emitter, like: Spec, a: Arguments) -> Term:
    require(plain(a.num_classes), a.x.dims)
    require(a.num_classes > 0)
    return e.op("one_hot", [e.cast(a.x, dtypes.int64), e.scalar(a.num_classes, dtypes.int32)], like)


@writes(F.embedding)
def _embedding(e: Emitter, like: Spec, a: Arguments) -> Term:
    require(not a.max_norm, plain(a.padding_idx), is_known(a.weight.dims[0]), a.x.dims)
    padding = Tagged("i64", -1 if a.padding_idx is None else a.padding_idx % a.weight.dims[0])
    inputs = [e.cast(a.x, dtypes.int64), a.weight]
    return e.op("embedding", inputs, like, padding_idx=padding, sparse=False)


@writes(ops.split)
def _split(e: Emitter, like: Any, a: Arguments) -> list[Term]:
    """For sizes that a tensor holds. Other pieces are written as slices."""
    sizes = a.num_or_sections
    require(isinstance(sizes, Term) and sizes.ndim == 1 and sizes.value is None)
    require(_movable(a.x), plain(a.axis))
    inputs = [a.x, e.cast(sizes, dtypes.int64), e.scalar(as_axis(a.axis, a.x.ndim), dtypes.int32)]
    return e.several("split", inputs, [like if isinstance(like, list) else [like]])[0]
