"""Cutting a tensor into pieces along an axis. The pieces are views where Paddle's are."""

from __future__ import annotations

import itertools
from collections.abc import Sequence

from _oars.engine import prims
from _oars.engine.core.dim import is_known, largest, smallest
from _oars.engine.core.shapes import replaced
from _oars.engine.core.tensor import Tensor
from _oars.engine.runtime.ops import op
from _oars.ops.arguments import IntLike, IntsLike, as_axis, as_int, as_ints
from _oars.utils.docstrings import arguments_of


def _pieces(x: Tensor, axis: int, sizes: Sequence[int]) -> list[Tensor]:
    """Views, side by side."""
    starts = itertools.accumulate(sizes, initial=0)
    return [prims.narrow(x, axis, start, size) for start, size in zip(starts, sizes)]


def _cut_axis(x: Tensor, axis: IntLike) -> int:
    if not x.ndim:
        raise ValueError("a zero-dim tensor has no axis to cut")
    return as_axis(axis, x.ndim)


def _count(value: IntsLike) -> int:
    count = as_int(value, "the number of pieces")
    if count < 1:
        raise ValueError(f"the number of pieces must be positive, got {count}")
    return count


def _is_list(value: IntsLike) -> bool:
    return isinstance(value, Sequence) or getattr(value, "ndim", 0) > 0


def _checked_sizes(sizes: Sequence[int], total: int) -> Sequence[int]:
    if any(size < 0 for size in sizes) or sum(sizes) != total:
        raise ValueError(f"pieces of sizes {list(sizes)} cannot make up an axis of size {total}")
    return sizes


@op(method=True)
def split(
    x: Tensor, num_or_sections: IntsLike, axis: IntLike = 0, name: str | None = None
) -> list[Tensor]:
    """Copies of the pieces of `x` along `axis`.

    Args:
        num_or_sections: A count of equal pieces, or a list of their sizes, of which one may be -1.

    >>> [piece.tolist() for piece in oars.split(oars.arange(5), [2, -1])]
    [[0, 1], [2, 3, 4]]
    """
    known_axis = is_known(as_int(axis, "axis"))
    axis = _cut_axis(x, axis)
    total = x.dims[axis]
    if _is_list(num_or_sections):
        sizes = list(as_ints(num_or_sections, "num_or_sections"))
        if not is_known(*sizes):  # any may be -1, and to ask would branch for each
            rest = total - sum(largest(size, 0) for size in sizes)
            sizes = [largest(size, 0) - smallest(size, 0) * rest for size in sizes]
        elif -1 in sizes:
            sizes[sizes.index(-1)] = total - sum(sizes) - 1
    else:
        count = _count(num_or_sections)
        sizes = [total // count] * count
    if known_axis and is_known(*sizes):
        _checked_sizes(sizes, total)
    return [prims.copy(piece) for piece in _pieces(x, axis, sizes)]


@op(method=True)
def chunk(x: Tensor, chunks: int, axis: IntLike = 0, name: str | None = None) -> list[Tensor]:
    """Copies of `chunks` equal pieces of `x` along `axis`, whose size must be a multiple of that.

    >>> [piece.tolist() for piece in oars.chunk(oars.arange(4), 2)]
    [[0, 1], [2, 3]]
    """
    return split(x, chunks, axis)


@op(method=True, public=False)
def split_with_sizes(x: Tensor, split_sizes: IntsLike, dim: int = 0) -> list[Tensor]:
    """Views of the pieces of `x` along `dim` that have `split_sizes`.

    >>> [piece.tolist() for piece in oars.arange(3).split_with_sizes([1, 2])]
    [[0], [1, 2]]
    """
    axis = _cut_axis(x, dim)
    return _pieces(x, axis, _checked_sizes(as_ints(split_sizes, "split_sizes"), x.dims[axis]))


@op(
    method=True,
    spellings=dict.fromkeys(["indices_or_sections", "indices", "sections"], "num_or_indices"),
)
def tensor_split(
    x: Tensor, num_or_indices: IntsLike, axis: IntLike = 0, name: str | None = None
) -> list[Tensor]:
    """The pieces of `x` along `axis`, which need not be equal.

    Args:
        num_or_indices: A count of nearly equal pieces, which are copies; or a list of the places to
            cut at, which gives views.

    >>> [piece.tolist() for piece in oars.tensor_split(oars.arange(5), 2)]
    [[0, 1, 2], [3, 4]]
    """
    axis = _cut_axis(x, axis)
    if _is_list(num_or_indices):
        bounds = itertools.pairwise([None, *as_ints(num_or_indices, "num_or_indices"), None])
        return [x[(*[slice(None)] * axis, slice(*pair))] for pair in bounds]
    count = _count(num_or_indices)
    return split(x, [(x.dims[axis] + count - 1 - n) // count for n in range(count)], axis)


@arguments_of(tensor_split)
@op(method=True)
def hsplit(x: Tensor, num_or_indices: IntsLike, name: str | None = None) -> list[Tensor]:
    """`tensor_split` of `x` along the second axis, or along a vector's only one.

    >>> [piece.tolist() for piece in oars.hsplit(oars.to_tensor([[1, 2]]), 2)]
    [[[1]], [[2]]]
    """
    return tensor_split(x, num_or_indices, int(x.ndim > 1))


@arguments_of(tensor_split)
@op(method=True)
def vsplit(x: Tensor, num_or_indices: IntsLike, name: str | None = None) -> list[Tensor]:
    """`tensor_split` of `x` along the first of two or more axes.

    >>> [piece.tolist() for piece in oars.vsplit(oars.to_tensor([[1], [2]]), 2)]
    [[[1]], [[2]]]
    """
    if x.ndim < 2:
        raise ValueError(f"x must have 2 or more dimensions, got shape {list(x.dims)}")
    return tensor_split(x, num_or_indices, 0)


@arguments_of(tensor_split)
@op(method=True)
def dsplit(x: Tensor, num_or_indices: IntsLike, name: str | None = None) -> list[Tensor]:
    """`tensor_split` of `x` along the third axis.

    >>> [piece.shape for piece in oars.dsplit(oars.ones([2, 2, 3]), [1])]
    [paddle.Size([2, 2, 1]), paddle.Size([2, 2, 2])]
    """
    return tensor_split(x, num_or_indices, 2)


def _layers(x: Tensor, axis: int, num: int | None) -> list[Tensor]:
    axis = _cut_axis(x, axis)
    count = x.dims[axis] if num is None else as_int(num, "num")
    if not is_known(count):
        raise ValueError(f"the size of axis {axis} is unknown; use unstack, and give it num")
    if count != x.dims[axis]:
        raise ValueError(f"num is {count}, but axis {axis} has size {x.dims[axis]}")
    dims = replaced(x.dims, axis)
    return [prims.reshape(piece, dims=dims) for piece in _pieces(x, axis, [1] * count)]


@op(method=True)
def unbind(input: Tensor, axis: int = 0) -> list[Tensor]:
    """A view of `input` for each position along `axis`, without that axis.

    >>> [column.tolist() for column in oars.unbind(oars.to_tensor([[1, 2], [3, 4]]), 1)]
    [[1, 3], [2, 4]]
    """
    return _layers(input, axis, None)


@op(method=True)
def unstack(x: Tensor, axis: int = 0, num: int | None = None) -> list[Tensor]:
    """A copy of each slice of `x` along `axis`, without that axis.

    `num` is the size of the axis, for a Program that cannot tell it.

    >>> [row.tolist() for row in oars.unstack(oars.to_tensor([[1, 2], [3, 4]]))]
    [[1, 2], [3, 4]]
    """
    return [prims.copy(layer) for layer in _layers(x, axis, num)]
