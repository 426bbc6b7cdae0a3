"""Matrix products."""

import numpy as np

from oars.engine import prims
from oars.engine.core.dtypes import BY_NUMPY
from oars.engine.core.primitive import Kind, Primitive, Spec
from oars.engine.core.shapes import broadcast_shapes
from oars.engine.core.tensor import Tensor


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


matmul: Primitive = Primitive(  # of stacks of matrices, whose leading axes broadcast
    "matmul",
    "x y",
    Kind.CONTRACTION,
    rule=_product,
    reference=_product_array,
    gradients=[lambda g, y: matmul(g, adjoint(y)), lambda g, x: matmul(adjoint(x), g)],
)
