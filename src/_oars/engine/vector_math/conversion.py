"""Casts. In registers, half types are float32 values that have been rounded to fit."""

from typing import Any

import numpy as np

from _oars.engine.core import dtypes
from _oars.engine.core.dtypes import DType
from _oars.engine.core.lanes import BOOL, F32, F64, I32, I64, U32, Builder, Lanes, LaneType
from _oars.engine.vector_math.complex import Pair


def lane_type(dtype: DType) -> LaneType:
    """The type of a value, or of each part of a complex value, in registers."""
    if dtype in dtypes.FLOAT8S:  # kernels only ever move these
        return np.dtype(np.uint8)
    return F32 if dtype.is_half else dtype.real.numpy


def cast(b: Builder, x: Any, dtype: DType) -> Lanes | Pair:
    type = lane_type(dtype)
    if isinstance(x, Pair):
        if dtype is dtypes.bool:
            return (x.real != 0) | (x.imag != 0)
        return x.to(type) if dtype.is_complex else cast(b, x.real, dtype)
    if dtype.is_complex:
        return Pair(x.to(type), b.constant(0.0, type))
    if type == BOOL:
        return x != 0
    if x.is_float and dtype.is_integer:
        return _truncate(b, x, I64 if type == I64 else I32).to(type)
    if x.type == F64 and dtype is dtypes.float16:
        return _round_to_odd(b, x)
    return x.to(type)


def _truncate(b: Builder, x: Lanes, type: LaneType) -> Lanes:
    """NaN and values out of range give the lowest integer, as x86 has it."""
    lowest = float(np.iinfo(type).min)
    return b.select(abs(x) < -lowest, x, lowest).to(type)


def _round_to_odd(b: Builder, x: Lanes) -> Lanes:
    """To float32 in the way that makes a second rounding, to a narrower type, harmless."""
    narrow = x.to(F32)
    back = narrow.to(F64)
    bits = narrow.bits - (abs(back) > abs(x)).to(U32)
    return (bits | (back != x).to(U32)).view(F32)


def round_to_bfloat16(x: Lanes) -> Lanes:
    """To nearest, ties to even."""
    bits = x.bits
    return ((bits + 0x7FFF + ((bits >> 16) & 1)) & 0xFFFF0000).view(F32)


def float16_bits(b: Builder, x: Lanes) -> Lanes:
    """For targets with no instruction for it."""
    size = abs(x)
    normal = (size.bits + (0xFFF - (112 << 23)) + ((size.bits >> 13) & 1)) >> 13
    subnormal = (size + 0.5).bits - (126 << 23)  # the addition does the rounding
    bits = b.select(size < 2.0**-14, subnormal, normal)
    bits = b.select(x != x, 0x7E00, b.select(size >= 65536.0, 0x7C00, bits))
    return bits | ((x.bits >> 16) & 0x8000)


def from_float16_bits(b: Builder, bits: Lanes) -> Lanes:
    moved = (bits & 0x7FFF) << 13
    size = b.select(moved >= 0x7C00 << 13, moved | 0x7F800000, (moved.view(F32) * 2.0**112).bits)
    return (size | ((bits & 0x8000) << 16)).view(F32)
