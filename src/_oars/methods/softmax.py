"""`paddle.softmax`, which takes PyTorch's arguments."""

from __future__ import annotations

from _oars.engine.core.dtypes import DTypeLike
from _oars.engine.core.tensor import Tensor
from _oars.engine.runtime.ops import op
from _oars.ops.reductions import softmax as along_axis


@op(method=True, public=False, spellings={"axis": "dim", "x": "input"})
def softmax(input: Tensor, dim: int | None = None, dtype: DTypeLike | None = None) -> Tensor:
    """The exponentials of `input`, scaled to sum to 1 along an axis.

    Args:
        dim: That axis. By default it is 0 for ranks 0, 1 and 3, and else 1.
        dtype: What to cast the elements to first.

    >>> oars.ones([1, 2]).softmax().tolist()
    [[0.5, 0.5]]
    """
    if dim is None:
        dim = 0 if input.ndim in (0, 1, 3) else 1
    return along_axis.softmax(input, dim, dtype)
