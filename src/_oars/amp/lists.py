"""Which of Paddle's operators run in half precision, and which in float32. The names are those
that users give in custom lists."""

from _oars.engine.core.dtypes import DType, bfloat16, float16


def names(text: str) -> frozenset[str]:
    return frozenset(text.split())


_WHITE = names("""
    conv2d einsum flash_attn fused_gemm_epilogue fused_rotary_position_embedding linear_v2 matmul
    matmul_v2 max_pool2d_with_index mul
""")
_WHITE_IN_FLOAT16 = names("""
    fake_quantize_dequantize_abs_max fake_quantize_dequantize_moving_average_abs_max
    fused_attention fused_feedforward
""")
# Their gradients add up many terms in one place.
_BLACK = names("""
    bicubic_interp_v2 bilinear_interp_v2 linear_interp_v2 lookup_table lookup_table_v2
    nearest_interp_v2 scatter trilinear_interp_v2
""")
# Their results may overflow, or need more digits.
_BLACK_AT_O1 = names("""
    acos asin atanh c_softmax_with_cross_entropy c_softmax_with_multi_label_cross_entropy cosh
    cross_entropy cross_entropy2 cumprod cumsum dist erfinv exp expm1 frobenius_norm group_norm
    hsigmoid_loss huber_loss layer_norm log log10 log2 log_loss log_softmax margin_cross_entropy
    mean nll_loss pnorm pow reciprocal reduce_mean reduce_prod reduce_sum renorm rsqrt
    sigmoid_cross_entropy_with_logits sinh softmax softmax_with_cross_entropy softmin softplus
    square tan tanh_shrink triplet_margin_loss
""")
# Paddle has no half-precision kernel for these, so they run in float32 whatever the lists say.
FLOAT32_ONLY = names("""
    affine_grid as_complex bilinear_tensor_product bincount box_coder cholesky cholesky_solve
    complex cummax cummin deformable_conv distribute_fpn_proposals eig eigh eigvals eigvalsh fft_c2c
    fold generate_proposals_v2 grid_sampler histogram hsigmoid_loss inverse kldiv_loss log_loss
    lstsq lu lu_solve lu_unpack matrix_nms matrix_power matrix_rank multiclass_nms3 mv nll_loss nms
    prior_box psroi_pool qr rnn roi_align roi_pool sigmoid_cross_entropy_with_logits slogdeterminant
    solve svd svdvals triangular_solve unpool unpool3d warpctc warprnnt yolo_box yolov3_loss
""")


def default_lists(level: str, dtype: DType) -> tuple[frozenset[str], frozenset[str]]:
    """The white list and the black one."""
    black = {"O1": _BLACK | _BLACK_AT_O1, "O2": _BLACK}.get(level, frozenset())
    return _WHITE | _WHITE_IN_FLOAT16 if dtype is float16 else _WHITE, black


def _by_dtype_and_level(part: int) -> dict[str, dict[str, set[str]]]:
    return {
        dtype.label: {level: set(default_lists(level, dtype)[part]) for level in ("OD", "O1", "O2")}
        for dtype in (float16, bfloat16)
    }


def white_list() -> dict[str, dict[str, set[str]]]:
    """The operators that `auto_cast` runs in half precision, by the dtype's name and the level."""
    return _by_dtype_and_level(0)


def black_list() -> dict[str, dict[str, set[str]]]:
    """The operators that `auto_cast` runs in float32, by the half type's name and the level."""
    return _by_dtype_and_level(1)
