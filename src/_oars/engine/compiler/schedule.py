"""Binds a Body to sizes and strides: orders and merges its loops, and cuts them into tasks.

The Schedule is the part that machine code depends on, and it holds no sizes. Tasks depend on
sizes alone, never on the thread count, so neither do results.
"""

import enum
import math
from collections.abc import Sequence
from functools import partial
from typing import NamedTuple

from _oars.engine.compiler.body import Body, Read, Role
from _oars.engine.core.shapes import Shape
from _oars.engine.core.symbols import unbranched

TASK_WORK = 1 << 17  # instructions; enough to hide the cost of claiming a task
SHORT_LOOP = 6  # shorter than this, a vector is better laid along another loop
COLUMN_TILE = 1024  # columns whose running totals stay in the first-level cache
MOST_BLOCKS = 64  # that a long reduction is split into
BLOCK = 8  # the side of a square that is transposed in registers
PACKED_ROWS, PACKED_BYTES = 64, 2048  # the tile that a transposed operand is copied into


class Pattern(enum.Enum):
    """How an operand moves from one lane to the next."""

    UNIFORM = 0
    UNIT = 1
    EVERY_OTHER = 2
    STRIDED = 3
    TRANSPOSED = 4  # strided, but contiguous along the next loop out
    REVERSED = 5


class Schedule(NamedTuple):
    """Loops run outermost first, and vectors lie along the last."""

    reduced: tuple[bool, ...]
    patterns: tuple[Pattern, ...]
    split: bool  # each task leaves its own partial result of every reduction
    boxed: bool = False  # an epilogue: its "task" is the address of each loop's start and extent


class Loop(NamedTuple):
    size: int
    reduced: bool
    strides: tuple[int, ...]  # by operand


def pattern_of(stride: int) -> Pattern:
    if stride == -1:
        return Pattern.REVERSED
    return Pattern(int(stride)) if 0 <= stride <= 2 else Pattern.STRIDED


def arrange(
    body: Body, sizes: Shape, reduced: Sequence[int], strides: Sequence[Sequence[int]]
) -> tuple[Schedule, list[Loop], list[int]]:
    """The Schedule, its loops, and how much of each loop one task takes."""
    loops = [Loop(size, n in reduced, by) for n, (size, by) in enumerate(zip(sizes, zip(*strides)))]
    loops = merged(in_memory_order(body, loops)) or [Loop(1, False, (0,) * len(strides))]
    vector = loops[-1]
    if vector.size < SHORT_LOOP:
        vector = next((loop for loop in reversed(loops) if loop.size >= 4 * SHORT_LOOP), vector)
    outer = sorted((loop for loop in loops if loop is not vector), key=lambda loop: loop.reduced)
    patterns = [pattern_of(stride) for stride in vector.strides]
    if not reduced and vector.size >= BLOCK:
        _find_transposed(body, outer, patterns)
    loops = [*outer, vector]
    choose = partial(_tiles, body, [loop.reduced for loop in loops], patterns)
    tiles = list(unbranched(choose, *[loop.size for loop in loops]))
    split = any(loop.reduced and tile < loop.size for loop, tile in zip(loops, tiles))
    return Schedule(tuple(loop.reduced for loop in loops), tuple(patterns), split), loops, tiles


def in_memory_order(body: Body, loops: list[Loop]) -> list[Loop]:
    """Follow an operand that every loop moves: a result if there is one, else an input.

    A reduction that has none, as in a thin matrix product, follows its largest input.
    """
    for role in (Role.STORE, Role.LOAD):
        for operand, (each, _) in enumerate(body.operands):
            if each is role and all(loop.strides[operand] for loop in loops):
                return sorted(loops, key=lambda loop: -abs(loop.strides[operand]))
    loads = [operand for operand, (role, _) in enumerate(body.operands) if role is Role.LOAD]
    if not loads or not any(loop.reduced for loop in loops):
        return loops
    largest = max(loads, key=lambda n: math.prod(loop.size for loop in loops if loop.strides[n]))
    return sorted(loops, key=lambda loop: -abs(loop.strides[largest] or math.inf))


def merged(loops: list[Loop]) -> list[Loop]:
    result: list[Loop] = []
    for loop in loops:
        continued = tuple(stride * loop.size for stride in loop.strides)
        if result and result[-1][1:] == (loop.reduced, continued):
            loop = loop._replace(size=loop.size * result.pop().size)
        result.append(loop)
    return result


def _find_transposed(body: Body, outer: list[Loop], patterns: list[Pattern]) -> None:
    """Mark the strided loads that are contiguous along one outer loop, and move that loop in."""
    candidates = [
        read.operand
        for read in body.instructions
        if isinstance(read, Read)
        and not read.sources
        and body.operands[read.operand][0] is Role.LOAD
        and patterns[read.operand] is Pattern.STRIDED
        and read.dtype.itemsize <= 8
    ]
    for position, loop in enumerate(outer):
        found = [operand for operand in candidates if loop.strides[operand] == 1]
        if found and loop.size >= BLOCK:
            outer.append(outer.pop(position))
            for operand in found[:3]:  # each takes a tile's room in scratch
                patterns[operand] = Pattern.TRANSPOSED
            return


def packed_columns(body: Body, patterns: Sequence[Pattern]) -> int:
    operands = zip(body.operands, patterns)
    widest = max(dtype.itemsize for (_, dtype), each in operands if each is Pattern.TRANSPOSED)
    return PACKED_BYTES // widest


def _tiles(body: Body, are_reduced: list[bool], patterns: list[Pattern], *sizes: int) -> list[int]:
    loops = [Loop(size, reduced, ()) for size, reduced in zip(sizes, are_reduced)]
    budget = max(TASK_WORK // (body.cost + 4), 1024)  # elements
    staged = any(member.stage or member.per_row for member in body.members)
    tiles = [1 if loop.reduced else 0 for loop in loops]
    reduced = [n for n, loop in enumerate(loops) if loop.reduced]
    row = math.prod(loops[n].size for n in reduced)
    if Pattern.TRANSPOSED in patterns:
        tiles[-2:] = PACKED_ROWS, packed_columns(body, patterns)
    elif reduced and not loops[-1].reduced:
        tiles[-1] = _even(loops[-1].size, 64 if staged and row > 32 else COLUMN_TILE)
    kept_tasks = math.prod(-(-loop.size // (tile or 1)) for loop, tile in zip(loops, tiles)) // row
    blocks = 1
    if reduced and not staged and kept_tasks < MOST_BLOCKS // 4:
        columns = 1 if loops[-1].reduced else min(tiles[-1], loops[-1].size)
        # A block must be long beside the partial results that it leaves.
        blocks = min(MOST_BLOCKS // kept_tasks, row * columns // budget, row // 128)
    for n in reduced:
        parts = max(min(blocks, loops[n].size), 1)
        tiles[n] = _even(loops[n].size, -(-loops[n].size // parts), n == len(loops) - 1)
        blocks //= parts
    # Short loops are taken whole; the others share the budget, innermost first.
    room = budget // math.prod(min(tile or 1, loop.size) for loop, tile in zip(loops, tiles))
    free = [n for n, tile in enumerate(tiles) if not tile]
    for n in sorted(free, key=lambda n: (loops[n].size >= SHORT_LOOP, -n)):
        size = loops[n].size
        tiles[n] = size if size < SHORT_LOOP else _even(size, max(room, 1), n == len(loops) - 1)
        room //= min(tiles[n], size)
    return tiles


def _even(size: int, most: int, whole_vectors: bool = True) -> int:
    """A tile near `most` that leaves no sliver at the end."""
    tile = -(-size // -(-size // most))
    return -(-tile // 64) * 64 if whole_vectors else tile
