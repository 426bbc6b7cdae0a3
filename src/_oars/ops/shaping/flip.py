"""The elements of an axis in another order: reversed, rolled or turned."""

from __future__ import annotations

from collections.abc import Sequence

from _oars.engine import prims
from _oars.engine.core.dim import largest
from _oars.engine.core.tensor import Tensor
from _oars.engine.runtime.ops import op
from _oars.ops.arguments import IntsLike, as_axes, as_axis, as_int, as_ints, truncated
from _oars.ops.shaping.transpose import transpose


@op(method=True, also="reverse")
def flip(x: Tensor, axis: IntsLike, name: str | None = None) -> Tensor:
    """A copy of `x` that runs backwards along `axis`, which may be a list of axes.

    >>> oars.flip(oars.to_tensor([[1, 2], [3, 4]]), 1).tolist()
    [[2, 1], [4, 3]]
    """
    for each in as_axes(axis, x.ndim) if as_ints(axis, "axis") else ():
        x = prims.reverse(x, each)
    return prims.copy(x)


@op(method=True, spellings={"dims": "axis"})
def roll(
    x: Tensor, shifts: IntsLike, axis: IntsLike | None = None, name: str | None = None
) -> Tensor:
    """`x` with its elements moved towards the end, in a circle.

    Args:
        shifts: How far: an int, or one for each axis.
        axis: An axis or a list of them; None rolls `x` as if flattened.

    >>> oars.roll(oars.to_tensor([1, 2, 3]), 1).tolist()
    [3, 1, 2]
    """
    distances, axes = as_ints(shifts, "shifts"), () if axis is None else as_ints(axis, "axis")
    rolled = x if axes and x.ndim else prims.flattened(x)
    if len(distances) != max(len(axes), 1):
        raise ValueError(f"there must be one shift for each axis, got {list(distances)} for {axis}")
    for distance, given in zip(distances, axes or (0,)):
        along = as_axis(given, rolled.ndim)
        size = rolled.dims[along]
        cut = -distance % largest(size, 1)
        parts = prims.narrow(rolled, along, cut, size - cut), prims.narrow(rolled, along, 0, cut)
        rolled = prims.concatenate(*parts, axis=along)
    return prims.reshape.apply(rolled, {"dims": x.dims}, temporary=True)


@op(method=True)
def rot90(x: Tensor, k: int = 1, axes: Sequence[int] = (0, 1), name: str | None = None) -> Tensor:
    """A copy of `x` turned by `k` quarters, from the first of `axes` towards the second.

    >>> oars.rot90(oars.to_tensor([[1, 2], [3, 4]])).tolist()
    [[2, 4], [1, 3]]
    """
    plane = [as_axis(axis, x.ndim) for axis in as_ints(axes, "axes")]
    if len(plane) != 2 or plane[0] == plane[1]:
        raise ValueError(f"axes must be two different axes of shape {list(x.dims)}, got {axes}")
    swapped = [dict(zip(plane, plane[::-1])).get(axis, axis) for axis in range(x.ndim)]
    for _ in range(as_int(truncated(k), "k") % 4):
        x = transpose(prims.reverse(x, plane[1]), swapped)
    return prims.copy(x)
