"""Joining tensors along an axis."""

from __future__ import annotations

import functools
from collections.abc import Sequence

from oars.engine import prims
from oars.engine.core.dim import is_known, unknown
from oars.engine.core.promotion import promote
from oars.engine.core.shapes import differ, replaced
from oars.engine.core.tensor import Tensor
from oars.engine.runtime.ops import op
from oars.tensor.arguments import IntLike, as_axis, as_int, tensor_list


def of_one_dtype(tensors: Sequence[Tensor]) -> list[Tensor]:
    dtype = functools.reduce(lambda a, b: promote(a, 1, b, 1), [x.dtype for x in tensors])
    return [prims.cast(x, dtype) for x in tensors]


@op(method=True, also="cat concatenate")
def concat(x: Sequence[Tensor], axis: IntLike = 0, name: str | None = None) -> Tensor:
    """Join tensors along an axis that they have.

    >>> oars.concat([oars.to_tensor([1]), oars.to_tensor([2, 3])]).tolist()
    [1, 2, 3]
    """
    parts = of_one_dtype(list(x) if isinstance(x, Tensor) else tensor_list(x))
    # An empty vector is the usual start of an accumulation, whatever the rank of the rest.
    parts = [part for part in parts if not part.dims == (0,)] or parts  # noqa: SIM201
    first = parts[0]
    if not is_known(as_int(axis, "axis")):
        return prims.reshape(prims.copy(first), dims=tuple(unknown() for _ in first.dims))
    axis = as_axis(axis, first.ndim)
    for part in parts:
        others = replaced(part.dims, axis), replaced(first.dims, axis)
        if not part.ndim or part.ndim != first.ndim or differ(*others):
            shapes = [list(each.dims) for each in parts]
            raise ValueError(
                f"the shapes must have axis {axis}, and agree on the others, got {shapes}"
            )
    return prims.concatenate(*parts, axis=axis)


@op(method=True)
def stack(x: Sequence[Tensor], axis: int = 0, name: str | None = None) -> Tensor:
    """Join tensors of one shape along a new axis.

    >>> oars.stack([oars.to_tensor([1, 2]), oars.to_tensor([3, 4])], axis=1).tolist()
    [[1, 3], [2, 4]]
    """
    parts = of_one_dtype(tensor_list(x))
    if any(differ(part.dims, parts[0].dims) for part in parts):
        raise ValueError(f"the shapes must be equal, got {[list(part.dims) for part in parts]}")
    axis = as_axis(axis, parts[0].ndim + 1)
    slabs = [prims.reshape(part, dims=(*part.dims[:axis], 1, *part.dims[axis:])) for part in parts]
    return prims.concatenate(*slabs, axis=axis)
