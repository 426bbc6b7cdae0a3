"""Losses that ask for a margin between scores, or between embeddings' distances."""

from __future__ import annotations

import math
from collections.abc import Callable

from _oars.engine import prims
from _oars.engine.core import dtypes
from _oars.engine.core.shapes import differ
from _oars.engine.core.tensor import Tensor
from _oars.engine.runtime.ops import op
from _oars.ops.arguments import as_axis, drop_axes
from _oars.ops.linalg.norms import as_order, p_norm
from _oars.ops.nn.losses.terms import (
    as_indices,
    check_same_shape,
    class_weights,
    hinge,
    picked,
    reduced,
    result_dtype,
    sum_last,
    working,
)
from _oars.ops.reductions.basic import mean
from _oars.ops.reductions.softmax import log_softmax
from _oars.utils.docstrings import arguments_of

__all__ = [
    "cosine_embedding_loss",
    "hinge_embedding_loss",
    "margin_ranking_loss",
    "multi_label_margin_loss",
    "multi_margin_loss",
    "npair_loss",
    "triplet_margin_loss",
    "triplet_margin_with_distance_loss",
]

Distance = Callable[[Tensor, Tensor], Tensor]


def _by_sign(label: Tensor, alike: Tensor, unlike: Tensor) -> Tensor:
    return prims.select(label == 1, alike, prims.select(label == -1, unlike, 0))


def _check_scores(input: Tensor) -> None:
    if input.ndim != 2:
        raise ValueError(f"the input must be [batch, classes], got shape {list(input.dims)}")


@op(public=False)
def margin_ranking_loss(
    input: Tensor,
    other: Tensor,
    label: Tensor,
    margin: float = 0.0,
    reduction: str = "mean",
    name: str | None = None,
) -> Tensor:
    """`max(0, margin - label * (input - other))` for each pair of scores.

    Args:
        input, other: The scores, which broadcast together.
        label: 1 where the first should be the higher, and -1 where the second should.
        margin: The lead from which a pair costs nothing.
        reduction: "mean" or "sum" of the losses, or "none" to keep them apart.

    >>> one = oars.ones([1])
    >>> oars.nn.functional.margin_ranking_loss(one, one * 3, label=one).item()
    2.0
    """
    dtype = result_dtype(input, other, label)
    x, y, sign = working(dtype, input, other, label)
    return reduced(hinge((y - x) * sign + margin), reduction, dtype)


@arguments_of(margin_ranking_loss)
@op(public=False)
def hinge_embedding_loss(
    input: Tensor,
    label: Tensor,
    margin: float = 1.0,
    reduction: str = "mean",
    name: str | None = None,
) -> Tensor:
    """The distance for a pair that is alike, and `max(0, margin - distance)` for one that is not.

    Args:
        input: The distances.
        label: 1 for each pair that is alike, and -1 for the others.
        margin: The distance from which an unlike pair costs nothing.

    >>> oars.nn.functional.hinge_embedding_loss(oars.to_tensor([0.25]), oars.to_tensor([-1])).item()
    0.75
    """
    dtype = result_dtype(input)
    x, sign = working(dtype, input, label)
    return reduced(_by_sign(sign, x, hinge(margin - x)), reduction, dtype)


@arguments_of(hinge_embedding_loss)
@op(public=False)
def cosine_embedding_loss(
    input1: Tensor,
    input2: Tensor,
    label: Tensor,
    margin: float = 0,
    reduction: str = "mean",
    name: str | None = None,
) -> Tensor:
    """`1 - cosine` for a pair that is alike, and `max(0, cosine - margin)` for one that is not.

    Args:
        input1, input2: Embeddings of `[N, features]` or `[features]`.
        margin: The cosine up to which an unlike pair costs nothing.

    >>> east, north = oars.eye(2).unbind()
    >>> oars.nn.functional.cosine_embedding_loss(east, north, oars.to_tensor([1])).item()
    1.0
    """
    check_same_shape(input1=input1, input2=input2)
    if input1.ndim not in (1, 2) or label.ndim != 1:
        raise ValueError(
            f"the inputs must be vectors or matrices and the label a vector, got shapes "
            f"{list(input1.dims)} and {list(label.dims)}"
        )
    dtype = result_dtype(input1, input2)
    x, y, sign = working(dtypes.float64, input1, input2, label)  # squares leave float32's range
    cosine = sum_last(x * y)
    for each in (x, y):
        cosine = cosine * prims.rsqrt(sum_last(each * each) + 1e-11)
    return reduced(_by_sign(sign, 1 - cosine, hinge(cosine - margin)), reduction, dtype)


def _triplet_hinge(
    input: Tensor, positive: Tensor, negative: Tensor, distance: Distance, margin: float, swap: bool
) -> Tensor:
    if margin < 0:
        raise ValueError(f"margin must not be negative, got {margin}")
    check_same_shape(input=input, positive=positive, negative=negative)
    near, far = distance(input, positive), distance(input, negative)
    if swap:
        far = far.minimum(distance(positive, negative))
    return (near - far + margin).clip(min=0)


@arguments_of(margin_ranking_loss)
@op(public=False)
def triplet_margin_loss(
    input: Tensor,
    positive: Tensor,
    negative: Tensor,
    margin: float = 1.0,
    p: float = 2,
    epsilon: float = 1e-06,
    swap: bool = False,
    reduction: str = "mean",
    name: str | None = None,
) -> Tensor:
    """`max(0, distance to the positive - distance to the negative + margin)` for each anchor.

    Args:
        input: The anchors, with their features on the last axis.
        positive, negative: For each anchor, an embedding that should be near it and one that should
            be far.
        margin: How much farther the negative must be to cost nothing.
        p: The order of the norm that measures distances.
        epsilon: Added to each difference before its norm is taken.
        swap: Whether the negative's distance is to the nearer of the anchor and the positive.

    >>> origin, far = oars.zeros([1, 2]), oars.to_tensor([[3.0, 4.0]])
    >>> oars.nn.functional.triplet_margin_loss(origin, far, origin, epsilon=0.0).item()
    6.0
    """
    dtype, axes = result_dtype(input, positive, negative), (as_axis(-1, input.ndim),)[: input.ndim]

    def distance(x: Tensor, y: Tensor) -> Tensor:
        x, y = working(dtype, x, y)
        return drop_axes(p_norm(x - y + epsilon, as_order(p), axes), axes)

    return reduced(
        _triplet_hinge(input, positive, negative, distance, margin, swap), reduction, dtype
    )


@arguments_of(triplet_margin_loss)
@op(public=False)
def triplet_margin_with_distance_loss(
    input: Tensor,
    positive: Tensor,
    negative: Tensor,
    distance_function: Distance | None = None,
    margin: float = 1.0,
    swap: bool = False,
    reduction: str = "mean",
    name: str | None = None,
) -> Tensor:
    """`triplet_margin_loss` with a distance of your own.

    Args:
        distance_function: Takes two batches and gives distances, which must not be negative. By
            default they are Euclidean.

    >>> zero, gap = oars.zeros([1]), lambda x, y: (x - y).abs()
    >>> oars.nn.functional.triplet_margin_with_distance_loss(zero, zero + 2, zero, gap).item()
    3.0
    """
    if distance_function is None:
        return triplet_margin_loss(
            input, positive, negative, margin, swap=swap, reduction=reduction
        )

    def distance(x: Tensor, y: Tensor) -> Tensor:
        found, rule = distance_function(x, y), "distances must not be negative"
        return prims.ensure(found, ~(found < 0), rule=rule, error=ValueError)

    loss = _triplet_hinge(input, positive, negative, distance, margin, swap)
    return reduced(loss, reduction, loss.dtype)


@arguments_of(margin_ranking_loss)
@op(public=False)
def multi_margin_loss(
    input: Tensor,
    label: Tensor,
    p: int = 1,
    margin: float = 1.0,
    weight: Tensor | None = None,
    reduction: str = "mean",
    name: str | None = None,
) -> Tensor:
    """`max(0, margin - the label's score + another's) ** p`, summed and divided by the classes.

    Args:
        input: Scores of `[N, classes]`.
        label: A class index for each sample.
        p: The power, usually 1 or 2.
        margin: The lead over another class from which that one costs nothing.
        weight: For each class, a factor on the samples that have it as their label.

    >>> scores = oars.to_tensor([[1.0, 3.0]])
    >>> oars.nn.functional.multi_margin_loss(scores, oars.to_tensor([0])).item()
    1.5
    """
    _check_scores(input)
    if math.prod(label.dims) != input.dims[0]:
        raise ValueError(f"label has shape {list(label.dims)}, for {input.dims[0]} samples")
    dtype = result_dtype(input, weight)
    (x,) = working(dtype, input)
    classes = as_indices(prims.reshape(label, dims=(x.dims[0], 1)), x.dims[1], "labels")
    shortfall = hinge(x - picked(x, classes, 1) + margin) ** p
    shortfall = prims.select(prims.positions(x.dims, 1) == classes, 0, shortfall)
    if weight is not None:
        shortfall = shortfall * prims.gather(class_weights(weight, x, 1), classes)
    return reduced(mean(shortfall, 1), reduction, dtype)


@arguments_of(multi_margin_loss)
@op(public=False)
def multi_label_margin_loss(
    input: Tensor, label: Tensor, reduction: str = "mean", name: str | None = None
) -> Tensor:
    """`max(0, 1 - a right class's score + a wrong one's)`, summed and divided by the classes.

    Args:
        label: In the input's shape: each row lists its right classes, up to a -1.

    >>> scores, label = oars.to_tensor([[1.0, 3.0]]), oars.to_tensor([[0, -1]])
    >>> oars.nn.functional.multi_label_margin_loss(scores, label).item()
    1.5
    """
    _check_scores(input)
    if differ(label.dims[:-1], input.dims[:1]):
        raise ValueError(f"label {list(label.dims)} must have a row for each of {list(input.dims)}")
    dtype = result_dtype(input)
    (x,) = working(dtype, input)
    ends = label == -1
    classes = as_indices(label, x.dims[1], "labels other than -1", ends)
    listed = (ends.astype("int64").cumsum(1) == 0).unsqueeze(2)  # [batch, listed, classes]
    right = (listed & (classes.unsqueeze(2) == prims.iota(size=x.dims[1]))).any(1, keepdim=True)
    scores = prims.gather(x, prims.positions(x.dims, 0), classes)
    shortfall = hinge(x.unsqueeze(1) - scores.unsqueeze(2) + 1)
    loss = prims.select(listed & ~right, shortfall, 0).sum([1, 2]) / x.dims[1]
    return reduced(loss, reduction, dtype)


@op(public=False)
def npair_loss(anchor: Tensor, positive: Tensor, labels: Tensor, l2_reg: float = 0.002) -> Tensor:
    """Cross entropy of each anchor's dot products with all positives, against those of its label.

    Args:
        anchor, positive: Embeddings of `[N, features]`.
        labels: The class of each pair.
        l2_reg: A quarter of this, times the mean squared norm of each side, is added.

    >>> row = oars.to_tensor([[1.0, 1.0]])
    >>> oars.nn.functional.npair_loss(row, row, oars.to_tensor([7]), l2_reg=1.0).item()
    1.0
    """
    check_same_shape(anchor=anchor, positive=positive)
    if anchor.ndim != 2 or 0 in anchor.dims or math.prod(labels.dims) != anchor.dims[0]:
        raise ValueError(
            f"anchor must be a matrix with elements, and have a label for each row, got shapes "
            f"{list(anchor.dims)} and {list(labels.dims)}"
        )
    dtype = result_dtype(anchor, positive)
    x, y = working(dtype, anchor, positive)
    column = prims.reshape(labels, dims=(x.dims[0], 1))
    alike = prims.cast(column == column.T, x.dtype)
    entropy = -sum_last(alike * log_softmax(x @ y.T)) / sum_last(alike)
    return reduced(entropy + sum_last(x * x + y * y) * (l2_reg / 4), "mean", dtype)
