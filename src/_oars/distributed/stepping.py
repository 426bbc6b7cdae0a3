"""An optimizer's step where no rank has all the gradients, so that all must decide together."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any

from _oars.communication.collectives import all_gather_object
from _oars.communication.groups import Group
from _oars.communication.topology import hybrid_group
from _oars.engine.autograd.writes import overwrite
from _oars.engine.core.context import switched
from _oars.engine.core.overrides import restoring
from _oars.engine.core.tensor import Tensor
from _oars.ops import full
from _oars.ops.arguments import as_working
from _oars.optimizers.clip import ClipGradByGlobalNorm, global_scale, sum_of_squares

Entry = tuple[dict[str, Any], str, Any]  # a dict, a key, and a value for it


class OptimizerWrapper:
    """It has all the attributes of the optimizer within."""

    def __init__(self, optimizer: Any) -> None:
        self._inner_opt = optimizer

    def __getattr__(self, name: str) -> Any:
        return getattr(object.__getattribute__(self, "_inner_opt"), name)

    def __setattr__(self, name: str, value: Any) -> None:
        # `amp.decorate` turns on master weights so, and looks through one wrapper only.
        owner = self._inner_opt if name == "_multi_precision" else super()
        owner.__setattr__(name, value)

    def minimize(self, loss: Tensor, *_: Any, **__: Any) -> tuple[None, None]:
        """`step`. Call `loss.backward()` first."""
        self.step()
        return None, None


def innermost(optimizer: Any) -> Any:
    return innermost(optimizer._inner_opt) if hasattr(optimizer, "_inner_opt") else optimizer


def gradient_of(parameter: Tensor) -> Tensor | None:
    """What a step would take for it."""
    if parameter.stop_gradient:
        return None
    return parameter.main_grad if hasattr(parameter, "main_grad") else parameter.grad


@restoring
def replaced(entries: Sequence[Entry]) -> Iterator[None]:
    before = [table[key] for table, key, _ in entries]
    try:
        for table, key, value in entries:
            table[key] = value
        yield
    finally:
        for (table, key, _), value in zip(entries, before):
            table[key] = value


def _everyones(value: Any, group: Group | None) -> list[Any]:
    all_gather_object(values := list[Any](), value, group)
    return values


def _clip(parameters: Iterable[Tensor], limit: float, sharing: Sequence[Group]) -> None:
    """The norm counts each element once, though several ranks may hold a weight that is whole."""
    hcg, squares, grads = hybrid_group(), 0.0, []
    for x in parameters:
        if (grad := gradient_of(x)) is not None and getattr(x, "need_clip", True):
            grads.append(grad)
            is_first = getattr(x, "is_distributed", False) or not hcg.get_model_parallel_rank()
            if is_first and getattr(x, "is_firstly_shared", True):
                squares += sum_of_squares(grad).item()
    for group in (*sharing, hcg.get_model_parallel_group(), hcg.get_pipe_parallel_group()):
        squares = sum(_everyones(squares, group))
    if (scale := global_scale(squares, limit)) != 1:
        for grad in grads:
            wide = as_working(grad)
            overwrite(grad, (wide * full([], scale, wide.dtype)).astype(grad.dtype))


def clipped_step(optimizer: Any, step: Callable[[], Any], *sharing: Group) -> None:
    """Take `step`, with the optimizer's `ClipGradByGlobalNorm` measuring the whole model: across
    its split layers, its stages, and the groups that are `sharing` out its parameters."""
    core, clips = innermost(optimizer), list[Entry]()
    for group in core._all_groups():
        table, key = (group, "grad_clip") if "grad_clip" in group else (vars(core), "_grad_clip")
        if isinstance(table[key], ClipGradByGlobalNorm):
            with switched(grad_enabled=False, autocast=None):
                _clip(group["params"], table[key].clip_norm, sharing)
            clips.append((table, key, None))
    with replaced(clips):
        step()


def agreeing_scaler(scaler: Any) -> Any:
    """Have `scaler` skip a step in all ranks if any has a gradient that is not finite."""

    def unscale(optimizer: Any, grads: Iterable[Tensor]) -> None:
        type(scaler)._unscale_gradients(scaler, optimizer, grads)
        state = scaler._optimizer_states[id(optimizer)]
        state["found_inf"] = any(_everyones(state["found_inf"], None))

    scaler._unscale_gradients = unscale
    return scaler
