"""Primitives that move elements by position: iota, place, concatenate, gather and scatter."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from _oars.engine import prims
from _oars.engine.core import dtypes
from _oars.engine.core.dim import is_known, unknown
from _oars.engine.core.errors import IndexOutOfRange
from _oars.engine.core.lanes import Builder, Lanes
from _oars.engine.core.primitive import Kind, Primitive, Spec, always
from _oars.engine.core.shapes import Shape, broadcast_shapes, replaced
from _oars.engine.core.tensor import Tensor
from _oars.engine.prims.families import elementwise, same
from _oars.engine.vector_math import complex as pairs

iota = Primitive(
    "iota",
    "",
    Kind.INDEXED,
    rule=lambda size: Spec((size,), dtypes.int64),
    reference=lambda size: np.arange(size, dtype=np.int64),
    lower=lambda b, position: position,
)


def positions(dims: Shape, axis: int) -> Tensor:
    """The index along `axis`, shaped to broadcast against `dims`."""
    return prims.reshape(iota(size=dims[axis]), dims=replaced((1,) * len(dims), axis, dims[axis]))


def _place_array(x: np.ndarray, value: np.ndarray, starts: Shape, steps: Shape = ()) -> np.ndarray:
    result = x.copy()
    result[prims.window_index(starts, value.shape, steps or (1,) * x.ndim)] = value
    return result


place: Primitive = Primitive(  # x, with `value` laid over it from `starts` on
    "place",
    "x value",
    Kind.INDEXED,
    rule=same,
    reference=_place_array,
    gradients=[
        lambda g, specs, starts: place(g, prims.filled(specs[1], 0), starts=starts),
        lambda g, like, starts: prims.window(g, starts=starts, dims=like.dims, steps=(1,) * g.ndim),
    ],
    lower=lambda b, inside, value, x: b.select(inside, value, x),
    lower_complex=pairs.select,
    cost=3,
    any_dtype=True,
)

place_spaced: Primitive = Primitive(
    "place_spaced",
    "x value",
    rule=same,
    reference=_place_array,
    gradients=[
        lambda g, specs, starts, steps: place_spaced(
            g, prims.filled(specs[1], 0), starts=starts, steps=steps
        ),
        lambda g, like, starts, steps: prims.window(g, starts=starts, dims=like.dims, steps=steps),
    ],
    any_dtype=True,
    succeeds=always,
)


def pad(x: Tensor, axis: int, before: int, after: int, value: Any = 0) -> Tensor:
    """Extend one axis with a constant."""
    padded = Spec(replaced(x.dims, axis, before + x.dims[axis] + after), x.dtype)
    return place(prims.filled(padded, value), x, starts=replaced((0,) * x.ndim, axis, before))


def _concatenated(*parts: Spec, axis: int) -> Spec:
    columns = zip(*[part.dims for part in parts])
    dims = [next((size for size in sizes if is_known(size)), sizes[0]) for sizes in columns]
    return Spec(replaced(dims, axis, sum(part.dims[axis] for part in parts)), parts[0].dtype)


concatenate = Primitive(
    "concatenate",
    "*parts",
    rule=_concatenated,
    reference=lambda *parts, axis: np.concatenate(parts, axis),
    has_template=True,
    gradients=[
        lambda g, specs, position, axis: prims.narrow(
            g, axis, sum(part.dims[axis] for part in specs[:position]), specs[position].dims[axis]
        )
    ],
    any_dtype=True,
    succeeds=always,
)


def _gathered(x: Spec, *indices: Spec) -> Spec:
    picked = broadcast_shapes(*[index.dims for index in indices])
    return Spec(picked + x.dims[len(indices) :], x.dtype)


def check_indices(dims: Shape, indices: Sequence[np.ndarray]) -> None:
    for size, index in zip(dims, indices):
        for extreme in (index.min(), index.max()) if index.size else ():
            if not -size <= extreme < size:
                raise IndexOutOfRange(f"index {extreme} is out of range for an axis of size {size}")


def _are_in_range(specs: Sequence[Spec], indices: Sequence[np.ndarray]) -> bool:
    pairs = zip(specs[0].dims, indices)
    return all(not each.size or (-size <= each.min() and each.max() < size) for size, each in pairs)


def _gather_array(x: np.ndarray, *indices: np.ndarray) -> np.ndarray:
    check_indices(x.shape, indices)
    is_plain = len(indices) == 1 and x.flags.c_contiguous  # or `take` would copy all of it
    return x.take(indices[0], 0) if is_plain else x[indices].copy(order="C")


def checked_index(b: Builder, index: Lanes, size: Lanes) -> Lanes:
    """The index counted from the front, or 0 if it is out of range and the kernel gives up."""
    index = b.select(index < 0, index + size, index)
    outside = (index < 0) | (index >= size)
    b.give_up_if(outside)
    return b.select(outside, 0, index)


gather: Primitive = Primitive(  # x[indices]: int64 tensors that broadcast, for the leading axes
    "gather",
    "x *indices",
    Kind.INDEXED,
    rule=_gathered,
    reference=_gather_array,
    gradients=[lambda g, like, indices: scatter_add(prims.filled(like, 0), g, *indices), None],
    lower=checked_index,
    lower_complex=checked_index,
    cost=8,
    any_dtype=True,
    succeeds=_are_in_range,
)


def flat_indices(dims: Shape, indices: Sequence[np.ndarray]) -> np.ndarray:
    """Checked indices for the leading axes, as one row of indices into those axes flattened."""
    check_indices(dims, indices)
    flat: Any = 0
    for size, index in zip(dims, indices):
        flat = flat * size + np.where(index < 0, index + size, index)
    return np.ravel(flat)


def _scatter_array(x: np.ndarray, updates: np.ndarray, *indices: np.ndarray) -> np.ndarray:
    result, rest = x.copy(), x.shape[len(indices) :]
    rows = flat_indices(x.shape, indices)
    table = result.reshape(math.prod(x.shape[: len(indices)]), *rest)
    table[rows] = updates.reshape(rows.size, *rest)
    return result


def _scatter_add_array(x: np.ndarray, updates: np.ndarray, *indices: np.ndarray) -> np.ndarray:
    rows, width = flat_indices(x.shape, indices), math.prod(x.shape[len(indices) :])
    wide = dtypes.BY_NUMPY[x.dtype].wide.numpy
    touched = rows
    table = x.reshape(math.prod(x.shape[: len(indices)]), width)
    if sparse := rows.size * 8 < len(table):  # then only the rows that change are widened
        touched, rows = np.unique(rows, return_inverse=True)
    totals = (table[touched] if sparse else table).astype(wide, order="C")
    # add.at is fast for one-dimensional operands only.
    cells = rows if width == 1 else (rows[:, None] * width + np.arange(width)).ravel()
    np.add.at(totals.reshape(-1), cells, updates.astype(wide).ravel())
    if not sparse:
        return totals.astype(x.dtype).reshape(x.shape)
    table = table.copy()
    table[touched] = totals
    return table.reshape(x.shape)


def _surviving_gradient(g: Tensor, indices: tuple[Tensor, ...]) -> Tensor:
    """Of several updates to one element only the last survives, so only it gets a gradient."""
    dims = broadcast_shapes(*[index.dims for index in indices])
    serial = prims.reshape(iota(size=math.prod(dims)), dims=dims)
    board = prims.filled(Spec(g.dims[: len(indices)], dtypes.int64), 0)
    survived = gather(scatter(board, serial, *indices), *indices) == serial
    survived = prims.reshape(survived, dims=dims + (1,) * (g.ndim - len(indices)))
    return prims.select(survived, gather(g, *indices), 0)


scatter: Primitive = Primitive(  # x with x[indices] = updates, which have that very shape
    "scatter",
    "x updates *indices",
    rule=same,
    reference=_scatter_array,
    has_template=True,
    gradients=[
        lambda g, specs, indices: scatter(g, prims.filled(specs[1], 0), *indices),
        _surviving_gradient,
        None,
    ],
    any_dtype=True,
    succeeds=_are_in_range,
)

scatter_add: Primitive = Primitive(
    "scatter_add",
    "x updates *indices",
    rule=same,
    reference=_scatter_add_array,
    has_template=True,
    gradients=[lambda g: g, lambda g, indices: gather(g, *indices), None],
    succeeds=_are_in_range,
)


def _nonzero_array(x: np.ndarray, order: Any = "C") -> np.ndarray:
    """NumPy's own is several times as slow for more than one axis."""
    if x.ndim > 1 and x.size < 512:
        return np.array(x.nonzero(), np.int64, order=order)
    flat = x.ravel().nonzero()[0].astype(np.int64, copy=False)
    if x.ndim == 1:
        return flat[None]
    found = np.empty((x.ndim, len(flat)), np.int64, order)
    for axis in reversed(range(x.ndim if len(flat) else 0)):
        rest = flat // x.shape[axis]
        np.subtract(flat, rest * x.shape[axis], out=found[axis])
        flat = rest
    return found


nonzero = Primitive(  # of a mask: a row of indices for each axis
    "nonzero",
    "x",
    rule=lambda x: Spec((len(x.dims), unknown()), dtypes.int64),
    reference=_nonzero_array,
)


argwhere = Primitive(  # the same of any tensor, and transposed
    "argwhere",
    "x",
    rule=lambda x: Spec((unknown(), len(x.dims)), dtypes.int64),
    reference=lambda x: _nonzero_array(x.astype(bool, copy=False), "F").T,
)


def _compress_array(x: np.ndarray, mask: np.ndarray) -> np.ndarray:
    if mask.size < 512 or not x.flags.c_contiguous:
        return x[mask]
    # On a mask with no long runs, this is several times as fast.
    return x.reshape(mask.size, *x.shape[mask.ndim :]).take(np.flatnonzero(mask), 0)


compress: Primitive = Primitive(  # x[mask], for a mask of the leading axes
    "compress",
    "x mask",
    rule=lambda x, mask: Spec((unknown(), *x.dims[len(mask.dims) :]), x.dtype),
    reference=_compress_array,
    gradients=[lambda g, mask: decompress(g, mask), None],
    any_dtype=True,
)


def _decompress_array(x: np.ndarray, mask: np.ndarray) -> np.ndarray:
    result = np.zeros((mask.size, *x.shape[1:]), x.dtype)
    result[np.flatnonzero(mask)] = x
    return result.reshape(mask.shape + x.shape[1:])


decompress: Primitive = Primitive(  # its inverse, with zeros where the mask fails
    "decompress",
    "x mask",
    rule=lambda x, mask: Spec(mask.dims + x.dims[1:], x.dtype),
    reference=_decompress_array,
    gradients=[lambda g, mask: compress(g, mask), None],
)


def _bounded_array(limit: np.ndarray, x: np.ndarray) -> np.ndarray:
    outside = x[(x < 0) | (x >= limit)]
    if outside.size:
        raise IndexOutOfRange(f"indices must be from 0 to {limit - 1}, got {outside[0]}")
    return x.copy()


def _lower_bounded(b: Builder, limit: Lanes, x: Lanes) -> Lanes:
    b.give_up_if((x < 0) | (x >= limit))
    return x


below = elementwise(
    "below",
    "limit x",
    _bounded_array,
    lower=_lower_bounded,
    succeeds=lambda limit, x: ((x >= 0) & (x < limit)).all(),
)


def bounded(x: Tensor, limit: int) -> Tensor:
    """`x`, of int64, with a check on every run that it is from 0 to `limit - 1`."""
    return below(prims.constant(limit, dtypes.int64), x)


def _repeated_positions(counts: np.ndarray) -> np.ndarray:
    if (counts < 0).any():
        raise ValueError(f"repeats must not be negative, got {counts.min()}")
    return np.arange(counts.size, dtype=np.int64).repeat(counts)


repeated_positions = Primitive(  # each position of a vector, as often as the vector says there
    "repeated_positions",
    "counts",
    rule=lambda counts: Spec((unknown(),), dtypes.int64),
    reference=_repeated_positions,
)
