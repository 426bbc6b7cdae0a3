"""Emits a 3 x 3 convolution by Winograd's F(2 x 2, 3 x 3): 16 products for four pixels, not 36.

A *patch* of 4 x 4 inputs gives a square of 2 x 2 results. A task takes sums and differences of its
patches, multiplies each of the 16 by a matrix of weights that were combined likewise, and adds the
products up again. Padding is read from a row of zeros, so the input needs no padded copy.

Each result still depends on its own window alone, which is not so for larger patches. An infinity
could cancel itself, so on any result that is not finite the kernel gives up.
"""

import itertools
from collections.abc import Sequence
from typing import NamedTuple

from _oars.engine.compiler import memory
from _oars.engine.compiler.ir import Scalar
from _oars.engine.compiler.matmul import CACHE_LINE, SHARES, Tiling, Variant
from _oars.engine.compiler.target import Target
from _oars.engine.core.lanes import Lanes
from _oars.engine.graph.winograd import MOST_CHANNELS, TERMS

MOST_PATCHES = 24  # of a task
MOST_COLUMNS = 256
RESULT_BYTES = 120 << 10  # of a task's totals. Its transformed patches take the rest


class Table(NamedTuple):
    """Follows the Block's, whose rows are patches."""

    channels: Scalar
    batch_stride: Scalar
    height: Scalar
    top: Scalar  # where the first patch starts, which is in the padding if negative
    row_stride: Scalar
    result_height: Scalar
    width: Scalar
    left: Scalar
    column_stride: Scalar
    result_width: Scalar


def _spread(d: Sequence[Lanes], term: int) -> Lanes:
    """One of the four terms of four neighbours."""
    first, second = ((0, 2), (1, 2), (2, 1), (1, 3))[term]
    return d[first] + d[second] if term == 1 else d[first] - d[second]


def _gathered(m: Sequence[Lanes]) -> tuple[Lanes, Lanes]:
    """Two neighbouring results, from four products."""
    return m[0] + (m[1] + m[2]), (m[1] - m[2]) - m[3]


def winograd_ir(variant: Variant, target: Target) -> str:
    return str(_Winograd(variant, target).function)


class _Winograd(Tiling):
    def __init__(self, variant: Variant, target: Target) -> None:
        super().__init__(variant, target)
        f, b, tile = self.function, self.b, self.tile
        self.table = t = Table(*self.read(len(Table._fields)))
        self.terms = f.element("i8", self.totals, RESULT_BYTES)
        self.pitch = f.dot([t.channels, CACHE_LINE // self.type.itemsize], [TERMS, 1])
        self.products = f.slot(self.scalar, (MOST_PATCHES + tile.rows) * TERMS * tile.columns)
        self.zeros = f.slot(self.scalar, MOST_CHANNELS + self.width)
        with b.lanes(self.width):
            with f.loop(0, t.channels, self.width) as c:
                memory.store_row(b, f.element(self.scalar, self.zeros, c), b.constant(0, self.type))
            with f.loop(0, self.rows) as i:
                self._transform_patch(i)
        with f.loop(0, self.columns, tile.columns) as j:
            self._multiply(j)
            with f.loop(0, self.rows) as i, f.loop(0, tile.columns, self.width) as v:
                self._add_up(i, j, v)
        self._finish_squares()
        b.finish()

    def _corner(self, i: Scalar) -> tuple[str, str, str]:
        """The image, and the row and the column of a patch's first result."""
        f, (_, _, down, across) = self.function, self.row_sizes
        patch = f.integer("add", self.row, i)
        line, column = f.integer("udiv", patch, across), f.integer("urem", patch, across)
        image, row = f.integer("udiv", line, down), f.integer("urem", line, down)
        return image, f.integer("mul", row, 2), f.integer("mul", column, 2)

    def _transform_patch(self, i: str) -> None:
        f, b, t = self.function, self.b, self.table
        image, row, column = self._corner(i)
        pixels: dict[tuple[int, int], str] = {}
        for down, across in itertools.product(range(4), repeat=2):
            y, x = f.dot([row, t.top, down], [1] * 3), f.dot([column, t.left, across], [1] * 3)
            inside = f.all([f.integer("icmp ult", y, t.height), f.integer("icmp ult", x, t.width)])
            offset = f.dot([image, y, x], [t.batch_stride, t.row_stride, t.column_stride])
            pixel = f.element(self.scalar, self.left, offset)
            pixels[down, across] = f.value(f"select i1 {inside}, ptr {pixel}, ptr {self.zeros}")
        terms = self.at(self.terms, i, self.pitch)
        with f.loop(0, t.channels, self.width) as start:
            c = f.integer("smin", start, f.integer("sub", t.channels, self.width))
            for down in range(4):  # loading again is cheaper than spilling 16 vectors
                columns = [
                    [
                        memory.load_row(b, f.element(self.scalar, pixels[y, x], c), self.type)
                        for y in range(4)
                    ]
                    for x in range(4)
                ]
                line = [_spread(each, down) for each in columns]
                for across in range(4):
                    to = f.element(self.scalar, self.at(terms, 4 * down + across, t.channels), c)
                    memory.store_row(b, to, _spread(line, across))

    def _multiply(self, j: str) -> None:
        """One panel of columns, for each term."""
        f, t, tile = self.function, self.table, self.tile
        size = f.integer("mul", t.channels, tile.columns)
        panels = self.at(self.right, f.integer("add", self.column, j), f.dot([t.channels], [TERMS]))
        with f.loop(0, TERMS) as term, f.loop(0, self.rows, tile.rows) as i:
            first = self.at(self.at(self.terms, i, self.pitch), term, t.channels)
            starts = [self.at(first, n, self.pitch) for n in range(tile.rows)]
            share = f.integer("urem", f.integer("udiv", i, tile.rows), SHARES)
            ahead = f.dot([size, f.integer("udiv", size, SHARES)], [1, share])
            totals = self.multiply(starts, 1, self.at(panels, term, size), t.channels, ahead)
            to = self.at(self.products, f.dot([i, term], [TERMS, 1]), tile.columns)
            self.keep(totals, to, TERMS * tile.columns, "false")

    def _add_up(self, i: str, j: str, v: str) -> None:
        """The upper pixels of all the squares come first in the totals, and then the lower."""
        f, b, pitch = self.function, self.b, self.blocking.block_columns
        first = f.element(self.scalar, self.at(self.products, i, TERMS * self.tile.columns), v)
        with b.lanes(self.width):
            places = [self.at(first, term, self.tile.columns) for term in range(TERMS)]
            m = [memory.load_row(b, place, self.type) for place in places]
            lines = zip(*(_gathered(m[across::4]) for across in range(4)))
            results = [each for line in lines for each in _gathered(line)]
            for n, result in enumerate(results):
                row = f.dot([i, self.blocking.chunk, n % 2], [2, n // 2, 1])
                to = f.element(
                    self.scalar, self.at(self.totals, row, pitch), f.integer("add", j, v)
                )
                memory.store_row(b, to, result)
            total = (results[0] + results[1]) + (results[2] + results[3])
            b.give_up_if(total - total != 0)

    def _finish_squares(self) -> None:
        f, t, blocking = self.function, self.table, self.blocking
        with f.strides_through(self.rows) as (i, advance):
            image, row, column = self._corner(i)
            patches = self.extent(
                f.integer("udiv", column, 2), f.integer("sub", self.rows, i), self.row_sizes[-1]
            )
            count = self.extent(column, f.integer("mul", patches, 2), t.result_width)
            with f.loop(0, self.extent(row, 2, t.result_height)) as down:
                line = f.dot([image, row, down], [t.result_height, 1, 1])
                first = f.dot([i, down], [2, blocking.chunk])
                totals = self.at(self.totals, first, blocking.block_columns)
                self.finish(totals, f.dot([line, column], [t.result_width, 1]), count)
            advance(patches)
