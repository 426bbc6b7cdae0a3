"""The decoder of a linear-chain CRF."""

from __future__ import annotations

from _oars.engine.core.tensor import Tensor
from _oars.layers.base import Layer
from _oars.ops.nn.viterbi import viterbi_decode
from _oars.utils.docstrings import arguments_of


@arguments_of(viterbi_decode)
class ViterbiDecoder(Layer):
    """Finds the best tags for each sequence under a linear-chain CRF.

    A call takes scores of `[batch, length, tags]` and `[batch]` lengths, and gives each sequence's
    best score and its tags.

    Args:
        transitions: `[tags, tags]`, whose element `[a, b]` scores tag b after tag a. It is often
            another layer's parameter.
    """

    def __init__(
        self, transitions: Tensor, include_bos_eos_tag: bool = True, name: str | None = None
    ) -> None:
        super().__init__()
        self.transitions, self.include_bos_eos_tag = transitions, include_bos_eos_tag
        self.name = name

    def forward(self, potentials: Tensor, lengths: Tensor) -> tuple[Tensor, Tensor]:
        return viterbi_decode(potentials, self.transitions, lengths, self.include_bos_eos_tag)
