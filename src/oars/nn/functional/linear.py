"""The affine map."""

from __future__ import annotations

from oars.engine.core.tensor import Tensor
from oars.engine.runtime.ops import op
from oars.tensor.matmul import matmul

__all__ = ["linear"]


@op(public=False, fuse=True)
def linear(
    x: Tensor, weight: Tensor, bias: Tensor | None = None, name: str | None = None
) -> Tensor:
    """`x @ weight + bias`.

    >>> oars.nn.functional.linear(oars.ones([2]), oars.ones([2, 1]), oars.ones([1])).tolist()
    [3.0]
    """
    product = matmul(x, weight)
    return product if bias is None else product + bias
