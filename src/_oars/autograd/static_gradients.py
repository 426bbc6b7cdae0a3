"""Gradients within a Program. They are one recorded call, which uses the tape on replay."""

from __future__ import annotations

from collections.abc import Collection, Sequence
from typing import Any

from _oars.autograd.seeds import Seeds, Tensors, as_list, seeded
from _oars.engine import prims
from _oars.engine.autograd import backward as engine
from _oars.engine.core.context import switched
from _oars.engine.core.dim import is_known
from _oars.engine.core.shapes import Shape
from _oars.engine.core.tensor import Tensor
from _oars.engine.runtime.program import Mode, Value, is_recording
from _oars.engine.runtime.trees import leaves


def _on_replay(
    targets: list[Tensor], inputs: list[Tensor], seeds: Any, blocked: list[Tensor]
) -> list[Tensor]:
    found = engine.gradients(seeded(targets, seeds, "gradients"), inputs, True, True, blocked)
    return [prims.copy(prims.filled(x, 0)) if g is None else g for x, g in zip(inputs, found)]


_on_replay.__name__ = "gradients"


def gradients(
    targets: Tensors,
    inputs: Tensors,
    target_gradients: Seeds = None,
    no_grad_set: Collection[Tensor] | None = None,
) -> list[Any]:
    """Add the gradients of the sum of `targets` to the Program, one for each of `inputs`.

    An input that has `stop_gradient`, or that the targets are not computed from, gets None.

    Args:
        target_gradients: The weights in that sum: a tensor for each target, in its shape. None
            stands for ones.
        no_grad_set: Tensors through which nothing flows.

    >>> oars.enable_static()
    >>> with oars.static.program_guard(oars.static.Program()):
    ...     x = oars.static.data("x", [])
    ...     x.stop_gradient = False
    ...     slopes = oars.static.gradients(x * x, x)
    ...     print(oars.static.Executor().run(feed={"x": 3.0}, fetch_list=slopes)[0])
    6.0
    >>> oars.disable_static()
    """
    if not is_recording():
        raise AssertionError("gradients: needs static mode; use grad on eager tensors")
    targets, inputs = (
        as_list(targets, "gradients", "targets"),
        as_list(inputs, "gradients", "inputs"),
    )
    seeds = [target_gradients] if isinstance(target_gradients, Tensor) else target_gradients
    if seeds is not None:
        pairs = [(x.dims, seed.dims) for x, seed in zip(targets, seeds) if seed is not None]
        if len(seeds) != len(targets) or any(_conflict(*pair) for pair in pairs):
            raise ValueError("gradients: target_gradients must match targets in number and shapes")
    program, sources = Mode.main, [x.array for x in targets]
    upstream = {id(each) for each in sources}
    for call in program.calls_for(sources):
        upstream.update(map(id, leaves((call.args, call.kwargs))))
    used = [x for x in inputs if not x.stop_gradient and upstream & {id(x), id(x.array)}]
    with switched(grad_enabled=True):
        call = program.append(_on_replay, (targets, used, seeds, list(no_grad_set or ())), {})
    call.needs_tape = True
    call.results = [program.variable(x.dims, x.dtype) for x in used]
    found = {id(x): Value(result, stop_gradient=False) for x, result in zip(used, call.results)}
    return [found.get(id(x)) for x in inputs]


def append_backward(
    loss: Tensor,
    parameter_list: Sequence[Tensor | str] | None = None,
    no_grad_set: Collection[Tensor | str] | None = None,
    callbacks: Any = None,
    checkpoints: Any = None,
    distop_context: Any = None,
) -> list[tuple[Tensor, Tensor]]:
    """Add the gradients of `loss` to the Program, and pair each with its parameter.

    Args:
        parameter_list: Parameters or their names; by default every trainable one that `loss`
            depends on.
        no_grad_set: Tensors, or their names, through which nothing flows.
        callbacks: Refused unless None.
        checkpoints, distop_context: Not read: they would change no gradient.

    >>> oars.enable_static()
    >>> with oars.static.program_guard(oars.static.Program()):
    ...     w = oars.create_parameter([], "float32", is_bias=True)
    ...     [(_, slope)] = oars.static.append_backward(3 * w)
    ...     print(oars.static.Executor().run(fetch_list=[slope])[0])
    3.0
    >>> oars.disable_static()
    """
    if callbacks:
        raise ValueError("append_backward: callbacks are not supported")
    known = Mode.main.all_parameters()
    named: dict[str, Tensor] = {each.name: Value(each) for each in Mode.main.variables()}
    named |= {each.name: each for each in known}

    def found(given: Collection[Tensor | str]) -> list[Tensor]:
        if absent := [each for each in given if isinstance(each, str) and each not in named]:
            raise ValueError(f"append_backward: the Program has nothing named {absent[0]!r}")
        return [named[each] if isinstance(each, str) else each for each in given]

    blocked = found(no_grad_set or ())
    skipped = set(map(id, blocked))
    parameters = [x for x in found(parameter_list or known) if id(x) not in skipped]
    if not parameters:
        return []
    pairs = zip(parameters, gradients(loss, parameters, no_grad_set=blocked))
    return [(parameter, slope) for parameter, slope in pairs if slope is not None]


def _conflict(a: Shape, b: Shape) -> bool:
    """`differ`, for use outside an op, where comparing an unknown size raises."""
    return len(a) != len(b) or any(is_known(m, n) and m != n for m, n in zip(a, b))
