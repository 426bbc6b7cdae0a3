"""Paddle has these only on a GPU, so the references are formulas in NumPy."""

import ml_dtypes
import numpy as np
import pytest
from oars.incubate.nn import functional as fused

import oars

MATRIX = np.random.default_rng(0).normal(size=(128, 256)).astype(np.float32)
X = oars.to_tensor(MATRIX)


def quantized(x, height=1, is_pow2=False):
    blocks = x.reshape(-1, height, x.shape[1] // 128, 128)
    gain = 448 / abs(blocks).max((1, 3), keepdims=True)
    gain = 2 ** np.floor(np.log2(gain)) if is_pow2 else gain
    values = (blocks * gain).astype(ml_dtypes.float8_e4m3fn).astype(np.float32)
    return values.reshape(x.shape), 1 / gain[:, 0, :, 0]


def assert_same(found, expected):
    assert found[0].dtype == oars.float8_e4m3fn
    for got, want in zip(found, expected, strict=True):
        np.testing.assert_allclose(got.astype("float32"), want, rtol=1e-6)


def test_blocks_of_both_shapes_and_their_product():
    a = fused.fp8_quant_blockwise(X, input_transpose=True)
    rows, columns = quantized(MATRIX, is_pow2=True), quantized(MATRIX.T, is_pow2=True)
    assert_same(a, [rows[0], rows[1].T, columns[0], columns[1].T])
    b = fused.fused_stack_transpose_quant([X.T.contiguous()])
    assert_same(b, squares := quantized(MATRIX, 128))
    left, right = rows[0] * rows[1].repeat(128, 1), squares[0] * squares[1].repeat(128, 1)
    out = oars.ones([128, 128])
    fused.fp8_gemm_blockwise(*a[:2], *b, "float32", out, accumulate=True, is_b_1d_scaled=False)
    np.testing.assert_allclose(out, left @ right.T + 1, atol=1e-3)
    np.testing.assert_array_equal(fused.fused_act_dequant(a[0], a[1].T).astype("float32"), left)


def test_partial_and_empty_blocks_and_packed_scales():
    x = oars.concat([oars.zeros([1, 128]), oars.full([1, 2], 7.0)], 1)
    values, scales = fused.fp8_quant_blockwise(x)
    assert scales.tolist() == [[1], [2**-6]]
    packed = oars.to_tensor([[127 + (121 << 8)]], "int32")
    assert fused.fused_act_dequant(values, packed).tolist() == x.tolist()
    with pytest.raises(ValueError, match="fused_act_dequant: expected scales for 1 by 2 blocks"):
        fused.fused_act_dequant(values, scales)


def test_each_expert_gets_its_tokens_transposed():
    values, scales = fused.fused_transpose_split_quant(X.T, None, [128, 0, 128])
    assert (values[1].shape, scales[1].shape) == ([128, 0], [0, 128])
    expected = quantized(MATRIX[:, 128:])
    assert_same([values[2], scales[2].T], expected)
    by_rank = X.T.reshape([2, 2, 64, 128]).transpose([1, 0, 2, 3])
    values, scales = fused.fused_transpose_wlch_split_quant(by_rank, [128, 128])
    assert_same([values[1], scales[1].T], expected)


def test_swiglu_and_dispatch_quantize_their_rows():
    weights = oars.full([128], 2.0)
    rows = (fused.swiglu(X) * 2).numpy()
    assert_same(fused.fused_weighted_swiglu_act_quant(X, weights), quantized(rows))
    found = fused.moe_gate_dispatch_and_quant(X, oars.ones([128, 1]), None, 1, 128, True, False)
    assert_same(found[:2], quantized(MATRIX))
