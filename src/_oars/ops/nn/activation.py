"""Smooth activations. They are plain formulas, which the compiler fuses."""

from __future__ import annotations

import math
from typing import Any

from _oars.engine import prims
from _oars.engine.core import dtypes
from _oars.engine.core.tensor import Tensor
from _oars.engine.runtime.mutation import in_place
from _oars.engine.runtime.ops import op
from _oars.ops.arguments import as_axis, as_scalar, as_working, require, without_gradient
from _oars.ops.elementwise.exponential import sigmoid
from _oars.ops.elementwise.trigonometry import tanh
from _oars.ops.reductions.softmax import log_softmax, softmax

__all__ = [
    "celu", "elu", "elu_", "gelu", "glu", "log_sigmoid", "log_softmax", "logsigmoid", "mish",
    "selu", "sigmoid", "silu", "softmax", "softmax_", "softplus", "softsign", "swiglu", "swish",
    "tanh", "tanh_", "tanhshrink",
]  # fmt: skip

SELU_SCALE, SELU_ALPHA = 1.0507009873554805, 1.6732632423543772


def as_setting(value: Any, like: Tensor) -> Any:
    """A number, or a tensor that stands for one and so, as in Paddle, gets no gradient."""
    return as_scalar(without_gradient(value), like.dtype) if isinstance(value, Tensor) else value


def working_floats(x: Tensor) -> Tensor:
    return as_working(require(x, dtypes.FLOATS))


@op(public=False)
def gelu(x: Tensor, approximate: bool | str = False, name: str | None = None) -> Tensor:
    """`x` times the standard normal distribution function at `x`.

    Args:
        approximate: True or "tanh" for the cheaper form with tanh; False or "none" for the exact
            one.

    >>> oars.nn.functional.gelu(oars.to_tensor([0.0, 10.0])).tolist()
    [0.0, 10.0]
    """
    if approximate not in (None, False, True, "none", "tanh"):
        raise ValueError(f"approximate must be a bool, 'none' or 'tanh', got {approximate!r}")
    working = working_floats(x)
    # Neither form adds 1 to something near -1, so the left tail keeps its digits.
    if approximate in (True, "tanh"):
        share = prims.sigmoid(working * (working * working * 0.044715 + 1) * math.sqrt(8 / math.pi))
    else:
        share = prims.erfc(working * -math.sqrt(0.5)) * 0.5
    return prims.cast(working * share, x.dtype)


@op(public=False)
def silu(x: Tensor, inplace: bool = False, name: str | None = None) -> Tensor:
    """`x` times its sigmoid.

    Args:
        inplace: Whether to write the result into the input.

    >>> oars.nn.functional.silu(oars.to_tensor([0.0, 20.0])).tolist()
    [0.0, 20.0]
    """
    working = as_working(require(x, dtypes.INEXACT))
    return prims.cast(working * prims.sigmoid(working), x.dtype)


@op(public=False)
def swish(x: Tensor, name: str | None = None) -> Tensor:
    """`x` times its sigmoid, which is `silu`.

    >>> oars.nn.functional.swish(oars.to_tensor([0.0, 20.0])).tolist()
    [0.0, 20.0]
    """
    return silu(x)


def _exponential_below_zero(x: Tensor, alpha: float, width: float = 1, scale: float = 1) -> Tensor:
    working, positive = working_floats(x), x > 0
    alpha, width, scale = (as_setting(each, working) for each in (alpha, width, scale))
    # Were exp to overflow where it is not chosen, the gradient there would be 0 * inf.
    below = prims.select(positive, 0, working)
    curve = prims.expm1(below if width == 1 else below / width) * alpha
    result = prims.select(positive, working, curve)
    return prims.cast(result if scale == 1 else result * scale, x.dtype)


@op(public=False)
def elu(x: Tensor, alpha: float = 1.0, name: str | None = None) -> Tensor:
    """`x` where it is positive, and `alpha * (exp(x) - 1)` elsewhere.

    Args:
        alpha: How far below 0 the curve levels off.

    >>> oars.nn.functional.elu(oars.to_tensor([-50.0, 3.0]), 2.0).tolist()
    [-2.0, 3.0]
    """
    return _exponential_below_zero(x, alpha)


@op(public=False)
def celu(x: Tensor, alpha: float = 1.0, name: str | None = None) -> Tensor:
    """`x` where it is positive, and `alpha * (exp(x / alpha) - 1)` elsewhere: its slope has no
    jump.

    Args:
        alpha: How far below 0 the curve levels off. It must not be 0.

    >>> oars.nn.functional.celu(oars.to_tensor([-50.0, 3.0]), 2.0).tolist()
    [-2.0, 3.0]
    """
    if alpha == 0:
        raise ZeroDivisionError("alpha must not be 0")
    return _exponential_below_zero(x, alpha, width=alpha)


@op(public=False)
def selu(
    x: Tensor, scale: float = SELU_SCALE, alpha: float = SELU_ALPHA, name: str | None = None
) -> Tensor:
    """A scaled `elu` of `x`. The defaults keep standard normal input at mean 0 and variance 1.

    Args:
        scale: The factor on the whole result, which must exceed 1.
        alpha: The factor on `exp(x) - 1`, where the input is not positive.

    >>> oars.nn.functional.selu(oars.to_tensor([-50.0, 3.0]), 2.0, 4.0).tolist()
    [-8.0, 6.0]
    """
    if scale <= 1 or alpha < 0:
        raise ValueError(f"scale must exceed 1 and alpha be at least 0, got {scale} and {alpha}")
    return _exponential_below_zero(x, alpha, scale=scale)


def _log_one_plus_exp(x: Tensor) -> Tensor:
    return prims.logaddexp(x, prims.constant(0, x.dtype))


@op(public=False)
def softplus(x: Tensor, beta: float = 1, threshold: float = 20, name: str | None = None) -> Tensor:
    """`log(1 + exp(beta * x)) / beta`: a smooth `relu` of `x`.

    Args:
        beta: How sharp the bend at 0 is.
        threshold: Where `beta * x` exceeds it, the result is the input itself.

    >>> oars.nn.functional.softplus(oars.to_tensor([-200.0, 30.0])).tolist()
    [0.0, 30.0]
    """
    working = working_floats(x)
    scaled = working * beta
    smooth = _log_one_plus_exp(scaled) / beta
    return prims.cast(prims.select(scaled > threshold, working, smooth), x.dtype)


@op(public=False)
def log_sigmoid(x: Tensor, name: str | None = None) -> Tensor:
    """The logarithm of the sigmoid of `x`, which stays exact where that underflows.

    >>> oars.nn.functional.log_sigmoid(oars.to_tensor([-500.0])).tolist()
    [-500.0]
    """
    return prims.cast(-_log_one_plus_exp(-working_floats(x)), x.dtype)


@op(public=False)
def mish(x: Tensor, name: str | None = None) -> Tensor:
    """`x` times `tanh(softplus(x))`.

    >>> oars.nn.functional.mish(oars.to_tensor([0.0, 100.0])).tolist()
    [0.0, 100.0]
    """
    working = working_floats(x)
    # With e = exp(x), the tanh is n / (n + 2) for n = e * (e + 2). From 20 on, that rounds to 1.
    growth = prims.exp(prims.select(working > 20, 20, working))
    n = growth * (growth + 2)
    share = prims.select(working > 0, 1 - 2 / (n + 2), n / (n + 2))
    return prims.cast(working * share, x.dtype)


@op(public=False)
def softsign(x: Tensor, name: str | None = None) -> Tensor:
    """`x` over `1 + abs(x)`.

    >>> oars.nn.functional.softsign(oars.to_tensor([3.0, -oars.inf])).tolist()
    [0.75, -1.0]
    """
    working = working_floats(x)
    bound = prims.constant(2.0**60, working.dtype)  # large enough to give 1, unlike inf / inf
    working = prims.clip(working, -bound, bound)
    return prims.cast(working / (1 + abs(working)), x.dtype)


@op(public=False)
def tanhshrink(x: Tensor, name: str | None = None) -> Tensor:
    """`x` less its tanh.

    >>> oars.nn.functional.tanhshrink(oars.to_tensor([0.0, 20.0])).tolist()
    [0.0, 19.0]
    """
    wide = prims.cast(require(x, dtypes.FLOATS), dtypes.float64)  # the two cancel near 0
    return prims.cast(wide - prims.tanh(wide), x.dtype)


def _halves(x: Tensor, axis: int) -> tuple[Tensor, Tensor]:
    axis = as_axis(axis, x.ndim)
    if not x.ndim or x.dims[axis] % 2 == 1:
        raise ValueError(f"axis {axis} must have an even size, got shape {list(x.dims)}")
    half = x.dims[axis] // 2
    return prims.narrow(x, axis, 0, half), prims.narrow(x, axis, half, half)


@op(public=False)
def glu(x: Tensor, axis: int = -1, name: str | None = None) -> Tensor:
    """The gated linear unit: the first half of `x`, times the sigmoid of the second.

    Args:
        axis: The axis to halve, whose size must be even.

    >>> oars.nn.functional.glu(oars.to_tensor([6.0, 0.0])).tolist()
    [3.0]
    """
    value, gate = _halves(working_floats(x), axis)
    return prims.cast(value * prims.sigmoid(gate), x.dtype)


@op(public=False)
def swiglu(x: Tensor, y: Tensor | None = None, name: str | None = None) -> Tensor:
    """`silu(x) * y`. Without `y`, the two are the halves of the last axis of `x`.

    >>> oars.nn.functional.swiglu(oars.to_tensor([20.0, 3.0])).tolist()
    [60.0]
    """
    gate, value = _halves(x, -1) if y is None else (x, y)
    return prims.cast(silu(working_floats(gate)) * working_floats(value), x.dtype)


logsigmoid = log_sigmoid
elu_, softmax_, tanh_ = (in_place(each) for each in (elu, softmax, tanh))
