"""Axes in another order, and elements in another order along an axis."""

from __future__ import annotations

from collections.abc import Sequence

from oars.engine import prims
from oars.engine.core.dim import largest
from oars.engine.core.tensor import Tensor
from oars.engine.runtime.ops import members, op
from oars.tensor.arguments import IntsLike, as_axes, as_axis, as_int, as_ints
from oars.tensor.shaping import transpose


@op(method=True, gathers="dims")
def permute(input: Tensor, dims: IntsLike) -> Tensor:
    """`transpose`, with axes that may also be given one by one.

    >>> oars.ones([1, 2, 3]).permute(2, 0, 1).shape
    paddle.Size([3, 1, 2])
    """
    return transpose(input, dims)


@op(method=True, inplace="view")
def t(input: Tensor, name: str | None = None) -> Tensor:
    """A transposed view of a matrix. A vector or a scalar stays as it is.

    >>> oars.t(oars.to_tensor([[1, 2]])).tolist()
    [[1], [2]]
    """
    if input.ndim > 2:
        raise ValueError(f"input may have 2 dimensions at most, got {input.shape}; use transpose")
    return input.T


@op(method=True)
def matrix_transpose(x: Tensor, name: str | None = None) -> Tensor:
    """A view with the last two axes swapped.

    >>> oars.matrix_transpose(oars.ones([4, 2, 3])).shape
    paddle.Size([4, 3, 2])
    """
    if x.ndim < 2:
        raise ValueError(f"x must have 2 or more dimensions, got shape {list(x.dims)}")
    return prims.move_axis(x, x.ndim - 1, x.ndim - 2)


@members
class Transposes(Tensor):
    @property
    def T(self) -> Tensor:
        """A view with all the axes in reverse order."""
        return transpose(self, list(reversed(range(self.ndim))))

    @property
    def mT(self) -> Tensor:
        """A view with the last two axes swapped."""
        return matrix_transpose(self)


@op(method=True)
def moveaxis(x: Tensor, source: IntsLike, destination: IntsLike, name: str | None = None) -> Tensor:
    """A view with some axes in new places, and the others in their old order.

    >>> oars.moveaxis(oars.ones([2, 3, 4]), 0, -1).shape
    paddle.Size([3, 4, 2])
    """
    old, new = ([as_axis(a, x.ndim) for a in as_ints(axes)] for axes in (source, destination))
    if len(old) != len(new):
        raise AssertionError(f"source {source} and destination {destination} differ in length")
    if len(set(old)) < len(old) or len(set(new)) < len(new):
        raise ValueError(f"source {source} or destination {destination} names an axis twice")
    moved, others = dict(zip(new, old)), (axis for axis in range(x.ndim) if axis not in old)
    perm = tuple(moved[axis] if axis in moved else next(others) for axis in range(x.ndim))
    return prims.transpose(x, perm=perm)


@op(method=True, also="reverse")
def flip(x: Tensor, axis: IntsLike, name: str | None = None) -> Tensor:
    """A copy that runs backwards along the given axes.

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
    """Shift elements towards the end of each axis, in a circle. With no axis, as if flattened.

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
    """A copy turned by `k` quarters, from the first of `axes` towards the second.

    >>> oars.rot90(oars.to_tensor([[1, 2], [3, 4]])).tolist()
    [[2, 4], [1, 3]]
    """
    plane = [as_axis(axis, x.ndim) for axis in as_ints(axes, "axes")]
    if len(plane) != 2 or plane[0] == plane[1]:
        raise ValueError(f"axes must be two different axes of shape {list(x.dims)}, got {axes}")
    swapped = [dict(zip(plane, plane[::-1])).get(axis, axis) for axis in range(x.ndim)]
    for _ in range(as_int(k, "k") % 4):
        x = transpose(prims.reverse(x, plane[1]), swapped)
    return prims.copy(x)
