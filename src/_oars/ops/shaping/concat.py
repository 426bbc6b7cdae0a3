"""Joining tensors along an axis."""

from __future__ import annotations

import functools
from collections.abc import Sequence

from _oars.engine import prims
from _oars.engine.core.context import sizes_are_known
from _oars.engine.core.dim import is_known, unknown
from _oars.engine.core.promotion import promote
from _oars.engine.core.shapes import differ, replaced
from _oars.engine.core.tensor import Tensor
from _oars.engine.runtime.ops import op
from _oars.ops.arguments import IntLike, as_axis, as_int, tensor_list, truncated


def of_one_dtype(tensors: Sequence[Tensor]) -> list[Tensor]:
    try:
        dtype = functools.reduce(lambda a, b: promote(a, 1, b, 1), [x.dtype for x in tensors])
    except TypeError as error:
        if not sizes_are_known():
            raise
        raise ValueError(*error.args) from None  # as in Paddle's eager mode
    return [prims.cast(x, dtype) for x in tensors]


def _is_left_out(part: Tensor, parts: Sequence[Tensor]) -> bool:
    if part.ndim != 1 or (not is_known(*part.dims) and all(each.ndim == 1 for each in parts)):
        return False
    return not part.dims[0] != 0  # noqa: SIM202 (an unknown size is first taken to be 0)


@op(method=True, also="cat concatenate")
def concat(x: Sequence[Tensor], axis: IntLike = 0, name: str | None = None) -> Tensor:
    """Join the tensors in the list `x` along `axis`. They must agree on the other axes.

    >>> oars.concat([oars.to_tensor([1]), oars.to_tensor([2, 3])]).tolist()
    [1, 2, 3]
    """
    parts = of_one_dtype(list(x) if isinstance(x, Tensor) else tensor_list(x))
    # An empty vector is the usual start of an accumulation, whatever the rank of the rest.
    parts = [part for part in parts if not _is_left_out(part, parts)] or parts
    first, axis = parts[0], truncated(axis)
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
