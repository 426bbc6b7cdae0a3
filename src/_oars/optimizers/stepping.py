"""An eager step on the CPU: a plan for each parameter, and one native call for all of them.

The rule is traced once for all shapes, so a first step costs little however many there are.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from _oars.engine.autograd.writes import overwrite
from _oars.engine.core import dtypes
from _oars.engine.core.tensor import Tensor
from _oars.engine.runtime.bounded import BoundedCache
from _oars.engine.runtime.capture import Captured
from _oars.engine.runtime.generic import Generalised, Like
from _oars.engine.runtime.overwriting import Overwriting, writes_of
from _oars.engine.runtime.program import Mode
from _oars.engine.runtime.signatures import Signature, signatures_for, signed
from _oars.optimizers.clip import ClipGradByGlobalNorm, global_scale, sum_of_squares
from _oars.optimizers.update import Recipe, apply_rule, working

_routes: BoundedCache[tuple[Generalised[Captured], dict[Any, Any]]] = BoundedCache(256)
_plans: BoundedCache[Any] = BoundedCache(4096, on_trial=1024)
_steps: BoundedCache[Any] = BoundedCache(64)


def _plan_for(function: Callable[..., None], options: Any, given: Sequence[Signature]) -> Any:
    """The plan of `function(*options, *tensors)` and its Writes, or None if it has none."""

    def make(sizes: Sequence[Any]) -> Captured:
        rest = iter(sizes)
        likes: Any = [Like(*each.with_sizes(rest)[:3], None) for each in given]
        return Captured(lambda *tensors: function(*options, *tensors), likes)

    def bound() -> Any:
        key = function, options, Mode.static, *[each.kind for each in given]
        traces, known = _routes.get(key, lambda: (Generalised(), {}))
        trace, binding = traces.get([n for each in given for n in (*each[0], *each[1])], make)
        trace = trace if binding is None else trace.bind(binding)
        plan = trace.function.plan
        if id(plan.steps) not in known:
            known[id(plan.steps)] = writes_of(trace), plan.steps
        writes = known[id(plan.steps)][0]
        return writes and not trace.captures and (plan, writes)

    return _plans.get((function, options, Mode.static, *given), bound)


def _measure(total: Tensor, grad: Tensor) -> None:
    overwrite(total, sum_of_squares(working(grad)))


def _overwriting(
    function: Callable[..., None], calls: Any, row: tuple[int, ...], count: int
) -> Any:
    """Each call has options, Signatures and positions. It first takes its `row` of a matrix, which
    comes after `count` arrays."""
    own, parts = signatures_for(row, (1,) * len(row), dtypes.float64)[0], list[Any]()
    for n, (options, given, positions) in enumerate(calls):
        if not (found := _plan_for(function, options, (own, *given))):
            return None
        parts.append((*found, [(count, 8 * n * math.prod(row)), *((at, 0) for at in positions)]))
    return Overwriting(parts, count + 1) if parts else lambda arrays: None


class Step:
    """For a Recipe, and the Signatures of the tensors that come after its vector of numbers."""

    def __init__(self, recipe: Recipe, given: Sequence[Signature]) -> None:
        members, shared = recipe.members, len(recipe.settings)
        self.is_global = recipe.clip is ClipGradByGlobalNorm.clipped
        updates, measures, columns, start = [], [], [], len(members)
        self.written: list[int] = []
        for n, member in enumerate(members):
            positions = [n, *range(start, start := start + 1 + len(member.accumulators))]
            clip = ClipGradByGlobalNorm.scaled if self.is_global else recipe.clip
            alone = recipe._replace(clip=clip if member.need_clip else None, members=(member,))
            updates.append(((alone,), [given[at] for at in positions], positions))
            is_measured = self.is_global and member.need_clip
            measures += [((), [given[n]], [n])] * is_measured
            self.written += positions[not is_measured :]
            first_limit = shared + 3 * len(members)
            columns.append([*range(shared), *range(shared + 3 * n, shared + 3 * n + 3)])
            columns[-1] += range(first_limit, first_limit + recipe.limits)
        self._columns, self._measured = np.array(columns), len(measures)
        self._update = _overwriting(apply_rule, updates, (len(columns[0]),), len(given))
        self._measure = _overwriting(_measure, measures, (), len(given))

    def __bool__(self) -> bool:
        return self._update is not None and self._measure is not None

    def squares(self, arrays: list[np.ndarray]) -> float:
        totals = np.empty(self._measured)
        self._measure([*arrays, totals])
        return math.fsum(totals) if np.isfinite(totals).all() else float(totals.sum())

    def __call__(self, vector: np.ndarray, arrays: list[np.ndarray]) -> None:
        self._update([*arrays, vector[self._columns]])


def take_steps(calls: Sequence[tuple[Recipe, Tensor, Sequence[Tensor]]]) -> bool:
    """Each has a Recipe, its numbers and its other tensors, and all share one clip. False means
    that nothing was done, since some part takes more than kernels."""
    work = []
    for recipe, vector, tensors in calls:
        given = tuple([(x._signatures or signed(x))[0] for x in tensors])
        step = _steps.get((recipe, Mode.static, given), lambda: Step(recipe, given))  # noqa: B023
        shared = [x for n in step.written if (x := tensors[n])._storage is not None]
        if not (step and all(x.array.flags.writeable for x in shared)):
            return False
        work.append((step, vector.array.copy(), [x.array for x in tensors], shared))
    if work[0][0].is_global:
        total = sum(step.squares(arrays) for step, _, arrays, _ in work)
        for _, numbers, _, _ in work:
            numbers[-1] = global_scale(total, numbers[-1])
    for *_, shared in work:
        for x in shared:
            x.storage.begin_write(is_versioned=False)
    for step, numbers, arrays, _ in work:
        step(numbers, arrays)
    return True
