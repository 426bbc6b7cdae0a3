"""Activations that draw random numbers."""

from __future__ import annotations

from _oars.engine import prims
from _oars.engine.core.tensor import Tensor
from _oars.engine.runtime.ops import op
from _oars.ops.arguments import as_axis
from _oars.ops.nn.activation import as_setting, working_floats
from _oars.ops.nn.piecewise_activation import leaky_relu
from _oars.ops.random.tensors import fresh_keys, unit_uniform
from _oars.ops.reductions.softmax import softmax

__all__ = ["gumbel_softmax", "rrelu"]


@op(public=False)
def rrelu(
    x: Tensor,
    lower: float = 1 / 8,
    upper: float = 1 / 3,
    training: bool = True,
    name: str | None = None,
) -> Tensor:
    """`x`, with each negative element times a random slope.

    Args:
        lower, upper: The range within [0, 1] from which the slopes are drawn uniformly.
        training: If False, every slope is the middle of that range.

    >>> oars.nn.functional.rrelu(oars.to_tensor([-4.0, 2.0]), 0.0, 0.5, training=False).tolist()
    [-1.0, 2.0]
    """
    if not 0 <= lower <= upper <= 1:
        raise ValueError(f"expected 0 <= lower <= upper <= 1, got {lower} and {upper}")
    if not training:
        return leaky_relu(x, (lower + upper) / 2)
    working = working_floats(x)
    slopes = unit_uniform(fresh_keys(x.dims), working.dtype) * (upper - lower) + lower
    return prims.cast(working * prims.select(working < 0, slopes, 1), x.dtype)


@op(public=False)
def gumbel_softmax(
    x: Tensor, temperature: float = 1.0, hard: bool = False, axis: int = -1, name: str | None = None
) -> Tensor:
    """A differentiable draw from categories: the softmax of logits plus Gumbel noise.

    Args:
        x: The logits.
        temperature: A positive divisor of the noisy logits. The lower it is, the nearer the result
            is to one-hot.
        hard: Whether the result is exactly one-hot, with the gradient of the soft one.
        axis: The axis of the categories.

    >>> oars.nn.functional.gumbel_softmax(oars.to_tensor([0.0, 99.0]), hard=True).tolist()
    [0.0, 1.0]
    """
    if temperature <= 0:
        raise ValueError(f"temperature must be positive, got {temperature}")
    working, axis = working_floats(x), as_axis(axis, x.ndim)
    uniform = unit_uniform(fresh_keys(x.dims), working.dtype) + 2**-60  # never 0
    noisy = working - prims.log(-prims.log(uniform))
    soft = softmax(noisy / as_setting(temperature, noisy), axis)
    if hard and x.ndim and 0 not in x.dims:
        chosen = prims.positions(x.dims, axis) == soft.argmax(axis, keepdim=True)
        soft = soft - prims.detach(soft) + prims.cast(chosen, soft.dtype)
    return prims.cast(soft, x.dtype)
