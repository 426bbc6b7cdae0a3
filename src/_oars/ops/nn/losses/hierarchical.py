"""Losses over many classes that are reached through a tree of smaller choices."""

from __future__ import annotations

import math
from collections.abc import Sequence

from _oars.engine import prims
from _oars.engine.core.shapes import differ
from _oars.engine.core.tensor import Tensor
from _oars.engine.runtime.ops import op
from _oars.ops.arguments import as_int, drop_axes
from _oars.ops.nn.linear import linear
from _oars.ops.nn.losses.terms import (
    as_indices,
    check_same_shape,
    logistic_losses,
    picked,
    reduced,
    result_dtype,
    sum_last,
    working,
)
from _oars.ops.reductions.softmax import log_softmax

__all__ = ["adaptive_log_softmax_with_loss", "hsigmoid_loss"]


def _heap_paths(classes: Tensor, count: int) -> tuple[Tensor, Tensor]:
    """The nodes above each class in a binary heap, -1 beyond the root, and the turn at each."""
    heights = prims.iota(size=(count - 1).bit_length())
    ancestors = (classes + count) >> heights
    return (ancestors >> 1) - 1, ancestors & 1


@op(public=False)
def hsigmoid_loss(
    input: Tensor,
    label: Tensor,
    num_classes: int,
    weight: Tensor,
    bias: Tensor | None = None,
    path_table: Tensor | None = None,
    path_code: Tensor | None = None,
    is_sparse: bool = False,
    name: str | None = None,
) -> Tensor:
    """Minus the log-probability of the path to each label through a tree of logistic choices.

    The result is `[N, 1]`. By default the tree is a complete binary one.

    Args:
        input: Features of `[N, features]`.
        label: A class index for each sample.
        num_classes: The leaves of the default tree, which has one node fewer.
        weight, bias: `[nodes, features]` and `[nodes, 1]`, which give each node's logit.
        path_table: For a tree of your own, the nodes on each sample's path, up to a negative
            number.
        path_code: The turn taken at each of those nodes, 0 or 1.
        is_sparse: Changes nothing: the gradients are dense.

    >>> x, weight = oars.to_tensor([[30.0]]), oars.ones([1, 1])
    >>> oars.nn.functional.hsigmoid_loss(x, oars.to_tensor([0]), 2, weight).tolist()
    [[30.0]]
    """
    if (num_classes := as_int(num_classes, "num_classes")) < 2:
        raise ValueError(f"num_classes must be at least 2, got {num_classes}")
    if (
        input.ndim != 2
        or differ(weight.dims[1:], input.dims[1:])
        or math.prod(label.dims) != input.dims[0]
    ):
        raise ValueError(
            f"the input must be [batch, features], label [batch] and weight [nodes, features], "
            f"got {list(input.dims)}, {list(label.dims)} and {list(weight.dims)}"
        )
    if path_table is None and path_code is None:
        classes = as_indices(prims.reshape(label, dims=(input.dims[0], 1)), num_classes, "labels")
        path_table, path_code = _heap_paths(classes, num_classes)
    elif path_table is None or path_code is None:
        raise ValueError("path_table and path_code must be given together")
    check_same_shape(path_table=path_table, path_code=path_code)
    ended = (path_table < 0).astype("int64").cumsum(1) > 0
    nodes = as_indices(path_table, weight.dims[0], "nodes", ended)
    dtype = result_dtype(input, weight, bias)
    x, rows = working(dtype, input, prims.gather(weight, nodes))
    logits = sum_last(rows * x.unsqueeze(1))
    if bias is not None:
        logits = logits + prims.cast(prims.gather(prims.flattened(bias), nodes), x.dtype)
    costs = prims.select(path_code != 0, *logistic_losses(logits))
    return prims.cast(prims.reduce_sum(prims.select(ended, 0, costs), axes=(1,)), dtype)


@op(public=False)
def adaptive_log_softmax_with_loss(
    input: Tensor,
    label: Tensor,
    head_weight: Tensor,
    tail_weights: Sequence[Sequence[Tensor]],
    cutoffs: Sequence[int],
    head_bias: Tensor | None = None,
    name: str | None = None,
) -> tuple[Tensor, Tensor]:
    """Each label's log-probability under an adaptive softmax, and minus their mean.

    A head chooses among the frequent classes and some clusters, and each cluster among its own.

    Args:
        input: Features of `[N, features]` or `[features]`.
        label: A class index for each sample.
        head_weight: `[features, cutoffs[0] + clusters]`.
        tail_weights: For each cluster, matrices of `[features, width]` and `[width, its classes]`.
        cutoffs: Where each cluster's classes start, and then the number of all classes.
        head_bias: Added to the head's logits.

    >>> x, tail = oars.ones([1]), [[oars.ones([1, 1]), oars.ones([1, 1])]]
    >>> loss = oars.nn.functional.adaptive_log_softmax_with_loss
    >>> loss(x, oars.to_tensor(1), oars.to_tensor([[50.0, 0.0]]), tail, [1, 2])[1].item()
    50.0
    """
    if label.ndim > 1 or not input.ndim or differ(input.dims[:-1], label.dims):
        raise ValueError(
            f"the input must be a vector with one label, or a matrix with a label for each row, "
            f"got shapes {list(input.dims)} and {list(label.dims)}"
        )
    dtype = result_dtype(input, head_weight)
    x, head = working(dtype, input, head_weight)
    tails = [working(dtype, *pair) for pair in tail_weights[: len(cutoffs) - 1]]
    logits = linear(x, head, None if head_bias is None else prims.cast(head_bias, x.dtype))
    classes = as_indices(label, cutoffs[-1], "labels").unsqueeze(-1)
    choice, within = classes, prims.filled(prims.cast(classes, x.dtype), 0)
    for number, (narrowing, widening) in enumerate(tails):
        start, stop = cutoffs[number : number + 2]
        if widening.dims[-1] < stop - start:
            raise ValueError(
                f"classes {start} to {stop - 1} have a weight of {list(widening.dims)}"
            )
        inside = (classes >= start) & (classes < stop)
        choice = prims.select(inside, cutoffs[0] + number, choice)
        tail = picked(log_softmax(x @ narrowing @ widening), classes - start, label.ndim)
        within = prims.select(inside, tail, within)
    choice = as_indices(choice, head.dims[-1], "the head's choices")
    output = drop_axes(picked(log_softmax(logits), choice, label.ndim) + within, (label.ndim,))
    return prims.cast(output, dtype), reduced(-output, "mean", dtype)
