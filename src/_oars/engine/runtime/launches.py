"""Writes a short plan out as one Python function, which has no loop and looks nothing up."""

from __future__ import annotations

import functools
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any

from _oars.engine.core.tensor import EagerTensor, Tensor
from _oars.engine.devices.cpu.kernels import Kernel
from _oars.engine.graph.graph import Node
from _oars.engine.runtime.batches import BoundBatch
from _oars.engine.runtime.plan import LibraryCall, Plan
from _oars.engine.runtime.signatures import signed

if TYPE_CHECKING:
    from _oars.engine.runtime.compiled_graph import CompiledGraph

_PARTS, _TENSORS = 16, 48  # beside more of these, the general way costs little


class _Source:
    """Lines of Python. They name each value that they hold, so equal lines serve all sizes."""

    def __init__(self, plan: Plan, inputs: int) -> None:
        self.lines: list[str] = []
        self.values: list[Any] = []
        self._plan, self._inputs = plan, inputs

    def held(self, value: Any) -> str:
        self.values.append(value)
        return f"k{len(self.values) - 1}"

    def buffer(self, id: int) -> str:
        if id < 0:
            return f"t{~id}"
        if id < self._inputs:
            return f"x{id}.array"
        return f"b{id}" if (constant := self._plan.constants[id]) is None else self.held(constant)

    def array(self, node: Node) -> str:
        if node.root is node:
            return self.buffer(node.id)
        view = self.held(node.primitive.viewer(**node.params))  # type: ignore[union-attr]
        return f"{view}({self.array(node.inputs[0])})"

    def library_call(self, node: Node) -> None:
        assert node.primitive is not None
        run, arrays = self.held(node.primitive.run_reference), map(self.array, node.inputs)
        self.lines.append(f"b{node.id} = {run}([{', '.join(arrays)}], {self.held(node.params)})")

    def kernels(self, call: Kernel | BoundBatch, on_giving_up: str) -> None:
        results, launches, buffers = call.spelled_out()
        self.lines += [f"{self.buffer(id)} = {self.held(allocate)}()" for id, allocate in results]
        for native, *first in launches:
            given = [f"{self.held(x)}{'()' if callable(x) else ''}" for x in first]
            arguments = ", ".join([*given, *map(self.buffer, buffers)])
            self.lines.append(f"if {self.held(native)}({arguments}): {on_giving_up}")


@functools.lru_cache(maxsize=1024)
def _factory(source: str) -> Callable[..., Any]:
    namespace = {"new": object.__new__, "Tensor": EagerTensor, "Plan": Plan}
    exec(source, namespace)
    return namespace["make"]  # type: ignore[return-value]


def launch_of(
    function: CompiledGraph,
    general: Callable[..., Any],
    examples: Sequence[Tensor],
    is_single: bool = False,
) -> Callable[..., Any]:
    """Takes the input tensors on the host, and gives a list of the results or the single one.

    `general` does the same, and has just given the `examples`. It takes over if a kernel gives up
    or a profiler is on.
    """
    plan, count = function.plan, function.input_count
    parts = plan.parts or plan.load()
    if len(parts) > _PARTS or max(count, len(plan.outputs)) > _TENSORS:
        return general
    source, tensors = _Source(plan, count), "".join(f"x{n}, " for n in range(count))
    lines, held = source.lines, source.held
    hand_over = f"return {held(general)}({tensors})"
    lines.append(f"if Plan.timer: {hand_over}")
    if plan.folded:
        results = "".join(f"b{id}, " for id in plan.folded.results)
        lines.append(f"{results}= {held(function.folded)}(({tensors}))")
    for call, step in parts:
        if type(call) is LibraryCall:
            source.library_call(call.node)
        else:
            source.kernels(call, hand_over)  # type: ignore[arg-type]
        lines += [f"b{id} = None" for id in step.frees if id >= count and len(parts) > 1]
    owners = dict(function.sharers)
    for n, node in enumerate(plan.outputs):
        is_constant = n in owners and owners[n] is None  # which the plan keeps
        lines.append(f"x{count + n} = y = new(Tensor)")
        lines.append(f"y.array = {source.array(node)}{'.copy()' if is_constant else ''}")
        lines.append(f"y.dtype = {held(node.dtype)}")
        lines.append(f"y._signatures = {held(signed(examples[n]))}")
        lines.append("y._node = y._link = y._storage = None")
        if (owner := owners.get(n)) is not None:
            lines.append(f"y._storage = x{owner}._storage or x{owner}.storage")
    results = ", ".join(f"x{count + n}" for n in range(len(plan.outputs)))
    lines.append(f"return {results}" if is_single else f"return [{results}]")
    names = ", ".join(f"k{n}" for n in range(len(source.values)))
    body = "".join(f"        {line}\n" for line in lines)
    text = f"def make({names}):\n    def launch({tensors}):\n{body}    return launch"
    return _factory(text)(*source.values)
