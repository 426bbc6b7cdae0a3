"""Weights in 8 or 4 bits, laid out as Paddle's are, so that checkpoints pass both ways.

A weight is [depth, columns], and is stored as its *levels*, plus half their range. In the usual
layout, for GPUs from sm_75 on, a 16-bit word holds `fields` levels of one column, 8 apart in depth.
A *tile* of 128 bytes holds 64 levels of each of `fields` neighbouring columns, and those columns'
tiles follow one another. For sm_70, a word holds levels of one row, 2 columns apart.
"""

from __future__ import annotations

import math
from typing import Any

from _oars.engine import prims
from _oars.engine.core import dtypes
from _oars.engine.core.context import sizes_are_known
from _oars.engine.core.dim import surely
from _oars.engine.core.dtypes import DTypeLike
from _oars.engine.core.primitive import Spec
from _oars.engine.core.tensor import Tensor
from _oars.engine.graph.composites import Composite
from _oars.engine.runtime.ops import op
from _oars.ops import matmul, where
from _oars.ops.arguments import as_working, require

TILE = 64
_BITS = {"weight_only_int8": 8, "weight_only_int4": 4, "llm.int8": 8}
_VOLTA = 70
_MOST_ROWS = 16  # beyond which it pays to widen the weight once, for the tiles of a matrix product


def default_arch() -> int:
    """What Paddle gives where there is no GPU. It stands for the usual layout."""
    return 0


def _bits_of(algo: str) -> int:
    if algo not in _BITS:
        raise ValueError(f"algo must be one of {list(_BITS)}, got {algo!r}")
    return _BITS[algo]


def _group_of(group_size: int, depth: int) -> int:
    if group_size not in (-1, 64, 128):
        raise AssertionError(f"group_size must be -1, 64 or 128, got {group_size}")
    return depth if group_size == -1 else group_size


def _check_tiles(depth: int, columns: int, bits: int) -> None:
    if depth % TILE or columns % (32 // bits):
        needed = f"multiples of {TILE} and {32 // bits}"
        raise ValueError(f"the weight's sizes must be {needed}, got {depth} and {columns}")


def _sizes(weight: Tensor, bits: int) -> tuple[int, int]:
    """The depth and the columns."""
    if weight.dtype is not dtypes.int8 or weight.ndim != 2:
        found = f"{weight.dtype.label} of shape {list(weight.dims)}"
        raise ValueError(f"the weight must be an int8 matrix from weight_quantize, got {found}")
    return weight.dims[1], weight.dims[0] * 8 // bits


def _as_scales(scale: Any, depth: int, columns: int, group_size: int) -> Tensor:
    """With a row for each tile, or one for all."""
    groups = 1 if group_size == -1 else -(-depth // _group_of(group_size, depth))
    if not isinstance(scale, Tensor) or math.prod(scale.dims) != groups * columns:
        found = list(scale.dims) if isinstance(scale, Tensor) else scale
        raise ValueError(f"the scale must have {groups} by {columns} elements, got {found}")
    scale = require(scale, dtypes.FLOATS).reshape([groups, columns])
    return scale.repeat_interleave(2, 0)[: depth // TILE] if group_size == 2 * TILE else scale


def _rounded(x: Tensor, limit: int) -> Tensor:
    """To a level; halves go away from zero. An all-zero column gives 0 / 0, and gets zeros."""
    return where(x != x, 0, prims.sign(x) * prims.floor(abs(x) + 0.5)).clip(-limit, limit)


def _packed(levels: Tensor, bits: int, arch: int | None) -> Tensor:
    (depth, columns), fields = levels.dims, 16 // bits
    _check_tiles(depth, columns, bits)
    levels = prims.cast(levels, dtypes.int32) + (1 << bits - 1)
    if arch == _VOLTA:
        levels = levels.reshape([-1, fields, 2]).transpose([0, 2, 1])
    else:
        levels = levels.reshape([depth // TILE, 8 // fields, fields, 8, columns // fields, fields])
        levels = levels.transpose([4, 0, 5, 1, 3, 2])
    levels = levels.reshape([columns * bits // 8, depth, 8 // bits])
    whole = levels[..., 0] if bits == 8 else levels[..., 0] | levels[..., 1] << 4
    return prims.cast(whole, dtypes.int8)


def _levels(parts: Tensor, bits: int) -> Tensor:
    """Of bytes, in float32, with an axis before the last for the parts of a byte."""
    shifts = prims.cast(prims.iota(size=8 // bits), dtypes.int32).unsqueeze(-1) * bits
    fields = prims.cast(parts, dtypes.int32).unsqueeze(-2) >> shifts & (1 << bits) - 1
    return prims.cast(fields - (1 << bits - 1), dtypes.float32)


def _widened(weight: Tensor, scales: Tensor, bits: int) -> Tensor:
    """[columns, tiles, part of a byte, bytes]: the order in which vectors can make it."""
    (depth, columns), fields = _sizes(weight, bits), 16 // bits
    tiles = weight.reshape([columns // fields, depth // TILE, fields, 8 * bits])
    scales = as_working(scales).t().reshape([columns // fields, fields, scales.dims[0], 1, 1])
    values = _levels(tiles.transpose([0, 2, 1, 3]), bits) * scales
    return values.reshape([columns, depth // TILE, 8 // bits, 8 * bits])


def _product(x: Tensor, weight: Tensor, scales: Tensor, options: int) -> Tensor:
    """`options` is the bits. The rows are put in the weight's order, since they are fewer."""
    (rows, depth), bits = x.dims, options
    x = x.reshape([rows, depth // TILE, bits // 2, 2, 8 // bits, 8]).transpose([0, 1, 4, 2, 5, 3])
    values = _widened(weight, scales, bits).flatten(1)
    return matmul(x.reshape([rows, depth]), prims.cast(values, x.dtype), transpose_y=True)


_quantized_product = Composite(
    "quantized_product",
    _product,
    lambda x, weight, scales, options: Spec((x.dims[0], scales.dims[1]), x.dtype),
)


@op(public=False)
def weight_quantize(
    x: Tensor, algo: str = "weight_only_int8", arch: int | None = None, group_size: int = -1
) -> tuple[Tensor, Tensor]:
    """Round `x`, a weight of [depth, columns], to levels, and give their bytes and their scales.

    `algo` is "weight_only_int8", "weight_only_int4" or "llm.int8". Each column has a scale for
    every `group_size` rows, or with -1 a single one. `arch` matters only if it is 70, which has a
    layout of its own.

    >>> [each.shape for each in weight_quantize(oars.ones([64, 8]), "weight_only_int4")]
    [paddle.Size([4, 64]), paddle.Size([8])]
    """
    if require(x, dtypes.FLOATS).ndim != 2 or 0 in x.dims:
        raise ValueError(f"x must be a matrix with elements, got shape {list(x.dims)}")
    (depth, columns), bits = x.dims, _bits_of(algo)
    group, limit = _group_of(group_size, depth), (1 << bits - 1) - 1
    groups = prims.pad(as_working(prims.detach(x)), 0, 0, -depth % group)
    groups = groups.reshape([-1, group, columns])
    scale = abs(groups).max(1, keepdim=True) / limit
    scale = prims.cast(scale, dtypes.float32 if algo == "llm.int8" else x.dtype)
    levels = _rounded(groups / prims.cast(scale, groups.dtype), limit).flatten(0, 1)[:depth]
    scale = scale.reshape([columns] if group_size == -1 else [-1, columns])
    if algo == "llm.int8":
        return prims.cast(levels.t(), dtypes.int8), scale
    return _packed(levels, bits, arch), scale


def _scaled(levels: Tensor, scales: Tensor) -> Tensor:
    """Of [depth, columns]."""
    if surely(scales.dims[0] == 1):
        return levels * as_working(scales)
    groups = levels.reshape([scales.dims[0], TILE, levels.dims[1]])
    return (groups * as_working(scales).unsqueeze(1)).flatten(0, 1)


@op(public=False)
def weight_dequantize(
    x: Tensor,
    scale: Tensor,
    algo: str = "weight_only_int8",
    out_dtype: DTypeLike = "float16",
    group_size: int = -1,
) -> Tensor:
    """The weight that `x` and `scale`, the results of `weight_quantize`, stand for, with the same
    `algo` and `group_size`. As in Paddle, it has the dtype of `scale`, and `out_dtype` is not read.

    >>> weight_dequantize(*weight_quantize(oars.full([64, 4], 127.0)))[0].tolist()
    [127.0, 127.0, 127.0, 127.0]
    """
    bits = _bits_of(algo)
    depth, columns = _sizes(x, bits)
    scales = _as_scales(scale, depth, columns, group_size)
    if algo == "llm.int8":
        return prims.cast(_scaled(prims.cast(x.t(), dtypes.float32), scales), scale.dtype)
    _check_tiles(depth, columns, bits)
    values = prims.cast(_widened(x, scales, bits), scale.dtype)
    values = values.reshape([columns, depth // TILE, 8 // bits, bits // 2, 8, 2])
    return values.transpose([1, 3, 5, 2, 4, 0]).reshape([depth, columns]).contiguous()


def _rows_for(x: Tensor, depth: int) -> Tensor:
    if not require(x, dtypes.FLOATS).ndim or x.dims[-1] != depth:
        raise ValueError(f"x must have {depth} features, as the weight has, got {list(x.dims)}")
    return prims.reshape(as_working(x), dims=(math.prod(x.dims[:-1]), depth))


def _finished(product: Tensor, x: Tensor, bias: Tensor | None) -> Tensor:
    product = product if bias is None else product + prims.cast(bias, product.dtype)
    dims = (*x.dims[:-1], product.dims[1])
    return prims.reshape.apply(prims.cast(product, x.dtype), {"dims": dims}, temporary=True)


@op(public=False)
def weight_only_linear(
    x: Tensor,
    weight: Tensor,
    bias: Tensor | None = None,
    weight_scale: Tensor | None = None,
    weight_dtype: str = "int8",
    arch: int | None = None,
    group_size: int = -1,
) -> Tensor:
    """`x` times the `weight` and `weight_scale` that `weight_quantize` gave for this `arch` and
    `group_size`, plus `bias`. `weight_dtype` is "int8" or "int4". Half types are summed in float32.

    >>> weight, scale = weight_quantize(oars.full([64, 4], 127.0))
    >>> weight_only_linear(oars.ones([64]), weight, None, scale).tolist()
    [8128.0, 8128.0, 8128.0, 8128.0]
    """
    if weight_dtype not in ("int8", "int4"):
        raise ValueError(f"weight_dtype must be 'int8' or 'int4', got {weight_dtype!r}")
    bits = int(weight_dtype[-1])
    depth, columns = _sizes(weight, bits)
    _check_tiles(depth, columns, bits)
    rows, scales = _rows_for(x, depth), _as_scales(weight_scale, depth, columns, group_size)
    if arch == _VOLTA:
        levels = _levels(weight.reshape([-1, 4]), bits).reshape([-1, 8 // bits, 2, 2])
        values = _scaled(levels.transpose([0, 3, 1, 2]).reshape([depth, columns]), scales)
        return _finished(matmul(rows, prims.cast(values, rows.dtype)), x, bias)
    is_thin = sizes_are_known() and rows.dims[0] <= _MOST_ROWS
    product = (_quantized_product if is_thin else _product)(rows, weight, scales, options=bits)
    return _finished(product, x, bias)


@op(public=False)
def llm_int8_linear(
    x: Tensor,
    weight: Tensor,
    bias: Tensor | None = None,
    weight_scale: Tensor | None = None,
    threshold: float = 6.0,
) -> Tensor:
    """`x` times the `weight` and `weight_scale` that `weight_quantize` gave for "llm.int8", plus
    `bias`. Each row of `x` is rounded to 8 bits too, but for the features in which some row exceeds
    `threshold`.

    >>> weight, scale = weight_quantize(oars.full([2, 1], 127.0), "llm.int8")
    >>> llm_int8_linear(oars.to_tensor([1.0, 9.0]), weight, None, scale).tolist()
    [1270.0]
    """
    depth, columns = _sizes(weight, 8)
    rows, scales = _rows_for(x, depth), _as_scales(weight_scale, depth, columns, -1)
    is_outlier = (abs(rows) > threshold).any(0, keepdim=True)
    peaks = where(is_outlier, 0, abs(rows)).max(1, keepdim=True)
    rows = where(is_outlier, rows, _rounded(rows * 127 / peaks, 127) / 127 * peaks)
    product = matmul(rows, prims.cast(weight, rows.dtype), transpose_y=True)
    return _finished(product * prims.cast(scales, rows.dtype), x, bias)


@op(public=False)
def apply_per_channel_scale(x: Tensor, scales: Tensor) -> Tensor:
    """Multiply each feature of `x`, along its last axis, by its element of `scales`.

    >>> apply_per_channel_scale(oars.ones([1, 2]), oars.to_tensor([2.0, 3.0])).tolist()
    [[2.0, 3.0]]
    """
    return x * scales
