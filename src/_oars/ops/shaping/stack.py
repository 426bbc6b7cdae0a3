"""Joining tensors along a new axis."""

from __future__ import annotations

from collections.abc import Sequence

from _oars.engine import prims
from _oars.engine.core.shapes import differ
from _oars.engine.core.tensor import Tensor
from _oars.engine.runtime.ops import op
from _oars.ops.arguments import as_axis, tensor_list
from _oars.ops.shaping.concat import of_one_dtype


@op(method=True)
def stack(x: Sequence[Tensor], axis: int = 0, name: str | None = None) -> Tensor:
    """Join the tensors in the list `x`, which have one shape, along a new `axis`.

    >>> oars.stack([oars.to_tensor([1, 2]), oars.to_tensor([3, 4])], axis=1).tolist()
    [[1, 3], [2, 4]]
    """
    parts = of_one_dtype(tensor_list(x))
    if any(differ(part.dims, parts[0].dims) for part in parts):
        raise ValueError(f"the shapes must be equal, got {[list(part.dims) for part in parts]}")
    axis = as_axis(0 if axis is None else axis, parts[0].ndim + 1)
    slabs = [prims.reshape(part, dims=(*part.dims[:axis], 1, *part.dims[axis:])) for part in parts]
    return prims.concatenate(*slabs, axis=axis)
