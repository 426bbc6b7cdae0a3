"""Norms that first add a bias and a residual, and that also return their statistics."""

from __future__ import annotations

from typing import Any

from _oars.engine import prims
from _oars.engine.core.errors import named
from _oars.engine.core.tensor import Tensor
from _oars.engine.runtime.ops import op
from _oars.ops.arguments import as_axis, as_working
from _oars.ops.nn.activation import working_floats
from _oars.ops.nn.dropout import dropout
from _oars.ops.nn.fused.arguments import refuse
from _oars.ops.nn.fused.epilogues import fused_dropout_add
from _oars.ops.nn.norm import layer_norm, rms_norm, standardised
from _oars.utils.docstrings import arguments_of


def _summed(x: Tensor, bias: Tensor | None, residual: Tensor | None, alpha: float = 1) -> Tensor:
    """In working precision."""
    total = working_floats(x)
    if bias is not None:
        total = total + as_working(bias)
    return total if residual is None else total + as_working(residual) * alpha


def _finished(
    result: Tensor, total: Tensor, x: Tensor, first: int, weight: Any, bias: Any
) -> tuple[Tensor, Tensor]:
    """The norm, scaled and shifted along the axes from `first`, and the sum, in `x`'s dtype."""
    for term, combine in (weight, prims.multiply), (bias, prims.add):
        if term is not None:
            result = combine(result, prims.cast(term.reshape(x.dims[first:]), result.dtype))
    return prims.cast(result, x.dtype), prims.copy(prims.cast(total, x.dtype))


@op(public=False)
def fused_rms_norm(
    x: Tensor,
    norm_weight: Tensor,
    norm_bias: Tensor | None,
    epsilon: float,
    begin_norm_axis: int = 1,
    bias: Tensor | None = None,
    residual: Tensor | None = None,
    quant_scale: float = -1,
    quant_round_type: int = 0,
    quant_max_bound: float = 0,
    quant_min_bound: float = 0,
) -> tuple[Tensor, Tensor]:
    """The RMS norm of `x` plus `bias` and `residual`, and that sum.

    Args:
        norm_weight, norm_bias: What the norm is scaled and shifted by.
        epsilon: Added under the root.
        begin_norm_axis: The norm is over the axes from this one on.
        bias, residual: Added to `x` first.
        quant_scale: A positive one, for quantized output, is refused.
        quant_round_type, quant_max_bound, quant_min_bound: Only quantization would read them.

    >>> x, weight = oars.to_tensor([[1.0, -3.0]]), oars.ones([2])
    >>> [y.tolist() for y in fused_rms_norm(x, weight, None, 0.0, bias=weight)]
    [[[1.0, -1.0]], [[2.0, -2.0]]]
    """
    refuse("fused_rms_norm", quant_scale=quant_scale > 0)
    total, first = _summed(x, bias, residual), as_axis(begin_norm_axis, x.ndim)
    result = rms_norm(total, x.dims[first:], None, epsilon)[0]
    return _finished(result, total, x, first, norm_weight, norm_bias)


@arguments_of(fused_rms_norm)
@op(public=False)
def fused_layer_norm(
    x: Tensor,
    norm_weight: Tensor | None,
    norm_bias: Tensor | None,
    epsilon: float,
    residual_alpha: float = 1.0,
    begin_norm_axis: int = 1,
    bias: Tensor | None = None,
    residual: Tensor | None = None,
    quant_scale: float = -1,
    quant_round_type: int = 0,
    quant_max_bound: float = 0,
    quant_min_bound: float = 0,
) -> tuple[Tensor, Tensor, Tensor, Tensor]:
    """The layer norm of `x` plus `bias` and `residual`; that sum; and its means and variances.

    With neither a weight nor a bias for the norm, the first result is the sum too.

    Args:
        residual_alpha: What `residual` is multiplied by.

    >>> results = fused_layer_norm(oars.to_tensor([[1.0, 5.0]]), oars.ones([2]), None, 0.0)
    >>> [each.tolist() for each in results]
    [[[-1.0, 1.0]], [[1.0, 5.0]], [3.0], [4.0]]
    """
    refuse("fused_layer_norm", quant_scale=quant_scale > 0)
    total, first = _summed(x, bias, residual, residual_alpha), as_axis(begin_norm_axis, x.ndim)
    result, mean, variance = standardised(total, tuple(range(first, x.ndim)), epsilon)
    if norm_weight is None and norm_bias is None:
        result = prims.copy(total)
    results = _finished(result, total, x, first, norm_weight, norm_bias)
    return *results, mean.flatten(), variance.flatten()


@named
def fused_rms_norm_ext(
    x: Tensor, scale: Tensor, epsilon: float = 1e-05, name: str | None = None
) -> tuple[Tensor, Tensor]:
    """The RMS norm of `x` over the last axis, times `scale`; and 1 over each root mean square, to
    whose square `epsilon` is added.
    """
    return rms_norm(x, x.dims[-1:], scale, epsilon)


@named
def fast_ln(
    x: Tensor, scale: Tensor, bias: Tensor, epsilon: float = 1e-05
) -> tuple[Tensor, Tensor, Tensor]:
    """The layer norm of `x` over the last axis, times `scale` and plus `bias`; each row's mean; and
    1 over its standard deviation, to whose square `epsilon` is added.
    """
    result, _, mean, variance = fused_layer_norm(x, scale, bias, epsilon, begin_norm_axis=-1)
    return result, mean.reshape(x.dims[:-1]), (variance + epsilon).rsqrt().reshape(x.dims[:-1])


@arguments_of(fused_dropout_add)
@named
def fused_bias_dropout_residual_layer_norm(
    x: Tensor,
    residual: Tensor,
    bias: Tensor | None = None,
    ln_scale: Tensor | None = None,
    ln_bias: Tensor | None = None,
    dropout_rate: float = 0.5,
    ln_epsilon: float = 1e-05,
    training: bool = True,
    mode: str = "upscale_in_train",
    name: str | None = None,
) -> Tensor:
    """The layer norm, over the last axis, of `residual` plus a dropout of `x` plus `bias`.

    Args:
        ln_scale, ln_bias: What the norm is scaled and shifted by.
        dropout_rate: The chance that an element is dropped.
        ln_epsilon: Added to the variance.
    """
    change = dropout(x if bias is None else x + bias, dropout_rate, training=training, mode=mode)
    return layer_norm(residual + change, x.dims[-1:], ln_scale, ln_bias, ln_epsilon)
