"""A product or a convolution, and its epilogue, bound to sizes and ready to launch."""

import functools
import math
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from _oars.engine.compiler import blocks, depthwise, matmul, winograd
from _oars.engine.compiler.blocks import AXES, Blocking
from _oars.engine.compiler.body import Body, Operand, Role
from _oars.engine.compiler.contractions import Axis, Part, joined, parts_of
from _oars.engine.compiler.llvm import Code
from _oars.engine.compiler.loops import kernel_ir, loop_table
from _oars.engine.compiler.schedule import BLOCK, Loop, Pattern, Schedule, merged, pattern_of
from _oars.engine.compiler.target import Target, host
from _oars.engine.core.symbols import unbranched
from _oars.engine.core.threads import thread_count
from _oars.engine.devices.cpu.kernels import Kernel, compiled_loops, layout_of
from _oars.engine.graph.graph import Node
from _oars.engine.graph.products import by_winograd, is_depthwise, is_in_pairs
from _oars.engine.graph.winograd import TERMS
from _oars.engine.vector_math.conversion import lane_type

TASK_PRODUCTS = 1 << 18  # multiplications; less is not worth another thread
CHUNK_BYTES = 16 << 10  # with the epilogue's operands, it stays in the first-level cache
NEAR_BYTES = 256  # rows no further apart than this use the cache well enough to need no packing


@functools.cache
def _compiled(source: Callable[[Any, Target], str], variant: Any, target: Target) -> Code:
    return Code(source(variant, target), "kernel")


def _even(size: int, most: int, grain: int) -> int:
    """Equal parts of at most `most`, in whole grains."""
    grains = -(-size // grain)
    return -(-grains // -(-grains // max(most // grain, 1))) * grain


def _size(axes: Sequence[Axis]) -> int:
    return math.prod(axis.size for axis in axes)


def _fixed_rank(axes: Sequence[Axis]) -> list[tuple[Any, ...]]:
    """The sizes, the left strides and the right strides, of exactly AXES axes."""
    return list(zip(*[Axis(1)] * (AXES - len(axes)), *axes))[:3]


class _Epilogue:
    """The loops of a Body over a Part's result: its batch and rows, and then its columns."""

    def __init__(
        self,
        body: Body,
        bound: Sequence[tuple[int, Sequence[int]]],
        dims: Sequence[int],
        part: Part,
    ) -> None:
        self.offsets, strides = map(list, zip(*bound))
        by_loop, still = zip(*strides), (0,) * len(bound)
        by_axis = [still if size == 1 else next(by_loop) for size in dims]
        for start, steps in zip(part.starts, by_axis):
            for n, (role, dtype) in enumerate(body.operands[1:] if start else ()):
                self.offsets[n] += (
                    start * steps[n] * (1 if role is Role.POSITION else dtype.itemsize)
                )

        def loop(axis: Axis) -> Loop:
            steps = by_axis[axis.along or 0]
            return Loop(
                axis.size, False, steps if axis.step == 1 else tuple(n * axis.step for n in steps)
            )

        rows = [loop(axis) for axis in (*part.batch, *part.rows) if axis.size != 1]
        *self.outer, self.run = merged(rows) or [Loop(1, False, still)]
        self.columns = loop(part.columns)
        stores = [n for n, (role, _) in enumerate(body.operands[1:]) if role is Role.STORE]
        self.turned = self.run.size >= BLOCK // 2 and (
            self.columns.size < BLOCK // 2 or all(self.run.strides[n] == 1 for n in stores)
        )
        vector = self.run if self.turned else self.columns
        patterns = (Pattern.UNIT, *map(pattern_of, vector.strides))
        self.schedule = Schedule((False,) * (len(self.outer) + 2), patterns, False, boxed=True)

    def table(self, chunk: int, block_columns: int) -> list[int]:
        last = (self.columns, self.run) if self.turned else (self.run, self.columns)
        loops = [*self.outer, *last]
        pitch = blocks.turned_pitch(chunk) if self.turned else block_columns
        operands = zip(self.offsets, zip(*[loop.strides for loop in loops]))
        sizes = [loop.size for loop in loops]
        return loop_table(sizes, sizes, [(0, [0] * len(self.outer) + [pitch, 1]), *operands])


class _Main(NamedTuple):
    """The summing half of a launch. `widest` and `tallest` bound a task's block, in bytes."""

    source: Callable[[Any, Target], str]
    variant: Any
    tile: matmul.Tile
    rows: Sequence[Axis]
    table: Sequence[Any]
    widest: int
    several_slabs: bool = False
    packs: bool = False
    chunk: int | None = None


def _matrix_product(part: Part, product: Node) -> _Main:
    dtype, columns = product.dtype, part.columns
    itemsize, tile = lane_type(dtype).itemsize, matmul.tile_for(columns.size, dtype, host())
    rows, depth, batch = joined(part.rows), _size(part.depth), part.batch
    axes = joined(part.depth) if depth else []
    left = None
    is_transposed = len(rows) == len(axes) == 1 and rows[0].left == 1
    if is_transposed and (dtype.is_half or abs(axes[0].left) * itemsize > NEAR_BYTES):
        left = Pattern.TRANSPOSED
    elif dtype.is_half:
        left = Pattern.UNIT if axes and axes[0].left == 1 else Pattern.STRIDED

    own = joined([Axis(axis.size, 0, axis.right) for axis in axes])
    column_stride, depth_stride = columns.right, own[0].right if len(own) == 1 else 0
    right: Pattern | None = Pattern.TRANSPOSED if depth_stride == 1 else Pattern.STRIDED
    if streams := len(product.inputs) > 2:
        right, column_stride, depth_stride = None, depth, tile.columns
        group = product.inputs[2].strides[0]
        batch = [axis._replace(right=group if axis.right else 0) for axis in batch]
    elif columns.right == 1:
        is_near = depth_stride == columns.size <= NEAR_BYTES // itemsize
        is_near &= columns.size % tile.columns == 0
        right = None if is_near and not dtype.is_half else Pattern.UNIT

    slab = unbranched(_even, depth or 1, matmul.SLAB_BYTES // itemsize, matmul.UNROLL)
    batch = joined(batch)
    head = matmul.Table(depth, slab, column_stride, len(batch))
    table = [*head, *(n for each in _fixed_rank(axes) for n in each)]
    table += [n for axis in reversed(batch) for n in axis[:3]]
    widest = matmul.PANEL_BYTES // slab // (2 if streams and depth > slab else 1)
    step = tile.columns if right else int(depth_stride)
    variant = matmul.Variant(dtype, left, right, tile, step, streams, is_in_pairs(product))
    return _Main(
        matmul.matmul_ir,
        variant,
        tile,
        rows,
        table,
        widest,
        depth > slab,
        bool(right),
        left and matmul.PACKED_CHUNK,
    )


def _depthwise(part: Part, product: Node) -> _Main:
    x = product.inputs[0]
    sweeps = [
        depthwise.Sweep(size, on.first, on.step, on.taps, on.move, stride, taps.right)
        for on, size, stride, taps in zip(part.windows, x.dims[2:], x.strides[2:], part.depth[1:])
    ]
    sweeps[:0] = [depthwise.Sweep(1, 0, 0, 1, 0, 0, 0)] * (depthwise.SPATIAL - len(sweeps))
    rows = [part.rows[0], *[Axis(1)] * (AXES - len(part.rows)), *part.rows[1:]]
    variant = depthwise.variant_for(x.dtype, sweeps[-1])
    table, tile = [n for each in sweeps for n in each], depthwise.depthwise_tile(variant, host())
    pixel_bytes = x.dims[1] * x.dtype.itemsize * math.prod(on.taps for on in part.windows[:-1])
    most = max(depthwise.BAND_BYTES // (max(pixel_bytes, 1) * variant.step), 2 * tile.rows)
    table.append(unbranched(_even, rows[-1].size, most, tile.rows))
    return _Main(depthwise.depthwise_ir, variant, tile, rows, table, depthwise.MOST_COLUMN_BYTES)


def _winograd(part: Part, product: Node) -> _Main:
    x, (images, *pixels) = product.inputs[0], part.rows
    tile = matmul.tile_for(part.columns.size, x.dtype, host())
    table = [x.dims[1], images.left]
    for size, stride, window in zip(x.dims[2:], x.strides[2:], part.windows):
        table += size, window.first, stride, window.results
    patches = [images, *(Axis(-(-each.size // 2)) for each in pixels)]
    variant = matmul.Variant(x.dtype, None, None, tile, tile.columns, streams=True)
    return _Main(winograd.winograd_ir, variant, tile, patches, table, 0)


def _patch_blocks(
    patches: int, columns: int, channels: int, *, tile: matmul.Tile
) -> tuple[int, int, int]:
    """As `_blocks`, for Winograd's kernel. A chunk is the upper or the lower pixels of a task."""
    patch_bytes = 4 * TERMS * channels + matmul.CACHE_LINE
    most = min((blocks.TOTAL_BYTES - winograd.RESULT_BYTES) // patch_bytes, winograd.MOST_PATCHES)
    block_rows, block_columns = (
        _even(patches, most, tile.rows),
        _even(columns, winograd.MOST_COLUMNS, tile.columns),
    )
    row_blocks, threads = -(-patches // block_rows), thread_count()
    while (tasks := row_blocks * -(-columns // block_columns)) % threads and tasks < 4 * threads:
        if block_columns <= 4 * tile.columns:  # each block of columns transforms its patches again
            break
        block_columns = _even(columns, block_columns - tile.columns, tile.columns)
    return block_rows, block_columns, 2 * block_rows


def _blocks(
    batches: int,
    rows: int,
    columns: int,
    depth: int,
    widest: int,
    *,
    main: _Main,
    itemsize: int,
    turned: bool,
) -> tuple[int, int, int]:
    """A task's rows and columns, and the rows of a chunk. None of them bears on rounding."""
    tile = main.tile
    widest = min(widest, 512 if turned else 4096) // itemsize
    block_columns = _even(columns, widest, tile.columns)
    tallest = rows + tile.rows
    if main.several_slabs:
        tallest = blocks.TOTAL_BYTES // (block_columns * itemsize) - blocks.MARGIN
        tallest = tallest if main.packs else min(tallest, blocks.MOST_CHUNK)
    block_rows, threads = _even(rows, tallest, tile.rows), thread_count()
    work = batches * rows * columns * (depth + BLOCK)
    wanted = min((4 if main.packs else 8) * threads if threads > 1 else 1, work // TASK_PRODUCTS)
    while (tasks := batches * -(-rows // block_rows) * -(-columns // block_columns)) < wanted or (
        tasks % threads and tasks < 2 * wanted
    ):
        # Each block of rows reads, and perhaps packs, the right matrix again.
        is_short = block_rows < (32 if main.packs else 8) * tile.rows
        if block_columns > tile.columns and (
            is_short or (main.packs and block_columns > 4 * tile.columns)
        ):
            block_columns = _even(columns, block_columns - tile.columns, tile.columns)
        elif block_rows > 2 * tile.rows:
            block_rows = _even(rows, block_rows - tile.rows, tile.rows)
        else:
            break
    chunk = blocks.MOST_CHUNK if turned else CHUNK_BYTES // (block_columns * itemsize)
    chunk = main.chunk or min(max(chunk, tile.rows), blocks.MOST_CHUNK)
    return block_rows, block_columns, _even(block_rows, chunk, tile.rows)


class ProductKernel(Kernel):
    """The Body is the epilogue. Its first operand is the product."""

    def __init__(
        self, body: Body, operands: Sequence[Operand], nodes: Sequence[Node], product: Node
    ) -> None:
        self.body = body
        left, right = product.inputs[0], product.inputs[-1]
        addresses = [o for o in operands[1:] if o.role in (Role.LOAD, Role.STORE)]
        buffers = [left.root.id, right.root.id, *(nodes[o.node].root.id for o in addresses)]
        stored = [nodes[operand.node] for operand in addresses if operand.role is Role.STORE]
        super().__init__(buffers, {node.id: layout_of(node) for node in stored})
        loops = sum(size != 1 for size in product.dims)
        bound = [operand.bind(nodes, loops) for operand in operands[1:]]
        self._launches: list[tuple[Callable[[Any, Target], str], Any, Schedule]] = []
        for part in parts_of(product):
            if is_depthwise(product):  # the groups are the columns
                part = part._replace(batch=(), columns=part.batch[0], left_offset=0)
                main = _depthwise(part, product)
            elif product.primitive is by_winograd:
                part = part._replace(left_offset=0)
                main = _winograd(part, product)
            else:
                main = _matrix_product(part, product)
            self._add(main, part, _Epilogue(body, bound, product.dims, part), left, right)

    def _add(self, main: _Main, part: Part, epilogue: _Epilogue, left: Node, right: Node) -> None:
        itemsize, rows, columns = left.dtype.itemsize, _size(main.rows), part.columns.size
        lane_size = lane_type(left.dtype).itemsize
        if main.source is winograd.winograd_ir:
            choose, given = (
                functools.partial(_patch_blocks, tile=main.tile),
                [rows, columns, left.dims[1]],
            )
        else:
            choose = functools.partial(
                _blocks, main=main, itemsize=lane_size, turned=epilogue.turned
            )
            given = [_size(part.batch), rows, columns, _size(part.depth), main.widest]
        block_rows, block_columns, chunk = unbranched(choose, *given)
        sizes, strides, _ = _fixed_rank(main.rows)
        blocking = Blocking(
            epilogue=0,
            epilogue_buffers=len(self.buffers) - 1,
            epilogue_table=len(Blocking._fields) + 2 * AXES + len(main.table),
            epilogue_rank=len(epilogue.schedule.reduced),
            turned=epilogue.turned,
            rows=rows,
            columns=columns,
            block_rows=block_rows,
            block_columns=block_columns,
            chunk=chunk,
            left_offset=left.offset + part.left_offset * itemsize,
            right_offset=right.offset + part.right_offset * itemsize,
        )
        tasks = _size(part.batch) * -(-rows // block_rows) * -(-columns // block_columns)
        table = [*blocking, *sizes, *strides, *main.table, *epilogue.table(chunk, block_columns)]
        self._launches.append((main.source, main.variant, epilogue.schedule))
        self.tables.append([0, tasks, *table])

    def sources(self, target: Target) -> list[str]:
        source, variant, schedule = self._launches[0]
        if isinstance(variant, matmul.Variant) and target != host():
            variant = variant._replace(tile=matmul.tile_for(1 << 12, variant.dtype, target))
        return [source(variant, target), kernel_ir(self.body, schedule, target)]

    def codes(self) -> list[Code]:
        """The product and its epilogue, for each table in turn."""
        return [
            code
            for source, variant, schedule in self._launches
            for code in (
                _compiled(source, variant, host()),
                compiled_loops(self.body, schedule, host()),
            )
        ]

    def link(self) -> None:
        self._codes = codes = self.codes()
        for table, product, epilogue in zip(self.tables, codes[::2], codes[1::2]):
            table[0], table[2] = product.address, epilogue.address
