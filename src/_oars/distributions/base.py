"""What all distributions share."""

from __future__ import annotations

import functools
from collections.abc import Callable, Iterable, Sequence
from typing import Any, TypeVar

from _oars import ops
from _oars.autograd.modes import enable_grad, no_grad
from _oars.autograd.products import vjp
from _oars.distributions.special import sum_last
from _oars.engine.core.context import sizes_are_known
from _oars.engine.core.dim import is_known
from _oars.engine.core.errors import name_op
from _oars.engine.core.shapes import Shape
from _oars.engine.core.tensor import Tensor
from _oars.ops.reductions.softmax import softmax

F = TypeVar("F", bound=Callable[..., Any])


def _named(method: F) -> F:
    """An error gets the name of the method that the user called, and not that of an op in it."""

    @functools.wraps(method)
    def call(self: Any, *args: Any, **kwargs: Any) -> Any:
        try:
            return method(self, *args, **kwargs)
        except Exception as error:
            name_op(error, f"{type(self).__name__}.{method.__name__}")
            raise

    return call  # type: ignore[return-value]


def _shown(dims: Shape) -> Shape:
    """As `Tensor.shape` shows them."""
    return tuple(size if is_known(size) or not sizes_are_known() else -1 for size in dims)


class Distribution:
    """A batch of distributions. A draw's axes are those asked for, the batch's and an event's.

    Args:
        batch_shape: The shape of the batch, whose members are independent and may differ.
        event_shape: The shape of one draw from one member.
    """

    def __init__(self, batch_shape: Sequence[int] = (), event_shape: Sequence[int] = ()) -> None:
        self._batch_shape, self._event_shape = tuple(batch_shape), tuple(event_shape)
        super().__init__()

    def __init_subclass__(cls, **kwargs: Any) -> None:
        super().__init_subclass__(**kwargs)
        if cls.__module__.startswith("_oars."):
            for name, member in list(vars(cls).items()):
                if callable(member) and not name.startswith("_"):
                    setattr(cls, name, _named(member))

    @property
    def batch_shape(self) -> Shape:
        return _shown(self._batch_shape)

    @property
    def event_shape(self) -> Shape:
        return _shown(self._event_shape)

    @property
    def mean(self) -> Tensor:
        raise self._lacks("mean")

    @property
    def variance(self) -> Tensor:
        raise self._lacks("variance")

    @_named
    def sample(self, shape: Sequence[int] = ()) -> Tensor:
        """Independent draws, with `shape` in front of the batch's axes, and with no gradient."""
        with no_grad():
            return self.rsample(shape)

    def rsample(self, shape: Sequence[int] = ()) -> Tensor:
        """Draws as `sample` gives them, through which gradients reach the parameters."""
        raise self._lacks("rsample")

    def entropy(self) -> Tensor:
        """The entropy of each member of the batch, in nats."""
        raise self._lacks("entropy")

    def kl_divergence(self, other: Any) -> Tensor:
        """The expectation, under this distribution, of its log density less that of `other`."""
        raise self._lacks("kl_divergence")

    def log_prob(self, value: Tensor) -> Tensor:
        """The log density, or log mass, at `value`, which broadcasts with the batch."""
        raise self._lacks("log_prob")

    @_named
    def prob(self, value: Tensor) -> Tensor:
        """The density, or the mass, at `value`."""
        return ops.exp(self.log_prob(value))

    @_named
    def probs(self, value: Tensor) -> Tensor:
        """The same as `prob`."""
        return self.prob(value)

    def _extend_shape(self, sample_shape: Iterable[int]) -> Shape:
        return (*self._sample_shape(sample_shape), *self._batch_shape, *self._event_shape)

    def _sample_shape(self, shape: Iterable[int]) -> Shape:
        if not isinstance(shape, Iterable):
            raise TypeError(f"shape must be a list of sizes, got {type(shape).__name__}")
        return tuple(shape)

    def _probs_to_logits(self, probs: Tensor, is_binary: bool = False) -> Tensor:
        return ops.logit(probs) if is_binary else ops.log(probs)

    def _logits_to_probs(self, logits: Tensor, is_binary: bool = False) -> Tensor:
        return logits.sigmoid() if is_binary else softmax(logits)

    def _lacks(self, method: str) -> Exception:
        return NotImplementedError(f"{type(self).__name__} does not define {method}")


class ExponentialFamily(Distribution):
    """A base for densities of the form `exp(<t(x), theta> - F(theta) + k(x))`.

    A subclass defines `_natural_parameters`, the parts of theta, each with the batch's axes in
    front, and `_log_normalizer`, which is F. It then has a KL divergence from others of its class
    and, with `_mean_carrier_measure`, the mean of k(x), an entropy.
    """

    @property
    def _natural_parameters(self) -> tuple[Tensor, ...]:
        raise self._lacks("_natural_parameters")

    def _log_normalizer(self, *args: Any, **kwargs: Any) -> Tensor:
        raise self._lacks("_log_normalizer")

    @property
    def _mean_carrier_measure(self) -> Tensor | float:
        raise self._lacks("_mean_carrier_measure")

    def entropy(self) -> Tensor:
        carrier = self._mean_carrier_measure
        return self._tangent_at([0] * len(self._natural_parameters)) - carrier

    def _tangent_at(self, point: Sequence[Any]) -> Tensor:
        """The plane that touches F at this distribution's parameters, at other parameters."""
        own = self._natural_parameters
        with enable_grad():
            height, slopes = vjp(self._log_normalizer, list(own))
        steps = zip(point, own, slopes)
        return height + sum(sum_last((to - x) * g, x.ndim - height.ndim) for to, x, g in steps)
