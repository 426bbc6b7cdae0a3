"""Runs many plans that overwrite their inputs in one native call, as an optimizer's step does.

Python never runs in between, so Ctrl-C finds all of the writes made, or none.
"""

from __future__ import annotations

import functools
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from _oars.engine.compiler.llvm import LOCK, Code
from _oars.engine.compiler.target import host
from _oars.engine.compiler.templates.writer import Writer
from _oars.engine.core import dtypes
from _oars.engine.core.primitive import always
from _oars.engine.core.shapes import is_dense
from _oars.engine.devices.cpu import memory
from _oars.engine.devices.cpu.kernels import Kernel
from _oars.engine.devices.cpu.threads import batch_launcher
from _oars.engine.runtime.capture import Captured
from _oars.engine.runtime.donation import direct_writes
from _oars.engine.runtime.plan import Plan

_COPIED = 1 << 17  # bytes for each task

Place = tuple[int, int]  # an array's position among those that are given, and bytes into that


class Writes(NamedTuple):
    """Of a plan for any sizes: which input each output replaces, and those that kernels write."""

    inputs: Mapping[int, int]
    direct: Mapping[int, int]


def writes_of(trace: Captured) -> Writes | None:
    """None unless its plan is all kernels that never give up, and it overwrites dense inputs."""
    plan, writes = trace.function.plan, trace.writes.get(False, {})
    graph = plan.graph
    fused = [graph.nodes[id].primitive for step in plan.steps for id in step.fused]
    checks = [each.succeeds.function for each in fused if each and each.succeeds]
    pairs = [(graph.outputs[position], graph.nodes[id]) for position, id in writes.items()]
    if (
        any(check is not always for check in checks)
        or any(node.dtype.is_complex for node in graph.nodes)
        or not all(isinstance(call, Kernel) for call in plan.calls)
        or not all(is_dense(x.dims, x.strides) and not x.offset for pair in pairs for x in pair)
        or not all(result.root.primitive or result.root.value is not None for result, _ in pairs)
    ):
        return None
    return Writes(writes, direct_writes(plan, writes))


@functools.cache
def _copier() -> Code:
    k = Writer(host(), 0)
    to, source = (k.array(dtypes.uint8, 0, n, 0) for n in range(2))
    to.ahead(k.first).copy(source.ahead(k.first), k.last - k.first)
    return Code(k.finish(), "kernel")


class Overwriting:
    def __init__(self, parts: Sequence[tuple[Plan, Writes, Sequence[Place]]], count: int) -> None:
        """Each part has the places of its inputs among `count` arrays. An arena follows."""
        self._arena, self._room = count, 0
        self._held: dict[int, tuple[int, np.ndarray]] = {}  # jobs and constants, by id
        self._offsets: dict[int, int] = {}
        self._launches: list[list[Place]] = []
        self._plans = [plan for plan, _, _ in parts]  # whose code the jobs point at
        for part in parts:
            self._add(*part)
        script = [len(self._launches), max(map(len, self._launches))]
        for pointers in self._launches:
            script.append(len(pointers))
            for array, offset in pointers:
                script += array, self._offsets.setdefault(offset, len(self._offsets))
        self._head = np.array(script, np.int64), np.array(list(self._offsets), np.int64)
        self._tail = [array for _, array in self._held.values()]
        self._allocate = memory.scratch(self._room)
        del self._held, self._offsets, self._launches

    def _place_of(self, array: np.ndarray) -> Place:
        return self._held.setdefault(id(array), (self._arena + 1 + len(self._held), array))[0], 0

    def _add(self, plan: Plan, writes: Writes, inputs: Sequence[Place]) -> None:
        plan.load()
        places, used = dict(enumerate(inputs)), 0
        places |= {plan.outputs[n].id: inputs[id] for n, id in writes.direct.items()}
        sizes: dict[int, int] = {}

        def place(id: int) -> Place:
            return places.get(id) or self._place_of(plan.constants[id])

        calls: Sequence[Any] = plan.calls
        for call in calls:
            for id, size in zip(call.results, call.extents):
                if id < 0 or id not in places:
                    places[id], sizes[id] = (self._arena, used), size
                    used += -(-size // memory.ALIGNMENT) * memory.ALIGNMENT
            pointers = list(map(place, call.buffers))
            self._launches += [[self._place_of(job), *pointers] for job in call.jobs]
        for position, id in writes.inputs.items():
            if position not in writes.direct:
                result = plan.outputs[position].root
                job = _copy_job(sizes.get(result.id) or result.bytes)
                self._launches.append([self._place_of(job), inputs[id], place(result.id)])
        self._room = max(self._room, used)

    def __call__(self, arrays: Sequence[np.ndarray]) -> None:
        if batch_launcher()(*self._head, *arrays, self._allocate(), *self._tail):
            raise MemoryError("there is no room for a kernel's working space")


@functools.lru_cache(maxsize=1024)
def _copy_job(size: int) -> np.ndarray:
    with LOCK:
        return np.array([_copier().address, -(-size // _COPIED), _COPIED, size, 0], np.int64)
