"""A matrix product and its epilogue, bound to sizes and ready to launch."""

import functools
import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from oars.engine.compiler import matmul
from oars.engine.compiler.body import Body, Operand, Role
from oars.engine.compiler.llvm import Code
from oars.engine.compiler.loops import kernel_ir, loop_table
from oars.engine.compiler.schedule import Loop, Pattern, Schedule, merged, pattern_of
from oars.engine.compiler.target import Target, host
from oars.engine.core.dtypes import DType
from oars.engine.devices.cpu.kernels import compiled_loops
from oars.engine.devices.cpu.memory import empty
from oars.engine.devices.cpu.threads import launcher, thread_count
from oars.engine.graph.graph import Node
from oars.engine.vector_math.conversion import lane_type

TASK_PRODUCTS = 1 << 19  # multiplications; less is not worth another thread


@functools.cache
def _compiled(variant: matmul.Variant, target: Target) -> Code:
    return Code(matmul.matmul_ir(variant, target), "kernel")


def _layout(matrix: Node) -> Pattern:
    if matrix.strides[-1] == 1:
        return Pattern.UNIT
    return Pattern.TRANSPOSED if matrix.strides[-2] == 1 else Pattern.STRIDED


def _batch_strides(matrix: Node, rank: int) -> list[int]:
    own = [0 if size == 1 else stride for size, stride in zip(matrix.dims[:-2], matrix.strides)]
    return [0] * (rank - len(own)) + own


def _even(size: int, most: int, grain: int) -> int:
    """Equal parts of at most `most`, in whole grains."""
    grains = -(-size // grain)
    return -(-grains // -(-grains // max(most // grain, 1))) * grain


def _blocks(
    batches: int, rows: int, columns: int, depth: int, dtype: DType
) -> tuple[int, int, int]:
    """A task's rows and columns, and the slab. Only the slab bears on rounding."""
    itemsize, tile = lane_type(dtype).itemsize, matmul.tile_columns(dtype, host())
    slab = _even(depth, matmul.SLAB * 4 // itemsize, matmul.UNROLL)
    widest = min(matmul.PANEL_BYTES // (slab * itemsize), 4096 // itemsize)
    block_columns = _even(columns, widest, tile)
    tallest = matmul.TOTAL_BYTES // (block_columns * itemsize) if depth > slab else rows + 5
    block_rows = _even(rows, tallest, matmul.STRIP)
    threads = thread_count()
    wanted = min(
        4 * threads if threads > 1 else 1, batches * rows * columns * depth // TASK_PRODUCTS
    )
    while batches * -(-rows // block_rows) * -(-columns // block_columns) < wanted:
        # Each block of rows packs the panels again, so columns are the cheaper to divide.
        if block_columns > tile and (block_columns > 4 * tile or block_rows < 32 * matmul.STRIP):
            block_columns = _even(columns, block_columns // 2 + tile // 2, tile)
        elif block_rows > 4 * matmul.STRIP:
            block_rows = _even(rows, block_rows // 2 + matmul.STRIP, matmul.STRIP)
        else:
            break
    return block_rows, block_columns, slab


class ProductKernel:
    """The Body is the epilogue. Its first operand is the product."""

    def __init__(
        self, body: Body, operands: Sequence[Operand], nodes: Sequence[Node], product: Node
    ) -> None:
        left, right = product.inputs
        *batch, rows, columns = product.dims
        sizes = [size for size in product.dims if size != 1]
        offsets, strides = zip(*[operand.bind(nodes, len(sizes)) for operand in operands[1:]])
        own = zip(batch, _batch_strides(left, len(batch)), _batch_strides(right, len(batch)))
        factors = [(a, b) for size, a, b in own if size != 1] + [(left.strides[-2], 0), (0, 0)]
        loops = [Loop(n, False, (*by, *pair)) for n, by, pair in zip(sizes, zip(*strides), factors)]
        # A stack of matrices times one matrix merges into a single tall product.
        *outer, tall, wide = [*merged(loops[:-1]), loops[-1]]
        rows, depth, batches = tall.size, left.dims[-1], math.prod(loop.size for loop in outer)
        block_rows, block_columns, slab = _blocks(batches, rows, columns, depth, product.dtype)

        self.body = body
        self.variant = matmul.Variant(product.dtype, _layout(left), _layout(right), len(outer))
        patterns = (Pattern.UNIT, *map(pattern_of, wide.strides[:-2]))
        self.schedule = Schedule((False,) * (len(outer) + 2), patterns, False)
        addresses = [o for o in operands if o.role in (Role.LOAD, Role.STORE)]
        self._buffers = [left.root.id, right.root.id, left.root.id]  # the third is a placeholder
        self._buffers += [nodes[operand.node].root.id for operand in addresses[1:]]
        stored = (nodes[operand.node] for operand in addresses if operand.role is Role.STORE)
        self._results = [(node.id, node.dims, node.dtype.numpy) for node in stored]

        table: list[Any] = list(
            matmul.Table(
                *(0, len(addresses), rows, columns, depth, block_rows, block_columns, slab),
                *(left.offset, *left.strides[-2:], right.offset, *right.strides[-2:]),
            )
        )
        table += [n for loop in reversed(outer) for n in (loop.size, *loop.strides[-2:])]
        loops = [*outer, tall, wide]
        bound = [
            (0, [0] * len(outer) + [block_columns, 1]),
            *zip(offsets, zip(*[loop.strides for loop in loops])),
        ]
        tiles = [1] * len(outer) + [matmul.STRIP, block_columns]
        table += loop_table([loop.size for loop in loops], tiles, bound)
        tasks = batches * -(-rows // block_rows) * -(-columns // block_columns)
        self._job = np.array([0, tasks, *table], np.int64)

    def sources(self, target: Target) -> list[str]:
        return [matmul.matmul_ir(self.variant, target), kernel_ir(self.body, self.schedule, target)]

    def load(self) -> None:
        self._code = (
            _compiled(self.variant, host()),
            compiled_loops(self.body, self.schedule, host()),
        )
        self._job[0], self._job[2] = (code.address for code in self._code)
        self._launch = launcher()

    def __call__(self, buffers: list[Any]) -> bool:
        for id, dims, dtype in self._results:
            buffers[id] = empty(dims, dtype)
        return self._launch(self._job, *[buffers[id] for id in self._buffers])
