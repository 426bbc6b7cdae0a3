"""Measures of a single batch. They are ops, so they work in Programs and compiled functions."""

from __future__ import annotations

import math

from _oars.engine.core.dim import is_known
from _oars.engine.core.tensor import Tensor
from _oars.ops import assign


def accuracy(
    input: Tensor,
    label: Tensor,
    k: int = 1,
    correct: Tensor | None = None,
    total: Tensor | None = None,
    name: str | None = None,
) -> Tensor:
    """The share of samples whose label is among their highest scores.

    Args:
        input: Scores of `[N, classes]`.
        label: A class index for each sample.
        k: How many of the highest scores count.
        correct, total: Tensors into which to write the number of hits and of samples.

    >>> oars.metric.accuracy(oars.eye(2), oars.to_tensor([[0], [0]])).item()
    0.5
    """
    if input.ndim != 2 or (
        is_known(*input.dims, *label.dims) and math.prod(label.dims) != input.dims[0]
    ):
        raise ValueError(
            f"accuracy: the input must be [batch, classes], with a label for each row, got shapes "
            f"{list(input.dims)} and {list(label.dims)}"
        )
    hits = (input.topk(k)[1] == label.astype("int64").reshape([-1, 1])).any(1)
    counts = hits.sum(), hits.numel()
    for count, output in zip(counts, (correct, total)):
        if output is not None:
            assign(count.astype(output.dtype), output=output)
    return counts[0].astype("float32") / counts[1].clip(min=1).astype("float32")
