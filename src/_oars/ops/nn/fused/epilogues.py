"""Products and sums, with the bias, activation, dropout or softmax that follows them."""

from __future__ import annotations

import math
from collections.abc import Callable
from functools import partial

from _oars.engine import prims
from _oars.engine.core.errors import named
from _oars.engine.core.tensor import Tensor
from _oars.engine.runtime.ops import op
from _oars.ops import matmul, where
from _oars.ops import nn as F
from _oars.ops.arguments import as_working
from _oars.ops.linalg.arguments import check_choice
from _oars.ops.nn.activation import working_floats
from _oars.ops.nn.attention import offsets
from _oars.ops.nn.fused.arguments import refuse


def _geglu(x: Tensor) -> Tensor:
    gate, value = x.chunk(2, -1)
    return F.gelu(gate) * value


_ACTIVATIONS: dict[str, Callable[[Tensor], Tensor]] = {
    "none": lambda x: x,
    "relu": F.relu,
    "gelu": F.gelu,
    "fast_gelu": partial(F.gelu, approximate=True),
    "geglu": _geglu,
    "swiglu": F.swiglu,
}


def activated(x: Tensor, activation: str) -> Tensor:
    check_choice(activation, _ACTIVATIONS, "the activation")
    return _ACTIVATIONS[activation](x)


@named
def fused_matmul_bias(
    x: Tensor,
    y: Tensor,
    bias: Tensor | None = None,
    transpose_x: bool = False,
    transpose_y: bool = False,
    name: str | None = None,
) -> Tensor:
    """The matrix product of `x` and `y`, plus `bias`. `transpose_x` and `transpose_y` first swap
    the last two axes of that operand.

    >>> fused_matmul_bias(oars.ones([2, 1]), oars.ones([2, 1]), oars.ones([1]), True).item()
    3.0
    """
    product = matmul(x, y, transpose_x, transpose_y)
    return product if bias is None else product + bias.astype(product.dtype)


@named
def fused_linear(
    x: Tensor,
    weight: Tensor,
    bias: Tensor | None = None,
    transpose_weight: bool = False,
    name: str | None = None,
) -> Tensor:
    """`x` times `weight`, plus `bias`. The weight is [inputs, outputs], or with `transpose_weight`
    the reverse.
    """
    return fused_matmul_bias(x, weight, bias, transpose_y=transpose_weight)


@named
def fused_linear_activation(
    x: Tensor,
    y: Tensor,
    bias: Tensor,
    trans_x: bool = False,
    trans_y: bool = False,
    activation: str | None = None,
) -> Tensor:
    """An activation of the matrix product of `x` and `y`, plus `bias`.

    Args:
        trans_x, trans_y: Whether to swap that operand's last two axes first.
        activation: "relu", "gelu" in its tanh form, or None.
    """
    check_choice(activation, (None, "none", "relu", "gelu"), "activation")
    product = fused_matmul_bias(x, y, bias, trans_x, trans_y)
    return activated(product, "fast_gelu" if activation == "gelu" else activation or "none")


@op(public=False)
def fused_bias_act(
    x: Tensor,
    bias: Tensor | None = None,
    dequant_scales: Tensor | None = None,
    shift: Tensor | None = None,
    smooth: Tensor | None = None,
    act_method: str = "gelu",
    compute_dtype: str = "default",
    quant_scale: float = -1,
    quant_round_type: int = 0,
    quant_max_bound: float = 0,
    quant_min_bound: float = 0,
) -> Tensor:
    """An activation of `x` plus `bias`.

    Args:
        act_method: "relu", "gelu", "fast_gelu", or one that gates the second half of the last axis
            by the first: "swiglu" or "geglu".
        dequant_scales, shift, smooth, quant_scale: Quantized input and output are refused.
        compute_dtype, quant_round_type, quant_max_bound, quant_min_bound: Only quantization would
            read them.

    >>> fused_bias_act(oars.to_tensor([1.0, -3.0]), oars.ones([2]), act_method="relu").tolist()
    [2.0, 0.0]
    """
    refuse(
        "fused_bias_act",
        dequant_scales=dequant_scales,
        shift=shift,
        smooth=smooth,
        quant_scale=quant_scale > 0,
    )
    total = working_floats(x) if bias is None else working_floats(x) + as_working(bias)
    return prims.cast(activated(total, act_method), x.dtype)


@named
def fused_dropout_add(
    x: Tensor,
    y: Tensor,
    p: float = 0.5,
    training: bool = True,
    mode: str = "upscale_in_train",
    name: str | None = None,
) -> Tensor:
    """`x`, with each element dropped with chance `p`, plus `y`.

    Args:
        training: Whether to drop anything.
        mode: "upscale_in_train" divides what is kept by its chance of that; "downscale_in_infer"
            multiplies by that chance outside training.
    """
    return F.dropout(x, p, training=training, mode=mode) + y


@named
def softmax_mask_fuse(x: Tensor, mask: Tensor, name: str | None = None) -> Tensor:
    """The softmax along the last axis of the scores `x` plus `mask`, which is broadcast."""
    return F.softmax(x + mask)


@named
def softmax_mask_fuse_upper_triangle(x: Tensor) -> Tensor:
    """The softmax of each row of `x`, which is [..., queries, keys], up to the diagonal. The rest
    is 0.
    """
    return F.softmax(where(offsets(*x.dims[-2:]) <= 0, x, -math.inf))


@named
def identity_loss(x: Tensor, reduction: str | int = "none") -> Tensor:
    """`x` taken as a loss, with the `reduction` "sum" or 0, "mean" or 1, or "none" or 2.

    >>> oars.incubate.identity_loss(oars.arange(3.0), "mean").item()
    1.0
    """
    key = reduction.lower() if isinstance(reduction, str) else reduction
    if key in ("sum", 0):
        return x.sum()
    if key in ("mean", 1):
        return x.mean()
    if key in ("none", 2):
        return x.clone()
    raise TypeError(f"reduction must be sum, mean or none, got {reduction!r}")
