"""Losses for choosing one class among several: cross entropy and its kin."""

from __future__ import annotations

import math
from typing import Any

from _oars.engine import prims
from _oars.engine.core import dtypes
from _oars.engine.core.dim import largest
from _oars.engine.core.dtypes import DType
from _oars.engine.core.shapes import differ, replaced
from _oars.engine.core.tensor import Tensor
from _oars.engine.runtime.ops import op
from _oars.ops.arguments import as_axis, drop_axes, without_gradient
from _oars.ops.nn.losses.terms import (
    as_indices,
    check_same_shape,
    class_weights,
    picked,
    reduced,
    result_dtype,
    times,
    working,
)
from _oars.ops.reductions.softmax import log_softmax, softmax
from _oars.utils.docstrings import arguments_of

__all__ = [
    "cross_entropy",
    "dice_loss",
    "margin_cross_entropy",
    "nll_loss",
    "softmax_with_cross_entropy",
]


def _classes(
    label: Tensor, x: Tensor, axis: int, ignore_index: int | None = None
) -> tuple[Tensor, Tensor]:
    """Checked labels with `axis` at size 1, and where they are to be ignored."""
    dims = replaced(x.dims, axis, 1)
    if differ(label.dims, dims if label.ndim == x.ndim else replaced(x.dims, axis)):
        raise ValueError(
            f"for an input of shape {list(x.dims)} with its classes on axis {axis}, the label must "
            f"have shape {list(replaced(x.dims, axis))} or {list(dims)}, got {list(label.dims)}"
        )
    label = prims.reshape(label, dims=dims)
    label = prims.cast(label, dtypes.int64) if label.dtype is dtypes.bool else label
    if label.dtype.category == dtypes.FLOATING:  # as data loaders often give classes
        whole, rule = label == prims.floor(label), "labels must be integers"
        label = prims.cast(prims.ensure(label, whole, rule=rule, error=ValueError), dtypes.int64)
    ignored = prims.constant(False, dtypes.bool)
    if ignore_index is not None:
        ignored = prims.cast(label, dtypes.int64) == ignore_index
    return as_indices(label, x.dims[axis], "labels", ignored), ignored


def _log_of_probabilities(x: Tensor) -> Tensor:
    """At 0 the gradient is cut, or classes that are not the label would get 0 / 0."""
    return prims.select(x == 0, -math.inf, prims.log(prims.select(x == 0, 1, x)))


def _expected(values: Tensor, target: Tensor, axis: int) -> Tensor:
    """The value of the target's class, or their average under a target that is a distribution."""
    if target.dtype.is_integer:
        return picked(values, target, axis)
    return prims.reduce_sum(times(target, values), axes=(axis,))


def _weighted_mean(loss: Tensor, weights: Tensor, dtype: DType) -> Tensor:
    """With nothing to count, it is 0."""
    loss, total = prims.cast(loss, dtypes.float64), prims.cast(weights, dtypes.float64).sum()
    return prims.cast(loss.sum() / prims.select(total == 0, 1, total), dtype)


@op(public=False, spellings={"target": "label"})
def cross_entropy(
    input: Tensor,
    label: Tensor,
    weight: Tensor | None = None,
    ignore_index: int = -100,
    reduction: str = "mean",
    soft_label: bool = False,
    axis: int = -1,
    use_softmax: bool = True,
    label_smoothing: float = 0.0,
    name: str | None = None,
) -> Tensor:
    """Minus the log-probability of each sample's label.

    Args:
        input: Logits, with an axis of classes.
        label: Class indices, in the input's shape without that axis or with it at size 1. Soft
            labels have the input's shape.
        weight: A factor for each class. The mean is then divided by the sum of the samples'
            factors.
        ignore_index: A label that costs nothing. As in Paddle, the mean leaves such samples out of
            its divisor only if there is a `weight` or this is not negative.
        reduction: "mean" or "sum" of the losses, or "none" to keep them apart.
        soft_label: Whether each label is a distribution over the classes.
        axis: The axis of the classes.
        use_softmax: If False, the input holds probabilities already.
        label_smoothing: The share of each label, from 0 to 1, that is spread evenly over all
            classes.

    >>> logits = oars.to_tensor([[0.0, 1000.0]])
    >>> oars.nn.functional.cross_entropy(logits, oars.to_tensor([0])).item()
    1000.0
    """
    if not input.ndim:
        raise ValueError("the input needs an axis of classes, got a zero-dim tensor")
    if not 0 <= label_smoothing <= 1:
        raise ValueError(f"label_smoothing must be from 0 to 1, got {label_smoothing}")
    if soft_label and ignore_index > 0:
        raise ValueError(f"soft labels have no index to ignore, got ignore_index {ignore_index}")
    axis, dtype = as_axis(axis, input.ndim), result_dtype(input, weight)
    (x,) = working(dtype, input)
    is_index = label.ndim < x.ndim or (label.dtype.is_integer and label.dims[axis:][:1] == (1,))
    soft = not is_index if label_smoothing else soft_label
    if soft:
        check_same_shape(input=input, label=label)
        target, ignored = prims.cast(label, x.dtype), prims.constant(False, dtypes.bool)
    else:
        target, ignored = _classes(label, x, axis, ignore_index)
        x = prims.select(ignored, 1, x)  # padding may hold anything, even NaN
        if label_smoothing:
            target = prims.cast(prims.positions(x.dims, axis) == target, x.dtype)
    if label_smoothing:
        target = target * (1 - label_smoothing) + label_smoothing / largest(x.dims[axis], 1)
    log_p = log_softmax(x, axis) if use_softmax else _log_of_probabilities(x)
    loss = prims.select(ignored, 0, 0 - _expected(log_p, without_gradient(target), axis))
    weights = prims.constant(1, x.dtype)
    if weight is not None:
        along = replaced((1,) * x.ndim, axis, x.dims[axis])
        weights = _expected(prims.reshape(class_weights(weight, x, axis), dims=along), target, axis)
        loss = times(weights, loss)
    if reduction == "mean" and (weight is not None or ignore_index >= 0) and 0 not in x.dims:
        return _weighted_mean(loss, prims.select(ignored, prims.filled(loss, 0), weights), dtype)
    keepdim = label.ndim == x.ndim or label_smoothing > 0
    return reduced(drop_axes(loss, (axis,), keepdim), reduction, dtype)


@arguments_of(cross_entropy)
@op(public=False)
def softmax_with_cross_entropy(
    logits: Tensor,
    label: Tensor,
    soft_label: bool = False,
    ignore_index: int = -100,
    numeric_stable_mode: bool = True,
    return_softmax: bool = False,
    axis: int = -1,
) -> Any:
    """Each sample's `cross_entropy`, with the axis of the classes kept at size 1.

    Args:
        logits: The scores, with an axis of classes.
        ignore_index: A label that costs nothing.
        numeric_stable_mode: Changes nothing: the stable form is always used.
        return_softmax: Whether to return the probabilities too.

    >>> logits, label = oars.to_tensor([[0.0, 90.0]]), oars.to_tensor([[0]])
    >>> oars.nn.functional.softmax_with_cross_entropy(logits, label).tolist()
    [[90.0]]
    """
    loss = cross_entropy(
        logits, label, None, -1 if soft_label else ignore_index, "none", soft_label, axis
    )
    loss = loss if loss.ndim == logits.ndim else prims.copy(loss.unsqueeze(axis))
    return (loss, softmax(logits, axis)) if return_softmax else loss


@arguments_of(cross_entropy)
@op(public=False)
def nll_loss(
    input: Tensor,
    label: Tensor,
    weight: Tensor | None = None,
    ignore_index: int = -100,
    reduction: str = "mean",
    name: str | None = None,
) -> Tensor:
    """Minus each label's entry among log-probabilities.

    Args:
        input: Log-probabilities of `[N, classes, ...]`.
        label: Class indices of `[N, ...]`.
        ignore_index: A label that costs nothing, and that the mean leaves out.

    >>> oars.nn.functional.nll_loss(oars.to_tensor([[-3.0, -0.5]]), oars.to_tensor([1])).item()
    0.5
    """
    if input.ndim < 2 or input.dims[1] < 1:
        raise ValueError(f"the input must be [batch, classes, ...], got shape {list(input.dims)}")
    dtype = result_dtype(input, weight)
    (x,) = working(dtype, input)
    classes, ignored = _classes(label, x, 1, ignore_index)
    weights = prims.cast(~ignored, x.dtype)
    if weight is not None:
        weights = weights * prims.gather(class_weights(without_gradient(weight), x, 1), classes)
    loss = times(weights, prims.select(ignored, 0, -picked(x, classes, 1)))
    if reduction == "mean":
        return _weighted_mean(loss, weights, dtype)
    return reduced(drop_axes(loss, (1,)), reduction, dtype)


@arguments_of(softmax_with_cross_entropy, cross_entropy)
@op(public=False)
def margin_cross_entropy(
    logits: Tensor,
    label: Tensor,
    margin1: float = 1.0,
    margin2: float = 0.5,
    margin3: float = 0.0,
    scale: float = 64.0,
    group: Any = None,
    return_softmax: bool = False,
    reduction: str | None = "mean",
) -> Any:
    """ArcFace's loss: cross entropy, with the label's cosine made smaller by margins.

    That cosine becomes `cos(margin1 * angle + margin2) - margin3`.

    Args:
        logits: The cosines between features and the classes' centres, as `[N, classes]`.
        label: Class indices of `[N]` or `[N, 1]`.
        margin1, margin2, margin3: The margins of SphereFace, ArcFace and CosFace.
        scale: The factor that turns cosines into logits.
        group: None or False: the classes cannot be divided among processes.

    >>> cosines, label = oars.to_tensor([[0.0, 1.0]]), oars.to_tensor([0])
    >>> oars.nn.functional.margin_cross_entropy(cosines, label, 1.0, 0.0, 0.5).item()
    96.0
    """
    if group not in (None, False):
        raise ValueError(f"the classes cannot be split over a group of processes, got {group!r}")
    if not logits.ndim or logits.dims[-1] == 0:
        raise ValueError(f"logits need a last axis of classes, got shape {list(logits.dims)}")
    dtype, axis = result_dtype(logits), logits.ndim - 1
    (x,) = working(dtype, logits)
    classes = _classes(label, x, axis)[0]
    own = picked(x, classes, axis)
    if (margin1, margin2) != (1, 0):
        # Rounding takes a cosine to 1 or just past it, where the angle has no finite slope.
        angle = prims.acos(prims.select(abs(own) >= 1, prims.sign(prims.detach(own)), own))
        own = prims.cos(angle * margin1 + margin2)
    x = prims.select(prims.positions(x.dims, axis) == classes, own - margin3, x) * scale
    loss = reduced(-picked(log_softmax(x), classes, axis), reduction or "none", dtype)
    return (loss, prims.cast(softmax(x), dtype)) if return_softmax else loss


@op(public=False)
def dice_loss(
    input: Tensor, label: Tensor, epsilon: float = 1e-05, name: str | None = None
) -> Tensor:
    """One less the Dice overlap of probabilities and one-hot labels, averaged over the batch.

    Args:
        input: Probabilities of `[N, ..., classes]`.
        label: Class indices of `[N, ..., 1]`.
        epsilon: Added to the overlap's divisor.

    >>> shares, label = oars.to_tensor([[0.25, 0.75]]), oars.to_tensor([[1]])
    >>> oars.nn.functional.dice_loss(shares, label, epsilon=0.0).item()
    0.25
    """
    if input.ndim < 2:
        raise ValueError(f"the input must be [batch, ..., classes], got shape {list(input.dims)}")
    dtype, last = result_dtype(input), input.ndim - 1
    (x,), axes = working(dtype, input), tuple(range(1, input.ndim))
    overlap = prims.reduce_sum(picked(x, _classes(label, x, last)[0], last), axes=axes)
    sizes = prims.reduce_sum(x, axes=axes) + math.prod(x.dims[1:-1])
    return reduced(1 - 2 * overlap / (sizes + epsilon), "mean", dtype)
