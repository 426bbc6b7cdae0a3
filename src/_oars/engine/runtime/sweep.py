"""Runs a scan whose body is nothing but kernels, with no Python between a turn's launches.

Every buffer is made beforehand, and kernels write straight into the stacks.
"""

from __future__ import annotations

import functools
from collections.abc import Callable, Iterator, Sequence
from itertools import chain, cycle, repeat
from typing import Any

import numpy as np

from _oars.engine.core.shapes import dense_strides
from _oars.engine.devices.cpu.kernels import Kernel
from _oars.engine.devices.cpu.memory import allocator
from _oars.engine.devices.cpu.threads import launcher
from _oars.engine.runtime.plan import Plan

Turns = Callable[[], Iterator[np.ndarray]]  # a buffer's array in each turn


def sweep_of(plan: Plan) -> Callable[..., list[np.ndarray] | None] | None:
    are_kernels = all(isinstance(call, Kernel) for call in plan.calls)
    are_computed = all(node.root.primitive and not node.offset for node in plan.outputs)
    return functools.partial(_sweep, plan) if are_kernels and are_computed else None


def _sweep(
    plan: Plan,
    arrays: Sequence[np.ndarray],
    folded: Sequence[np.ndarray],
    carries: int,
    first_invariant: int,
    length: int,
    reverse: bool,
) -> list[np.ndarray] | None:
    """The scan's results, or None if a kernel gave up."""

    def slices(stack: np.ndarray) -> Turns:
        # With an axis more, since the slices of a vector would be no arrays.
        return stack[:: -1 if reverse else 1, None].__iter__

    def allocated(dims: tuple[int, ...], position: int) -> np.ndarray:
        return allocator(dims, outputs[position].dtype, dense_strides(dims))()

    plan.load()
    outputs, fixed = plan.outputs, list[Any](plan.constants)
    fixed[: len(arrays)] = arrays
    for id, array in zip(plan.folded.results if plan.folded else (), folded):
        fixed[id] = array
    moving = {id: slices(arrays[id]) for id in range(carries, first_invariant)}
    results: dict[int, np.ndarray] = {}  # by the buffer's id: its stack, or else its last value
    for position in reversed(range(len(outputs))):
        node = outputs[position]
        if (id := node.root.id) in results:
            continue
        if position >= carries:
            results[id] = allocated((length, *node.dims), position)
            moving[id] = slices(results[id])
        else:
            pair = allocated(node.dims, position), allocated(node.dims, position)
            results[id], moving[id] = pair[(length - 1) % 2], functools.partial(cycle, pair)
    rooms = [dict(zip(call.results, call.allocators)) for call in plan.calls]
    for id, allocate in (each for own in rooms for each in own.items()):
        if id >= 0 and id not in moving:
            fixed[id] = allocate()

    def turns(id: int) -> Iterator[np.ndarray]:
        if 0 <= id < carries:
            return chain([arrays[id]], moving[outputs[id].root.id]())
        return moving[id]() if id in moving else repeat(fixed[id])

    launches = []
    for call, own in zip(plan.calls, rooms):
        for id in call.temporaries:
            fixed[id] = own[id]()
        launches += [
            map(launcher(), repeat(job, length), *map(turns, call.buffers)) for job in call.jobs
        ]
    for gave_up in zip(*launches):
        if True in gave_up:
            return None

    roots, given = [node.root for node in outputs], []
    for position, node in enumerate(outputs):
        result = results[node.root.id]
        if position < carries and node.root in roots[carries:]:
            result = result[0 if reverse else -1, ...]
        result = result.copy() if node.root in roots[position + 1 :] else result
        given.append(result.reshape(node.dims if position < carries else (length, *node.dims)))
    return given
