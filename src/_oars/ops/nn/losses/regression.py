"""Losses between predicted and observed numbers or distributions, element by element."""

from __future__ import annotations

import math

import numpy as np

from _oars.engine import prims
from _oars.engine.core import dtypes
from _oars.engine.core.dtypes import DType
from _oars.engine.core.shapes import differ
from _oars.engine.core.tensor import Tensor
from _oars.engine.runtime.ops import op
from _oars.ops.arguments import as_inexact, common_dtype, without_gradient
from _oars.ops.creation.conversion import as_tensor
from _oars.ops.linalg.arguments import check_choice
from _oars.ops.nn.activation import as_setting
from _oars.ops.nn.losses.terms import (
    REDUCTIONS,
    check_same_shape,
    reduced,
    result_dtype,
    times,
    working,
)
from _oars.utils.docstrings import arguments_of

__all__ = [
    "gaussian_nll_loss",
    "kl_div",
    "l1_loss",
    "mse_loss",
    "poisson_nll_loss",
    "smooth_l1_loss",
    "square_error_cost",
]


def _difference(input: Tensor, label: Tensor) -> tuple[Tensor, DType]:
    """`input - label`, and the result's dtype. Two integer tensors stay integers."""
    if input.dtype.is_integer and label.dtype.is_integer:
        dtype = common_dtype(input, label)
        return prims.cast(input, dtypes.int64) - prims.cast(label, dtypes.int64), dtype
    dtype = result_dtype(as_inexact(input), label)
    x, y = working(dtype, input, label)
    return x - y, dtype


@op(public=False)
def mse_loss(
    input: Tensor, label: Tensor, reduction: str = "mean", name: str | None = None
) -> Tensor:
    """The squared difference.

    Args:
        input, label: The predictions and their targets, which broadcast together.
        reduction: "mean" or "sum" of the losses, or "none" to keep them apart.

    >>> oars.nn.functional.mse_loss(oars.to_tensor([1.0, 3.0]), oars.zeros([2])).item()
    5.0
    """
    difference, dtype = _difference(input, label)
    return reduced(prims.square(difference), reduction, dtype)


@op(public=False)
def square_error_cost(input: Tensor, label: Tensor) -> Tensor:
    """The squared difference of `input` and `label`, for each element.

    >>> oars.nn.functional.square_error_cost(oars.to_tensor([1.0, 3.0]), oars.ones([2])).tolist()
    [0.0, 4.0]
    """
    return mse_loss(input, label, "none")


@arguments_of(mse_loss)
@op(public=False)
def l1_loss(
    input: Tensor, label: Tensor, reduction: str = "mean", name: str | None = None
) -> Tensor:
    """The absolute difference.

    >>> oars.nn.functional.l1_loss(oars.to_tensor([1.0, -3.0]), oars.zeros([2])).item()
    2.0
    """
    difference, dtype = _difference(input, label)
    return reduced(abs(difference), reduction, dtype)


@arguments_of(mse_loss)
@op(public=False)
def smooth_l1_loss(
    input: Tensor,
    label: Tensor,
    reduction: str = "mean",
    delta: float = 1.0,
    is_huber: bool = True,
    name: str | None = None,
) -> Tensor:
    """Huber's loss: half the squared difference near 0, and a straight line beyond.

    Args:
        input, label: The predictions and their targets, of one shape.
        delta: The difference at which the line takes over, which is also its slope.
        is_huber: If False, the loss is divided by `delta`, so that the line's slope is 1.

    >>> errors = oars.to_tensor([0.5, 3.0])
    >>> oars.nn.functional.smooth_l1_loss(errors, oars.zeros([2]), "none").tolist()
    [0.125, 2.5]
    """
    if delta < 0:
        raise ValueError(f"delta must not be negative, got {delta}")
    check_same_shape(input=input, label=label)
    difference, dtype = _difference(as_inexact(input), label)
    size = abs(difference)
    # Paddle takes a tensor's delta as a constant, but for the last division.
    divisor, delta = delta, as_setting(delta, size)
    if delta == 0 and not is_huber:
        return reduced(size, reduction, dtype)
    near = prims.select(size <= delta, difference, 0)
    loss = prims.select(size <= delta, near * near * 0.5, (size - delta / 2) * delta)
    return reduced(loss if is_huber else loss / divisor, reduction, dtype)


@op(public=False)
def kl_div(
    input: Tensor,
    label: Tensor,
    reduction: str = "mean",
    log_target: bool = False,
    name: str | None = None,
) -> Tensor:
    """The terms of the Kullback-Leibler divergence: `label * (log(label) - input)`.

    Args:
        input: The predicted log-probabilities.
        label: The true probabilities, in the input's shape.
        reduction: "mean" or "sum" of the terms, "batchmean" for their sum over the first size, or
            "none" to keep them apart.
        log_target: Whether the label holds log-probabilities too.

    >>> oars.nn.functional.kl_div(oars.to_tensor([[-2.0, -oars.inf]]), oars.eye(1, 2), "sum").item()
    2.0
    """
    reduction = reduction or "none"
    check_choice(reduction, (*REDUCTIONS, "batchmean"), "reduction")
    check_same_shape(input=input, label=label)
    dtype = result_dtype(input, label)
    x, y = working(dtype, input, without_gradient(label))
    never = y == -math.inf if log_target else y <= 0
    y = prims.select(never, 1, y)
    share, log_share = (prims.exp(y), y) if log_target else (y, prims.log(y))
    loss = share * prims.select(never, 0, log_share - x)
    if reduction == "batchmean":
        return prims.cast(loss.sum() / math.prod(x.dims[:1]), dtype)
    return reduced(loss, reduction, dtype)


@arguments_of(mse_loss)
@op(public=False)
def poisson_nll_loss(
    input: Tensor,
    label: Tensor | np.ndarray,
    log_input: bool = True,
    full: bool = False,
    epsilon: float = 1e-08,
    reduction: str = "mean",
    name: str | None = None,
) -> Tensor:
    """Minus the log-likelihood of counts under Poisson distributions: `rate - label * log(rate)`.

    Args:
        input: The rates, or their logarithms.
        label: The counts, in the input's shape.
        log_input: Whether the input holds logarithms.
        full: Whether to add Stirling's approximation of `log(label!)`.
        epsilon: Added to a rate before its logarithm is taken.

    >>> oars.nn.functional.poisson_nll_loss(oars.zeros([1]), oars.to_tensor([4.0])).item()
    1.0
    """
    if epsilon <= 0:
        raise ValueError(f"epsilon must be positive, got {epsilon}")
    check_same_shape(input=input, label=(label := as_tensor(label)))
    dtype = result_dtype(input, label)
    x, y = working(dtype, input, label)
    loss = prims.exp(x) - times(y, x) if log_input else x - y * prims.log(x + epsilon)
    if full:
        count = prims.select(y > 1, y, 1)
        stirling = (count + 0.5) * prims.log(count) - count + math.log(2 * math.pi) / 2
        loss = loss + prims.select(y > 1, stirling, 0)
    return reduced(loss, reduction, dtype)


@arguments_of(mse_loss)
@op(public=False)
def gaussian_nll_loss(
    input: Tensor,
    label: Tensor,
    variance: Tensor,
    full: bool = False,
    epsilon: float = 1e-06,
    reduction: str = "mean",
    name: str | None = None,
) -> Tensor:
    """Minus the normal log-likelihood: `(log(variance) + (input - label) ** 2 / variance) / 2`.

    Args:
        input: The predicted means.
        label: The observed values.
        variance: In the input's shape, or with the last axis absent or at size 1. As in Paddle, it
            gets no gradient.
        full: Whether to add the constant `log(2 pi) / 2`.
        epsilon: The least that a variance counts as.

    >>> one = oars.ones([1])
    >>> oars.nn.functional.gaussian_nll_loss(one * 3, one, variance=one).item()
    2.0
    """
    dtype = result_dtype(input, label, variance)
    x, y, variance = working(dtype, input, label, without_gradient(variance))
    shape = list(variance.dims)
    if variance.ndim == x.ndim - 1:
        variance = prims.reshape(variance, dims=(*variance.dims, 1))
    if differ(variance.dims, x.dims) and differ(variance.dims, (*x.dims[:-1], 1)):
        raise ValueError(f"a variance of shape {shape} does not fit an input of {list(x.dims)}")
    rule = "the variance must not be negative"
    variance = prims.ensure(variance, ~(variance < 0), rule=rule, error=ValueError)
    epsilon = as_setting(epsilon, variance)
    variance = prims.select(variance < epsilon, epsilon, variance)
    loss = (prims.log(variance) + prims.square(x - y) / variance) * 0.5
    return reduced(loss + math.log(2 * math.pi) / 2 if full else loss, reduction, dtype)
