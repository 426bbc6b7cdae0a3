"""Moves vectors between memory and registers, where dtypes take another form."""

import math
from typing import NamedTuple, TypeAlias

import numpy as np

from _oars.engine.compiler.ir import Scalar
from _oars.engine.compiler.schedule import BLOCK, Pattern
from _oars.engine.compiler.vectors import VectorBuilder, scalar_type
from _oars.engine.core import dtypes
from _oars.engine.core.dtypes import DType
from _oars.engine.core.lanes import BOOL, F32, I64, U32, Lanes, LaneType
from _oars.engine.vector_math import conversion
from _oars.engine.vector_math.complex import Pair

Value: TypeAlias = Lanes | Pair
U8, U16, F16 = map(np.dtype, ("u1", "u2", "f2"))


class Address(NamedTuple):
    """Of the first lane's element. `stride` and `displacement` count elements."""

    pointer: str
    pattern: Pattern
    stride: Scalar = 0
    displacement: Lanes | None = None  # for each lane, on top of the stride


def parts(value: Value) -> tuple[Lanes, ...]:
    return value.parts if isinstance(value, Pair) else (value,)


def joined(*lanes: Lanes) -> Value:
    return Pair(*lanes) if len(lanes) == 2 else lanes[0]


def stored_type(dtype: DType) -> LaneType:
    return U16 if dtype.is_half else U8 if dtype is dtypes.bool else conversion.lane_type(dtype)


def element_type(dtype: DType) -> str:
    """An LLVM type of the element's size, for address arithmetic."""
    return f"[{dtype.itemsize} x i8]"


def decode(b: VectorBuilder, raw: Lanes, dtype: DType) -> Lanes:
    if dtype is dtypes.bfloat16:
        return (raw.to(U32) << 16).view(F32)
    if dtype is dtypes.float16:
        if b.function.target.converts_float16:
            return raw.view(F16).to(F32)
        return conversion.from_float16_bits(b, raw.to(U32))
    return raw != 0 if dtype is dtypes.bool else raw


def encode(b: VectorBuilder, x: Lanes, dtype: DType) -> Lanes:
    """The stored form of a value that `rounded` has been applied to."""
    if dtype is dtypes.bfloat16:
        return (x.bits >> 16).to(U16)
    if dtype is dtypes.float16:
        if b.function.target.converts_float16:
            return x.to(F16).view(U16)
        return conversion.float16_bits(b, x).to(U16)
    return x.to(U8) if dtype is dtypes.bool else x


def rounded(b: VectorBuilder, x: Value, dtype: DType, from_same_type: bool = False) -> Value:
    """Half types round after each op, fused or not."""
    if isinstance(x, Pair) or not dtype.is_half:
        return x
    if dtype is dtypes.bfloat16:
        # Rounding could carry a NaN's payload away, unless that came from a bfloat16 and is short.
        quiet = x if from_same_type else b.select(x != x, math.nan, x)
        return conversion.round_to_bfloat16(quiet)
    return decode(b, encode(b, x, dtype), dtype)


def load(b: VectorBuilder, address: Address, dtype: DType, mask: Lanes | None) -> Value:
    """Lanes outside `mask` touch no memory."""
    type, width = stored_type(dtype), b.width
    pattern = address.pattern if width > 1 else Pattern.UNIT
    if address.displacement is not None:
        pattern = Pattern.STRIDED
    if pattern is Pattern.UNIFORM and mask is None:
        with b.lanes(1):
            single = load(b, address, dtype, None)
        return joined(*map(b.splat, parts(single)))
    if pattern is Pattern.UNIT and dtype.is_complex and mask is None and _splits_halves(b, type):
        return _load_pairs_by_halves(b, address.pointer, type)
    if pattern is Pattern.UNIT and dtype.is_complex:
        with b.lanes(2 * width):
            both = load_row(b, address.pointer, type, _doubled(b, width, mask))
        return Pair(*(b.shuffle(2 * width, range(part, 2 * width, 2), both) for part in (0, 1)))
    if pattern is Pattern.UNIT:
        return decode(b, load_row(b, address.pointer, type, mask), dtype)
    if pattern is Pattern.EVERY_OTHER and mask is None and not dtype.is_complex:
        # The second load starts one element early, so as not to read past the last lane.
        later = b.function.element(element_type(dtype), address.pointer, width - 1)
        picks = [2 * lane + (2 * lane >= width) for lane in range(width)]
        halves = load_row(b, address.pointer, type, None), load_row(b, later, type, None)
        return decode(b, b.shuffle(width, picks, *halves), dtype)
    if (
        pattern is Pattern.REVERSED
        and mask is None
        and not (dtype.is_complex or b.function.target.is_gpu)
    ):
        last = load_row(
            b, b.function.element(element_type(dtype), address.pointer, 1 - width), type, None
        )
        return decode(b, b.shuffle(width, reversed(range(width)), last), dtype)
    vector, intrinsic = b.vector_type(type), f"llvm.masked.gather.{b.mangled(type)}.v{width}p0"
    lanes = []
    for pointers in _lane_pointers(b, address, dtype):
        name = b.function.call(
            vector, intrinsic, pointers, _mask(b, mask), (vector, "zeroinitializer")
        )
        lanes.append(decode(b, Lanes(b, type, name), dtype))
    return joined(*lanes)


def _splits_halves(b: VectorBuilder, type: LaneType) -> bool:
    return b.function.target.vector_bytes == 32 and b.width * type.itemsize % 32 == 0


def _load_pairs_by_halves(b: VectorBuilder, pointer: str, type: LaneType) -> Pair:
    """AVX2 shuffles cheaply only within each half of a register, so load the halves apart."""
    half, width = 16 // type.itemsize, b.width
    with b.lanes(half):
        starts = range(0, 2 * width, half)
        chunks = [
            load_row(b, b.function.element(scalar_type(type), pointer, n), type) for n in starts
        ]
    sides = []
    for side in (chunks[::2], chunks[1::2]):
        size = half
        while len(side) > 1:
            side = [b.shuffle(size, range(2 * size), *pair) for pair in zip(side[::2], side[1::2])]
            size *= 2
        sides.append(side[0])
    picks = [
        n // half * half + 2 * n % half + width * (n % half >= half // 2) for n in range(width)
    ]
    return Pair(*(b.shuffle(width, [pick + part for pick in picks], *sides) for part in (0, 1)))


def store(b: VectorBuilder, address: Address, dtype: DType, value: Value) -> None:
    type, width, mask = stored_type(dtype), b.width, b.active
    lanes = [encode(b, part, dtype) for part in parts(value)]
    if address.pattern is not Pattern.UNIT and width > 1:
        intrinsic = f"llvm.masked.scatter.{b.mangled(type)}.v{width}p0"
        for part, pointers in zip(lanes, _lane_pointers(b, address, dtype)):
            b.function.call(
                "void", intrinsic, (b.vector_type(type), part.name), pointers, _mask(b, mask)
            )
    elif dtype.is_complex:
        picks = [lane // 2 + lane % 2 * width for lane in range(2 * width)]
        with b.lanes(2 * width, b.count and b.function.integer("mul", b.count, 2)):
            store_row(b, address.pointer, b.shuffle(width, picks, *lanes))
    else:
        store_row(b, address.pointer, lanes[0])


def _alignment(b: VectorBuilder, type: LaneType, count: int = 1) -> int:
    """A GPU needs every access aligned, and its Grid sees to that. A CPU takes any address."""
    return min(count * type.itemsize, 16) if b.function.target.is_gpu else 1


def load_row(b: VectorBuilder, pointer: str, type: LaneType, mask: Lanes | None = None) -> Lanes:
    vector = b.vector_type(type)
    if mask is None:
        return b.emit(type, f"load {vector}, ptr {pointer}, align {_alignment(b, type, b.width)}")
    arguments = (
        (f"ptr align {_alignment(b, type)}", pointer),
        _mask(b, mask),
        (vector, "zeroinitializer"),
    )
    return Lanes(
        b, type, b.function.call(vector, f"llvm.masked.load.{b.mangled(type)}.p0", *arguments)
    )


def store_row(b: VectorBuilder, pointer: str, x: Lanes) -> None:
    """The active lanes, side by side."""
    f, element = b.function, scalar_type(x.type)
    if b.count is None:
        f.do(f"store {b.typed(x)}, ptr {pointer}, align {_alignment(b, x.type, b.width)}")
    elif f.target.masks_stores:
        arguments = (
            (b.vector_type(x.type), x.name),
            (f"ptr align {_alignment(b, x.type)}", pointer),
            _mask(b, b.active),
        )
        f.call("void", f"llvm.masked.store.{b.mangled(x.type)}.p0", *arguments)
    else:  # a piece for each bit of the count
        spilled = f.slot(element, b.width)
        f.store(b.vector_type(x.type), x.name, spilled)
        for size in (1 << bit for bit in reversed(range(b.width.bit_length() - 1))):
            with f.when(f.integer("icmp ne", f.integer("and", b.count, size), 0)):
                start = f.integer("and", b.count, -2 * size)
                with b.lanes(size):
                    piece = load_row(b, f.element(element, spilled, start), x.type)
                    store_row(b, f.element(element, pointer, start), piece)


def _mask(b: VectorBuilder, mask: Lanes | None) -> tuple[str, str]:
    return b.vector_type(BOOL), (b.constant(1, BOOL) if mask is None else mask).name


def _doubled(b: VectorBuilder, width: int, mask: Lanes | None) -> Lanes | None:
    return None if mask is None else b.shuffle(width, [n // 2 for n in range(2 * width)], mask)


def _lane_pointers(b: VectorBuilder, address: Address, dtype: DType) -> list[tuple[str, str]]:
    """A vector of pointers for each part of the element."""
    offsets = b.lane_numbers(I64) * b.spread(address.stride)
    if address.displacement is not None:
        offsets = offsets + address.displacement
    pointers = []
    for part in range(2 if dtype.is_complex else 1):
        start = b.function.element(scalar_type(stored_type(dtype)), address.pointer, part)
        name = b.function.value(
            f"getelementptr {element_type(dtype)}, ptr {start}, {b.typed(offsets)}"
        )
        pointers.append((f"<{b.width} x ptr> align {_alignment(b, stored_type(dtype))}", name))
    return pointers


def prefetch(b: VectorBuilder, pointer: str, level: int = 1) -> None:
    """Into that level of the cache. Any address will do: a prefetch never faults."""
    b.function.call(
        "void", "llvm.prefetch.p0", ("ptr", pointer), ("i32", 0), ("i32", 4 - level), ("i32", 1)
    )


def transpose_block(
    b: VectorBuilder,
    itemsize: int,
    source: str,
    source_stride: Scalar,
    to: str,
    to_stride: Scalar,
    is_far: bool = True,
    half: DType | None = None,
) -> None:
    """Copy a square of BLOCK rows, transposed, by swapping ever larger corners in registers.

    A source of a `half` type is widened to float32.
    """
    type = np.dtype(f"f{itemsize}" if itemsize >= 4 else f"u{itemsize}")
    function = b.function

    read = U16 if half else type

    def row(pointer: str, stride: Scalar, number: int, type: LaneType = type) -> str:
        return function.element(scalar_type(type), pointer, function.integer("mul", stride, number))

    with b.lanes(BLOCK):
        rows = [load_row(b, row(source, source_stride, n, read), read) for n in range(BLOCK)]
        rows = [decode(b, each, half) for each in rows] if half else rows
        for n in range(BLOCK if is_far else 0):
            prefetch(b, row(source, source_stride, n + 2 * BLOCK, read))
        for distance in (1, 2, 4):
            upper = [n + (BLOCK - distance) * bool(n & distance) for n in range(BLOCK)]
            for n in (n for n in range(BLOCK) if not n & distance):
                pair = rows[n], rows[n + distance]
                rows[n] = b.shuffle(BLOCK, upper, *pair)
                rows[n + distance] = b.shuffle(BLOCK, [pick + distance for pick in upper], *pair)
        for n, each in enumerate(rows):
            store_row(b, row(to, to_stride, n), each)
