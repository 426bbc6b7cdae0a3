"""What all transforms share, and what calling one on a transform or a distribution makes."""

from __future__ import annotations

import enum
from collections.abc import Sequence
from typing import Any

from _oars import ops
from _oars.distributions import variables
from _oars.distributions.arguments import common_dims, expanded, expect
from _oars.distributions.base import Distribution
from _oars.distributions.special import sum_last
from _oars.engine.core.tensor import Tensor


class Type(enum.Enum):
    """How a transform maps its domain to its codomain."""

    BIJECTION = "bijection"
    INJECTION = "injection"
    SURJECTION = "surjection"
    OTHER = "other"

    @classmethod
    def is_injective(cls, _type: Type) -> bool:
        return _type in (cls.BIJECTION, cls.INJECTION)


class Transform:
    """A function of random variables.

    A subclass defines `_forward`, `_inverse`, and `_forward_log_det_jacobian` or
    `_inverse_log_det_jacobian`. One that acts on whole vectors sets `_domain` and `_codomain`, and
    one that changes shapes defines `_forward_shape` and `_inverse_shape`.
    """

    _type = Type.INJECTION
    _domain: variables.Variable = variables.real
    _codomain: variables.Variable = variables.real

    def __call__(self, input: Any) -> Any:
        """Transform a tensor or a distribution. With a transform, chain that one after this."""
        if isinstance(input, Distribution):
            return TransformedDistribution(input, [self])
        return (
            ChainTransform([self, input]) if isinstance(input, Transform) else self.forward(input)
        )

    def forward(self, x: Tensor) -> Tensor:
        """The function's value at `x`."""
        return self._forward(self._events("forward", x, self._domain))

    def inverse(self, y: Tensor) -> Tensor:
        """The point at which the function's value is `y`."""
        return self._inverse(self._events("inverse", y, self._codomain))

    def forward_log_det_jacobian(self, x: Tensor) -> Tensor:
        """The logarithm of the factor by which `forward` stretches volumes at each event of `x`."""
        self._events("forward_log_det_jacobian", x, self._domain)
        if not self._is_injective():
            raise NotImplementedError(
                f"{type(self).__name__}.forward_log_det_jacobian: the transform is not one to one"
            )
        if hasattr(self, "_forward_log_det_jacobian"):
            return self._forward_log_det_jacobian(x)
        if hasattr(self, "_inverse_log_det_jacobian"):
            return -self._inverse_log_det_jacobian(self.forward(x))
        raise self._lacks("_forward_log_det_jacobian")

    def inverse_log_det_jacobian(self, y: Tensor) -> Tensor:
        """The logarithm of the factor by which `inverse` stretches volumes at each event of `y`."""
        self._events("inverse_log_det_jacobian", y, self._codomain)
        if hasattr(self, "_inverse_log_det_jacobian"):
            return self._inverse_log_det_jacobian(y)
        return -self.forward_log_det_jacobian(self._inverse(y))

    def forward_shape(self, shape: Sequence[int]) -> Sequence[int]:
        """The shape that `forward` gives for an input of `shape`."""
        return self._forward_shape(self._sizes("forward_shape", shape))

    def inverse_shape(self, shape: Sequence[int]) -> Sequence[int]:
        """The shape that `inverse` gives for an input of `shape`."""
        return self._inverse_shape(self._sizes("inverse_shape", shape))

    @classmethod
    def _is_injective(cls) -> bool:
        return Type.is_injective(cls._type)

    def _forward(self, x: Tensor) -> Tensor:
        raise self._lacks("_forward")

    def _inverse(self, y: Tensor) -> Any:
        raise self._lacks("_inverse")

    def _forward_shape(self, shape: Sequence[int]) -> Sequence[int]:
        return shape

    def _inverse_shape(self, shape: Sequence[int]) -> Sequence[int]:
        return shape

    def _log_det_over(self, x: Tensor, rank: int) -> Tensor:
        """For events of `rank` axes. A determinant that is the same for many counts for each."""
        each, own = self.forward_log_det_jacobian(x), self._domain.event_rank
        if rank == own:
            return each
        dims = common_dims(type(self).__name__, each.dims, x.dims[: x.ndim - own])
        return sum_last(expanded(each, dims), rank - own)

    def _events(self, method: str, x: Tensor, variable: variables.Variable) -> Tensor:
        caller, rank = f"{type(self).__name__}.{method}", variable.event_rank
        if expect(x, Tensor, f"{caller}: the input").ndim < rank:
            raise ValueError(f"{caller}: an event has {rank} axes, got shape {list(x.dims)}")
        return x

    def _sizes(self, method: str, shape: Any) -> Sequence[int]:
        if not isinstance(shape, Sequence):
            caller, found = f"{type(self).__name__}.{method}", type(shape).__name__
            raise TypeError(f"{caller}: shape must be a list of sizes, got {found}")
        return shape

    def _lacks(self, method: str) -> Exception:
        return NotImplementedError(f"{type(self).__name__} does not define {method}")


def as_transforms(caller: str, transforms: Any) -> Sequence[Transform]:
    if not (isinstance(transforms, Sequence) and all(isinstance(x, Transform) for x in transforms)):
        raise TypeError(
            f"{caller}: transforms must be a list of Transforms, got {transforms!r:.60}"
        )
    return transforms


class ChainTransform(Transform):
    """Each of `transforms` in turn, from the first.

    >>> from oars.distribution import AbsTransform, PowerTransform
    >>> root = ChainTransform([AbsTransform(), PowerTransform(oars.to_tensor(0.5))])
    >>> root.forward(oars.to_tensor(-9.0)).item()
    3.0
    """

    def __init__(self, transforms: Sequence[Transform]) -> None:
        self.transforms = as_transforms("ChainTransform", transforms)
        if not transforms:
            return
        needed = gained = 0  # the event's axes at the start, and those added since
        for each in transforms:
            needed = max(needed, each._domain.event_rank - gained)
            gained += each._codomain.event_rank - each._domain.event_rank
        first, last = transforms[0]._domain, transforms[-1]._codomain
        self._domain = variables.Independent(first, needed - first.event_rank)
        self._codomain = variables.Independent(last, needed + gained - last.event_rank)

    def _is_injective(self) -> bool:  # type: ignore[override]
        return all(each._is_injective() for each in self.transforms)

    def _forward(self, x: Tensor) -> Tensor:
        for each in self.transforms:
            x = each.forward(x)
        return x

    def _inverse(self, y: Tensor) -> Tensor:
        for each in reversed(self.transforms):
            y = each.inverse(y)
        return y

    def _forward_log_det_jacobian(self, x: Tensor) -> Tensor:
        total, rank = ops.zeros([], x.dtype), self._domain.event_rank
        for each in self.transforms:
            total, x = total + each._log_det_over(x, rank), each.forward(x)
            rank += each._codomain.event_rank - each._domain.event_rank
        return total

    def _forward_shape(self, shape: Sequence[int]) -> Sequence[int]:
        for each in self.transforms:
            shape = each.forward_shape(shape)
        return shape

    def _inverse_shape(self, shape: Sequence[int]) -> Sequence[int]:
        for each in reversed(self.transforms):
            shape = each.inverse_shape(shape)
        return shape


class TransformedDistribution(Distribution):
    """The draws of `base`, passed through each of `transforms` in turn.

    >>> from oars.distribution import ExpTransform, Normal, TransformedDistribution
    >>> bool((TransformedDistribution(Normal(0, 1), [ExpTransform()]).sample([9]) > 0).all())
    True
    """

    def __init__(self, base: Distribution, transforms: Sequence[Transform]) -> None:
        caller = "TransformedDistribution"
        self._base = expect(base, Distribution, f"{caller}: base")
        self._transforms = as_transforms(caller, transforms)
        self._chain = chain = ChainTransform(transforms)
        dims, taken = (*base.batch_shape, *base.event_shape), chain._domain.event_rank
        if len(dims) < taken:
            raise ValueError(
                f"{caller}: the transforms need {taken} axes, and a draw has shape {list(dims)}"
            )
        dims = tuple(chain.forward_shape(dims))
        kept = len(dims) - chain._codomain.event_rank - max(len(base.event_shape) - taken, 0)
        super().__init__(dims[:kept], dims[kept:])

    def sample(self, shape: Sequence[int] = ()) -> Tensor:
        """The transforms of what `base.sample` gives, with any gradient that it has."""
        return self._chain.forward(self._base.sample(shape))

    def rsample(self, shape: Sequence[int] = ()) -> Tensor:
        return self._chain.forward(self._base.rsample(shape))

    def log_prob(self, value: Tensor) -> Tensor:
        rank, stretches = len(self._event_shape), []
        for transform in reversed(self._transforms):
            value = transform.inverse(value)
            rank += transform._domain.event_rank - transform._codomain.event_rank
            stretches.append(transform._log_det_over(value, rank))
        density = sum_last(self._base.log_prob(value), rank - len(self._base.event_shape))
        return density - sum(stretches)
