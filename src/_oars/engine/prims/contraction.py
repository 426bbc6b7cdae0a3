"""Matrix products."""

import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from _oars.engine import prims
from _oars.engine.core.dim import surely
from _oars.engine.core.dtypes import BY_NUMPY
from _oars.engine.core.primitive import Kind, Primitive, Spec
from _oars.engine.core.shapes import broadcast_shapes
from _oars.engine.core.tensor import Tensor


def swap_last(x: Tensor) -> Tensor:
    """Each matrix transposed."""
    return prims.move_axis(x, x.ndim - 1, x.ndim - 2)


def adjoint(x: Tensor) -> Tensor:
    return swap_last(prims.conj(x))


def _product(x: Spec, y: Spec) -> Spec:
    return Spec((*broadcast_shapes(x.dims[:-2], y.dims[:-2]), x.dims[-2], y.dims[-1]), x.dtype)


def _product_array(x: np.ndarray, y: np.ndarray) -> np.ndarray:
    if BY_NUMPY[x.dtype].is_half:
        return np.matmul(x.astype(np.float32), y.astype(np.float32)).astype(x.dtype)
    return np.matmul(x, y)


def _summed_product(x: Tensor, y: Tensor, like: Spec) -> Tensor:
    """`x @ y`, summed to the shape of `like`: one long product, and not a stack to be added up."""
    batch = broadcast_shapes(x.dims[:-2], y.dims[:-2])
    own = (1,) * (len(batch) + 2 - len(like.dims)) + like.dims[:-2]
    folded = [axis for axis, size in enumerate(batch) if surely(own[axis] == 1) and size != 1]
    if not folded:
        return matmul(x, y)
    kept = [axis for axis in range(len(batch)) if axis not in folded]
    depth = math.prod(batch[axis] for axis in folded) * x.dims[-1]

    def stacked(t: Tensor) -> Tensor:
        """[..., depth, columns], with the folded axes in its depth."""
        t = prims.broadcast(t, dims=(*batch, *t.dims[-2:])) if t.dims[:-2] != batch else t
        t = prims.transpose(t, perm=(*kept, *folded, t.ndim - 2, t.ndim - 1))
        return prims.reshape(t, dims=(*t.dims[: len(kept)], depth, t.dims[-1]))

    return prims.reshape(matmul(swap_last(stacked(swap_last(x))), stacked(y)), dims=like.dims)


class Contraction(Primitive):
    """Its sums come from a kernel of its own, so the lowering has only to round them."""

    def __init__(self, name: str, inputs: str, **record: Any) -> None:
        super().__init__(name, inputs, Kind.CONTRACTION, lower=lambda b, x, dtype: x, **record)

    def lowering(self, inputs: Sequence[Any]) -> Callable[..., Any] | None:
        return self.lower if inputs[0].dtype.is_floating_point else None

    def products(self, a: Any, b: Any, **params: Any) -> int:
        """How many multiplications a call takes."""
        return math.prod(_product(a, b).dims) * a.dims[-1]

    def work(self, inputs: Sequence[Tensor], params: dict[str, Any]) -> int:
        return self.products(*inputs, **params) // 8


matmul: Primitive = Contraction(  # of stacks of matrices, whose leading axes broadcast
    "matmul",
    "x y",
    rule=_product,
    reference=_product_array,
    gradients=[
        lambda g, y, like: _summed_product(g, adjoint(y), like),
        lambda g, x, like: _summed_product(adjoint(x), g, like),
    ],
)
