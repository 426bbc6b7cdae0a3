"""Reading whole sequences out of a beam search."""

from __future__ import annotations

from _oars.engine import prims
from _oars.engine.core import dtypes
from _oars.engine.core.dim import is_known, placeholder
from _oars.engine.core.shapes import differ
from _oars.engine.core.tensor import Tensor
from _oars.engine.runtime.ops import op
from _oars.ops import arange, stack, take_along_axis

__all__ = ["gather_tree"]


@op(public=False)
def gather_tree(ids: Tensor, parents: Tensor) -> Tensor:
    """The whole sequences of a beam search, found by following each last beam back in time.

    Args:
        ids: The token that each beam chose, as `[time, batch, beams]`, which is the result's shape
            too.
        parents: The beam that each one continued, in that shape.

    >>> gather_tree(oars.to_tensor([[[5, 6]], [[7, 8]]]), oars.ones([2, 1, 2], "int64")).tolist()
    [[[6, 6]], [[7, 8]]]
    """
    if ids.ndim != 3 or differ(ids.dims, parents.dims):
        shapes = f"{list(ids.dims)} and {list(parents.dims)}"
        raise ValueError(f"expected equal shapes of 3 dimensions, got {shapes}")
    if not is_known(ids.dims[0]) or 0 in ids.dims:
        return prims.copy(ids) if 0 in ids.dims else placeholder(prims.copy(ids))
    parents = prims.cast(parents, dtypes.int64)
    paths = [arange(ids.dims[2]).expand_as(parents[0])]
    for time in range(ids.dims[0] - 1, 0, -1):
        beams = take_along_axis(parents[time], paths[-1], 1)
        is_beam = (beams >= 0) & (beams < ids.dims[2])
        paths.append(prims.ensure(beams, is_beam, rule="a parent must be a beam", error=ValueError))
    return take_along_axis(ids, stack(paths[::-1]), 2)
