"""Layers that compare two batches of vectors."""

from __future__ import annotations

from typing import ClassVar

from _oars.engine.core.tensor import Tensor
from _oars.layers.applying import Applying
from _oars.layers.settings import alias
from _oars.ops import nn as F
from _oars.utils.docstrings import arguments_of
from _oars.utils.spellings import spelled

__all__ = ["CosineSimilarity", "PairwiseDistance"]


@arguments_of(F.cosine_similarity)
class CosineSimilarity(Applying):
    """Takes two tensors that broadcast together, and gives the cosines between their vectors."""

    dim = alias("_axis")

    @spelled(dim="axis")
    def __init__(self, axis: int = 1, eps: float = 1e-08) -> None:
        super().__init__(F.cosine_similarity, _axis=axis, _eps=eps)

    def forward(self, x1: Tensor, x2: Tensor) -> Tensor:  # type: ignore[override]
        return F.cosine_similarity(x1, x2, **self._options())


@arguments_of(F.pairwise_distance)
class PairwiseDistance(Applying):
    """Takes two tensors of `[..., features]`, and gives the norm of each pair's difference."""

    _usual: ClassVar = {"epsilon": 1e-06, "keepdim": False}

    eps, norm = alias("epsilon"), alias("p")

    @spelled(eps="epsilon")
    def __init__(
        self, p: float = 2.0, epsilon: float = 1e-06, keepdim: bool = False, name: str | None = None
    ) -> None:
        super().__init__(F.pairwise_distance, p=p, epsilon=epsilon, keepdim=keepdim, name=name)

    @spelled(x1="x", x2="y")
    def forward(self, x: Tensor, y: Tensor) -> Tensor:  # type: ignore[override]
        return F.pairwise_distance(x, y, **self._options())
