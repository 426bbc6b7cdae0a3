"""Tensors in which the elements of others come several times: tiled, repeated or combined."""

from __future__ import annotations

import itertools
import math
from collections.abc import Sequence

import numpy as np

from _oars.engine import prims
from _oars.engine.core import dtypes
from _oars.engine.core.dim import is_known, unknown
from _oars.engine.core.primitive import Spec
from _oars.engine.core.shapes import Shape, differ, replaced
from _oars.engine.core.tensor import Tensor, from_array
from _oars.engine.runtime.ops import op
from _oars.ops.arguments import IntLike, IntsLike, as_axis, as_int, as_ints, tensor_list
from _oars.ops.indexing.gather import as_index, index_select
from _oars.ops.shaping.broadcast import meshgrid
from _oars.ops.shaping.stack import stack


def _spread(x: Tensor, narrow: Shape, wide: Shape, dims: Shape) -> Tensor:
    """A copy in shape `dims` of `x`, seen as `narrow` and broadcast to `wide`."""
    copies = prims.copy(prims.broadcast(prims.reshape(x, dims=narrow), dims=wide))
    return prims.reshape.apply(copies, {"dims": dims}, temporary=True)


@op(method=True, spellings={"dims": "repeat_times"})
def tile(x: Tensor, repeat_times: IntsLike, name: str | None = None) -> Tensor:
    """Copies of `x` side by side: `repeat_times` along each of the last axes, new ones if need be.

    >>> oars.tile(oars.to_tensor([1, 2]), [2, 2]).tolist()
    [[1, 2, 1, 2], [1, 2, 1, 2]]
    """
    counts = as_ints(repeat_times, "repeat_times")
    if any(count < 0 for count in counts):
        raise ValueError(f"the counts must not be negative, got {list(counts)}")
    extra = len(counts) - x.ndim
    pairs = list(zip((1,) * -extra + counts, (1,) * extra + x.dims))
    narrow = tuple(n for _, size in pairs for n in (1, size))
    return _spread(x, narrow, sum(pairs, ()), tuple(count * size for count, size in pairs))


@op(method=True, public=False, gathers="repeats")
def repeat(input: Tensor, repeats: IntsLike) -> Tensor:
    """`tile` of `input`, with `repeats` that may also be given one by one.

    >>> oars.to_tensor([1, 2]).repeat(2, 1).tolist()
    [[1, 2], [1, 2]]
    """
    return tile(input, repeats)


@op(method=True)
def repeat_interleave(
    x: Tensor,
    repeats: IntLike,
    axis: int | None = None,
    name: str | None = None,
    *,
    output_size: int | None = None,
) -> Tensor:
    """Each slice of `x` along an axis, several times in a row.

    Args:
        repeats: One count, or a tensor with a count for each slice.
        axis: None flattens `x` first.
        output_size: The axis' new size, which is checked if it is given.

    >>> oars.repeat_interleave(oars.to_tensor([7, 8, 9]), oars.to_tensor([2, 0, 1])).tolist()
    [7, 7, 9]
    """
    x = prims.flattened(x) if axis is None or not x.ndim else x
    axis = 0 if axis is None else as_axis(axis, x.ndim)
    size = x.dims[axis]
    if isinstance(repeats, Tensor) and repeats.ndim:
        if differ(repeats.dims, (size,)):
            raise ValueError(f"repeats must have shape [{size}], got {list(repeats.dims)}")
        result = index_select(x, prims.repeated_positions(as_index(repeats)), axis)
    else:
        count = as_int(repeats, "repeats")
        if count < 0:
            raise ValueError(f"repeats must not be negative, got {count}")
        shapes = (size, 1), (size, count), (size * count,)
        result = _spread(x, *(replaced(x.dims, axis, *sizes) for sizes in shapes))
    if output_size not in (None, -1) and output_size != result.dims[axis]:
        raise ValueError(f"output_size is {output_size}, but the repeats make {result.dims[axis]}")
    return result


@op()
def cartesian_prod(x: Sequence[Tensor], name: str | None = None) -> Tensor:
    """A row for each way to take an element from each vector in `x`. A single one is just copied.

    >>> oars.cartesian_prod([oars.to_tensor([1, 2]), oars.to_tensor([7])]).tolist()
    [[1, 7], [2, 7]]
    """
    if any(each.ndim != 1 for each in tensor_list(x)):
        raise ValueError(f"the tensors must be vectors, got shapes {[each.shape for each in x]}")
    columns = [prims.flattened(grid) for grid in meshgrid(x)]
    return stack(columns, 1) if len(columns) > 1 else columns[0]


@op(method=True)
def combinations(
    x: Tensor, r: int = 2, with_replacement: bool = False, name: str | None = None
) -> Tensor:
    """A row for each choice of `r` elements of the vector `x`, in the order of `itertools`.

    `with_replacement` lets an element be chosen again.

    >>> oars.combinations(oars.to_tensor([1, 2, 3])).tolist()
    [[1, 2], [1, 3], [2, 3]]
    """
    if x.ndim != 1:
        raise TypeError(f"x must be a vector, got shape {list(x.dims)}")
    (size,), r = x.dims, as_int(r, "r")
    if r < 0:
        raise ValueError(f"r must not be negative, got {r}")
    if r == 0:
        return prims.copy(prims.narrow(x, 0, 0, 0))
    if not is_known(size):
        return prims.gather(x, prims.filled(Spec((unknown(), r), dtypes.int64), 0))
    choose = itertools.combinations_with_replacement if with_replacement else itertools.combinations
    # Counting first lets a result that cannot fit in memory fail at once.
    count = math.comb(size + r - 1 if with_replacement else size, r)
    choices = np.fromiter(
        itertools.chain.from_iterable(choose(range(size), r)), np.int64, count * r
    )
    return prims.gather(x, from_array(choices.reshape(count, r)))


@op(method=True)
def vander(
    x: Tensor, n: int | None = None, increasing: bool = False, name: str | None = None
) -> Tensor:
    """For each element of the vector `x`, a row of its powers below `n`.

    The highest comes first, unless `increasing`. By default, the matrix is square.

    >>> oars.vander(oars.to_tensor([2, 3]), 3).tolist()
    [[4, 2, 1], [9, 3, 1]]
    """
    if x.ndim != 1:
        raise ValueError(f"x must be a vector, got shape {list(x.dims)}")
    dims = (x.dims[0], x.dims[0] if n is None else as_int(n, "n"))
    if dims[1] < 0:
        raise ValueError(f"n must not be negative, got {n}")
    factors = prims.select(prims.positions(dims, 1) == 0, 1, prims.reshape(x, dims=(dims[0], 1)))
    powers = prims.cumulative_product(factors, axis=1)
    return powers if increasing else prims.copy(prims.reverse(powers, 1))
