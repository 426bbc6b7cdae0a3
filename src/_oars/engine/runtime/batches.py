"""Runs consecutive kernels of a plan in one native call, with no Python between them.

What only they read lies in one arena. It is cut into registers, each of which holds one value after
another. Which value goes where does not depend on sizes, so new sizes only change the cuts.
"""

from __future__ import annotations

import itertools
from collections.abc import Container, Hashable, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from _oars.engine.devices.cpu import memory
from _oars.engine.devices.cpu.kernels import Kernel, Spelling
from _oars.engine.devices.cpu.threads import batch_launcher

if TYPE_CHECKING:
    from _oars.engine.runtime.plan import Step

LONGEST = 64  # steps, since Ctrl-C waits for them, and their inputs are freed only at the end
LARGEST = 4 << 20  # bytes of a step's results; beside more work than that, Python costs nothing
_GAP = 192  # bytes between registers, so that equal sizes do not put them in the same cache sets


def launch_count(call: Any) -> int:
    """0 for a step that is to run by itself."""
    fits = isinstance(call, Kernel) and sum(call.extents) <= LARGEST
    return len(call.tables) if fits else 0


class Batch:
    """The steps from `start` up to `stop`, for any sizes that give the same `launch_count`s."""

    def __init__(
        self,
        steps: Sequence[Step],
        calls: Sequence[Kernel],
        numbers: Sequence[int],
        twins: Sequence[int],
        counts: Sequence[int],
        changing: Container[int],
    ) -> None:
        """A step's jobs and sizes are those of its entry in `twins`, and may be `changing`."""
        self.start, self.stop = numbers[0], numbers[-1] + 1
        freed = {id for n in numbers for id in steps[n].frees}
        self._registers: list[set[tuple[int, int]]] = []  # each has steps' results, by position
        self._results: list[tuple[int, int, int]] = []  # that outlive the batch
        self._sources = list(dict.fromkeys(twins[n] for n in numbers))
        places: dict[Hashable, int] = {"arena": 0}
        for source in self._sources:
            places |= {(source, k): len(places) + k for k in range(counts[source])}
        first_buffer, registers, idle, script = len(places), dict[int, int](), list[int](), []
        for n in numbers:
            for position, id in enumerate(calls[n].results):
                if id >= 0 and id not in freed:
                    self._results.append((id, twins[n], position))
                    continue
                if not idle:
                    idle.append(len(self._registers))
                    self._registers.append(set())
                registers[id] = idle.pop()  # the latest, which may still be in cache
                self._registers[registers[id]].add((twins[n], position))
            pointers = [
                (0, registers[id]) if id in registers else (places.setdefault(id, len(places)), 0)
                for id in calls[n].buffers
            ]
            for k in range(counts[n]):
                script += [1 + len(pointers), places[twins[n], k], 0, *itertools.chain(*pointers)]
            idle += [
                registers[id] for id in (*steps[n].frees, *calls[n].temporaries) if id in registers
            ]
        widest = 1 + max(len(calls[n].buffers) for n in numbers)
        self.script = np.array([sum(counts[n] for n in numbers), widest, *script], np.int64)
        self.buffers: list[Any] = list(places)[first_buffer:]
        self.frees = freed - registers.keys()
        # Of the values whose sizes cannot change, only the largest need be looked at again.
        for values in self._registers:
            fixed = {each for each in values if each[0] not in changing}
            values -= fixed - {max(fixed, key=lambda x: calls[x[0]].extents[x[1]], default=None)}

    def bind(self, calls: Sequence[Kernel]) -> BoundBatch:
        ends = [0]
        for values in self._registers:
            size = max([calls[n].extents[position] for n, position in values])
            ends.append(ends[-1] - (-size // memory.ALIGNMENT) * memory.ALIGNMENT + _GAP)
        jobs = [job for n in self._sources for job in calls[n].jobs]
        results = [(id, calls[n].allocators[position]) for id, n, position in self._results]
        return BoundBatch(self, ends, jobs, results)


class BoundBatch:
    """It is called as a Kernel is."""

    def __init__(self, batch: Batch, ends: list[int], jobs: list[np.ndarray], results: Any) -> None:
        self._script, self._buffers, self._launch = batch.script, batch.buffers, batch_launcher()
        self._offsets, self._arena = np.array(ends, np.int64), memory.scratch(ends[-1])
        self._jobs, self._results = jobs, results

    def spelled_out(self) -> Spelling:
        launch = self._launch, self._script, self._offsets, self._arena, *self._jobs
        return self._results, [launch], self._buffers

    def __call__(self, buffers: list[Any]) -> bool:
        for id, allocate in self._results:
            buffers[id] = allocate()
        arrays = [buffers[id] for id in self._buffers]
        return self._launch(self._script, self._offsets, self._arena(), *self._jobs, *arrays)


def batches_of(
    steps: Sequence[Step],
    calls: Sequence[Any],
    twins: Sequence[int],
    counts: Sequence[int],
    changing: Container[int] = (),
) -> list[Batch | int]:
    """The plan, in order. A number stands for a step that runs by itself."""
    parts: list[Batch | int] = []
    for are_kernels, run in itertools.groupby(range(len(steps)), lambda n: counts[n] > 0):
        while numbers := list(itertools.islice(run, LONGEST if are_kernels else 1)):
            is_alone = len(numbers) == 1
            parts.append(
                numbers[0] if is_alone else Batch(steps, calls, numbers, twins, counts, changing)
            )
    return parts
