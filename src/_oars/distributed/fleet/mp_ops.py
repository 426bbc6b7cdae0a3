"""Functions on tensors whose last axis, or whose table's rows, are split among a group's ranks."""

from __future__ import annotations

from typing import Any

from _oars.communication.groups import Group, whole_job
from _oars.communication.reductions import ReduceOp
from _oars.communication.splits import copied, joined, own_part, summed
from _oars.engine.core.tensor import Tensor
from _oars.ops import nn as F
from _oars.ops import where


def c_identity(
    tensor: Tensor, group: Group | None = None, skip_c_identity_dynamic: bool = False
) -> Tensor:
    """`tensor`, whose gradient will be summed over `group`."""
    return copied(tensor, group or whole_job("_c_identity"))


def c_concat(tensor: Tensor, group: Group | None = None) -> Tensor:
    """Each rank's `tensor`, joined along the last axis."""
    return joined(tensor, group or whole_job("_c_concat"), -1)


def c_split(tensor: Tensor, group: Group | None = None) -> Tensor:
    """This rank's slice of the last axis."""
    return own_part(tensor, group or whole_job("_c_split"), -1)


def mp_allreduce(
    tensor: Tensor,
    op: int = ReduceOp.SUM,
    group: Group | None = None,
    use_calc_stream: bool = True,
    use_model_parallel: bool = True,
    skip_c_identity_dynamic: bool = False,
) -> Tensor:
    """The sum of each rank's `tensor`."""
    if op != ReduceOp.SUM:
        raise AssertionError(f"_mp_allreduce: op must be SUM, got {op!r}")
    return summed(tensor, group or whole_job("_mp_allreduce"))


def _own_indices(index: Tensor, start: int, count: int, total: int) -> tuple[Tensor, Tensor]:
    """Indices into this rank's slice, and where they count. One that is in no rank's slice stays
    out of range, so that the lookup raises in all."""
    is_own = (index >= start) & (index < start + count)
    is_stray = (index < 0) | (index >= total)
    return where(is_own, index - start, index * is_stray.astype(index.dtype)), is_own


def lookup_in_slice(
    table: Tensor, index: Tensor, start_index: int = 0, vocab_size: int = -1, name: Any = None
) -> Tensor:
    """Rows of a table of which this is the slice from `start_index`, and zeros for the others."""
    total = vocab_size if vocab_size > 0 else 2**31 - 1
    rows, is_own = _own_indices(index, start_index, table.dims[0], total)
    return F.embedding(rows, table).masked_fill(~is_own.unsqueeze(-1), 0)


def split_cross_entropy(
    logits: Tensor,
    label: Tensor,
    group: Group | None = None,
    return_softmax: bool = False,
    ignore_index: int = -100,
) -> Any:
    """Only a few numbers for each position travel, and never the logits."""
    group = group or whole_job("ParallelCrossEntropy")
    label = label.unsqueeze(-1) if label.ndim < logits.ndim else label
    if label.ndim != logits.ndim or label.dims[-1] != 1:
        raise ValueError(
            f"ParallelCrossEntropy: logits of shape {list(logits.dims)} need one label for each "
            f"position, got shape {list(label.dims)}"
        )
    scores, count = logits.astype("float32") if logits.dtype.is_half else logits, logits.dims[-1]
    peak = joined(scores.detach().max(-1, keepdim=True), group, -1).max(-1, keepdim=True)
    weights, is_ignored = (scores := scores - peak).exp(), label == ignore_index
    total = summed(weights.sum(-1, keepdim=True), group)
    label = label.masked_fill(is_ignored, 0)
    own, is_own = _own_indices(label, count * group.rank, count, count * group.nranks)
    # nll_loss, since take_along_axis would count a negative label from the end.
    picked = F.nll_loss(scores.reshape([-1, count]), own.flatten().long(), None, 2**31, "none")
    picked = summed(picked.reshape(own.shape).masked_fill(~is_own, 0), group)
    loss = (total.log() + picked).masked_fill(is_ignored, 0).astype(logits.dtype)
    return (loss, (weights / copied(total, group)).astype(logits.dtype)) if return_softmax else loss
