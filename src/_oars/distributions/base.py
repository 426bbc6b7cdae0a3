"""What all distributions share."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from _oars import ops
from _oars.engine.core import dtypes
from _oars.engine.core.shapes import broadcast_shapes
from _oars.engine.core.tensor import Tensor


class Distribution:
    """A batch of distributions. A draw's axes are those asked for, the batch's and an event's."""

    def __init__(self, batch_shape: Sequence[int] = (), event_shape: Sequence[int] = ()) -> None:
        self._batch_shape, self._event_shape = tuple(batch_shape), tuple(event_shape)

    @property
    def batch_shape(self) -> tuple[int, ...]:
        return self._batch_shape

    @property
    def event_shape(self) -> tuple[int, ...]:
        return self._event_shape

    @property
    def mean(self) -> Tensor:
        raise self._lacks("mean")

    @property
    def variance(self) -> Tensor:
        raise self._lacks("variance")

    def sample(self, shape: Sequence[int] = ()) -> Tensor:
        raise self._lacks("sample")

    def rsample(self, shape: Sequence[int] = ()) -> Tensor:
        """A draw through which gradients reach the parameters."""
        raise self._lacks("rsample")

    def entropy(self) -> Tensor:
        raise self._lacks("entropy")

    def kl_divergence(self, other: Any) -> Tensor:
        raise self._lacks("kl_divergence")

    def log_prob(self, value: Tensor) -> Tensor:
        raise self._lacks("log_prob")

    def prob(self, value: Tensor) -> Tensor:
        """The density at `value`."""
        return ops.exp(self.log_prob(value))

    def probs(self, value: Tensor) -> Tensor:
        return self.prob(value)

    def _extend_shape(self, sample_shape: Sequence[int]) -> list[int]:
        return [*sample_shape, *self._batch_shape, *self._event_shape]

    def _lacks(self, method: str) -> Exception:
        return NotImplementedError(f"{type(self).__name__} does not define {method}")


def real_parameters(caller: str, *values: Any) -> tuple[list[Tensor], tuple[int, ...]]:
    """The values as tensors, and the shape to which they broadcast.

    Python numbers take the dtype of the first tensor or array of floats, or else float32.
    """
    typed = [ops.to_tensor(x) if isinstance(x, np.ndarray) else x for x in values]
    found = [x.dtype for x in typed if isinstance(x, Tensor) and x.dtype.is_floating_point]
    if any(x.dtype.is_complex if isinstance(x, Tensor) else np.iscomplexobj(x) for x in typed):
        raise TypeError(f"{caller}: the parameters must be real")
    dtype = found[0] if found else dtypes.float32
    tensors = [x.astype(dtype) if isinstance(x, Tensor) else ops.to_tensor(x, dtype) for x in typed]
    return tensors, broadcast_shapes(*[x.dims for x in tensors])
