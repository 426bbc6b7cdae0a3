"""Matrices in float8, with a float32 scale for each block: a value is its element times that.

float8 is only stored. Everything is computed in float32, and rounded once.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from _oars.engine import prims
from _oars.engine.core.dtypes import DTypeLike
from _oars.engine.core.errors import named
from _oars.engine.core.tensor import Tensor
from _oars.ops import arange, assign, concat, matmul, where
from _oars.ops.arguments import as_ints
from _oars.ops.linalg.arguments import check_choice
from _oars.ops.nn.activation import swiglu
from _oars.ops.nn.fused.arguments import refuse
from _oars.ops.nn.fused.epilogues import activated
from _oars.ops.nn.fused.routing import moe_gate_dispatch
from _oars.utils.docstrings import arguments_of

BLOCK = 128
_LARGEST = 448.0
_HEIGHTS = {"1x128": 1, "128x128": BLOCK}  # of a block


def _wide(x: Tensor) -> Tensor:
    return x.detach().astype("float32")


def _blocks(x: Tensor, height: int) -> Tensor:
    """Padded with zeros, as [rows of blocks, height, columns of blocks, BLOCK]."""
    if x.ndim != 2:
        raise ValueError(f"expected a matrix, got shape {list(x.dims)}")
    for axis, size in enumerate((height, BLOCK)):
        x = prims.pad(x, axis, 0, -x.dims[axis] % size)
    return x.reshape([x.dims[0] // height, height, x.dims[1] // BLOCK, BLOCK])


def _matrix(blocks: Tensor, like: Tensor) -> Tensor:
    return blocks.flatten(2).flatten(0, 1)[: like.dims[0], : like.dims[1]].contiguous()


def _quantized(x: Tensor, height: int, is_pow2: bool, floor: float = 0) -> tuple[Tensor, Tensor]:
    """Each block's peak, or `floor` if that is larger, goes to the top of the range."""
    blocks = _blocks(_wide(x), height)
    peaks = abs(blocks).max([1, 3], keepdim=True).clip(min=floor)
    gain = where(peaks == 0, 1, _LARGEST / peaks).clip(max=2.0**127)
    if is_pow2:
        gain = gain / (2 * gain.frexp()[0])
    values = _matrix((blocks * gain).clip(-_LARGEST, _LARGEST), x)
    return values.astype("float8_e4m3fn"), (1 / gain).squeeze([1, 3])


def _dequantized(x: Tensor, scales: Tensor, height: int = 1) -> Tensor:
    """`scales` may be padded, as GPUs want it."""
    blocks = _blocks(_wide(x), height)
    rows, columns = blocks.dims[::2]
    if scales.ndim != 2 or scales.dims[0] < rows or scales.dims[1] < columns:
        raise ValueError(f"expected scales for {rows} by {columns} blocks, got {list(scales.dims)}")
    return _matrix(blocks * scales[:rows, None, :columns, None], x)


@named
def fp8_quant_blockwise(
    x: Tensor,
    epsilon: float = 0.0,
    input_transpose: bool = False,
    output_scale_transpose: bool = True,
    return_transpose_only: bool = False,
    using_pow2_scale: bool = True,
    using_ue8m0_scale: bool = False,
    quant_method: str = "1x128",
    output_type: str = "e4m3",
    name: str | None = None,
) -> tuple[Tensor, ...]:
    """The matrix `x` in float8, and the float32 scales that give its values back, one for a block.

    Args:
        epsilon: The least that a block's largest magnitude is taken to be.
        input_transpose: Whether the same two results follow for the transpose of `x`; with
            `return_transpose_only`, they are the only ones.
        return_transpose_only: See `input_transpose`.
        output_scale_transpose: Whether scales are [columns of blocks, rows of blocks].
        using_pow2_scale: Whether scales are rounded up to powers of two.
        using_ue8m0_scale: Packed scales are refused.
        quant_method: The shape of a block: "1x128" or "128x128".
        output_type: Must be "e4m3".

    >>> values, scales = fp8_quant_blockwise(oars.to_tensor([[7.0, 1.0]]))
    >>> values.astype("float32").tolist(), scales.tolist()
    ([[448.0, 64.0]], [[0.015625]])
    """
    check_choice(quant_method, _HEIGHTS, "quant_method")
    check_choice(output_type, ("e4m3",), "output_type")
    refuse("fp8_quant_blockwise", using_ue8m0_scale=using_ue8m0_scale)
    matrices = [] if input_transpose and return_transpose_only else [x]
    results: list[Tensor] = []
    for matrix in matrices + [_wide(x).t()] * input_transpose:
        values, scales = _quantized(matrix, _HEIGHTS[quant_method], using_pow2_scale, epsilon)
        results += values, scales.t().contiguous() if output_scale_transpose else scales
    return tuple(results)


@named
def fused_act_dequant(x: Tensor, x_scale: Tensor) -> Tensor:
    """The float8 matrix `x` times its scales, in bfloat16.

    Args:
        x_scale: A scale for each 128 elements of a row. In int32, each element packs four of them
            as the exponents of float32, the first in its lowest byte.
    """
    if x_scale.dtype.is_integer:
        exponents = x_scale.unsqueeze(-1) >> arange(0, 32, 8, dtype="int32") & 255
        x_scale = 2 ** (exponents.flatten(1) - 127).astype("float32")
    return _dequantized(x, x_scale).astype("bfloat16")


@named
def fused_stack_transpose_quant(
    x: Sequence[Tensor], transpose: bool = True
) -> tuple[Tensor, Tensor]:
    """The matrices `x`, each transposed if `transpose`, one below the other in float8; and a scale
    for each block of 128 by 128. Their sizes must be multiples of 128."""
    if any(size % BLOCK for each in x for size in each.dims):
        raise ValueError(f"sizes must be multiples of {BLOCK}, got {[each.shape for each in x]}")
    return _quantized(concat([each.t() if transpose else each for each in x]), BLOCK, False)


def _by_expert(tokens: Tensor, counts: Any, is_pow2: bool) -> tuple[list[Tensor], list[Tensor]]:
    parts = tokens.t().split(as_ints(counts, "tokens_per_expert"), 1)
    pairs = [_quantized(part, 1, is_pow2) for part in parts]
    return [values for values, _ in pairs], [scales.t().contiguous() for _, scales in pairs]


@named
def fused_transpose_split_quant(
    x: Tensor, input_scales: Tensor | None, tokens_per_expert: Any, pow_2_scales: bool = False
) -> tuple[list[Tensor], list[Tensor]]:
    """For each expert, its rows of `x` transposed and in float8; and for each, their scales.

    Those are [tokens / 128, features]: one for each 128 tokens of each feature.

    Args:
        input_scales: If `x` is in float8 already, a scale for each 128 elements of a row.
        tokens_per_expert: How many rows each expert has, in order.
        pow_2_scales: Whether scales are rounded up to powers of two.
    """
    if 0 in x.dims:
        return [], []
    tokens = x if input_scales is None else _dequantized(x, input_scales)
    return _by_expert(tokens, tokens_per_expert, pow_2_scales)


@arguments_of(fused_transpose_split_quant)
@named
def fused_transpose_wlch_split_quant(
    x: Tensor, tokens_per_expert: Any, pow_2_scales: bool = False
) -> tuple[list[Tensor], list[Tensor]]:
    """`fused_transpose_split_quant` of an `x` of [ranks, local experts, capacity, features], whose
    tokens are taken expert by expert."""
    return _by_expert(x.transpose([1, 0, 2, 3]).flatten(0, 2), tokens_per_expert, pow_2_scales)


@named
def fused_weighted_swiglu_act_quant(
    x: Tensor, prob: Tensor | None = None, using_pow2_scaling: bool = False, name: str | None = None
) -> tuple[Tensor, Tensor]:
    """`swiglu` of `x`, as a matrix in float8; and a scale for each 128 elements of a row.

    Args:
        prob: What to multiply each row by first.
        using_pow2_scaling: Whether scales are rounded up to powers of two.
    """
    rows = swiglu(_wide(x).reshape([-1, x.dims[-1]]))
    return _quantized(rows if prob is None else rows * prob.reshape([-1, 1]), 1, using_pow2_scaling)


@arguments_of(moe_gate_dispatch)
@named
def moe_gate_dispatch_and_quant(
    x: Tensor,
    gate_logits: Tensor,
    corr_bias: Tensor | None,
    k: int,
    capacity: int,
    use_pad: bool,
    use_pow2_scale: bool,
) -> tuple[Tensor, ...]:
    """As `moe_gate_dispatch`, but the rows are in float8, and are followed by a scale for each 128
    of their elements: with `use_pow2_scale`, a power of two."""
    rows, *others = moe_gate_dispatch(x, gate_logits, corr_bias, k, capacity, use_pad)
    return *_quantized(rows, 1, use_pow2_scale), *others


@named
def fp8_gemm_blockwise(
    a: Tensor,
    a_decode_scale: Tensor,
    b: Tensor,
    b_decode_scale: Tensor,
    out_dtype: DTypeLike,
    out: Tensor | None = None,
    bias: Tensor | None = None,
    accumulate: bool = False,
    use_split_accumulator: bool = True,
    is_a_1d_scaled: bool = True,
    is_b_1d_scaled: bool = True,
) -> Tensor:
    """`a @ b.T` in `out_dtype`, of the values that two float8 matrices stand for.

    Args:
        a, b: [rows, depth] and [columns, depth].
        a_decode_scale, b_decode_scale: [depth / 128, rows] for blocks of one row, and
            [rows / 128, depth / 128] for square ones.
        out: A tensor to write the result into, in its own dtype; with `accumulate`, to add it to.
        accumulate: See `out`.
        bias: Must be None, as in Paddle.
        use_split_accumulator: Changes nothing: sums are always in float32.
        is_a_1d_scaled, is_b_1d_scaled: Whether that matrix has blocks of one row.
    """
    if bias is not None:
        raise AssertionError("a bias is not supported, as in Paddle")
    operands = (a, a_decode_scale, is_a_1d_scaled), (b, b_decode_scale, is_b_1d_scaled)
    left, right = (
        _dequantized(x, scales.t()) if is_flat else _dequantized(x, scales, BLOCK)
        for x, scales, is_flat in operands
    )
    product = matmul(left, right, transpose_y=True)
    if out is None:
        return product.astype(out_dtype)
    if out.dims != product.dims:
        raise AssertionError(f"out must have the shape {product.shape}, got {out.shape}")
    return assign((product + _wide(out) if accumulate else product).astype(out.dtype), out)


@named
def fp8_fp8_half_gemm_fused(
    x: Tensor,
    y: Tensor,
    transpose_x: bool = False,
    transpose_y: bool = False,
    bias: Tensor | None = None,
    scale: float = 1.0,
    output_dtype: str = "float16",
    act: str = "identity",
    name: str | None = None,
) -> Tensor:
    """An activation of `scale` times the matrix product of `x` and `y` in float8, plus `bias`.

    Args:
        transpose_x, transpose_y: Whether to swap that operand's last two axes first.
        output_dtype: "float16" or "bfloat16".
        act: "identity", "relu", or "gelu" in its tanh form.

    >>> x = oars.ones([1, 2]).astype("float8_e4m3fn")
    >>> oars.linalg.fp8_fp8_half_gemm_fused(x, x, transpose_y=True, scale=1.5).item()
    3.0
    """
    activations = {"identity": "none", "relu": "relu", "gelu": "fast_gelu"}
    check_choice(output_dtype, ("float16", "bfloat16"), "output_dtype")
    check_choice(act, activations, "act")
    product = matmul(_wide(x), _wide(y), transpose_x, transpose_y) * scale
    product = product if bias is None else product + _wide(bias)
    return activated(product, activations[act]).astype(output_dtype)
