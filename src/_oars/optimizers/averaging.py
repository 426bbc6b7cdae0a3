"""Optimizers that average the weights which another one's steps pass through."""

from __future__ import annotations

from collections.abc import Collection, Iterator
from contextlib import contextmanager
from typing import Any

from _oars.engine.core.context import switched
from _oars.engine.core.tensor import Tensor
from _oars.engine.runtime.program import Mode, is_recording
from _oars.optimizers.base import Optimizer, Parameters
from _oars.optimizers.clip import Pairs
from _oars.optimizers.update import working
from _oars.utils.interrupts import uninterrupted

_SUMS = ("sum_1", "sum_2", "sum_3")  # the latest steps, the rest of their window, the last window
_COUNTS = ("num_accumulates", "old_num_accumulates", "num_updates")
_CARRY_EVERY = 16384  # steps, after which a sum would begin to lose what is added to it


def _set(target: Tensor, value: Tensor) -> None:
    target.set_value(value.astype(target.dtype))


class LookAhead(Optimizer):
    """Keeps *slow* weights, which follow the trained ones (Zhang et al., 2019).

    As in Paddle, its `state_dict` has only those: save that of the inner optimizer too.

    Args:
        inner_optimizer: The one that takes each step.
        alpha: How far the slow weights move towards the trained ones, from 0 to 1.
        k: After each so many steps they move, and training goes on from them.

    >>> w = oars.create_parameter([], "float32", is_bias=True)
    >>> optimizer = oars.incubate.LookAhead(oars.optimizer.SGD(1.0, [w]), k=3)
    >>> (-w).backward()
    >>> [optimizer.step() or w.item() for _ in range(3)]
    [1.0, 2.0, 2.0]
    """

    def __init__(
        self, inner_optimizer: Optimizer, alpha: float = 0.5, k: int = 5, name: str | None = None
    ) -> None:
        if inner_optimizer is None or not 0 <= alpha <= 1 or k < 1 or k % 1:
            raise AssertionError(
                "LookAhead: expected an optimizer, an alpha from 0 to 1 and a positive integer k, "
                f"got {inner_optimizer!r}, {alpha} and {k}"
            )
        super().__init__(float(alpha), inner_optimizer._all_parameters(), name=name)
        self.inner_optimizer, self.alpha, self.k, self._steps = inner_optimizer, alpha, k, 0

    def step(self) -> None:
        """Take the inner optimizer's step, and then see to the slow weights."""
        with uninterrupted():
            self.inner_optimizer.step()
            super().step()

    def minimize(
        self,
        loss: Tensor,
        startup_program: Any = None,
        parameters: Parameters = None,
        no_grad_set: Collection[Tensor | str] | None = None,
    ) -> tuple[list[Any], Pairs]:
        result = self.inner_optimizer.minimize(loss, startup_program, parameters, no_grad_set)
        self._apply_optimize(loss, startup_program, result[1])
        return result

    def _set_auxiliary_var(self, key: str, val: Any) -> None:
        super()._set_auxiliary_var(key, val)
        self.inner_optimizer._set_auxiliary_var(key, val)

    def _create_optimization_pass(self, parameters_and_grads: Any, param_group_idx: int = 0) -> Any:
        self._steps += 1
        for weight, _ in parameters_and_grads:
            is_kept = weight.name in self._accumulators[self._prefixed("slow")]
            is_new = not (is_kept or self._loaded.entries)
            slow = self._add_accumulator("slow", weight)
            if is_new:
                _set(slow, weight)
            if self._steps % self.k == 0:
                _set(slow, self.alpha * weight + (1 - self.alpha) * slow)
                _set(weight, slow)
        return []


class ModelAverage(Optimizer):
    """Sums the weights over a window of steps, so that their mean can be evaluated.

    Call `step` after that of the optimizer which trains. In static mode, make this after
    `minimize`. The mean is over the last full window and the one that has begun.

    Args:
        average_window_rate: A window's length, as a share of all the steps so far.
        parameters: Those to average; in static mode, by default, all of the Program's.
        min_average_window, max_average_window: The bounds on a window's length.

    >>> w = oars.create_parameter([], "float32", is_bias=True)
    >>> optimizer, average = oars.optimizer.SGD(1.0, [w]), oars.incubate.ModelAverage(0.15, [w])
    >>> (-w).backward()
    >>> for _ in range(3):
    ...     optimizer.step()
    ...     average.step()
    >>> with average.apply():
    ...     w.item()
    2.0
    """

    def __init__(
        self,
        average_window_rate: float,
        parameters: Parameters = None,
        min_average_window: int = 10000,
        max_average_window: int = 10000,
        name: str | None = None,
    ) -> None:
        if is_recording():
            parameters = parameters or Mode.main.all_parameters()
        super().__init__(0.0, parameters, name=name)
        self.average_window = average_window_rate
        self.min_average_window, self.max_average_window = min_average_window, max_average_window
        self._is_applied = False
        if is_recording():
            self.apply_gradients([(each, each) for each in self._all_parameters()])

    def minimize(self, loss: Tensor, *args: Any, **kwargs: Any) -> None:  # type: ignore[override]
        """In eager mode, `step`. A Program has the step already."""
        if not is_recording():
            self.step()

    def _create_accumulators(self, block: Any, parameters: Any) -> None:
        for weight in self._all_parameters():
            for name in *_SUMS, "restore":
                self._add_accumulator(name, weight, "float32" if weight.dtype.is_half else None)
            for name in _COUNTS:
                self._add_accumulator(name, weight, "int64", shape=[1])

    def _kept(self, names: tuple[str, ...], weight: Tensor) -> list[Tensor]:
        return [self._get_accumulator(name, weight) for name in names]

    def _append_optimize_op(self, block: Any, param_and_grad: Any) -> None:
        weight = (param_and_grad["params"] if type(param_and_grad) is dict else param_and_grad)[0]
        latest, earlier, last_window = self._kept(_SUMS, weight)
        count, last_count, steps = self._kept(_COUNTS, weight)
        latest.add_(working(weight))
        count.add_(1)
        if int(steps.add_(1)) % _CARRY_EVERY == 0:
            earlier.add_(latest)
            latest.zero_()
        length = min(self.max_average_window, int(int(steps) * self.average_window))
        if int(count) >= max(self.min_average_window, length):
            _set(last_window, latest + earlier)
            _set(last_count, count)
            for each in latest, earlier, count:
                each.zero_()

    @contextmanager
    def apply(self, executor: Any = None, need_restore: bool = True) -> Iterator[None]:
        """Within the block the parameters hold their means; without `need_restore`, also after.

        One that has had no step stays as it is. No `executor` is needed.
        """
        with uninterrupted(), switched(recording=False, grad_enabled=False):
            self._create_accumulators(None, None)
            for weight in self._all_parameters():
                _set(self._get_accumulator("restore", weight), weight)
                if count := sum(map(int, self._kept(_COUNTS[:2], weight))):
                    _set(weight, sum(self._kept(_SUMS, weight)) / count)  # type: ignore[arg-type]
            self._is_applied = True
        try:
            yield
        finally:
            if need_restore:
                self.restore()

    def restore(self, executor: Any = None) -> None:
        """Give the parameters the values that they had before the last `apply`."""
        if not self._is_applied:
            raise RuntimeError("ModelAverage.restore: there has been no apply to undo")
        with uninterrupted(), switched(recording=False, grad_enabled=False):
            for weight in self._all_parameters():
                _set(weight, self._get_accumulator("restore", weight))
