"""Broadcasting on request: of shapes, of tensors to one another, and of vectors to a grid."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from _oars.engine import prims
from _oars.engine.core import shapes as rules
from _oars.engine.core.dim import surely
from _oars.engine.core.shapes import differ
from _oars.engine.core.tensor import Tensor
from _oars.engine.runtime.ops import op, register
from _oars.ops.arguments import IntsLike, as_ints, as_shape, tensor_list


@register(method=True)
def broadcast_shapes(*shapes: Sequence[int]) -> list[int]:
    """The shape that all these broadcast to. -1 is a size that is not known.

    >>> oars.broadcast_shapes([2, 1], [3], [-1, 1, 1])
    [-1, 2, 3]
    """
    given = [as_ints(list(shape), "a shape") for shape in shapes]
    known = [tuple(1 if size == -1 else size for size in shape) for shape in given]
    result = list(rules.broadcast_shapes((), *known))
    for shape in given:
        for axis, size in enumerate(shape, -len(shape)):
            if size == -1 and result[axis] == 1:
                result[axis] = -1
    return result


@register(method=True)
def broadcast_shape(x_shape: Sequence[int], y_shape: Sequence[int]) -> list[int]:
    """The shape that `x_shape` and `y_shape` broadcast to. -1 is a size that is not known.

    >>> oars.broadcast_shape([2, 1], [3])
    [2, 3]
    """
    return broadcast_shapes(x_shape, y_shape)


@op(method=True, spellings={"other": "y"})
def expand_as(x: Tensor, y: Tensor, name: str | None = None) -> Tensor:
    """A copy of `x` broadcast to the shape of `y`.

    >>> oars.expand_as(oars.to_tensor([1, 2]), oars.ones([2, 2])).tolist()
    [[1, 2], [1, 2]]
    """
    return prims.copy(broadcast(x, y.dims))


@op(method=True)
def broadcast_tensors(input: Sequence[Tensor], name: str | None = None) -> list[Tensor]:
    """A copy of each tensor in the list `input`, in the shape that they all broadcast to.

    >>> [x.tolist() for x in oars.broadcast_tensors([oars.to_tensor(1), oars.arange(2)])]
    [[1, 1], [0, 1]]
    """
    tensors = tensor_list(input, "input")
    dims = rules.broadcast_shapes(*[x.dims for x in tensors])
    return [prims.copy(broadcast(x, dims)) for x in tensors]


@op()
def meshgrid(*args: Any, indexing: str | None = "ij", name: str | None = None) -> list[Tensor]:
    """Each of the given vectors, repeated over a grid that has an axis for each.

    With `indexing` "ij" the axes are in the vectors' order, and "xy" swaps the first two.

    >>> [grid.tolist() for grid in oars.meshgrid(oars.arange(2), oars.arange(3))]
    [[[0, 0, 0], [1, 1, 1]], [[0, 1, 2], [0, 1, 2]]]
    """
    vectors = tensor_list(args[0] if args and isinstance(args[0], list | tuple) else args, "args")
    if any(x.ndim > 1 for x in vectors):
        raise ValueError(f"the tensors must be vectors, got shapes {[x.shape for x in vectors]}")
    if indexing not in ("ij", "xy", None):
        raise ValueError(f"indexing must be 'ij' or 'xy', got {indexing!r}")
    axes, ones = list(range(len(vectors))), (1,) * len(vectors)
    if indexing == "xy":
        axes[:2] = reversed(axes[:2])
    return broadcast_tensors(
        [
            prims.reshape(x, dims=rules.replaced(ones, axis, *x.dims or [1]))
            for x, axis in zip(vectors, axes)
        ]
    )


@op(method=True, also="broadcast_to", gathers="shape")
def expand(x: Tensor, shape: IntsLike, name: str | None = None) -> Tensor:
    """A copy of `x` broadcast to `shape`, in which -1 keeps a size.

    >>> oars.expand(oars.to_tensor([1, 2]), [2, -1]).tolist()
    [[1, 2], [1, 2]]
    """
    asked = as_ints(shape, "shape")
    extra = len(asked) - x.ndim
    dims = [x.dims[a - extra] if n == -1 and a >= extra >= 0 else n for a, n in enumerate(asked)]
    return prims.copy(broadcast(x, as_shape(dims)))


def broadcast(x: Tensor, dims: tuple[int, ...]) -> Tensor:
    """A checked view for use inside ops: `x` itself if it has that shape."""
    if x.ndim > len(dims) or differ(rules.broadcast_shapes(x.dims, dims), dims):
        raise ValueError(f"shape {list(x.dims)} does not broadcast to {list(dims)}")
    is_same = x.ndim == len(dims) and all(surely(m == n) for m, n in zip(x.dims, dims))
    return x if is_same else prims.broadcast(x, dims=dims)
