"""Runs a Program's calls: as plans where they can be traced, and one by one where they cannot."""

from __future__ import annotations

import functools
import threading
from collections.abc import Collection, Hashable, Iterable, Sequence
from contextlib import nullcontext
from typing import Any

from _oars.engine import prims
from _oars.engine.core.context import COMPILE_FROM, local, switched
from _oars.engine.core.dim import Dim
from _oars.engine.core.errors import Untraceable
from _oars.engine.core.tensor import Tensor
from _oars.engine.runtime.bounded import BoundedCache
from _oars.engine.runtime.capture import Captured, state_of
from _oars.engine.runtime.generic import Generalised, sizes_of, stand_ins_for
from _oars.engine.runtime.program import Call, Variable
from _oars.engine.runtime.trees import leaves, map_leaves
from _oars.utils.flags import Flags
from _oars.utils.interrupts import uninterrupted

Values = dict[Variable, Tensor]
SIGNATURES = 256  # that one stretch of a Program keeps plans for


def _resolved(values: Values, leaf: Any) -> Any:
    """Replaces a Variable by its tensor, and a Dim by its number."""
    if type(leaf) is Variable:
        return values[leaf]
    if not isinstance(leaf, Dim):
        return leaf
    assert leaf.function is not None
    return leaf.function(*[_resolved(values, each) for each in leaf.operands])


def replay(calls: Iterable[Call], values: Values, taping: bool) -> None:
    """Make the calls on the tensors in `values`, and add their results to it."""
    context, resolved = local.context, functools.partial(_resolved, values)
    with switched(recording=False, grad_enabled=False, autocast=None):
        for call in calls:
            context.grad_enabled = taping and call.grad_enabled
            kwargs = call.kwargs and map_leaves(resolved, call.kwargs)
            result = call.function(*map_leaves(resolved, call.args), **kwargs)
            results = (
                [result]
                if isinstance(result, Tensor)
                else [x for x in leaves(result) if isinstance(x, Tensor)]
            )
            for variable, tensor in zip(call.results, results, strict=True):
                values[variable] = with_flag(tensor, variable)


def with_flag(tensor: Tensor, variable: Variable) -> Tensor:
    """The tensor, or an alias of it with the stop_gradient that the user gave the Variable."""
    if variable.stop_gradient is None or variable.stop_gradient == tensor.stop_gradient:
        return tensor
    tensor = prims.detach(tensor)
    tensor.stop_gradient = variable.stop_gradient
    return tensor


def free_variables(calls: Sequence[Call], results: Iterable[Variable] = ()) -> list[Variable]:
    """Those that the calls, or `results`, take from elsewhere."""
    made = {result for call in calls for result in call.results}
    read = [*(each for call in calls for each in call.reads()), *results]
    return [each for each in dict.fromkeys(read) if each not in made]


class _Stretch:
    """Consecutive calls that share a plan."""

    def __init__(self, calls: Sequence[Call], wanted: Collection[Variable], plans: int) -> None:
        """It keeps so many `plans`, for different shapes. With none, it runs call by call."""
        self.calls, self.wanted, self.plans = calls, wanted, plans
        self.inputs = free_variables(calls)
        self.outputs = [each for call in calls for each in call.results if each in wanted]
        self.traces: BoundedCache[list[Captured]] = BoundedCache(plans)
        self.generalised: dict[Hashable, Generalised[Captured]] = {}  # by the inputs' kinds

    def split_at(self, position: int) -> list[_Stretch]:
        """What comes before a call that cannot be traced, that call, and what comes after."""
        before, after = self.calls[:position], self.calls[position + 1 :]
        parts = [
            _Stretch(before, {*self.wanted, *free_variables(self.calls[position:])}, self.plans),
            _Stretch([self.calls[position]], (), 0),
            _Stretch(after, self.wanted, self.plans),
        ]
        return [part for part in parts if part.calls]


class Runner:
    """The calls that some fetches need."""

    def __init__(
        self,
        calls: Sequence[Call],
        fetches: Sequence[Variable],
        differentiable: bool = False,
        plans: int = SIGNATURES,
        expects_new_sizes: bool = False,
    ) -> None:
        """If it `expects_new_sizes`, even its first plans are made for all sizes."""
        self._expects_new_sizes = expects_new_sizes
        self.feeds = free_variables(calls, fetches)
        self._takes_gradients = any(call.needs_tape for call in calls)
        self._taping = differentiable or self._takes_gradients
        self._tracing = threading.RLock()  # a trace marks the weights for a while
        self._preludes = [prelude for call in calls for prelude in call.preludes]
        self._has_effects = any(call.has_effect for call in calls)
        self._stretches = [_Stretch(calls, set(fetches), plans)] if calls else []

    def __call__(self, values: Values) -> None:
        if local.context.autocast is not None:  # a plan may yet trace its gradient rules
            with switched(autocast=None):
                return self(values)
        with uninterrupted() if self._has_effects else nullcontext():
            self._run_all(values)

    def _run_all(self, values: Values) -> None:
        for prelude in self._preludes:
            prelude()
        compiling = local.context.compile_from != COMPILE_FROM["0"] and not Flags.check_nan_inf
        pending, done = self._stretches[::-1], []
        while pending:
            stretch = pending.pop()
            if not (compiling and stretch.plans):
                replay(stretch.calls, values, self._taping)
            elif parts := self._run(stretch, values):
                pending += parts[::-1]
                continue
            done.append(stretch)
        self._stretches = done

    def _run(self, stretch: _Stretch, values: Values) -> list[_Stretch]:
        """Run the stretch or, if it cannot be traced, return what should take its place."""
        tensors = [values[each] for each in stretch.inputs]
        traces = stretch.traces.get(tuple(map(state_of, tensors)), list)
        begun: list[Call] = []

        def traced(*stand_ins: Tensor) -> list[Tensor]:
            begun.clear()
            inner = dict(zip(stretch.inputs, stand_ins))
            replay((begun.append(call) or call for call in stretch.calls), inner, self._taping)  # type: ignore[func-returns-value]
            return [inner[each] for each in stretch.outputs]

        if not (traces and traces[0].is_current()):
            try:
                with self._tracing:
                    traces[:] = [self._trace(stretch, traced, tensors)]
            except Untraceable:
                if self._takes_gradients:  # of any value, perhaps, so all stay on one tape
                    return [_Stretch(stretch.calls, (), 0)]
                return stretch.split_at(len(begun) - 1)
        if traces[0].suits(tensors):
            values.update(zip(stretch.outputs, traces[0](tensors)))
        else:
            replay(stretch.calls, values, self._taping)
        return []

    def _trace(self, stretch: _Stretch, traced: Any, tensors: list[Tensor]) -> Captured:
        def make(sizes: Sequence[Any]) -> Captured:
            return Captured(traced, stand_ins_for(tensors, iter(sizes)))

        kinds = tuple((x.ndim, *state_of(x)[2:]) for x in tensors)
        varying = _open_sizes(stretch.inputs) if self._expects_new_sizes else ()
        traces = stretch.generalised.setdefault(kinds, Generalised(varying))
        captured, binding = traces.get(sizes_of(tensors), make)
        if not captured.is_current():  # a weight has another shape or flag by now
            traces = stretch.generalised[kinds] = Generalised(varying)
            captured, binding = traces.get(sizes_of(tensors), make)
        return captured if binding is None else captured.bind(binding)


def _open_sizes(variables: Sequence[Variable]) -> list[int]:
    """Which of the `sizes_of` their tensors are unknown, or are strides that step over such."""
    are_open: list[bool] = []
    for each in variables:
        unknown = [isinstance(size, Dim) for size in each.shape]
        are_open += [*unknown, *(any(unknown[axis + 1 :]) for axis in range(len(unknown)))]
    return [n for n, is_open in enumerate(are_open) if is_open]
