"""A template's kernel, bound to sizes and ready to launch."""

import functools
from typing import Any

from _oars.engine.compiler.llvm import Code
from _oars.engine.compiler.schedule import TASK_WORK
from _oars.engine.compiler.target import Target, host
from _oars.engine.compiler.templates import Template
from _oars.engine.core.primitive import Spec
from _oars.engine.core.shapes import dense_strides
from _oars.engine.core.symbols import unbranched
from _oars.engine.core.threads import thread_count
from _oars.engine.devices.cpu.kernels import Kernel
from _oars.engine.graph.graph import Node

_TASKS = 32  # for each thread at most, which evens out items of unequal cost


@functools.lru_cache(maxsize=1024)
def _compiled(template: Template, *variant: Any) -> Code:
    return Code(template.source(*variant), "kernel")


def _share(items: int, cost: int, grain: int) -> int:
    """How many items a task takes."""
    share = max(TASK_WORK // max(cost, 1), items // (_TASKS * thread_count()), 1)
    return -(-share // grain) * grain


def result_ids(node: Node) -> list[int]:
    return [node.id + 1 + n for n in range(len(node.specs))] if node.specs else [node.id]


class TemplateKernel(Kernel):
    def __init__(self, node: Node) -> None:
        template = node.primitive
        assert isinstance(template, Template)
        specs, ids = node.specs or [Spec(node.dims, node.dtype)], result_ids(node)
        results = {id: (*spec, dense_strides(spec.dims)) for id, spec in zip(ids, specs)}
        super().__init__([*ids, *(x.root.id for x in node.inputs)], results)
        work = template.work_of(node, thread_count())
        share = unbranched(_share, work.items, work.cost, work.grain)
        table = [0, -(-work.items // share), share, work.items, *work.numbers]
        arrays = [(0, *each) for each in results.values()]
        arrays += [(x.offset, x.dims, x.dtype, x.strides) for x in node.inputs]
        for offset, dims, _, strides in arrays:  # an axis of size 1 broadcasts
            table += offset, *dims, *(0 if size == 1 else by for size, by in zip(dims, strides))
        self.tables.append(table)
        given = arrays[: len(ids) + 1] if template.takes_any_number else arrays
        kinds = tuple((dtype, len(dims)) for _, dims, dtype, _ in given)
        self._template, self._variant = template, (kinds, len(work.numbers), work.variant)

    def sources(self, target: Target) -> list[str]:
        return [self._template.source(*self._variant, target)]

    def codes(self) -> list[Code]:
        return [_compiled(self._template, *self._variant, host())]
