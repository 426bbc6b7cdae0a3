"""Ops that promise to share memory: a write to the result is a write to the input."""

from __future__ import annotations

import math
from collections.abc import Sequence

import numpy as np

from _oars.engine import prims
from _oars.engine.core import dtypes
from _oars.engine.core.context import local, sizes_are_known
from _oars.engine.core.dim import smallest, unknown
from _oars.engine.core.dtypes import DType, DTypeLike, as_dtype
from _oars.engine.core.errors import Untraceable
from _oars.engine.core.primitive import Spec, View
from _oars.engine.core.shapes import dense_strides, differ
from _oars.engine.core.tensor import Tensor, wrap
from _oars.engine.core.views import Link
from _oars.engine.runtime.ops import op
from _oars.ops.arguments import IntsLike, as_axis, as_int, as_ints, as_shape, require
from _oars.ops.shaping.reshape import resolved


def _shared(primitive: View, x: Tensor, what: str, **params: object) -> Tensor:
    if (
        sizes_are_known()
        and not x.is_row_major
        and primitive.layout(x.dims, x.element_strides, **params) is None
    ):
        raise ValueError(
            f"shape {list(x.dims)} with strides {x.strides} has no view as {what}; clone it first"
        )
    return primitive(x, **params)


def _retyped(x: Tensor, dtype: DType) -> Tensor:
    old, new = x.dtype.itemsize, dtype.itemsize
    if old != new and (not x.ndim or x.dims[-1] * old % new != 0):
        raise ValueError(
            f"the last axis of {x.dtype.label}{list(x.dims)} must hold whole {dtype.label} elements"
        )
    primitive = prims.regroup if x.dtype.real is dtype.real else prims.reinterpret
    return _shared(primitive, x, dtype.label, source=x.dtype, dtype=dtype)


@op(
    method=True,
    gathers="shape_or_dtype",
    spellings={"size": "shape_or_dtype", "dtype": "shape_or_dtype"},
)
def view(x: Tensor, shape_or_dtype: IntsLike | DTypeLike, name: str | None = None) -> Tensor:
    """The memory of `x` in another shape, or as another dtype. Unlike `reshape`, it never copies.

    Args:
        shape_or_dtype: Sizes, of which one may be -1; or a dtype. One of another width changes the
            last size. Gradients pass between a complex type and the type of its parts, but not
            through any other change of dtype.

    >>> oars.to_tensor([1.0]).view("int32").tolist()
    [1065353216]
    """
    if isinstance(shape_or_dtype, DType | str | np.dtype | type):
        return _retyped(x, as_dtype(shape_or_dtype))
    dims = resolved(x.dims, as_ints(shape_or_dtype, "shape"))
    return _shared(prims.reshape, x, f"shape {list(dims)}", dims=dims)


@op(method=True)
def view_as(x: Tensor, other: Tensor, name: str | None = None) -> Tensor:
    """A `view` of `x` in the shape of `other`.

    >>> oars.arange(6).view_as(oars.ones([2, 3])).shape
    paddle.Size([2, 3])
    """
    return view(x, other.dims)


@op(method=True)
def as_real(x: Tensor, name: str | None = None) -> Tensor:
    """A view of the complex numbers `x` as pairs, along a new last axis.

    >>> oars.as_real(oars.to_tensor([1 + 2j])).tolist()
    [[1.0, 2.0]]
    """
    column = prims.reshape(require(x, dtypes.COMPLEXES), dims=(*x.dims, 1))
    return _retyped(column, x.dtype.real)


@op(method=True)
def as_complex(x: Tensor, name: str | None = None) -> Tensor:
    """The pairs along the last axis of `x` as complex numbers: a view, if each lies side by side.

    >>> oars.as_complex(oars.to_tensor([[1.0, 2.0]])).tolist()
    [(1+2j)]
    """
    require(x, frozenset({dtypes.float32, dtypes.float64}))
    if differ(x.dims[-1:], (2,)):
        raise ValueError(f"the last axis must have size 2, got shape {list(x.dims)}")
    return prims.reshape(prims.regroup(x, source=x.dtype, dtype=x.dtype.complex), dims=x.dims[:-1])


@op(method=True)
def view_as_real(input: Tensor) -> Tensor:
    """A view of the complex numbers `input` as pairs, like `as_real`.

    >>> oars.view_as_real(oars.to_tensor(3j)).tolist()
    [0.0, 3.0]
    """
    return as_real(input)


@op(method=True)
def view_as_complex(input: Tensor) -> Tensor:
    """The pairs along the last axis of `input` as complex numbers, like `as_complex`.

    >>> oars.view_as_complex(oars.to_tensor([0.0, 3.0])).item()
    3j
    """
    return as_complex(input)


@op(method=True, spellings={"dimension": "axis"})
def unfold(x: Tensor, axis: int, size: int, step: int, name: str | None = None) -> Tensor:
    """A view of the windows of `size` elements, `step` apart, along `axis` of `x`.

    Each lies along a new last axis.

    >>> oars.arange(5).unfold(0, 3, 2).tolist()
    [[0, 1, 2], [2, 3, 4]]
    """
    axis, size, step = as_axis(axis, x.ndim), as_int(size, "size"), as_int(step, "step")
    lines = prims.move_axis(x, axis, 0) if x.ndim else prims.flattened(x)
    length = lines.dims[0]
    if size < 0 or size > length or step < 1:
        raise ValueError(f"size must be 0 to {length} and step positive, got {size} and {step}")
    windows = prims.sliding(lines, size=size, step=smallest(step, length + 1))
    if not x.ndim:
        return prims.row(windows, index=0)
    return prims.move_axis(prims.move_axis(windows, 1, x.ndim), 0, axis)


@op(public=False, inplace="view")
def resize(x: Tensor, shape: IntsLike, fill_zero: bool = False, name: str | None = None) -> Tensor:
    """The first elements of `x` in a `shape` of any size.

    New elements are zeros, whatever `fill_zero` says.

    >>> oars.to_tensor([1, 2, 3]).resize_([2, 2]).tolist()
    [[1, 2], [3, 0]]
    """
    dims, flat = as_shape(shape), prims.flattened(x)
    count = math.prod(dims)
    if count > flat.dims[0]:
        flat = prims.pad(flat, 0, 0, count - flat.dims[0])
    return prims.reshape(prims.narrow(flat, 0, 0, count), dims=dims)


@op(public=False, inplace="view")
def set(
    x: Tensor,
    source: Tensor | None = None,
    shape: Sequence[int] | None = None,
    stride: Sequence[int] | None = None,
    offset: int = 0,
    name: str | None = None,
) -> Tensor:
    """Show the memory of `source`, with no history. With no source, become empty.

    `shape`, `stride` and `offset` are as in `as_strided`. By default it shows all of `source`.

    >>> oars.ones([1], "int64").set_(oars.arange(6), [3], [2]).tolist()
    [0, 2, 4]
    """
    if source is None:
        return prims.copy(prims.filled(Spec((0,), x.dtype), 0))
    if source.dtype is not x.dtype:
        raise ValueError(f"source must be {x.dtype.label}, as x is, got {source.dtype.label}")
    if shape is None and stride is None and not offset:
        return prims.detach(source)
    dims = source.dims if shape is None else as_shape(shape)
    steps = dense_strides(dims) if stride is None else stride
    return as_strided(prims.detach(source), dims, steps, offset)


@op(method=True)
def as_strided(
    x: Tensor, shape: IntsLike, stride: IntsLike, offset: int = 0, name: str | None = None
) -> Tensor:
    """A view of the memory under `x`, in any `shape`.

    Args:
        stride: For each axis, the step in elements, which must not be negative.
        offset: Where the view starts in that memory, in bytes.

    >>> oars.as_strided(oars.arange(4), [3, 2], [1, 1]).tolist()
    [[0, 1], [1, 2], [2, 3]]
    """
    dims, steps = as_shape(shape), as_ints(stride, "stride")
    start, spare = divmod(as_int(offset, "offset"), x.dtype.itemsize)
    if len(dims) != len(steps) or any(step < 0 for step in steps):
        raise ValueError(
            f"stride {list(steps)} must have a non-negative entry for each of {list(dims)}"
        )
    if start < 0 or spare:
        raise ValueError(
            f"offset {offset} must be a multiple of {x.dtype.itemsize} bytes, from 0 on"
        )
    memory = prims.flattened(_underlying(x))
    last = start + sum((size - 1) * step for size, step in zip(dims, steps))
    if 0 not in dims and last >= memory.dims[0]:
        raise ValueError(f"the view would reach element {last} of memory that has {memory.dims[0]}")
    return prims.strided(memory, dims=dims, steps=steps, offset=start)


def _underlying(x: Tensor) -> Tensor:
    """A dense tensor over all the memory that `x` is a view of, with a history to match."""
    if not sizes_are_known():
        return prims.reshape(x, dims=(unknown(),))
    root = x.storage.root
    if x.is_row_major and x.array.size * x.dtype.itemsize == root.size * root.dtype.itemsize:
        return x
    if x._link is not None and x._link.origin.base.array is root and root.dtype == x.dtype.numpy:
        whole = x._link.origin.base.alias(x._link.origin.base._node)
        whole._link = Link(x._link.origin, None)
        return whole
    if local.context.interpreter is not None:
        raise Untraceable("as_strided reaches outside its input")
    if root.dtype != x.dtype.numpy or (x.history and local.context.grad_enabled):
        raise ValueError("x is a part of memory that has another dtype or history; clone it first")
    whole = wrap(root, x.dtype)
    whole._storage = x.storage
    return whole
