"""The functions of `paddle.compat`, whose namesakes in `paddle` take or give other things."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from _oars import ops
from _oars.engine import prims
from _oars.engine.core.dim import is_known
from _oars.engine.core.promotion import join
from _oars.engine.core.tensor import Tensor
from _oars.engine.runtime.ops import op
from _oars.ops.arguments import IntLike, as_axis, as_int, drop_axes
from _oars.ops.linalg import matrix_functions
from _oars.ops.search.sort import Picked
from _oars.utils.docstrings import arguments_of


class SignedLogarithm(NamedTuple):
    sign: Tensor
    logabsdet: Tensor


def equal(input: Tensor, other: Tensor) -> bool:
    """Whether `input` and `other` have one shape and equal elements, whatever their dtypes.

    >>> oars.compat.equal(oars.to_tensor([1, 2]), oars.to_tensor([1.0, 2.0]))
    True
    """
    dtype = join(input.dtype, other.dtype)
    return bool(ops.equal_all(input.astype(dtype), other.astype(dtype)))


def seed() -> int:
    """Start the random numbers from an unpredictable seed, and return it.

    >>> oars.compat.seed() == oars.random.initial_seed()
    True
    """
    return prims.default_generator.seed()


def _picked(input: Tensor, indices: Tensor, dim: int, keepdim: bool) -> Picked:
    """The elements at `indices`, which have the rank of `input`."""
    axes = (as_axis(dim, input.ndim),) if input.ndim else ()
    values = ops.take_along_axis(input, indices, dim, broadcast=False)
    return Picked(drop_axes(values, axes, keepdim), drop_axes(indices, axes, keepdim))


def _extreme(
    forms: Sequence[Callable[..., Tensor]],
    input: Tensor,
    dim: int | Tensor | None,
    keepdim: bool,
    other: Tensor | None,
) -> Any:
    of_all, of_pairs, index_of = forms
    if isinstance(dim, int) and other is None:
        return _picked(input, index_of(input, dim, keepdim=True), dim, keepdim)
    second = other if dim is None else dim
    if keepdim or not isinstance(second, Tensor | None) or (other is not None and dim is not None):
        raise TypeError("after the input, give nothing, or a Tensor, or an int dim and keepdim")
    return of_all(input) if second is None else of_pairs(input, second)


@op(public=False)
def max(
    input: Tensor,
    dim: int | Tensor | None = None,
    keepdim: bool = False,
    *,
    other: Tensor | None = None,
) -> Any:
    """The largest element of `input`; or those along an axis; or the larger of each pair.

    Args:
        dim: An axis. The result is then `(values, indices)`, and of elements that tie, the first
            is taken and gets the gradient.
        keepdim: Whether that axis stays, at size 1.
        other: A tensor to compare with, element by element. It may come in the place of `dim`.

    >>> oars.compat.max(oars.to_tensor([[1, 5], [4, 3]]), 1).indices.tolist()
    [1, 0]
    """
    return _extreme((ops.max, ops.maximum, ops.argmax), input, dim, keepdim, other)


@arguments_of(max)
@op(public=False)
def min(
    input: Tensor,
    dim: int | Tensor | None = None,
    keepdim: bool = False,
    *,
    other: Tensor | None = None,
) -> Any:
    """The smallest element of `input`; or those along an axis; or the smaller of each pair.

    >>> oars.compat.min(oars.to_tensor([1, 5]), oars.to_tensor([4, 3])).tolist()
    [1, 3]
    """
    return _extreme((ops.min, ops.minimum, ops.argmin), input, dim, keepdim, other)


@op(public=False)
def median(input: Tensor, dim: int | None = None, keepdim: bool = False) -> Any:
    """The middle element of `input`, or the lower of the middle two.

    Args:
        dim: An axis, for which the result is `(values, indices)`; None for all the elements.
        keepdim: Whether the reduced axes stay, at size 1.

    >>> oars.compat.median(oars.to_tensor([4, 1, 9, 2])).item()
    2
    """
    found = ops.median(input, dim, keepdim, "min")
    return found if dim is None else Picked(*found)


@arguments_of(median)
@op(public=False)
def nanmedian(input: Tensor, dim: int | None = None, keepdim: bool = False) -> Any:
    """The `median` of the elements of `input` that are not NaN.

    >>> oars.compat.nanmedian(oars.to_tensor([4.0, np.nan, 2.0]), 0).indices.item()
    2
    """
    found = ops.nanmedian(input, dim, keepdim, "min")
    return found if dim is None else Picked(*found)


@op(public=False)
def sort(
    input: Tensor, dim: int = -1, descending: bool = False, stable: bool = False, out: Any = None
) -> Picked:
    """The elements of `input` in order along `dim`, as `(values, indices)`.

    Args:
        descending: Whether the largest come first. NaN counts as the largest.
        stable: Equal elements keep their order, whatever this says.

    >>> oars.compat.sort(oars.to_tensor([3, 1, 2])).indices.tolist()
    [1, 2, 0]
    """
    return _picked(input, ops.argsort(input, dim, descending), dim, keepdim=True)


@op(public=False)
def split(
    tensor: Tensor, split_size_or_sections: int | Sequence[IntLike], dim: IntLike = 0
) -> tuple[Tensor, ...]:
    """Copies of the pieces of `tensor` along `dim`.

    Args:
        split_size_or_sections: The size of each piece but the last, which may be smaller; or a
            list of all their sizes.

    >>> [piece.tolist() for piece in oars.compat.split(oars.arange(5), 2)]
    [[0, 1], [2, 3], [4]]
    """
    sizes = split_size_or_sections
    if not isinstance(sizes, Sequence):
        if (size := as_int(sizes, "split_size_or_sections")) < 1:
            raise AssertionError(f"the size of a piece must be positive, got {size}")
        total = tensor.dims[as_axis(dim, tensor.ndim)] if tensor.ndim else 1
        if not is_known(total):
            raise ValueError(f"the size of axis {dim} is unknown; give a list of sizes")
        sizes = [size] * (total // size) + [total % size] * (total % size > 0)
    elif any(as_int(size, "a size") < 0 for size in sizes):
        raise ValueError(f"the sizes must not be negative, got {list(sizes)}")
    return tuple(ops.split(tensor, sizes, dim))


@op(public=False)
def unique(
    input: Tensor,
    sorted: bool = True,
    return_inverse: bool = False,
    return_counts: bool = False,
    dim: int | None = None,
) -> Any:
    """The distinct elements of `input`, or its distinct slices along `dim`.

    Args:
        sorted: They come in ascending order, whatever this says.
        return_inverse: Whether to give also which of them each original is, as a vector.
        return_counts: Whether to give also how often each occurs.

    >>> oars.compat.unique(oars.to_tensor([7, 5, 7]), return_counts=True)[1].tolist()
    [1, 2]
    """
    return ops.unique(input, False, return_inverse, return_counts, dim)


@op(public=False)
def slogdet(x: Tensor, out: Any = None) -> SignedLogarithm:
    """For each matrix in `x`, the determinant's `sign` and the logarithm of its size, `logabsdet`.

    >>> oars.compat.slogdet(oars.to_tensor([[0.0, 1.0], [1.0, 0.0]])).sign.item()
    -1.0
    """
    sign, logarithm = ops.unstack(matrix_functions.slogdet(x))
    return SignedLogarithm(sign, prims.cast(logarithm, logarithm.dtype.real))
