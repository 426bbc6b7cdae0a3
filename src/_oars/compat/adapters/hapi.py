"""A private helper of Paddle's high-level API, which libraries import for their metrics."""

from _oars import ops
from _oars.communication.collectives import all_gather
from _oars.engine.core.tensor import Tensor


def gathered(x: Tensor) -> Tensor:
    """Each rank's `x`, joined along the first axis."""
    parts: list[Tensor] = []
    all_gather(parts, x)
    return ops.concat(parts)
