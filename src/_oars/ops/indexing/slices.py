"""Slices as functions, which take their axes and bounds as lists."""

from __future__ import annotations

import builtins

from _oars.engine import prims
from _oars.engine.core.shapes import differ, replaced
from _oars.engine.core.tensor import Tensor
from _oars.engine.runtime.ops import op
from _oars.ops.arguments import IntLike, IntsLike, as_axis, as_int, as_ints, truncated
from _oars.ops.indexing.subscripts import with_item
from _oars.utils.docstrings import arguments_of


def _slices(
    x: Tensor, axes: IntsLike, starts: IntsLike, ends: IntsLike, strides: IntsLike
) -> tuple[builtins.slice, ...]:
    named = [as_axis(axis, x.ndim, n) for n, axis in enumerate(as_ints(axes, "axes"))]
    bounds = as_ints(starts, "starts"), as_ints(ends, "ends"), as_ints(strides, "strides")
    if any(len(each) != len(named) for each in bounds):
        lengths = [len(each) for each in bounds]
        raise ValueError(f"{len(named)} axes need as many starts, ends and strides, got {lengths}")
    if len(set(named)) != len(named) or len(named) > x.ndim:
        raise ValueError(f"axes {named} must be different axes of shape {list(x.dims)}")
    chosen = dict(zip(named, map(builtins.slice, *bounds)))
    return tuple(chosen.get(axis, builtins.slice(None)) for axis in range(x.ndim))


@op(method=True)
def strided_slice(
    x: Tensor,
    axes: IntsLike,
    starts: IntsLike,
    ends: IntsLike,
    strides: IntsLike,
    name: str | None = None,
) -> Tensor:
    """A view of `x`, sliced as by `start:end:stride` along some axes.

    Args:
        axes: The axes to slice.
        starts, ends: The bounds for each. Negative ones count from the end, and any may lie beyond
            it.
        strides: The step for each, which may be negative.

    >>> oars.strided_slice(oars.arange(6), [0], [5], [0], [-2]).tolist()
    [5, 3, 1]
    """
    return x[_slices(x, axes, starts, ends, strides)]


@arguments_of(strided_slice)
@op(method=True)
def slice(input: Tensor, axes: IntsLike, starts: IntsLike, ends: IntsLike) -> Tensor:
    """A view of `input`, sliced as by `start:end` along some axes.

    >>> oars.slice(oars.arange(6), [0], [1], [-2]).tolist()
    [1, 2, 3]
    """
    axes = truncated(axes)
    return strided_slice(input, axes, starts, ends, [1] * len(as_ints(axes, "axes")))


@arguments_of(strided_slice)
@op(method=True)
def slice_scatter(
    x: Tensor,
    value: Tensor,
    axes: IntsLike,
    starts: IntsLike,
    ends: IntsLike,
    strides: IntsLike,
    name: str | None = None,
) -> Tensor:
    """A copy of `x` in which `value` is broadcast over a `strided_slice`.

    >>> oars.slice_scatter(oars.arange(4), oars.to_tensor([9]), [0], [0], [4], [2]).tolist()
    [9, 1, 9, 3]
    """
    return with_item(x, _slices(x, axes, starts, ends, strides), value)


@op(method=True)
def select_scatter(
    x: Tensor, values: Tensor, axis: int, index: int, name: str | None = None
) -> Tensor:
    """A copy of `x` with `values` as its slice at position `index` along `axis`.

    >>> oars.select_scatter(oars.zeros([2, 2], "int64"), oars.to_tensor([1, 2]), 1, 0).tolist()
    [[1, 0], [2, 0]]
    """
    axis = as_axis(axis, x.ndim)
    if differ(values.dims, layer := replaced(x.dims, axis)):
        raise RuntimeError(f"values must have shape {list(layer)}, got {list(values.dims)}")
    return with_item(x, (*[builtins.slice(None)] * axis, as_int(index, "index")), values)


@op(method=True)
def narrow(input: Tensor, dim: int, start: IntLike, length: int) -> Tensor:
    """A view of `length` elements of `input` along the axis `dim`, from `start` on.

    >>> oars.narrow(oars.arange(5), 0, -3, 2).tolist()
    [2, 3]
    """
    if not -input.ndim <= (dim := as_int(dim, "dim")) < input.ndim:
        raise IndexError(f"axis {dim} is out of range for a tensor of {input.ndim} dimensions")
    size, first, count = input.dims[dim], as_int(start, "start"), as_int(length, "length")
    first += size if first < 0 else 0
    if first < 0 or count < 0 or first + count > size:
        raise AssertionError(f"an axis of size {size} has no {count} elements from {start} on")
    return prims.narrow(input, dim % input.ndim, first, count)


@op()
def crop(
    x: Tensor,
    shape: IntsLike | None = None,
    offsets: IntsLike | None = None,
    name: str | None = None,
) -> Tensor:
    """A copy of the box of `shape` whose corner is at `offsets` in `x`.

    A size of -1 reaches the end. By default, the box is all of `x`.

    >>> oars.crop(oars.arange(6).reshape([2, 3]), [1, -1], [1, 1]).tolist()
    [[4, 5]]
    """
    asked = x.dims if shape is None else as_ints(shape, "shape")
    starts = (0,) * x.ndim if offsets is None else as_ints(offsets, "offsets")
    dims = tuple(size - start if n == -1 else n for n, start, size in zip(asked, starts, x.dims))
    if not len(asked) == len(starts) == x.ndim or any(
        start < 0 or n < 0 or start + n > size for n, start, size in zip(dims, starts, x.dims)
    ):
        raise ValueError(f"shape {list(x.dims)} has no box of {list(asked)} at {list(starts)}")
    return prims.copy(prims.window(x, starts=starts, dims=dims, steps=(1,) * x.ndim))
