"""A mixture of experts in which each expert takes a fixed number of tokens."""

from __future__ import annotations

from _oars.engine import prims
from _oars.engine.core.dtypes import DTypeLike
from _oars.engine.core.errors import named
from _oars.engine.core.tensor import Tensor
from _oars.ops import arange, bincount, full, where, zeros
from _oars.ops.arguments import as_working
from _oars.ops.nn.embedding import embedding
from _oars.ops.nn.fused.arguments import refuse


@named
def moe_gate_dispatch(
    x: Tensor,
    gate_logits: Tensor,
    corr_bias: Tensor | None,
    k: int,
    capacity: int,
    use_pad: bool,
    name: str | None = None,
) -> tuple[Tensor, Tensor, Tensor, Tensor, Tensor]:
    """Copy each token of `x` to the `k` experts with the largest `gate_logits + corr_bias`.

    An expert has `capacity` rows, and takes all first choices before any second. The results are
    the experts' rows; each choice's gate, as [tokens, k], and its row, as [k, tokens], both 0 if
    there was no room; the running total of choices by expert; and the chosen experts.
    """
    refuse("moe_gate_dispatch", **{"use_pad=False": not use_pad})
    (tokens, experts), size = gate_logits.dims, gate_logits.dims[1] * capacity
    chosen = (gate_logits if corr_bias is None else gate_logits + corr_bias).topk(k)[1]
    queue = chosen.T.reshape([k * tokens, 1])
    is_chosen = (queue == arange(experts)).astype("int64")
    places = is_chosen.cumsum(0).take_along_axis(queue, 1).reshape([k, tokens]) - 1
    fits, rows = places < capacity, chosen.T * capacity + places
    # Choices that do not fit go to a spare row, which is cut off.
    buffer = zeros([size + 1, x.dims[1]], x.dtype)
    copies = prims.broadcast(x, dims=(k, *x.dims))
    return (
        prims.scatter(buffer, copies, where(fits, rows, size))[:size].clone(),
        where(fits.T, gate_logits.take_along_axis(chosen, 1), 0),
        where(fits, rows, 0).astype("int32"),
        is_chosen.sum(0).cumsum(),
        chosen.astype("int32"),
    )


@named
def moe_combine(
    x: Tensor, combine_weights: Tensor, scatter_index: Tensor, name: str | None = None
) -> Tensor:
    """For each token, the sum of the rows of `x` at `scatter_index`, times `combine_weights`.

    Those two are [tokens, k].
    """
    rows = as_working(embedding(scatter_index.reshape(combine_weights.dims), x))
    return (rows * as_working(combine_weights).unsqueeze(-1)).sum(1).astype(x.dtype)


@named
def int_bincount(
    x: Tensor, low: int, high: int, dtype: DTypeLike | None = None, name: str | None = None
) -> Tensor:
    """How often each integer from `low` up to `high` occurs in `x`. Others are not counted."""
    size = high - low
    bins = where((x >= low) & (x < high), x - low, size).flatten()
    return bincount(bins, minlength=size + 1)[:size].astype(dtype or x.dtype)


@named
def cal_aux_loss(
    gate_prob: Tensor,
    dispatch_mask: Tensor,
    tokens_mask: Tensor | None,
    dispatch_tokens_mask: Tensor | None,
    num_experts: int,
    use_group: bool,
    moe_k: int,
    clip_min: float,
    name: str | None = None,
) -> tuple[Tensor, Tensor, Tensor]:
    """The loss that balances the experts' loads; the count of tokens; and each expert's load.

    The loss is `num_experts` times the dot product of the mean of `gate_prob` [tokens, experts] and
    the load, which is `dispatch_mask`'s counts over the tokens'. `use_group` divides it by `moe_k`.
    The masks tell which tokens count, here and among all that were dispatched; `clip_min` is the
    least count.
    """
    dtype = gate_prob.dtype
    own = None if tokens_mask is None else tokens_mask.astype(dtype).sum()
    dispatched = own if dispatch_tokens_mask is None else dispatch_tokens_mask.astype(dtype).sum()
    if dispatched is None:
        dispatched = full([], gate_prob.dims[0] * gate_prob.dims[1], dtype) / num_experts
    count = dispatched.detach().clip(min=clip_min)
    counts = dispatch_mask.sum(0) if dispatch_mask.ndim == 2 else dispatch_mask
    load = counts.detach().astype(dtype) / count
    loss = (gate_prob.sum(0) / count * load).sum() * num_experts / (moe_k if use_group else 1)
    is_part = dispatch_tokens_mask is not None and dispatch_tokens_mask.dims[0] != gate_prob.dims[0]
    if is_part and own is not None:
        # The value stands for all tokens, and the gradient for those that are here.
        loss = loss + ((dispatched / own.clip(min=clip_min) - 1) * loss).detach()
    return loss, count, load
