"""The same elements in another shape or order. Most of these give views."""

from __future__ import annotations

import math

from _oars.engine import prims
from _oars.engine.core import dtypes
from _oars.engine.core.dim import divides, is_known, largest, requested, surely, unknown
from _oars.engine.core.shapes import Shape, replaced
from _oars.engine.core.tensor import Tensor
from _oars.engine.runtime.ops import op
from _oars.ops.arguments import IntsLike, as_axes, as_axis, as_ints


@op(method=True, inplace="view", gathers="shape")
def reshape(x: Tensor, shape: IntsLike, name: str | None = None) -> Tensor:
    """`x` in another shape: a view, if strides allow, else a copy.

    Args:
        shape: The sizes: a list of ints and one-element tensors, a tensor, or separate ints. One
            may be -1, for what is left over, and 0 keeps the size of that axis.

    >>> oars.reshape(oars.arange(6), [-1, 3]).tolist()
    [[0, 1, 2], [3, 4, 5]]
    """
    dims = as_ints(shape, "shape")
    if not is_known(*dims, *x.dims):
        return prims.reshape(x, dims=_while_unknown(x.dims, dims))
    if 0 in dims and 0 not in x.dims:
        dims = tuple(x.dims[a] if n == 0 and a < x.ndim else n for a, n in enumerate(dims))
    return prims.reshape(x, dims=resolved(x.dims, dims))


def _while_unknown(old: Shape, asked: Shape) -> Shape:
    """`reshape`'s sizes, without asking whether an unknown one is 0 or -1."""
    total = math.prod(old)
    if not surely(total == 0):
        asked = tuple(old[a] if surely(n == 0) and a < len(old) else n for a, n in enumerate(asked))
    # A factor of the total is 0 only if the tensor is empty, and then stands for itself.
    if all(is_known(n) or surely(n > 0) or (surely(n >= 0) and divides(n, total)) for n in asked):
        return resolved(old, asked)
    resolved((unknown(),), tuple(n for n in asked if is_known(n)))  # for its errors
    return tuple(n if is_known(n) and n >= 0 else requested(n) for n in asked)


def resolved(old: Shape, asked: Shape) -> Shape:
    """`asked` with its -1 worked out, checked to have as many elements as `old`."""
    dims, total = list(asked), math.prod(old)
    free = [axis for axis, size in enumerate(dims) if size < 0]
    if len(free) > 1 or any(dims[axis] != -1 for axis in free):
        raise ValueError(f"shape {list(asked)} may have one -1, and no other negative size")
    if free:
        dims[free[0]] = _left_over(old, dims[: free[0]] + dims[free[0] + 1 :])
    if surely(math.prod(dims) != total):
        raise ValueError(
            f"shape {list(old)} has {total} elements, so it cannot become {list(asked)}"
        )
    return tuple(dims)


def _left_over(old: tuple[int, ...], taken: list[int]) -> int:
    """The size that -1 stands for. Sizes on both sides cancel, even unknown ones and zeros."""
    left, divisor = list(old), 1
    for size in taken:
        same = next((n for n, each in enumerate(left) if surely(each == size)), None)
        if same is None:
            divisor *= size
        else:
            del left[same]
    return math.prod(left) // (
        divisor if divides(divisor, math.prod(left)) else largest(divisor, 1)
    )


@op(method=True, inplace="view")
def unsqueeze(x: Tensor, axis: IntsLike, name: str | None = None) -> Tensor:
    """A view of `x` with a size of 1 inserted at `axis`, or at each of a list in turn.

    >>> oars.unsqueeze(oars.ones([3]), [0, -1]).shape
    paddle.Size([1, 3, 1])
    """
    dims = list(x.dims)
    for each in as_ints(axis, "axis"):
        dims.insert(as_axis(each, len(dims) + 1), 1)
    return prims.reshape(x, dims=tuple(dims))


@op(method=True, inplace="view")
def squeeze(x: Tensor, axis: IntsLike | None = None, name: str | None = None) -> Tensor:
    """A view of `x` without its axes of size 1: all, or those among `axis`.

    >>> oars.squeeze(oars.ones([1, 3, 1]), 0).shape
    paddle.Size([3, 1])
    """
    named = enumerate(() if axis is None else as_ints(axis, "axis"))
    axes = as_axes(list({as_axis(each, x.ndim, guess=n) for n, each in named}), x.ndim)
    # A rank must be known, so an unknown size that is named is asserted to be 1.
    dropped = [a for a in axes if (axis is not None and not is_known(x.dims[a])) or x.dims[a] == 1]
    is_fixed = axis is not None and is_known(*as_ints(axis))
    dropped = dropped if axis is None or is_fixed else list(axes)
    dims = tuple(n for a, n in enumerate(x.dims) if a not in dropped)
    if is_fixed and not is_known(*(x.dims[a] for a in dropped)):
        # An empty tensor passes too: streaming models start from a cache of shape [0, 0, 0, 0].
        prims.assertion(prims.constant(math.prod(dims) == math.prod(x.dims), dtypes.bool), shown=0)
    return prims.reshape(x, dims=dims)


@op(method=True, inplace="view", spellings={"start_dim": "start_axis", "end_dim": "stop_axis"})
def flatten(x: Tensor, start_axis: int = 0, stop_axis: int = -1, name: str | None = None) -> Tensor:
    """`x` with the axes from `start_axis` to `stop_axis`, both included, merged into one.

    >>> oars.flatten(oars.ones([2, 3, 4]), 1).shape
    paddle.Size([2, 12])
    """
    start, stop = as_axis(start_axis, x.ndim), as_axis(stop_axis, x.ndim) + 1
    if start >= stop:
        raise ValueError(f"start_axis {start_axis} comes after stop_axis {stop_axis}")
    return prims.reshape(x, dims=(*x.dims[:start], math.prod(x.dims[start:stop]), *x.dims[stop:]))


@op(method=True)
def ravel(input: Tensor) -> Tensor:
    """All the elements of `input` along one axis: a view, if strides allow.

    >>> oars.ravel(oars.to_tensor([[1, 2], [3, 4]])).tolist()
    [1, 2, 3, 4]
    """
    return prims.flattened(input)


@op(method=True, spellings={"sizes": "shape"})
def unflatten(x: Tensor, axis: int, shape: IntsLike, name: str | None = None) -> Tensor:
    """A view of `x` in which `axis` is divided into the sizes `shape`. One may be -1.

    >>> oars.unflatten(oars.ones([2, 6]), 1, [-1, 2]).shape
    paddle.Size([2, 3, 2])
    """
    axis = as_axis(axis, x.ndim)
    sizes = resolved(x.dims[axis : axis + 1], as_ints(shape, "shape"))
    return prims.reshape(x, dims=replaced(x.dims, axis, *sizes))
