"""Products of vectors along an axis, and of a chain of matrices."""

from __future__ import annotations

import functools
import math
from collections.abc import Sequence

import numpy as np

from _oars.engine import prims
from _oars.engine.core import dtypes
from _oars.engine.core.dim import is_known
from _oars.engine.core.shapes import differ
from _oars.engine.core.tensor import Tensor
from _oars.engine.runtime.ops import op
from _oars.ops.arguments import as_axis, operands, tensor_list
from _oars.ops.creation.conversion import as_tensor
from _oars.ops.linalg.matmul import matmul

_FIRST_OF_THREE = 9  # Paddle's default axis for `cross`


@op()
def vecdot(
    x: Tensor | np.ndarray, y: Tensor | np.ndarray, axis: int = -1, name: str | None = None
) -> Tensor:
    """The sum along `axis` of the conjugate of `x` times `y`.

    >>> oars.vecdot(oars.to_tensor([[1, 2], [3, 4]]), oars.to_tensor([10, 1])).tolist()
    [12, 34]
    """
    x, y = operands(as_tensor(x), as_tensor(y))
    dtype = dtypes.int64 if x.dtype in (dtypes.bool, dtypes.int32) else x.dtype  # as in `sum`
    products = prims.conj(prims.cast(x, dtype.wide)) * prims.cast(y, dtype.wide)
    return prims.cast(products.sum(axis), dtype)


@op(method=True)
def cross(
    x: Tensor, y: Tensor, axis: int | None = _FIRST_OF_THREE, name: str | None = None
) -> Tensor:
    """The cross product of `x` and `y` along `axis`, by default the first that has size 3.

    >>> oars.cross(oars.to_tensor([1, 0, 0]), oars.to_tensor([0, 2, 0])).tolist()
    [0, 0, 2]
    """
    x, y = operands(x, y, dtypes.NUMBERS)
    if differ(x.dims, y.dims):
        raise ValueError(f"the shapes must be equal, got {list(x.dims)} and {list(y.dims)}")
    any_axis = axis is None or axis == _FIRST_OF_THREE
    candidates = range(x.ndim) if any_axis or not x.ndim else [as_axis(axis, x.ndim)]
    along = next((a for a in candidates if not differ((x.dims[a],), (3,))), None)
    if along is None:
        which = "some axis" if any_axis else f"axis {axis}"
        raise ValueError(f"{which} must have size 3, got shape {list(x.dims)}")

    def rolled(vectors: Tensor) -> Tensor:
        return prims.concatenate(*reversed(prims.cut(vectors, along, 1)), axis=along)

    a, b = prims.cast(x, x.dtype.wide), prims.cast(y, x.dtype.wide)  # the difference may cancel
    return prims.cast(rolled(a * rolled(b) - rolled(a) * b), x.dtype)


def _cheapest_splits(sizes: Sequence[int]) -> dict[tuple[int, int], int]:
    """Where to split each run of matrices. Matrix i has `sizes[i]` rows."""
    count = len(sizes) - 1
    costs, splits = {(start, start + 1): 0 for start in range(count)}, {}
    for length in range(2, count + 1):
        for start, stop in zip(range(count), range(length, count + 1)):
            costs[start, stop], splits[start, stop] = min(
                (costs[start, at] + costs[at, stop] + sizes[start] * sizes[at] * sizes[stop], at)
                for at in range(start + 1, stop)
            )
    return splits


def _product(
    chain: Sequence[Tensor], splits: dict[tuple[int, int], int], start: int, stop: int
) -> Tensor:
    if stop == start + 1:
        return chain[start]
    middle = splits[start, stop]
    return matmul(_product(chain, splits, start, middle), _product(chain, splits, middle, stop))


@op(method=True, public=False)
def multi_dot(x: Sequence[Tensor], name: str | None = None) -> Tensor:
    """The product of `x`, a list of matrices, in the cheapest order. Its ends may be vectors.

    >>> oars.linalg.multi_dot([oars.ones([2]), oars.ones([2, 3]), oars.ones([3])]).item()
    6.0
    """
    chain = tensor_list(x)
    ranks = [each.ndim for each in chain]
    if len(chain) < 2 or {ranks[0], ranks[-1]} - {1, 2} or set(ranks[1:-1]) - {2}:
        shapes = [list(each.dims) for each in chain]
        raise ValueError(f"expected 2 or more matrices, or vectors at the ends, got {shapes}")
    sizes = [math.prod(chain[0].dims[:-1]), *(each.dims[0] for each in chain[1:])]
    sizes.append(math.prod(chain[-1].dims[1:]))
    if not is_known(*sizes):
        return functools.reduce(matmul, chain)
    return _product(chain, _cheapest_splits(sizes), 0, len(chain))
