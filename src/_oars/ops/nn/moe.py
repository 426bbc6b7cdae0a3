"""Sorting tokens by expert, and back, for a mixture of experts."""

from __future__ import annotations

from collections.abc import Sequence

from _oars.engine import prims
from _oars.engine.core import dtypes
from _oars.engine.core.primitive import Spec
from _oars.engine.core.shapes import differ
from _oars.engine.core.tensor import Tensor
from _oars.engine.runtime.ops import op
from _oars.ops.arguments import as_working
from _oars.ops.creation.conversion import to_tensor
from _oars.ops.indexing.gather import as_index

__all__ = ["moe_permute", "moe_unpermute"]


def _routes(routemap: Tensor, num_experts: int) -> Tensor:
    """[token, choice, expert]: whether that choice of that token is that expert."""
    routes = as_index(routemap)
    rule = f"expert_routemap_topk must be from -1 to {num_experts - 1}"
    valid = (routes >= -1) & (routes < num_experts)
    routes = prims.ensure(routes, valid, rule=rule, error=ValueError)
    return routes.unsqueeze(-1) == prims.iota(size=num_experts)


def _laid_out(values: Tensor, rows: Tensor, size: int, padding: int = 0) -> Tensor:
    """`values[token, expert]` at `rows[token, expert]`. Row -1 is a spare one, then cut off."""
    rest = values.dims[2:]
    buffer = prims.filled(Spec((size + 1, *rest), values.dtype), padding)
    return prims.scatter(buffer, prims.broadcast(values, dims=rows.dims + rest), rows)[
        :size
    ].clone()


@op(public=False)
def moe_permute(
    hidden_states: Tensor,
    scale: Tensor | None,
    expert_routemap_topk: Tensor,
    expert_prob_topk: Tensor,
    num_experts: int,
    tokens_per_expert: Sequence[int],
    padding_alignment: int,
    do_gather: bool = True,
    using_ue8m0_scale: bool = False,
    return_expert_indices: bool = False,
    override_buffer_size: int = -1,
    name: str | None = None,
) -> tuple[Tensor, ...]:
    """Copy each token to the experts that it chose, one expert's rows after another's.

    Returns the rows, the row of each token at each expert or -1, each row's probability and scale,
    and with `return_expert_indices` its expert.

    Args:
        hidden_states: [tokens, features].
        scale: A row for each token, which is copied along with it; or None.
        expert_routemap_topk, expert_prob_topk: [tokens, k]: the experts that each token chose,
            where -1 is none, and their probabilities.
        num_experts: How many there are.
        tokens_per_expert: How many tokens chose each.
        padding_alignment: Each expert's rows are padded with zeros to a multiple of this.
        do_gather: If False, the first result has no rows.
        using_ue8m0_scale: Changes nothing, since a scale is copied whatever it holds.
        override_buffer_size: Unless negative, the number of rows, in place of `tokens_per_expert`.

    >>> x, routes = oars.to_tensor([[5.0], [7.0]]), oars.to_tensor([[1], [0]])
    >>> rows = oars.nn.functional.moe_permute(x, None, routes, oars.ones([2, 1]), 2, [1, 1], 2)[0]
    >>> rows.tolist()
    [[7.0], [0.0], [5.0], [0.0]]
    """
    if padding_alignment < 1:
        raise ValueError(f"padding_alignment must be positive, got {padding_alignment}")
    routes = _routes(expert_routemap_topk, num_experts)
    chosen = routes.any(1)
    counts, size = chosen.sum(0), override_buffer_size
    if size < 0:
        if len(tokens_per_expert) != num_experts:
            raise ValueError(f"expected {num_experts} tokens_per_expert, got {tokens_per_expert}")
        size = sum(count + -count % padding_alignment for count in tokens_per_expert)
        rule = f"the experts' counts of tokens must be {list(tokens_per_expert)}"
        valid = counts == to_tensor(tokens_per_expert)
        counts = prims.ensure(counts, valid, rule=rule, error=ValueError)
    room = counts + -counts % padding_alignment
    rows = prims.select(chosen, room.cumsum() - room + chosen.cumsum(0, dtypes.int64) - 1, -1)
    rows = prims.ensure(rows, rows < size, rule=f"rows must be below {size}", error=ValueError)
    absent = prims.copy(prims.filled(Spec((0,), dtypes.float32), 0))
    results = (
        _laid_out(hidden_states.unsqueeze(1), rows, size)
        if do_gather
        else hidden_states[:0].clone(),
        prims.cast(rows, dtypes.int32),
        _laid_out(prims.select(routes, expert_prob_topk.unsqueeze(-1), 0).sum(1), rows, size),
        absent if scale is None else _laid_out(scale.unsqueeze(1), rows, size),
    )
    if not return_expert_indices:
        return results
    experts = prims.cast(prims.positions(rows.dims, 1), dtypes.int32)
    return *results, _laid_out(experts, rows, size, padding=-1)


@op(public=False)
def moe_unpermute(
    hidden_states_unzipped: Tensor,
    zipped_expertwise_rowmap: Tensor,
    expert_routemap_topk: Tensor,
    token_prob_unzipped: Tensor,
    total_zipped_tokens: int,
    num_experts: int,
    using_mix_precision: bool = True,
    using_weighted_combine: bool = False,
    name: str | None = None,
) -> tuple[Tensor, Tensor]:
    """Undo `moe_permute`: the sum of each token's rows, and the probability of each choice.

    Args:
        hidden_states_unzipped, token_prob_unzipped: The experts' rows, and each row's probability.
        zipped_expertwise_rowmap: [tokens, experts]: the row of each token at each expert, or -1.
        expert_routemap_topk: [tokens, k]: the experts that each token chose.
        total_zipped_tokens, num_experts: The counts of tokens and of experts.
        using_mix_precision: Changes nothing: half types are always summed in float32.
        using_weighted_combine: Whether the rows are weighed by their probabilities.

    >>> rows, routes = oars.to_tensor([[7.0], [5.0]]), oars.to_tensor([[0, 1]])
    >>> oars.nn.functional.moe_unpermute(rows, routes, routes, oars.ones([2]), 1, 2)[0].tolist()
    [[12.0]]
    """
    rowmap, wanted = as_index(zipped_expertwise_rowmap), (total_zipped_tokens, num_experts)
    if differ(rowmap.dims, wanted):
        raise ValueError(f"the row map must have shape {list(wanted)}, got {list(rowmap.dims)}")
    routes = _routes(expert_routemap_topk, num_experts)
    # No choice gives row -1, which is one of zeros added at the end.
    picks = prims.select(routes, rowmap.unsqueeze(1) + 1, 0).sum(2) - 1
    rows = prims.gather(prims.pad(as_working(hidden_states_unzipped), 0, 0, 1), picks)
    chances = prims.gather(prims.pad(prims.flattened(token_prob_unzipped), 0, 0, 1), picks)
    if using_weighted_combine:
        rows = rows * chances.unsqueeze(-1)
    return prims.cast(rows.sum(1), hidden_states_unzipped.dtype), chances
