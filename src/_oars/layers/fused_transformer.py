"""A Transformer's encoder layer, with the parameters of Paddle's fused kernels."""

from __future__ import annotations

from typing import Any

from _oars.engine.core.tensor import Tensor
from _oars.layers.attention import additive_mask
from _oars.layers.base import Layer
from _oars.layers.fused import norm_parameters
from _oars.layers.heads import head_size
from _oars.layers.transformer import _for_each_part
from _oars.ops.nn.fused.arguments import refuse
from _oars.ops.nn.fused.transformer import fused_feedforward, fused_multi_head_attention
from _oars.utils.docstrings import arguments_of


class FusedMultiHeadAttention(Layer):
    """Self-attention over [batch, length, features], with its dropout, residual connection and
    layer norm.

    Given a cache of [2, batch, heads, length, features], a call also gives the longer cache.

    Args:
        embed_dim: The features, which `num_heads` must divide.
        num_heads: How many heads share them out.
        dropout_rate, attn_dropout_rate: The chances of dropping an element of the output, and a
            weight of the attention.
        kdim, vdim: Not read, since the queries serve as keys and values.
        normalize_before: Whether the norm comes first, and not after the residual connection.
        need_weights, nranks, ring_id: Weights as a result, and several ranks, are refused.
        qkv_weight_attr, qkv_bias_attr, linear_weight_attr, linear_bias_attr: A `ParamAttr` for that
            parameter of the maps before and after the attention.
        pre_ln_scale_attr, pre_ln_bias_attr, ln_scale_attr, ln_bias_attr: One for the norm's, if it
            comes first, and if it comes last.
        epsilon: Added to the norm's variance.
        transpose_qkv_wb: Whether the weight of queries, keys and values is one matrix, and not by
            head.

    >>> oars.incubate.nn.FusedMultiHeadAttention(8, 2)(oars.ones([3, 5, 8])).shape
    paddle.Size([3, 5, 8])
    """

    def __init__(
        self,
        embed_dim: int,
        num_heads: int,
        dropout_rate: float = 0.5,
        attn_dropout_rate: float = 0.5,
        kdim: int | None = None,
        vdim: int | None = None,
        normalize_before: bool = False,
        need_weights: bool = False,
        qkv_weight_attr: Any = None,
        qkv_bias_attr: Any = None,
        linear_weight_attr: Any = None,
        linear_bias_attr: Any = None,
        pre_ln_scale_attr: Any = None,
        pre_ln_bias_attr: Any = None,
        ln_scale_attr: Any = None,
        ln_bias_attr: Any = None,
        epsilon: float = 1e-05,
        nranks: int = 1,
        ring_id: int = -1,
        transpose_qkv_wb: bool = False,
        name: str | None = None,
    ) -> None:
        super().__init__()
        refuse(
            "FusedMultiHeadAttention",
            need_weights=need_weights,
            nranks=nranks > 1,
            ring_id=ring_id != -1,
        )
        self.embed_dim, self.kdim, self.vdim = embed_dim, kdim, vdim
        self.num_heads, self.head_dim = num_heads, head_size(self, embed_dim, num_heads)
        self.dropout_rate, self.attn_dropout_rate = dropout_rate, attn_dropout_rate
        self.normalize_before, self.transpose_qkv_wb = normalize_before, transpose_qkv_wb
        self._epsilon, self.name = epsilon, name
        outputs = [3 * embed_dim] if transpose_qkv_wb else [3, num_heads, self.head_dim]
        shape = [embed_dim, *outputs] if transpose_qkv_wb else [*outputs, embed_dim]
        self.qkv_weight = self.create_parameter(shape, qkv_weight_attr)
        self.qkv_bias = self.create_parameter(outputs, qkv_bias_attr, is_bias=True)
        self.linear_weight = self.create_parameter([embed_dim, embed_dim], linear_weight_attr)
        self.linear_bias = self.create_parameter([embed_dim], linear_bias_attr, is_bias=True)
        before = (pre_ln_scale_attr, pre_ln_bias_attr) if normalize_before else (False, False)
        after = (False, False) if normalize_before else (ln_scale_attr, ln_bias_attr)
        self.pre_ln_scale, self.pre_ln_bias = norm_parameters(self, embed_dim, *before)
        self.ln_scale, self.ln_bias = norm_parameters(self, embed_dim, *after)

    def forward(
        self,
        query: Tensor,
        key: Tensor | None = None,
        value: Tensor | None = None,
        attn_mask: Tensor | None = None,
        cache: Tensor | None = None,
    ) -> Any:
        """As in Paddle, `query` serves as `key` and `value` too."""
        return fused_multi_head_attention(
            query,
            self.qkv_weight,
            self.linear_weight,
            self.normalize_before,
            self.pre_ln_scale,
            self.pre_ln_bias,
            self.ln_scale,
            self.ln_bias,
            self._epsilon,
            self.qkv_bias,
            self.linear_bias,
            cache,
            additive_mask(attn_mask, "float32"),
            self.dropout_rate,
            self.attn_dropout_rate,
            self._epsilon,
            self.training,
            num_heads=self.num_heads,
            transpose_qkv_wb=self.transpose_qkv_wb,
        )


@arguments_of(FusedMultiHeadAttention)
class FusedFeedForward(Layer):
    """Two linear maps of the last axis, with an activation between them, a residual connection and
    a layer norm.

    Args:
        d_model, dim_feedforward: The features of the input and the output, and those between the
            maps.
        dropout_rate: The chance that an element of the output is dropped.
        activation: "relu" or "gelu".
        act_dropout_rate: The chance of dropping after the activation; by default `dropout_rate`.
        linear1_weight_attr, linear1_bias_attr, linear2_weight_attr, linear2_bias_attr: A
            `ParamAttr` for that parameter of the two maps.
        ln1_scale_attr, ln1_bias_attr, ln2_scale_attr, ln2_bias_attr: One for the norm's, if it
            comes first, and if it comes last.
        nranks, ring_id: Several ranks are refused.

    >>> oars.incubate.nn.FusedFeedForward(8, 16)(oars.ones([3, 5, 8])).shape
    paddle.Size([3, 5, 8])
    """

    def __init__(
        self,
        d_model: int,
        dim_feedforward: int,
        dropout_rate: float = 0.1,
        epsilon: float = 1e-05,
        activation: str = "relu",
        act_dropout_rate: float | None = None,
        normalize_before: bool = False,
        linear1_weight_attr: Any = None,
        linear1_bias_attr: Any = None,
        linear2_weight_attr: Any = None,
        linear2_bias_attr: Any = None,
        ln1_scale_attr: Any = None,
        ln1_bias_attr: Any = None,
        ln2_scale_attr: Any = None,
        ln2_bias_attr: Any = None,
        nranks: int = 1,
        ring_id: int = -1,
        name: str | None = None,
    ) -> None:
        super().__init__()
        refuse("FusedFeedForward", nranks=nranks > 1, ring_id=ring_id != -1)
        self._dropout_rate, self._act_method = dropout_rate, activation
        self._act_dropout_rate = dropout_rate if act_dropout_rate is None else act_dropout_rate
        self._normalize_before, self._epsilon, self.name = normalize_before, epsilon, name
        create = self.create_parameter
        self._linear1_weight = create([d_model, dim_feedforward], linear1_weight_attr)
        self._linear1_bias = create([dim_feedforward], linear1_bias_attr, is_bias=True)
        self._linear2_weight = create([dim_feedforward, d_model], linear2_weight_attr)
        self._linear2_bias = create([d_model], linear2_bias_attr, is_bias=True)
        before = (ln1_scale_attr, ln1_bias_attr) if normalize_before else (False, False)
        after = (False, False) if normalize_before else (ln2_scale_attr, ln2_bias_attr)
        self._ln1_scale, self._ln1_bias = norm_parameters(self, d_model, *before)
        self._ln2_scale, self._ln2_bias = norm_parameters(self, d_model, *after)

    def forward(self, src: Tensor, cache: Any = None) -> Tensor:
        return fused_feedforward(
            src,
            self._linear1_weight,
            self._linear2_weight,
            self._linear1_bias,
            self._linear2_bias,
            self._ln1_scale,
            self._ln1_bias,
            self._ln2_scale,
            self._ln2_bias,
            self._act_dropout_rate,
            self._dropout_rate,
            self._act_method,
            self._epsilon,
            self._epsilon,
            self._normalize_before,
            self.training,
        )


@arguments_of(FusedFeedForward)
class FusedTransformerEncoderLayer(Layer):
    """A Transformer's encoder layer over [batch, length, features], made of a
    `FusedMultiHeadAttention` and a `FusedFeedForward`.

    Args:
        nhead: The heads of the attention, which must divide `d_model`.
        attn_dropout_rate: The chance of dropping one of its weights; by default `dropout_rate`.
        weight_attr, bias_attr: A `ParamAttr` for all weights, or for all biases; or a pair, with
            one for each part.
    """

    def __init__(
        self,
        d_model: int,
        nhead: int,
        dim_feedforward: int,
        dropout_rate: float = 0.1,
        activation: str = "relu",
        attn_dropout_rate: float | None = None,
        act_dropout_rate: float | None = None,
        normalize_before: bool = False,
        weight_attr: Any = None,
        bias_attr: Any = None,
    ) -> None:
        arguments = {k: v for k, v in locals().items() if k not in ("self", "__class__")}
        super().__init__()
        self._config, self.normalize_before = arguments, normalize_before
        first, second = zip(_for_each_part(weight_attr, 2), _for_each_part(bias_attr, 2))
        rate = dropout_rate if attn_dropout_rate is None else attn_dropout_rate
        self.fused_attn = FusedMultiHeadAttention(
            d_model, nhead, dropout_rate, rate, None, None, normalize_before, False, *first * 4
        )
        rates = dropout_rate, 1e-05, activation, act_dropout_rate
        self.ffn = FusedFeedForward(d_model, dim_feedforward, *rates, normalize_before, *second * 2)

    def forward(self, src: Tensor, src_mask: Tensor | None = None, cache: Any = None) -> Any:
        result = self.fused_attn(src, attn_mask=src_mask, cache=cache)
        return self.ffn(result) if cache is None else (self.ffn(result[0]), result[1])
