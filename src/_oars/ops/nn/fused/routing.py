"""A mixture of experts in which each expert takes a fixed number of tokens."""

from __future__ import annotations

from collections.abc import Sequence

from _oars.engine import prims
from _oars.engine.core.dtypes import DTypeLike
from _oars.engine.core.errors import named
from _oars.engine.core.tensor import Tensor
from _oars.ops import arange, bincount, concat, full, matmul, stack, where
from _oars.ops.arguments import as_ints, as_working
from _oars.ops.nn.embedding import embedding
from _oars.ops.nn.fused.arguments import refuse
from _oars.utils.docstrings import arguments_of


def _queued(chosen: Tensor, experts: int) -> tuple[Tensor, Tensor]:
    """For each choice, how many before it are for the same expert; and each expert's count."""
    queue = chosen.flatten().unsqueeze(1)
    is_chosen = (queue == arange(experts)).astype("int64")
    return is_chosen.cumsum(0).take_along_axis(queue, 1).reshape(chosen.dims) - 1, is_chosen.sum(0)


def _laid_out(x: Tensor, fits: Tensor, rows: Tensor, size: int, padding: int = 0) -> Tensor:
    """`rows` is [k, tokens]. Choices that do not fit go to a spare row, which is cut off."""
    buffer = full([size + 1, *x.dims[1:]], padding, x.dtype)
    copies = prims.broadcast(x, dims=(rows.dims[0], *x.dims))
    return prims.scatter(buffer, copies, where(fits, rows, size))[:size].clone()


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
    """Copy each token to the experts with its largest gates.

    The results are the experts' rows; each choice's gate, as [tokens, k], and its row, as [k,
    tokens], both 0 if there was no room; the running total of choices by expert; and the chosen
    experts.

    Args:
        x: [tokens, features].
        gate_logits: [tokens, experts]: the gates.
        corr_bias: Added to the gates only to choose by them; or None.
        k: How many experts each token chooses.
        capacity: The rows of an expert, which takes all first choices before any second.
        use_pad: Must be True: each expert has all of its rows, of which the spare ones are 0.
    """
    refuse("moe_gate_dispatch", **{"use_pad=False": not use_pad})
    experts = gate_logits.dims[1]
    chosen = (gate_logits if corr_bias is None else gate_logits + corr_bias).topk(k)[1]
    places, counts = _queued(chosen.T, experts)
    fits, rows = places < capacity, chosen.T * capacity + places
    return (
        _laid_out(x, fits, rows, experts * capacity),
        where(fits.T, gate_logits.take_along_axis(chosen, 1), 0),
        where(fits, rows, 0).astype("int32"),
        counts.cumsum(),
        chosen.astype("int32"),
    )


@named
def moe_gate_dispatch_partial_nosoftmaxtopk(
    x: Tensor,
    combine_weights: Tensor,
    expert_id: Tensor,
    k: int,
    capacity: int,
    num_experts: int,
    use_pad: bool,
    expert_start_index: int,
    expert_end_index: int,
    reverse_token_drop: bool,
    name: str | None = None,
) -> tuple[Tensor, ...]:
    """Copy each token of `x` to those of its chosen experts that this rank has.

    The results are those experts' rows, in which tokens keep their order; each choice's weight, as
    [tokens, k], and its row, as [k, tokens], both 0 if it has none; each row's token, or for a
    spare row the count of tokens; and each expert's count of choices, in all and on this rank.

    Args:
        combine_weights, expert_id: The weight and the expert of each choice, as [tokens, k].
        k: How many experts each token chooses.
        capacity: The most tokens for an expert, which takes all first choices before any second.
        num_experts: Those of all ranks.
        use_pad: Whether each expert has that many rows. If not, the last result counts only the
            choices that fit; and if there are none, one spare row has a token of no axes.
        expert_start_index, expert_end_index: The first of this rank's, and the one after its last.
        reverse_token_drop: Without `use_pad`, whether the last choices are those that fit.
    """
    chosen, tokens = expert_id.reshape([-1, k]).T.astype("int64"), x.dims[0]
    places, counts = _queued(chosen, num_experts)
    places = counts[chosen] - 1 - places if reverse_token_drop and not use_pad else places
    is_local = (arange(num_experts) >= expert_start_index) & (
        arange(num_experts) < expert_end_index
    )
    fits = is_local[chosen] & (places < capacity)
    places, taken = _queued(where(fits, chosen, num_experts).T, num_experts + 1)
    room = is_local.astype("int64") * capacity if use_pad else taken[:-1]
    rows = (room.cumsum() - room)[chosen] + places.T
    size = (expert_end_index - expert_start_index) * capacity if use_pad else int(room.sum())
    sources = _laid_out(arange(tokens, dtype="int32"), fits, rows, size or 1, tokens)
    return (
        _laid_out(x, fits, rows, size or 1),
        where(fits.T, combine_weights, 0),
        where(fits, rows, 0).astype("int32"),
        sources if size else sources[0],
        counts,
        where(is_local, counts, 0) if use_pad else room.clone(),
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
    """How often each integer from `low` up to `high` occurs in `x`, in `dtype` or that of `x`.
    Others are not counted.
    """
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

    The loss is `num_experts` times the dot product of the mean gate and the load.

    Args:
        gate_prob: [tokens, experts].
        dispatch_mask: The count of tokens that went to each expert. Over that of all tokens, it is
            the load.
        tokens_mask, dispatch_tokens_mask: Which tokens count, here and among all that were
            dispatched; or None.
        use_group: Whether to divide the loss by `moe_k`.
        moe_k: How many experts each token chooses.
        clip_min: The least count of tokens.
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


@arguments_of(moe_gate_dispatch)
@named
def moe_gate_dispatch_permute(
    x: Tensor,
    gate_logits: Tensor,
    corr_bias: Tensor | None,
    k: int,
    capacity: int,
    world_size: int,
    name: str | None = None,
) -> tuple[Tensor, ...]:
    """As `moe_gate_dispatch`, for experts that lie on `world_size` ranks, in order. The rows are
    [a rank's experts, ranks, capacity, features], and their indices are not changed."""
    rows, *others = moe_gate_dispatch(x, gate_logits, corr_bias, k, capacity, True)
    return rows.unflatten(0, [world_size, -1, capacity]).transpose(
        [1, 0, 2, 3]
    ).contiguous(), *others


@named
def moe_combine_no_weight(
    x: Tensor,
    combine_weight: Tensor,
    scatter_index: Tensor,
    epsilon: float = 1e-15,
    name: str | None = None,
) -> Tensor:
    """For each token, the sum of the rows of `x` at `scatter_index`, which is [tokens, k]. Those
    are left out whose `combine_weight` is within `epsilon` of 0."""
    is_used = abs(as_working(combine_weight)) > epsilon
    return moe_combine(x, is_used.astype(x.dtype), scatter_index)


@named
def build_src_rank_and_local_expert_id(
    expert_num_global_tensor: Tensor,
    expert_num_global: Sequence[int],
    num_local_experts: int,
    name: str | None = None,
) -> tuple[Tensor, Tensor]:
    """For tokens that are sorted by expert: the rank of each one's expert, and its number there.

    Args:
        expert_num_global_tensor: How many tokens each expert has.
        expert_num_global: The same as a list, which is not read.
        num_local_experts: The experts on each rank.
    """
    counts = expert_num_global_tensor.flatten()
    experts = arange(counts.dims[0], dtype="int32").repeat_interleave(counts)
    return experts // num_local_experts, experts % num_local_experts


@named
def expand_modality_expert_id(
    expert_id: Tensor,
    num_expert_per_modality: int,
    group_size: int,
    modality_offset: int,
    is_group_expert: bool,
    name: str | None = None,
) -> Tensor:
    """From the numbers of one modality's experts to their numbers among those of both modalities.

    Args:
        expert_id: [tokens, k].
        num_expert_per_modality: How many experts of each modality a rank has, one modality after
            the other. If it is not positive, there is only one.
        modality_offset: The modality: 0 or 1.
        is_group_expert: Whether the choices count within groups of `group_size`, one for each.
        group_size: See `is_group_expert`.
    """
    ids, count = expert_id, num_expert_per_modality
    ids = ids + arange(ids.dims[1], dtype=ids.dtype) * (group_size if is_group_expert else 0)
    return ids + (ids // count + modality_offset) * count if count > 0 else ids


@named
def batched_gemm(
    lhs: Tensor,
    rhs: Tensor,
    batch_sizes: Sequence[int],
    trans_lhs: bool = False,
    trans_rhs: bool = False,
) -> Tensor:
    """Multiply each expert's rows of `lhs` by that expert's matrix in `rhs`.

    Args:
        batch_sizes: How many rows each expert has, in order.
        trans_lhs: Whether `rhs` has rows too, and the result is a stack with each expert's rows of
            `lhs`, transposed, times its rows of `rhs`.
        trans_rhs: Whether to transpose the matrices.
    """
    sizes = as_ints(batch_sizes, "batch_sizes")
    pairs = zip(lhs.split(sizes), rhs.split(sizes) if trans_lhs else rhs.unbind(), strict=True)
    products = [matmul(rows, other, trans_lhs, trans_rhs) for rows, other in pairs]
    return stack(products) if trans_lhs else concat(products)
