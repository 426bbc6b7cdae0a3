"""What all schedules share."""

from __future__ import annotations

import numbers
from collections.abc import Mapping
from typing import Any

from _oars.engine.core.tensor import Tensor
from _oars.utils.interrupts import uninterrupted


class LRScheduler:
    """A rate for each epoch, which `step` ends. A subclass computes it in `get_lr`, from the
    attributes last_epoch and base_lr.

    Args:
        learning_rate: The rate to start from.
        last_epoch: The last epoch that is over, when training resumes; -1 to start anew.
        verbose: Whether to print each new rate.

    >>> class Harmonic(oars.optimizer.lr.LRScheduler):
    ...     def get_lr(self):
    ...         return self.base_lr / (self.last_epoch + 1)
    >>> schedule = Harmonic(1.0)
    >>> schedule.step()
    >>> schedule()
    0.5
    """

    def __init__(
        self, learning_rate: float = 0.1, last_epoch: int = -1, verbose: bool = False
    ) -> None:
        self._start(learning_rate, last_epoch, verbose)
        self.step()

    def _start(self, rate: float, last_epoch: int, verbose: bool) -> None:
        self._require(isinstance(rate, numbers.Real), "the rate must be a number", rate, TypeError)
        self._require(rate >= 0, "the rate must not be negative", rate)
        self.base_lr = self.last_lr = float(rate)
        self.last_epoch, self.verbose = last_epoch, verbose

    def _require(
        self, holds: bool, rule: str, given: Any, error: type[Exception] = ValueError
    ) -> None:
        if not holds:
            raise error(f"{type(self).__name__}: {rule}, got {given!r}")

    def _count(self, name: str, given: Any, error: type[Exception] = ValueError) -> int:
        self._require(
            isinstance(given, numbers.Integral), f"{name} must be an int", given, TypeError
        )
        self._require(given > 0, f"{name} must be positive", given, error)
        return int(given)

    def __call__(self) -> float:
        return self.last_lr

    def get_lr(self) -> float:
        """Compute the rate of `last_epoch`. Calling the scheduler gives the current one."""
        raise NotImplementedError(f"{type(self).__name__} must define get_lr")

    def step(self, epoch: int | None = None) -> None:
        """Go on to the next epoch, or to the one given."""
        with uninterrupted():
            self.last_epoch = self.last_epoch + 1 if epoch is None else epoch
            # A subclass whose get_lr builds on the last rate gives this too, for jumps.
            closed_form = None if epoch is None else getattr(self, "_get_closed_form_lr", None)
            self._set_rate((closed_form or self.get_lr)())

    def _set_rate(self, rate: float) -> None:
        self.last_lr = rate
        if self.verbose:
            print(f"Epoch {self.last_epoch}: {type(self).__name__} set learning rate to {rate}.")

    def state_keys(self) -> None:
        """Set `keys` to the attributes that `state_dict` saves."""
        self.keys = ["last_epoch", "last_lr"]

    def state_dict(self) -> dict[str, Any]:
        """The attributes that `state_keys` lists."""
        self.state_keys()
        state = {key: vars(self)[key] for key in self.keys if key in vars(self)}
        return {key: float(x) if isinstance(x, Tensor) else x for key, x in state.items()}

    def set_state_dict(self, state_dict: Mapping[str, Any]) -> None:
        """Resume from a `state_dict`."""
        self.state_keys()
        complete = all(key in state_dict for key in self.keys)
        self._require(complete, f"the state must have {self.keys}", list(state_dict), RuntimeError)
        vars(self).update({key: state_dict[key] for key in self.keys})

    def set_dict(self, state_dict: Mapping[str, Any]) -> None:
        self.set_state_dict(state_dict)
