"""The two halves of a Transformer's layer, each with its norm and its residual connection."""

from __future__ import annotations

from typing import Any

from _oars.engine.core.errors import named
from _oars.engine.core.tensor import Tensor
from _oars.ops import concat, stack
from _oars.ops import nn as F
from _oars.ops.nn.attention import attention
from _oars.ops.nn.fused.arguments import refuse
from _oars.ops.nn.fused.epilogues import activated, fused_dropout_add, fused_linear
from _oars.utils.docstrings import arguments_of


@arguments_of(fused_dropout_add)
@named
def fused_feedforward(
    x: Tensor,
    linear1_weight: Tensor,
    linear2_weight: Tensor,
    linear1_bias: Tensor | None = None,
    linear2_bias: Tensor | None = None,
    ln1_scale: Tensor | None = None,
    ln1_bias: Tensor | None = None,
    ln2_scale: Tensor | None = None,
    ln2_bias: Tensor | None = None,
    dropout1_rate: float = 0.5,
    dropout2_rate: float = 0.5,
    activation: str = "relu",
    ln1_epsilon: float = 1e-05,
    ln2_epsilon: float = 1e-05,
    pre_layer_norm: bool = False,
    training: bool = True,
    mode: str = "upscale_in_train",
    ring_id: int = -1,
    add_residual: bool = True,
    name: str | None = None,
) -> Tensor:
    """Two linear maps of `x` with an activation between them, a residual connection and a layer
    norm.

    Args:
        linear1_weight, linear1_bias, linear2_weight, linear2_bias: Of the two maps; a weight is
            [inputs, outputs].
        ln1_scale, ln1_bias, ln1_epsilon: Of the norm, if it comes first.
        ln2_scale, ln2_bias, ln2_epsilon: Of the norm, if it comes last.
        dropout1_rate, dropout2_rate: The chances of dropping, after the activation and after the
            second map.
        activation: "relu" or "gelu".
        pre_layer_norm: Whether the norm comes first, and not after the residual connection.
        ring_id: Several ranks are refused.
        add_residual: Whether there is a residual connection.
    """
    refuse("fused_feedforward", ring_id=ring_id != -1)
    y = F.layer_norm(x, x.dims[-1:], ln1_scale, ln1_bias, ln1_epsilon) if pre_layer_norm else x
    y = activated(F.linear(y, linear1_weight, linear1_bias), activation)
    y = F.dropout(y, dropout1_rate, training=training, mode=mode)
    y = F.linear(y, linear2_weight, linear2_bias)
    y = F.dropout(y, dropout2_rate, training=training, mode=mode)
    y = x + y if add_residual else y
    return y if pre_layer_norm else F.layer_norm(y, y.dims[-1:], ln2_scale, ln2_bias, ln2_epsilon)


@arguments_of(fused_feedforward)
@named
def fused_multi_head_attention(
    x: Tensor,
    qkv_weight: Tensor,
    linear_weight: Tensor,
    pre_layer_norm: bool = False,
    pre_ln_scale: Tensor | None = None,
    pre_ln_bias: Tensor | None = None,
    ln_scale: Tensor | None = None,
    ln_bias: Tensor | None = None,
    pre_ln_epsilon: float = 1e-05,
    qkv_bias: Tensor | None = None,
    linear_bias: Tensor | None = None,
    cache_kv: Tensor | None = None,
    attn_mask: Tensor | None = None,
    dropout_rate: float = 0.5,
    attn_dropout_rate: float = 0.5,
    ln_epsilon: float = 1e-05,
    training: bool = True,
    mode: str = "upscale_in_train",
    ring_id: int = -1,
    add_residual: bool = True,
    num_heads: int = -1,
    transpose_qkv_wb: bool = False,
    name: str | None = None,
) -> Any:
    """Self-attention over `x`, which is [batch, length, features], with a residual connection and a
    layer norm.

    Args:
        qkv_weight: [3, heads, size, features], or with `transpose_qkv_wb` [features, 3 * heads *
            size].
        qkv_bias: Shaped as that, less the features.
        linear_weight, linear_bias: Of the map that follows the attention.
        pre_ln_scale, pre_ln_bias, pre_ln_epsilon: Of the norm, if it comes first.
        ln_scale, ln_bias, ln_epsilon: Of the norm, if it comes last.
        cache_kv: Earlier keys and values, as [2, batch, heads, length, size]. With it, the longer
            cache is a second result.
        attn_mask: Added to the scores.
        dropout_rate, attn_dropout_rate: The chances of dropping an element of that map's output,
            and a weight of the attention.
        num_heads: Needed only with `transpose_qkv_wb`.
        transpose_qkv_wb: See `qkv_weight`.
    """
    refuse("fused_multi_head_attention", ring_id=ring_id != -1)
    if x.ndim != 3 or qkv_weight.ndim != (2 if transpose_qkv_wb else 4):
        shapes = f"{list(x.dims)} and {list(qkv_weight.dims)}"
        raise ValueError(f"x must have 3 dimensions and qkv_weight 4, or 2 if transposed: {shapes}")
    if transpose_qkv_wb and num_heads < 1:
        raise AssertionError(f"transpose_qkv_wb needs a positive num_heads, got {num_heads}")
    y = x
    if pre_layer_norm:
        y = F.layer_norm(x, x.dims[-1:], pre_ln_scale, pre_ln_bias, pre_ln_epsilon)
    if not transpose_qkv_wb:
        num_heads, qkv_weight = qkv_weight.dims[1], qkv_weight.flatten(0, 2)
    y = fused_linear(
        y, qkv_weight, None if qkv_bias is None else qkv_bias.flatten(), not transpose_qkv_wb
    )
    query, key, value = y.unflatten(-1, [3, num_heads, -1]).transpose([2, 0, 3, 1, 4]).unbind()
    if cache_kv is not None:
        cache_kv = concat([cache_kv, stack([key, value])], 3)
        key, value = cache_kv.unbind()
    y = attention(query, key, value, attn_mask, dropout=attn_dropout_rate if training else 0.0)
    if mode == "downscale_in_infer":  # which, training or not, is the other mode times this
        y = y * (1 - attn_dropout_rate)
    y = F.linear(y.flatten(2), linear_weight, linear_bias)
    y = F.dropout(y, dropout_rate, training=training, mode=mode)
    y = x + y if add_residual else y
    y = y if pre_layer_norm else F.layer_norm(y, y.dims[-1:], ln_scale, ln_bias, ln_epsilon)
    return y if cache_kv is None else (y, cache_kv)
