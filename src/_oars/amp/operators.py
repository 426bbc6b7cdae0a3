"""What each op is to the lists: the operators that Paddle's function of that name runs.

An op that is not named here is one operator of its own name, which takes all of its tensors.
"""

from __future__ import annotations

from collections.abc import Callable, Mapping
from typing import Any

from _oars.amp.lists import names
from _oars.engine.core.tensor import Tensor

Arguments = Mapping[Any, Any]  # those that were given, by name


def _by_op(table: Mapping[str, str]) -> dict[str, frozenset[str]]:
    return {op: names(value) for ops, value in table.items() for op in ops.split()}


# They choose a dtype, keep that of each tensor, or take only its shape.
UNCAST = names("""
    arange as_real as_strided astype atleast_1d atleast_2d atleast_3d cast clone copy_of dense
    detach embedding_renorm_ empty_like full full_like getitem is_empty linspace logspace new_empty
    new_full new_ones new_zeros numel ones_like rand_like randint_like randn_like range rank resize
    select_scatter set shape slice_scatter to_tensor view view_as view_as_real with_item zeros_like
""")

_OPERATORS = _by_op(
    {
        # Products
        "matmul mm inner tensordot": "matmul_v2",
        "attention scaled_dot_product_attention": "flash_attn",
        "conv1d_transpose": "conv2d_transpose",
        "deform_conv2d": "deformable_conv",
        "bilinear": "bilinear_tensor_product",
        "recurrence two_way_recurrence": "rnn",
        # Elementwise
        "maximum": "elementwise_max",
        "minimum": "elementwise_min",
        "fmax": "elementwise_fmax",
        "fmin": "elementwise_fmin",
        "remainder": "elementwise_mod",
        "floor_divide": "elementwise_floordiv",
        "heaviside": "elementwise_heaviside",
        "neg negative deg2rad rad2deg": "scale",
        "add_n": "sum",
        "hypot ldexp": "pow",
        "logaddexp": "exp log1p",
        "hardsigmoid": "hard_sigmoid",
        "hardswish": "hard_swish",
        "hardshrink": "hard_shrink",
        "hardtanh": "brelu",
        "log_sigmoid": "logsigmoid",
        "tanhshrink": "tanh_shrink",
        # Reductions
        "sum nansum nanmean trapezoid vecdot": "reduce_sum",
        "mean": "reduce_mean",
        "prod": "reduce_prod",
        "max": "reduce_max",
        "min": "reduce_min",
        "cumulative_trapezoid": "cumsum",
        "cov corrcoef cosine_similarity cdist": "reduce_sum",
        "vector_norm norm normalize pairwise_distance pdist": "p_norm",
        "matrix_norm": "frobenius_norm",
        "attention_weights": "softmax",
        "topk": "top_k_v2",
        "argmax": "arg_max",
        "argmin": "arg_min",
        "sort": "argsort",
        # Shapes and lookups
        "reshape unflatten": "reshape2",
        "transpose permute t moveaxis matrix_transpose": "transpose2",
        "squeeze": "squeeze2",
        "unsqueeze": "unsqueeze2",
        "flatten ravel": "flatten_contiguous_range",
        "expand": "expand_v2",
        "expand_as": "expand_as_v2",
        "chunk": "split",
        "embedding": "lookup_table_v2",
        "grid_sample": "grid_sampler",
        "avg_pool1d avg_pool2d adaptive_avg_pool1d adaptive_avg_pool2d": "pool2d",
        "avg_pool3d adaptive_avg_pool3d": "pool3d",
        "adaptive_max_pool1d adaptive_max_pool2d": "max_pool2d_with_index",
        "max_unpool1d max_unpool2d": "unpool",
        "max_unpool3d": "unpool3d",
        "dropout1d dropout2d dropout3d": "dropout",
        "local_response_norm": "pow",
        # Losses
        "cross_entropy": "softmax_with_cross_entropy",
        "binary_cross_entropy": "bce_loss reduce_mean",
        "binary_cross_entropy_with_logits sigmoid_focal_loss": "sigmoid_cross_entropy_with_logits",
        "mse_loss square_error_cost": "square",
        "smooth_l1_loss": "huber_loss",
        "kl_div": "kldiv_loss",
        "ctc_loss": "warpctc",
        "rnnt_loss": "warprnnt",
        """l1_loss margin_ranking_loss hinge_embedding_loss cosine_embedding_loss npair_loss
        triplet_margin_loss triplet_margin_with_distance_loss multi_margin_loss dice_loss
        multi_label_margin_loss multi_label_soft_margin_loss soft_margin_loss poisson_nll_loss
        gaussian_nll_loss adaptive_log_softmax_with_loss""": "reduce_mean",
        # Linear algebra, spectra and detection
        "pinv cond svd_lowrank pca_lowrank": "svd",
        "matrix_exp": "solve",
        "cholesky_inverse": "inverse",
        "householder_product ormqr": "qr",
        "slogdet": "slogdeterminant",
        """fft ifft rfft irfft hfft ihfft fft2 ifft2 rfft2 irfft2 hfft2 ihfft2 fftn ifftn rfftn
        irfftn hfftn ihfftn stft istft""": "fft_c2c",
        "polar": "complex",
        "view_as_complex": "as_complex",
        "histogramdd histogram_bin_edges": "histogram",
        "generate_proposals": "generate_proposals_v2",
        "multiclass_nms": "multiclass_nms3",
        "yolo_loss": "yolov3_loss",
    }
)


def _with_number(alone: str, paired: str) -> Callable[[Arguments], str]:
    return lambda given: paired if isinstance(given.get("y"), Tensor) else alone


def _convolution(given: Arguments) -> str:
    weight = given.get("weight")
    is_grouped = given.get("groups", 1) != 1 and isinstance(weight, Tensor) and weight.ndim > 1
    return "depthwise_conv2d" if is_grouped and weight.dims[1] == 1 else "conv2d"  # type: ignore[union-attr]


def _max_pool(given: Arguments) -> str:
    return "max_pool2d_with_index" if given.get("return_mask") else "pool2d"


def _resizing(given: Arguments) -> str:
    mode = str(given.get("mode", "nearest")).lower()
    return "pool2d" if mode == "area" else f"{mode}_interp_v2"


_BY_ARGUMENTS: dict[str, Callable[[Arguments], str]] = {
    "add": _with_number("scale", "elementwise_add"),
    "subtract": _with_number("scale", "elementwise_sub"),
    "multiply": _with_number("scale", "elementwise_mul"),
    "divide": _with_number("scale", "elementwise_div"),
    "pow": _with_number("pow", "elementwise_pow"),
    "linear": lambda given: "matmul_v2" if given.get("bias") is None else "linear_v2",
    **dict.fromkeys(("conv1d", "conv2d"), _convolution),
    **dict.fromkeys(("max_pool1d", "max_pool2d"), _max_pool),
    **dict.fromkeys(("interpolate", "upsample"), _resizing),
}

# The parameters whose tensors are neither cast nor have a say in the op's dtype.
KEPT = _by_op(
    {
        "batch_norm": "running_mean running_var weight bias",
        "instance_norm": "running_mean running_var",
        "layer_norm": "weight bias",
        "weight_only_linear": "weight bias weight_scale",
        "attention": "mask",
        "scaled_dot_product_attention": "attn_mask",
        "clip": "min max",
        "scale": "scale bias",
        "dropout dropout1d dropout2d dropout3d": "p",
        "index_fill pad": "value",
        "interpolate upsample": "size scale_factor",
        "expand_as": "y",
        "reduce_as": "target",
    }
)

# They copy a few elements of a large tensor, so casting their result is the same and far cheaper.
LOOKUPS = names("embedding")

# Where a second operator combines the first one's result with a parameter.
FOLLOWED_BY = dict.fromkeys(
    names("conv1d conv2d conv3d conv1d_transpose conv2d_transpose conv3d_transpose"),
    ("elementwise_add", "bias"),
)


def operators_of(op: str, given: Arguments) -> frozenset[str]:
    if op in _BY_ARGUMENTS:
        return names(_BY_ARGUMENTS[op](given))
    return _OPERATORS.get(op) or names(op)
