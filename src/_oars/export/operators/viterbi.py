"""The best path of tags through a linear-chain CRF, for padded batches."""

from _oars import ops
from _oars.engine.core.tensor import Tensor
from _oars.export.operators.table import operator


@operator(
    "viterbi_decode",
    "potentials=Input transitions=Transition lengths=Length ; include_bos_eos_tag > Scores Path",
)
def viterbi_decode(
    potentials: Tensor, transitions: Tensor, lengths: Tensor, include_bos_eos_tag: bool = True
) -> tuple[Tensor, Tensor]:
    """The paths are as long as the longest, and 0 past their ends.

    With `include_bos_eos_tag`, the last row of `transitions` scores a first tag, and the row before
    it a last one.
    """
    lengths = lengths.reshape([-1, 1])
    best, steps, sources = potentials[:, 0], int(lengths.max().item()), []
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
