"""One step for a group of parameters: clip, regularize, apply the rule and write, as one plan."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from types import SimpleNamespace
from typing import Any, NamedTuple

from _oars.engine import prims
from _oars.engine.autograd.writes import overwrite
from _oars.engine.core.tensor import Tensor
from _oars.engine.runtime.program import Mode
from _oars.ops import as_complex, as_real
from _oars.ops.arguments import as_working
from _oars.optimizers.clip import ClipGradByGlobalNorm

# A parameter's accumulators, by name.
State = dict[str, Tensor]
# Zero-dim tensors (`rate`, `decay` and the optimizer's settings) and its switches, by name.
Settings = SimpleNamespace
# From the weight, its gradient, state and settings to the new weight and the changed accumulators.
Rule = Callable[[Tensor, Tensor, State, Settings], tuple[Tensor, State]]

MASTER = "fp32_master"  # in a State, the float32 weight behind a half-precision parameter
_IN_PLACE = ClipGradByGlobalNorm.clipped, ClipGradByGlobalNorm.scaled


class Member(NamedTuple):
    """What a step does differently for each parameter."""

    slope: Callable[[Tensor], Tensor] | None  # its regularizer's
    need_clip: bool
    accumulators: tuple[str, ...]


class Recipe(NamedTuple):
    """All about a step that is not a number, so equal Recipes can share a plan.

    The numbers come in one vector: the settings; then each member's rate, decoupled decay and
    regularizer's coefficient; then the clip's limits.
    """

    rule: Rule
    settings: tuple[str, ...]
    switches: tuple[tuple[str, Any], ...]
    clip: Callable[[Sequence[Tensor], Sequence[Tensor]], list[Tensor]] | None
    limits: int
    members: tuple[Member, ...]


def working(x: Tensor) -> Tensor:
    """As rules see it: half types in float32, and a complex number as a pair of reals."""
    return as_real(x) if x.dtype.is_complex else as_working(x)


def running_mean(mean: Tensor, value: Tensor, kept: Tensor) -> Tensor:
    return kept * as_working(mean) + (1 - kept) * value


def store(target: Tensor, value: Tensor) -> None:
    overwrite(
        target, prims.cast(as_complex(value) if target.dtype.is_complex else value, target.dtype)
    )


def apply_rule(recipe: Recipe, vector: Tensor, *tensors: Tensor) -> None:
    """`tensors` are the gradients, and then each parameter followed by its accumulators."""
    members = recipe.members
    grads, rest = [working(grad) for grad in tensors[: len(members)]], iter(tensors[len(members) :])
    numbers = iter(vector.unbind())
    shared = {name: next(numbers) for name in recipe.settings}
    own = [(next(numbers), next(numbers), next(numbers)) for _ in members]
    if recipe.clip is not None:
        chosen = [n for n, member in enumerate(members) if member.need_clip]
        for n, grad in zip(chosen, recipe.clip([grads[n] for n in chosen], list(numbers))):
            grads[n] = grad
            if recipe.clip in _IN_PLACE and not Mode.static:
                store(tensors[n], grad)  # Paddle leaves this one's result in `.grad`
    for member, grad, (rate, decay, coefficient) in zip(members, grads, own):
        parameter, state = next(rest), {name: next(rest) for name in member.accumulators}
        weight = state.get(MASTER, working(parameter))
        given = {**shared, "rate": rate, "decay": decay}
        values = {name: prims.cast(value, weight.dtype) for name, value in given.items()}
        grad = prims.cast(grad, weight.dtype)
        if "rescale_grad" in values:
            grad = grad * values["rescale_grad"]
        if member.slope is not None:
            grad = grad + prims.cast(coefficient, weight.dtype) * member.slope(weight)
        weight, changed = recipe.rule(
            weight, grad, state, Settings(**values, **dict(recipe.switches))
        )
        for name, value in (changed | {MASTER: weight}).items():
            if name in state:
                store(state[name], value)
        store(parameter, weight)
