"""Views: the same memory, seen through other strides."""

import math
from collections.abc import Sequence
from operator import itemgetter, methodcaller
from typing import Any

import numpy as np

from _oars.engine import prims
from _oars.engine.core.context import sizes_are_known
from _oars.engine.core.primitive import Spec, View
from _oars.engine.core.shapes import Shape, replaced, reshaped_strides
from _oars.engine.core.tensor import Tensor
from _oars.engine.prims.families import same


def _with_dims(x: Spec, dims: Shape, **_: Any) -> Spec:
    return Spec(dims, x.dtype)


detach: View = View(
    "detach",
    rule=same,
    reference=lambda x: x,
    gradient=None,
    layout=lambda old, strides: (strides, 0),
    put_back=lambda x, value: prims.graft(value, x),
    axes=lambda old: range(len(old)),
)


by_rows: View = View(  # marks a table, and so its gradient, which is to be kept as rows
    "by_rows",
    rule=same,
    reference=lambda x: x,
    gradient=lambda g: by_rows(g),
    layout=detach.layout,
    put_back=lambda x, value: value,
    axes=detach.axes,
)


def inverse_permutation(perm: Sequence[int]) -> Shape:
    return tuple(perm.index(axis) for axis in range(len(perm)))


transpose: View = View(
    "transpose",
    rule=lambda x, perm: Spec(tuple(x.dims[axis] for axis in perm), x.dtype),
    reference=lambda x, perm: x.transpose(perm),
    viewer=lambda perm: methodcaller("transpose", perm),
    gradient=lambda g, perm: transpose(g, perm=inverse_permutation(perm)),
    layout=lambda old, strides, perm: (tuple(strides[axis] for axis in perm), 0),
    put_back=lambda x, value, perm: transpose(value, perm=inverse_permutation(perm)),
    axes=lambda old, perm: inverse_permutation(perm),
)


def move_axis(x: Tensor, source: int, destination: int) -> Tensor:
    """Both axes count from the front."""
    perm = [axis for axis in range(x.ndim) if axis != source]
    perm.insert(destination, source)
    return x if source == destination else transpose(x, perm=tuple(perm))


class ViewOrCopy(View):
    """Copies first if no strides can show the result. For unknown sizes the tracer decides."""

    def apply(self, x: Tensor, params: dict[str, Any], temporary: bool = False) -> Tensor:
        if (
            not x.is_row_major
            and sizes_are_known()
            and self.layout(x.dims, x.element_strides, **params) is None
        ):
            x = prims.copy(x)
        return View.apply(self, x, params, temporary)


def _reshape_layout(old: Shape, strides: Shape, dims: Shape) -> tuple[Shape, int] | None:
    new = reshaped_strides(old, strides, dims)
    return None if new is None else (new, 0)


def _reshape_axes(old: Shape, dims: Shape) -> list[int | None] | None:
    """Only a reshape that adds or drops axes of size 1 keeps the others apart."""
    if [size for size in old if size != 1] != [size for size in dims if size != 1]:
        return None
    targets = (axis for axis, size in enumerate(dims) if size != 1)
    return [None if size == 1 else next(targets) for size in old]


reshape: View = ViewOrCopy(
    "reshape",
    rule=_with_dims,
    reference=lambda x, dims: x.reshape(dims),
    viewer=lambda dims: methodcaller("reshape", dims),
    gradient=lambda g, like: reshape(g, dims=like.dims),
    layout=_reshape_layout,
    put_back=lambda x, value, dims: reshape(value, dims=x.dims),
    axes=_reshape_axes,
)


def _broadcast_layout(old: Shape, strides: Shape, dims: Shape) -> tuple[Shape, int]:
    kept = (0 if size == 1 else stride for size, stride in zip(old, strides))
    return (0,) * (len(dims) - len(old)) + tuple(kept), 0


def _broadcast_array(x: np.ndarray, dims: Shape) -> np.ndarray:
    if x.size == 1:  # the usual case, at a fifth of broadcast_to's cost
        return np.ndarray(dims, x.dtype, x, 0, (0,) * len(dims))
    return np.broadcast_to(x, dims)


def _refuse_write(x: Tensor, value: Tensor, dims: Shape) -> Tensor:
    raise ValueError("a broadcast view cannot be written to")


broadcast: View = View(  # for use inside ops: users get a copy, which they may write to
    "broadcast",
    rule=_with_dims,
    reference=_broadcast_array,
    gradient=lambda g: g,
    layout=_broadcast_layout,
    put_back=_refuse_write,
    axes=lambda old, dims: range(len(dims) - len(old), len(dims)),
)


def window_index(starts: Shape, dims: Shape, steps: Shape) -> tuple[Any, ...]:
    slices = []
    for start, size, step in zip(starts, dims, steps):
        stop = start + size * step
        slices.append(slice(start, stop if stop >= 0 else None, step) if size else slice(0))
    return (*slices, ...)


def _window_layout(
    old: Shape, strides: Shape, starts: Shape, dims: Shape, steps: Shape
) -> tuple[Shape, int]:
    offset = sum(start * stride for start, stride in zip(starts, strides))
    return tuple(stride * step for stride, step in zip(strides, steps)), offset


def _put_window(x: Tensor, value: Tensor, starts: Shape, dims: Shape, steps: Shape) -> Tensor:
    for axis, step in enumerate(steps):
        if step == -1 and sizes_are_known() and dims[axis]:
            value, steps = reverse(value, axis), replaced(steps, axis, 1)
            starts = replaced(starts, axis, starts[axis] + 1 - dims[axis])
    if all(step == 1 for step in steps):
        return prims.place(x, value, starts=starts)
    return prims.place_spaced(x, value, starts=starts, steps=steps)


window: View = View(  # along each axis, `dims` elements from `starts` on, `steps` apart
    "window",
    rule=_with_dims,
    reference=lambda x, starts, dims, steps: x[window_index(starts, dims, steps)],
    viewer=lambda **part: itemgetter(window_index(**part)),
    gradient=lambda g, like, starts, dims, steps: _put_window(
        prims.filled(like, 0), g, starts, dims, steps
    ),
    layout=_window_layout,
    put_back=_put_window,
    axes=lambda old, **_: range(len(old)),
)


def narrow(x: Tensor, axis: int, start: int, size: int, step: int = 1) -> Tensor:
    """A window along one axis, which counts from the front."""
    return window(
        x,
        starts=replaced((0,) * x.ndim, axis, start),
        dims=replaced(x.dims, axis, size),
        steps=replaced((1,) * x.ndim, axis, step),
    )


def _put_row(x: Tensor, value: Tensor, index: int) -> Tensor:
    slab = reshape(value, dims=(1, *value.dims))
    return prims.place(x, slab, starts=(index, *[0] * value.ndim))


row: View = View(  # x[index] in one step, since eager loops ask for it so often
    "row",
    rule=lambda x, index: Spec(x.dims[1:], x.dtype),
    reference=lambda x, index: x[index, ...],
    gradient=lambda g, like, index: _put_row(prims.filled(like, 0), g, index),
    layout=lambda old, strides, index: (strides[1:], index * strides[0]),
    put_back=_put_row,
)


def reverse(x: Tensor, axis: int) -> Tensor:
    return narrow(x, axis, x.dims[axis] - 1, x.dims[axis], -1)


def _strided_array(x: np.ndarray, dims: Shape, steps: Shape, offset: int) -> np.ndarray:
    strides = [step * x.strides[0] for step in steps]
    return np.lib.stride_tricks.as_strided(x[offset:], dims, strides)


def _strided_positions(dims: Shape, steps: Shape, offset: int) -> Tensor:
    everything = prims.iota(size=offset + 1 + sum(max(n - 1, 0) * s for n, s in zip(dims, steps)))
    return strided(everything, dims=dims, steps=steps, offset=offset)


strided: View = View(  # any pattern over a 1-D tensor, even one that overlaps itself
    "strided",
    rule=_with_dims,
    reference=_strided_array,
    gradient=lambda g, like, dims, steps, offset: prims.scatter_add(
        prims.filled(like, 0), g, _strided_positions(dims, steps, offset)
    ),
    layout=lambda old, strides, dims, steps, offset: (
        tuple(step * strides[0] for step in steps),
        offset * strides[0],
    ),
    put_back=lambda x, value, **pattern: prims.scatter(x, value, _strided_positions(**pattern)),
)


def flattened(x: Tensor) -> Tensor:
    return reshape(x, dims=(math.prod(x.dims),))
