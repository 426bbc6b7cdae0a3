"""State of a Program that is not trained: global variables, and averages of the parameters."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

from _oars import ops
from _oars.engine.core.context import switched
from _oars.engine.core.dtypes import DTypeLike
from _oars.engine.core.tensor import Tensor
from _oars.engine.runtime.program import Mode, is_recording
from _oars.ops.arguments import IntsLike, as_working
from _oars.programs.scopes import declare, declared, global_scope
from _oars.utils import unique_name


def create_global_var(
    shape: IntsLike,
    value: float,
    dtype: DTypeLike,
    persistable: bool = False,
    force_cpu: bool = False,
    name: str | None = None,
) -> Tensor:
    """A tensor that keeps what a Program assigns to it, until the startup Program runs again.

    Args:
        shape, dtype: Those of the tensor.
        value: What each element starts as.
        persistable: Whether it counts among the Program's state, which `static.save` writes.
        force_cpu: Whether to keep it on the CPU, whatever the current device.
        name: By which a Scope finds it, and Programs share it.

    >>> oars.static.create_global_var([2], 1.5, "float32").tolist()
    [1.5, 1.5]
    """
    with switched(recording=False):
        x: Any = ops.full(shape, value, dtype, device="cpu" if force_cpu else None)
    x.name, x.persistable = name or unique_name.generate("global_var"), persistable
    if not is_recording():
        return x
    if (namesake := declared(name, x.dims, x.dtype)) is not None:
        return namesake

    def restart() -> None:
        with switched(recording=False):
            x.fill_(value)

    x._restart = restart
    declare(x)
    return x


class ExponentialMovingAverage:
    """Moving averages of the default Program's parameters, to evaluate with in their place.

    An average starts from 0, and is corrected for that when it is applied. It is kept for each
    parameter that the Program has by now, unless that has `do_model_average=False`.

    Args:
        decay: The share of an average that each update keeps.
        thres_steps: A count of steps, n. If it is given, the decay is at most (1 + n) / (10 + n).
        name: A prefix for the names of the averages.
    """

    def __init__(
        self, decay: float = 0.999, thres_steps: Tensor | None = None, name: str | None = None
    ) -> None:
        if not is_recording():
            raise AssertionError("ExponentialMovingAverage: needs static mode")
        self._decay, self._thres_steps, self._program = decay, thres_steps, Mode.main
        self._parameters = [x for x in Mode.main.all_parameters() if x.do_model_average]  # type: ignore[attr-defined]
        self._backups: list[Tensor] = []

        def zeros(key: str, shape: IntsLike, dtype: DTypeLike) -> Tensor:
            label = unique_name.generate(f"{name or ''}{key}")
            return create_global_var(shape, 0, dtype, True, name=label)

        self._averages = [
            zeros(f"{x.name}_ema", x.dims, "float32" if x.dtype.is_half else x.dtype)
            for x in self._parameters
        ]
        # The average of a constant 1, which corrects the others even if the decay varies.
        self._weight = zeros("ema_weight", [], "float64")

    def update(self) -> None:
        """Add a step of the averages to the Program. Call it after the optimizer's `minimize`."""
        self._program = Mode.main
        tensors = self._parameters, self._averages, self._weight
        call = Mode.main.append(_average, (*tensors, self._decay, self._thres_steps), {})
        call.has_effect = call.is_for_training = True

    @contextmanager
    def apply(self, executor: Any, need_restore: bool = True) -> Iterator[None]:
        """Put the averages in the parameters: for the block, or without `need_restore` for good."""
        global_scope().adopt(self._program)
        with switched(recording=False, grad_enabled=False):
            self._backups = [x.clone() for x in self._parameters]
            if weight := self._weight.item():  # before any update, there is nothing to apply
                for x, average in zip(self._parameters, self._averages):
                    x.set_value((average / weight).astype(x.dtype))
        try:
            yield
        finally:
            if need_restore:
                self.restore(executor)

    def restore(self, executor: Any) -> None:
        """Give the parameters the values that they had before `apply`."""
        global_scope().adopt(self._program)
        with switched(recording=False, grad_enabled=False):
            for x, backup in zip(self._parameters, self._backups):
                x.set_value(backup)


def _average(
    parameters: Sequence[Tensor], averages: Sequence[Tensor], weight: Tensor, limit: Any, steps: Any
) -> None:
    with switched(grad_enabled=False):
        decay = ops.full([], limit, "float64")
        if steps is not None:
            steps = ops.as_tensor(steps).astype("float64").reshape([])
            decay = decay.minimum((steps + 1) / (steps + 10))
        ops.assign(weight * decay + (1 - decay), weight)
        for x, average in zip(parameters, averages):
            share = (1 - decay).astype(average.dtype)
            ops.assign(average + (as_working(x) - average) * share, average)
