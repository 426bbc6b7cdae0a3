"""Trades time for memory, by running part of a model again in the backward pass."""

from collections.abc import Callable, Sequence
from typing import Any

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
    """`function(*args, **kwargs)`, keeping only its arguments for the backward pass.

    It draws the same random numbers both times, unless `preserve_rng_state=False`.
    """
    repeats = kwargs.pop("preserve_rng_state", True)
    kwargs.pop("use_reentrant", None)
    if local.context.interpreter is not None or is_recording() or not local.context.grad_enabled:
        return function(*args, **kwargs)  # a plan chooses for itself what to keep
    generator, start = prims.default_generator, prims.default_generator.get_state()

    def run_again(tensors: Sequence[Tensor]) -> Any:
        positional, named = with_leaves((args, kwargs), Tensor, tensors)
        now = generator.get_state()
        generator.set_state(start if repeats else now)
        try:
            return function(*positional, **named)
        finally:
            generator.set_state(now)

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
