"""Takes several members of a batch as one distribution."""

from __future__ import annotations

from collections.abc import Sequence

from _oars.distributions.arguments import expect
from _oars.distributions.base import Distribution
from _oars.distributions.special import sum_last
from _oars.engine.core.tensor import Tensor


class Independent(Distribution):
    """`base`, with the last `reinterpreted_batch_rank` axes of its batch taken as one event.

    >>> pixels = oars.distribution.Normal(oars.zeros([2, 3]), oars.ones([2, 3]))
    >>> oars.distribution.Independent(pixels, 1).entropy().shape
    paddle.Size([2])
    """

    def __init__(self, base: Distribution, reinterpreted_batch_rank: int) -> None:
        batch = expect(base, Distribution, "Independent: base").batch_shape
        if not 0 < reinterpreted_batch_rank <= len(batch):
            raise ValueError(
                f"Independent: reinterpreted_batch_rank must be from 1 to the batch's rank, "
                f"{len(batch)}, got {reinterpreted_batch_rank}"
            )
        self._base, self._reinterpreted_batch_rank = base, reinterpreted_batch_rank
        kept = len(batch) - reinterpreted_batch_rank
        super().__init__(batch[:kept], batch[kept:] + base.event_shape)

    @property
    def mean(self) -> Tensor:
        return self._base.mean

    @property
    def variance(self) -> Tensor:
        return self._base.variance

    def sample(self, shape: Sequence[int] = ()) -> Tensor:
        """The draws of `base`."""
        return self._base.sample(shape)

    def rsample(self, shape: Sequence[int] = ()) -> Tensor:
        return self._base.rsample(shape)

    def entropy(self) -> Tensor:
        return sum_last(self._base.entropy(), self._reinterpreted_batch_rank)

    def log_prob(self, value: Tensor) -> Tensor:
        return sum_last(self._base.log_prob(value), self._reinterpreted_batch_rank)
