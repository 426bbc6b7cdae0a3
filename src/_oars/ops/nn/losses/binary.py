"""Losses for yes-or-no labels, from probabilities or from logits."""

from __future__ import annotations

import math
from collections.abc import Callable

import numpy as np

from _oars.engine import prims
from _oars.engine.core.dtypes import DType
from _oars.engine.core.tensor import Tensor
from _oars.engine.runtime.ops import op
from _oars.ops.arguments import without_gradient
from _oars.ops.creation.conversion import as_tensor
from _oars.ops.linalg.norms import power_off_zero
from _oars.ops.nn.losses.terms import (
    check_same_shape,
    logistic_losses,
    reduced,
    result_dtype,
    times,
    working,
)
from _oars.ops.reductions.basic import mean
from _oars.utils.docstrings import arguments_of

__all__ = [
    "binary_cross_entropy",
    "binary_cross_entropy_with_logits",
    "log_loss",
    "multi_label_soft_margin_loss",
    "sigmoid_focal_loss",
    "soft_margin_loss",
]

_IGNORED_LABEL = -100


def _paired(input: Tensor, label: Tensor, *weights: Tensor | None) -> tuple[Tensor, Tensor, DType]:
    check_same_shape(input=input, label=label)
    dtype = result_dtype(input, label, *weights)
    x, y = working(dtype, input, label)
    return x, y, dtype


def _scaled(loss: Tensor, weight: Tensor | None) -> Tensor:
    return loss if weight is None else loss * prims.cast(weight, loss.dtype)


def _from_logits(logit: Tensor, label: Tensor, pos_weight: Tensor | None = None) -> Tensor:
    if_yes, if_no = logistic_losses(logit)
    loss = times(_scaled(label, pos_weight), if_yes) + times(1 - label, if_no)
    return prims.select(label == _IGNORED_LABEL, 0, loss)


def _floored_log(p: Tensor, log: Callable[[Tensor], Tensor], argument: Tensor) -> Tensor:
    """`log(argument)`, which is the logarithm of `p`, at least -100 and of slope at most 1e12."""
    steep, fixed = p < 1e-12, prims.detach(p)
    floor = prims.select(fixed < math.exp(-100), -100, prims.log(fixed)) + (p - fixed) * 1e12
    return prims.select(steep, floor, log(prims.select(steep, 1, argument)))


@op(public=False)
def binary_cross_entropy(
    input: Tensor,
    label: Tensor,
    weight: Tensor | None = None,
    reduction: str = "mean",
    name: str | None = None,
) -> Tensor:
    """`-label * log(input) - (1 - label) * log(1 - input)`, for probabilities.

    A sigmoid rounds to 0 or 1 early, so each logarithm stops at -100, as in Paddle.

    Args:
        input: The probabilities, from 0 to 1.
        label: Targets from 0 to 1, in the input's shape.
        weight: Factors on the losses, which broadcast to them.
        reduction: "mean" or "sum" of the losses, or "none" to keep them apart.

    >>> sure = oars.to_tensor([1.0, 0.0])
    >>> oars.nn.functional.binary_cross_entropy(sure, oars.ones([2]), reduction="none").tolist()
    [0.0, 100.0]
    """
    p, y, dtype = _paired(input, without_gradient(label), weight)
    p = prims.ensure(p, (p >= 0) & (p <= 1), rule="the input must be from 0 to 1", error=ValueError)
    loss = (y - 1) * _floored_log(1 - p, prims.log1p, -p) - y * _floored_log(p, prims.log, p)
    return reduced(_scaled(loss + 0, weight), reduction, dtype)


@arguments_of(binary_cross_entropy)
@op(public=False)
def binary_cross_entropy_with_logits(
    logit: Tensor,
    label: Tensor,
    weight: Tensor | None = None,
    reduction: str = "mean",
    pos_weight: Tensor | None = None,
    name: str | None = None,
) -> Tensor:
    """`binary_cross_entropy` of `sigmoid(logit)`, exact for any logit.

    Args:
        logit: The log-odds.
        label: Targets from 0 to 1, in the logits' shape. One of -100 costs nothing.
        pos_weight: Factors on the term for positive labels, usually one for each class on the last
            axis.

    >>> logit = oars.to_tensor([-500.0])
    >>> oars.nn.functional.binary_cross_entropy_with_logits(logit, oars.ones([1])).item()
    500.0
    """
    label, pos_weight = without_gradient(label), without_gradient(pos_weight)
    x, y, dtype = _paired(logit, label, weight, pos_weight)
    return reduced(_scaled(_from_logits(x, y, pos_weight), weight), reduction, dtype)


@arguments_of(binary_cross_entropy)
@op(public=False)
def log_loss(
    input: Tensor, label: Tensor, epsilon: float = 0.0001, name: str | None = None
) -> Tensor:
    """Each element's binary cross entropy, in the input's shape.

    Args:
        epsilon: Added inside both logarithms.

    >>> oars.nn.functional.log_loss(oars.zeros([1, 1]), oars.ones([1, 1]), 1.0).abs().tolist()
    [[0.0]]
    """
    p, y, dtype = _paired(input, without_gradient(label))
    loss = times(y - 1, prims.log(1 - p + epsilon)) - times(y, prims.log(p + epsilon))
    return prims.cast(loss, dtype)


@arguments_of(binary_cross_entropy_with_logits)
@op(public=False)
def sigmoid_focal_loss(
    logit: Tensor,
    label: Tensor,
    normalizer: Tensor | None = None,
    alpha: float = 0.25,
    gamma: float = 2.0,
    reduction: str = "sum",
    name: str | None = None,
) -> Tensor:
    """Binary cross entropy from logits, in which samples that are nearly right count for less.

    Args:
        normalizer: A divisor of every loss, such as the number of positive labels.
        alpha: The weight of positive labels. Negative ones weigh `1 - alpha`.
        gamma: Each loss is multiplied by the chance of being wrong, to this power.

    >>> oars.nn.functional.sigmoid_focal_loss(oars.to_tensor([-400.0]), oars.ones([1])).item()
    100.0
    """
    x, y, dtype = _paired(logit, label, normalizer)
    loss = _from_logits(x, without_gradient(y)) * (y * alpha + (1 - y) * (1 - alpha))
    if gamma != 0:
        wrong = y * prims.sigmoid(-x) + (1 - y) * prims.sigmoid(x)
        loss = loss * (wrong**gamma if gamma >= 1 else power_off_zero(wrong, gamma))
    if normalizer is not None:
        if normalizer.ndim > 1:
            raise ValueError(f"normalizer has at most one axis, got shape {list(normalizer.dims)}")
        loss = loss / prims.cast(normalizer, loss.dtype)
    return reduced(loss, reduction, dtype)


@arguments_of(binary_cross_entropy)
@op(public=False)
def soft_margin_loss(
    input: Tensor, label: Tensor, reduction: str = "mean", name: str | None = None
) -> Tensor:
    """`log(1 + exp(-label * input))` for each element.

    Args:
        input: The scores.
        label: 1 or -1 for each of them.

    >>> oars.nn.functional.soft_margin_loss(oars.to_tensor([200.0]), oars.to_tensor([-1])).item()
    200.0
    """
    x, y, dtype = _paired(input, prims.cast(label, input.dtype))
    return reduced(logistic_losses(x * y)[0], reduction, dtype)


@arguments_of(binary_cross_entropy)
@op(public=False)
def multi_label_soft_margin_loss(
    input: Tensor,
    label: Tensor | np.ndarray,
    weight: Tensor | None = None,
    reduction: str = "mean",
    name: str | None = None,
) -> Tensor:
    """Binary cross entropy from logits, averaged over each sample's classes.

    Args:
        input: Logits, with the classes on the last axis.
        label: 1 for each class that a sample has, and 0 for the others.

    >>> logits = oars.to_tensor([[-300.0, 300.0]])
    >>> oars.nn.functional.multi_label_soft_margin_loss(logits, oars.ones([1, 2])).item()
    150.0
    """
    x, y, dtype = _paired(input, as_tensor(label), weight)
    return reduced(mean(_scaled(_from_logits(x, y), weight), -1), reduction, dtype)
