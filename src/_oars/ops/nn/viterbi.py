"""The best path of tags through a linear-chain CRF, for padded batches."""

from __future__ import annotations

from _oars import ops
from _oars.engine.core.dim import is_known, placeholder
from _oars.engine.core.shapes import differ
from _oars.engine.core.tensor import Tensor
from _oars.engine.runtime.ops import op
from _oars.ops.arguments import as_int


@op(public=False, fuse=False)
def viterbi_decode(
    potentials: Tensor,
    transition_params: Tensor,
    lengths: Tensor,
    include_bos_eos_tag: bool = True,
    name: str | None = None,
) -> tuple[Tensor, Tensor]:
    """Each sequence's best score, and its tags: as many as the longest has, and 0 past its end.

    Args:
        potentials: The score of each tag at each position, as `[batch, length, tags]`.
        transition_params: `[tags, tags]`, whose element `[a, b]` scores tag b after tag a.
        lengths: How many positions each sequence has.
        include_bos_eos_tag: Whether the transitions' last row scores a first tag, and the row
            before it a last one.

    >>> potentials, lengths = oars.to_tensor([[[0.0, 1.0], [2.0, 0.0]]]), oars.to_tensor([2])
    >>> [x.tolist() for x in viterbi_decode(potentials, oars.zeros([2, 2]), lengths, False)]
    [[3.0], [[1, 0]]]
    """
    potentials, transitions = potentials.detach(), transition_params.detach()
    if potentials.ndim != 3 or differ(transitions.dims, potentials.dims[2:] * 2):
        shapes = f"{list(potentials.dims)} and {list(transitions.dims)}"
        raise ValueError(f"expected [batch, length, tags] and [tags, tags], got {shapes}")
    lengths = lengths.reshape([-1, 1])
    best, steps, sources = potentials[:, 0], as_int(lengths.max()), []
    if not is_known(steps):
        return placeholder(best.max(1)), placeholder(ops.zeros([best.dims[0], steps], "int64"))
    best = best + transitions[-1] if include_bos_eos_tag else best
    for step in range(1, steps):
        totals, is_live = best.unsqueeze(2) + transitions, step < lengths
        sources.append(ops.where(is_live, totals.argmax(1), ops.arange(best.dims[1])))
        best = ops.where(is_live, totals.max(1) + potentials[:, step], best)
    best = ops.where(lengths > 0, best + transitions[-2], best) if include_bos_eos_tag else best
    tags = [best.argmax(1, keepdim=True)]
    for source in reversed(sources):
        tags.append(source.take_along_axis(tags[-1], 1))
    return best.max(1), ops.where(ops.arange(steps) < lengths, ops.concat(tags[::-1], 1), 0)
