"""A choice of one among several categories."""

from __future__ import annotations

import math
from collections.abc import Sequence

from _oars import ops
from _oars.distributions.arguments import Real, expect, typed_parameters
from _oars.distributions.base import Distribution
from _oars.distributions.special import expectation
from _oars.engine.core.tensor import Tensor
from _oars.ops.reductions.softmax import log_softmax, softmax


class Categorical(Distribution):
    """An index along the last axis of `logits`, which Paddle reads in two ways.

    `sample`, `entropy` and `kl_divergence` take their softmax for the probabilities. `probs` and
    `log_prob` take them for weights, and divide them by their sum.

    >>> choice = oars.distribution.Categorical([1.0, 3.0])
    >>> choice.probs(oars.to_tensor([1])).tolist(), choice.sample([4]).shape
    ([0.75], paddle.Size([4]))
    """

    def __init__(self, logits: Real, name: str | None = None) -> None:
        (self.logits,) = typed_parameters("Categorical", logits)
        self.name, self.dtype = name or "Categorical", self.logits.dtype.label
        super().__init__(self.logits.dims[:-1])

    def sample(self, shape: Sequence[int] | int = ()) -> Tensor:
        """Indices, as int64, with `shape` in front of the batch's axes."""
        shape = self._sample_shape([shape] if isinstance(shape, int) else shape)
        rows = self._logits_to_probs(self.logits.detach()).reshape([-1, *self.logits.dims[-1:]])
        drawn = ops.multinomial(rows, math.prod(shape), replacement=True)
        return drawn.t().reshape(self._extend_shape(shape))

    def entropy(self) -> Tensor:
        return -expectation(softmax(self.logits), log_softmax(self.logits), -1)

    def kl_divergence(self, other: Categorical) -> Tensor:
        """The divergence from `other`. As in Paddle, it keeps the last axis, at size 1."""
        ratios = log_softmax(self.logits) - log_softmax(expect(other, Categorical).logits)
        return expectation(softmax(self.logits), ratios, -1, keepdim=True)

    def probs(self, value: Tensor) -> Tensor:
        """The shares of the weights at the indices `value`.

        With a batch, `value` is a list of indices to look up in every member, or else has the rank
        of `logits`, and a list for each member along its last axis.
        """
        value, rank = expect(value, Tensor, "value"), self.logits.ndim
        shares = self.logits / self.logits.sum(-1, keepdim=True)
        if rank == 1:
            return ops.gather(shares, value.flatten()).reshape(value.dims)
        if value.ndim == 1:
            return ops.index_select(shares, value, -1)
        if value.ndim != rank:
            raise ValueError(f"value must have 1 or {rank} axes, got shape {list(value.dims)}")
        return ops.take_along_axis(shares, value, -1)

    def log_prob(self, value: Tensor) -> Tensor:
        """The logarithm of `probs`."""
        return ops.log(self.probs(value))
