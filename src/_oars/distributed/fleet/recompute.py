"""Trades time for memory, by running part of a model again in the backward pass."""

import functools
import warnings
from collections.abc import Callable, Iterable, Sequence
from typing import Any

from _oars.distributed.fleet.rng_tracker import random_states, switch_rng_state_tracker
from _oars.engine import prims
from _oars.engine.autograd.backward import backward
from _oars.engine.core.context import local, switched
from _oars.engine.core.tape import Parts, Results, TapeNode, check_saved, writes_to
from _oars.engine.core.tensor import Tensor
from _oars.engine.runtime.program import is_recording
from _oars.engine.runtime.trees import leaves, with_leaves


def _tensors(tree: Any) -> list[Tensor]:
    return [leaf for leaf in leaves(tree) if isinstance(leaf, Tensor)]


class _Segment(TapeNode):
    """The weights' gradients go straight to `.grad`, so `oars.grad` cannot ask for them."""

    def __init__(self, run: Callable[..., Any], inputs: Sequence[Tensor], like: Tensor) -> None:
        super().__init__([*(x.history for x in inputs), _ALWAYS], (), like.dtype)
        self.run, self.saved = run, [x.alias() for x in inputs]
        self.writes = writes_to(self.saved)

    def pull_back(self, grad: Parts, wanted: Sequence[TapeNode | None]) -> Sequence[Tensor | None]:
        if local.context.grad_enabled:
            raise NotImplementedError("recompute: create_graph is not supported")
        check_saved("recompute", self.saved, self.writes)
        inputs = [prims.detach(x) for x in self.saved]
        for x, node in zip(inputs, wanted):
            x.stop_gradient = node is None
        with switched(grad_enabled=True):
            results = _tensors(self.run(inputs))
        backward([(results[n], seed) for n, seed in grad.items()], retain_graph=False)
        return [x._grad for x in inputs]


_ALWAYS = TapeNode((), (), None)  # type: ignore[arg-type]  # stands for the weights, which are unknown


def recompute(function: Callable[..., Any], *args: Any, **kwargs: Any) -> Any:
    """Call `function`, and keep only its arguments for the backward pass, which calls it again.

    It draws the same random numbers both times, unless `preserve_rng_state=False`.
    """
    repeats = kwargs.pop("preserve_rng_state", True)
    kwargs.pop("use_reentrant", None)
    kwargs.pop("offload_indices", None)
    if local.context.interpreter is not None or is_recording() or not local.context.grad_enabled:
        return function(*args, **kwargs)  # a plan chooses for itself what to keep
    start, autocast = random_states(), local.context.autocast

    def run_again(tensors: Sequence[Tensor]) -> Any:
        positional, named = with_leaves((args, kwargs), Tensor, tensors)
        states = start if repeats else random_states()
        with switch_rng_state_tracker(*states), switched(autocast=autocast):
            return function(*positional, **named)

    with switched(grad_enabled=False):
        tree = function(*args, **kwargs)
        results = [prims.detach(x) for x in _tensors(tree)]
    if results:
        segment, parts = (
            _Segment(run_again, _tensors((args, kwargs)), results[0]),
            Results(len(results)),
        )
        for position, result in enumerate(results):
            result._node = (
                parts.node(segment, position, result) if result.dtype.is_inexact else None
            )
    return with_leaves(tree, Tensor, results)


def recompute_sequential(
    ctx: dict[str, Any], functions: Iterable[Callable[..., Any]], *args: Any, **kwargs: Any
) -> Any:
    """Call `functions` in turn, in runs of which all but the last are recomputed.

    Args:
        ctx: Its "segments" is the number of runs. Its "preserve_rng_state" is as for `recompute`.
    """
    steps, segments = list(functions), ctx.get("segments", 1)
    if not 0 < segments <= len(steps):
        raise ValueError(f"recompute_sequential: {len(steps)} functions make no {segments} runs")
    (x,), size = args, len(steps) // segments
    kwargs["preserve_rng_state"] = ctx.get("preserve_rng_state", True)
    last = size * (segments - 1)
    for start in range(0, last, size):
        x = recompute(functools.partial(in_turn, steps[start : start + size]), x, **kwargs)
    return in_turn(steps[last:], x)


def in_turn(steps: Sequence[Callable[..., Any]], x: Any) -> Any:
    for step in steps:
        x = step(x)
    return x


def recompute_hybrid(
    ctx: dict[str, Any], function: Callable[..., Any], *args: Any, **kwargs: Any
) -> Any:
    """`recompute` of `function`. What it keeps stays whole and in place, whatever `ctx` says."""
    return recompute(function, *args, **kwargs)


def check_recompute_necessary(inputs: Any) -> None:
    """Warn if none of the tensors needs a gradient."""
    if all(x.stop_gradient for x in _tensors(inputs)):
        warnings.warn("recompute: no input needs a gradient", stacklevel=2)
