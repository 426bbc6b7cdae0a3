"""Describes the values that a transform takes and gives."""

from __future__ import annotations

from collections.abc import Sequence

from _oars import ops
from _oars.distributions import constraints
from _oars.engine.core.tensor import Tensor


class Variable:
    """A kind of random variable.

    Args:
        is_discrete: Whether its values can be counted.
        event_rank: How many last axes make up one value.
        constraint: The set in which its values lie.
    """

    def __init__(
        self,
        is_discrete: bool = False,
        event_rank: int = 0,
        constraint: constraints.Constraint | None = None,
    ) -> None:
        self._is_discrete, self._event_rank, self._constraint = is_discrete, event_rank, constraint

    @property
    def is_discrete(self) -> bool:
        return self._is_discrete

    @property
    def event_rank(self) -> int:
        return self._event_rank

    def constraint(self, value: Tensor) -> Tensor:
        """A mask of the events in `value` that the variable can take."""
        if self._constraint is None:
            raise AssertionError("Variable.constraint: the variable was made with no constraint")
        return self._constraint.check(value)


class Real(Variable):
    """Real numbers, in events of `event_rank` axes."""

    def __init__(self, event_rank: int = 0) -> None:
        super().__init__(False, event_rank, constraints.real)


class Positive(Variable):
    """Numbers from 0 on, in events of `event_rank` axes."""

    def __init__(self, event_rank: int = 0) -> None:
        super().__init__(False, event_rank, constraints.positive)


class Independent(Variable):
    """`base`, with `reinterpreted_batch_rank` more axes in each event."""

    def __init__(self, base: Variable, reinterpreted_batch_rank: int) -> None:
        self._base, self._reinterpreted_batch_rank = base, reinterpreted_batch_rank
        super().__init__(base.is_discrete, base.event_rank + reinterpreted_batch_rank)

    def constraint(self, value: Tensor) -> Tensor:
        held, rank = self._base.constraint(value), self._reinterpreted_batch_rank
        if held.ndim < rank:
            raise ValueError(
                f"Independent.constraint: an event has {self.event_rank} axes, "
                f"got shape {list(value.dims)}"
            )
        return held.all(list(range(-rank, 0))) if rank else held


class Stack(Variable):
    """One of `vars` for each slice along `axis`."""

    def __init__(self, vars: Sequence[Variable], axis: int = 0) -> None:
        self._vars, self._axis = vars, axis
        rank = max(each.event_rank for each in vars)
        # The new axis belongs to the event only if it lies among the event's axes.
        super().__init__(any(each.is_discrete for each in vars), rank + (-rank <= axis < 0))

    def constraint(self, value: Tensor) -> Tensor:
        if not -value.ndim <= self._axis < value.ndim:
            raise ValueError(f"Stack.constraint: shape {list(value.dims)} has no axis {self._axis}")
        axis = self._axis % value.ndim
        parts = zip(self._vars, ops.unstack(value, axis), strict=True)
        masks = [each.constraint(part) for each, part in parts]
        return ops.stack(masks, axis) if axis <= masks[0].ndim else ops.stack(masks).all(0)


real, positive = Real(), Positive()
