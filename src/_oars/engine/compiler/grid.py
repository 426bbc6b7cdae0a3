"""Binds a Body to a GPU's grid: which threads share a row, and how many elements each takes.

As on the CPU, the Grid is all that machine code depends on, and it holds no sizes.
"""

import math
from collections.abc import Sequence
from typing import NamedTuple

from _oars.engine.compiler.body import Body, Read, Role
from _oars.engine.compiler.schedule import Loop, Pattern, in_memory_order, merged
from _oars.engine.core.shapes import Shape

WARP, WARPS = 32, 8  # the threads of a block
ACCESS_BYTES = 16  # the widest load or store
MOST_LANES = 8
BUSY_BLOCKS = 1024  # enough to fill a large GPU
MOST_PARTS = 1024  # that a long reduction is split into
_ADDRESSES = (Role.LOAD, Role.STORE)


class Grid(NamedTuple):
    """An *item* is one vector of the kept loops. A *team* of threads shares its reduced ones."""

    kept: int  # how many loops
    reduced: int
    along_row: bool  # whether vectors lie along the last reduced loop, rather than the last kept
    lanes_share: bool  # whether a warp's threads are in one team
    warps_share: bool  # and those in the same place of each warp
    width: int
    patterns: tuple[Pattern, ...]
    ragged: bool  # the one loop may end within a vector
    split: bool  # each of the grid's rows of blocks leaves its own partial result

    @property
    def team(self) -> int:
        return (WARP if self.lanes_share else 1) * (WARPS if self.warps_share else 1)


class Launch(NamedTuple):
    """`table` has the counts, the loops' sizes, and each operand's strides."""

    grid: Grid
    blocks: int
    parts: int
    table: list[int]


def arrange_grid(
    body: Body, sizes: Shape, reduced: Sequence[int], bound: Sequence[tuple[int, Sequence[int]]]
) -> Launch:
    """`bound` has each operand's offset and strides. Each buffer must start on a wide access."""
    offsets, strides = zip(*bound)
    loops = [Loop(size, n in reduced, by) for n, (size, by) in enumerate(zip(sizes, zip(*strides)))]
    *outer, inner = merged(in_memory_order(body, loops)) or [Loop(1, False, (0,) * len(bound))]
    may_be_ragged = not outer and not reduced
    width = _width(body, inner, may_be_ragged)
    patterns = _patterns(body, offsets, outer, inner, width)
    vectors = Loop(-(-inner.size // width), inner.reduced, tuple(n * width for n in inner.strides))
    kept, folded = ([x for x in (*outer, vectors) if x.reduced is which] for which in (False, True))
    items, steps = (math.prod(loop.size for loop in each) for each in (kept, folded))

    lanes_share = steps >= WARP // 2 and (inner.reduced or items < WARP // 4)
    alone = items // (WARPS if lanes_share else WARP * WARPS)  # blocks, if warps do not share
    warps_share = steps >= 4 * WARPS * (WARP if lanes_share else 1) and (
        alone < BUSY_BLOCKS or inner.reduced
    )
    team = (WARP if lanes_share else 1) * (WARPS if warps_share else 1)
    blocks, parts = -(-items * team // (WARP * WARPS)), 1
    if not any(member.stage or member.per_row for member in body.members):
        parts = max(min(BUSY_BLOCKS // blocks, steps // (8 * team), MOST_PARTS), 1)
    ragged = may_be_ragged and width > 1
    shape = len(kept), len(folded), inner.reduced, lanes_share, warps_share, width
    table = [items, steps, inner.size, *(loop.size for loop in kept + folded)]
    table += [n for each in zip(inner.strides, *(x.strides for x in kept + folded)) for n in each]
    return Launch(Grid(*shape, patterns, ragged, parts > 1), blocks, parts, table)


def _width(body: Body, inner: Loop, may_be_ragged: bool) -> int:
    if any(isinstance(x, Read) and x.displacement is not None for x in body.instructions):
        return 1  # nothing is known of a gathered address
    operands = zip(body.operands, inner.strides)
    moving = [dtype.itemsize for (role, dtype), by in operands if role in _ADDRESSES and by == 1]
    width = min(ACCESS_BYTES // max(moving, default=ACCESS_BYTES), MOST_LANES)
    return width if may_be_ragged else math.gcd(width, inner.size)


def _patterns(
    body: Body, offsets: Sequence[int], outer: Sequence[Loop], inner: Loop, width: int
) -> tuple[Pattern, ...]:
    """Elements that lie side by side are one access only if every vector of them is aligned."""
    patterns = []
    for n, (role, dtype) in enumerate(body.operands):
        starts = [offsets[n] // dtype.itemsize, *(loop.strides[n] for loop in outer)]
        is_aligned = role not in _ADDRESSES or not any(start % width for start in starts)
        by = inner.strides[n]
        patterns.append(Pattern(by) if by == 0 or (by == 1 and is_aligned) else Pattern.STRIDED)
    return tuple(patterns)
