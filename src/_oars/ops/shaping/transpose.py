"""Axes in another order, and elements in another order along an axis."""

from __future__ import annotations

from numbers import Integral

from _oars.engine import prims
from _oars.engine.core.tensor import Tensor
from _oars.engine.runtime.ops import op
from _oars.ops.arguments import IntsLike, as_axis, as_ints
from _oars.utils.spellings import Order


@op(method=True, gathers="dims")
def permute(input: Tensor, dims: IntsLike) -> Tensor:
    """A view of `input` with its axes in the order `dims`, which may also be given one by one.

    >>> oars.ones([1, 2, 3]).permute(2, 0, 1).shape
    paddle.Size([3, 1, 2])
    """
    return transpose(input, dims)


@op(method=True, inplace="view")
def t(input: Tensor, name: str | None = None) -> Tensor:
    """A transposed view of the matrix `input`. A vector or a scalar stays as it is.

    >>> oars.t(oars.to_tensor([[1, 2]])).tolist()
    [[1], [2]]
    """
    if input.ndim > 2:
        raise ValueError(f"input may have 2 dimensions at most, got {input.shape}; use transpose")
    return input.T


@op(method=True)
def matrix_transpose(x: Tensor, name: str | None = None) -> Tensor:
    """A view of `x` with the last two axes swapped.

    >>> oars.matrix_transpose(oars.ones([4, 2, 3])).shape
    paddle.Size([4, 3, 2])
    """
    if x.ndim < 2:
        raise ValueError(f"x must have 2 or more dimensions, got shape {list(x.dims)}")
    return prims.move_axis(x, x.ndim - 1, x.ndim - 2)


@op(method=True)
def moveaxis(x: Tensor, source: IntsLike, destination: IntsLike, name: str | None = None) -> Tensor:
    """A view of `x` with the axes `source` moved to `destination`, and the others in their order.

    >>> oars.moveaxis(oars.ones([2, 3, 4]), 0, -1).shape
    paddle.Size([3, 4, 2])
    """
    old, new = ([as_axis(a, x.ndim) for a in as_ints(axes)] for axes in (source, destination))
    if len(old) != len(new):
        raise AssertionError(f"source {source} and destination {destination} differ in length")
    if len(set(old)) < len(old) or len(set(new)) < len(new):
        raise ValueError(f"source {source} or destination {destination} names an axis twice")
    moved, others = dict(zip(new, old)), (axis for axis in range(x.ndim) if axis not in old)
    perm = tuple(moved[axis] if axis in moved else next(others) for axis in range(x.ndim))
    return prims.transpose(x, perm=perm)


@op(
    method=True,
    inplace="view",
    also="swapaxes swapdims",
    spellings={"axis0": "dim0", "axis1": "dim1"},
    order=Order(1, Integral, "dim0 dim1"),
)
def transpose(
    x: Tensor,
    perm: IntsLike | None = None,
    name: str | None = None,
    *,
    dim0: int | None = None,
    dim1: int | None = None,
) -> Tensor:
    """A view whose axis `i` is axis `perm[i]` of `x`.

    A short `perm` orders the leading axes, and the others stay. `transpose(x, dim0, dim1)` swaps
    the axes `dim0` and `dim1`.

    >>> oars.transpose(oars.to_tensor([[1, 2, 3]]), [1, 0]).tolist()
    [[1], [2], [3]]
    """
    if perm is None:
        if dim0 is None or dim1 is None:
            raise TypeError("give either perm, or the two axes dim0 and dim1")
        first, second = as_axis(dim0, x.ndim), as_axis(dim1, x.ndim)
        perm = [{first: second, second: first}.get(axis, axis) for axis in range(x.ndim)]
    order = tuple(as_axis(axis, x.ndim, guess=n) for n, axis in enumerate(as_ints(perm, "perm")))
    if sorted(order) != list(range(min(len(order), x.ndim))):
        raise ValueError(f"perm {list(order)} must name each of the {x.ndim} axes once")
    return prims.transpose(x, perm=(*order, *range(len(order), x.ndim)))
