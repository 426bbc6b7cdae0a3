"""A stack of a Transformer's decoder layers, with the parameters of Paddle's fused kernel."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from _oars.engine.core.tensor import Tensor
from _oars.layers.base import Layer
from _oars.layers.heads import head_size
from _oars.layers.initializers import Constant
from _oars.ops.nn.fused.arguments import refuse
from _oars.ops.nn.fused.decoder import fused_multi_transformer
from _oars.utils.docstrings import arguments_of


@arguments_of(fused_multi_transformer)
class FusedMultiTransformer(Layer):
    """Layers of causal self-attention and feed-forward over [batch, length, features], which can
    decode from caches. A call takes the arguments of `functional.fused_multi_transformer`.

    As in Paddle, the state dict has each parameter under its own name.

    Args:
        embed_dim: The features, which `num_heads` must divide.
        num_heads: Those of the queries.
        dim_feedforward: The features between the two linear maps.
        dropout_rate: The chance that an element of a part's output is dropped, in training.
        normalize_before: Whether a norm comes before its part, and not after the residual sum.
        ln_scale_attrs, qkv_weight_attrs, linear_weight_attrs, ffn_ln_scale_attrs: A `ParamAttr`
            for that weight of all layers, or a list with one for each.
        ffn1_weight_attrs, ffn2_weight_attrs: The same, for the two linear maps.
        ln_bias_attrs, qkv_bias_attrs, linear_bias_attrs, ffn_ln_bias_attrs: The same for the
            biases, of which there are none by default.
        ffn1_bias_attrs, ffn2_bias_attrs: The same, for the biases of the two linear maps.
        num_layers: Needed unless `qkv_weight_attrs` is a list.
        nranks, ring_id: Several ranks are refused.
        trans_qkvw: Whether the weight of queries, keys and values has the input's features last.

    >>> oars.incubate.nn.FusedMultiTransformer(8, 2, 16, num_layers=2)(oars.ones([3, 5, 8])).shape
    paddle.Size([3, 5, 8])
    """

    def __init__(
        self,
        embed_dim: int,
        num_heads: int,
        dim_feedforward: int,
        dropout_rate: float = 0.0,
        activation: str = "gelu",
        normalize_before: bool = True,
        ln_scale_attrs: Any = None,
        ln_bias_attrs: Any = None,
        qkv_weight_attrs: Any = None,
        qkv_bias_attrs: Any = None,
        linear_weight_attrs: Any = None,
        linear_bias_attrs: Any = None,
        ffn_ln_scale_attrs: Any = None,
        ffn_ln_bias_attrs: Any = None,
        ffn1_weight_attrs: Any = None,
        ffn1_bias_attrs: Any = None,
        ffn2_weight_attrs: Any = None,
        ffn2_bias_attrs: Any = None,
        epsilon: float = 1e-05,
        residual_alpha: float = 1.0,
        num_layers: int = -1,
        nranks: int = 1,
        trans_qkvw: bool = True,
        ring_id: int = -1,
        norm_type: str = "layernorm",
        use_neox_rotary_style: bool = False,
        gqa_group_size: int = -1,
        name: str | None = None,
    ) -> None:
        super().__init__()
        refuse("FusedMultiTransformer", nranks=nranks > 1, ring_id=ring_id != -1)
        self.head_dim = head_size(self, embed_dim, num_heads)
        self.embed_dim, self.num_heads, self.name = embed_dim, num_heads, name
        self.dropout_rate, self.activation = dropout_rate, activation
        self.normalize_before = normalize_before
        self._options: dict[str, Any] = {
            "epsilon": epsilon,
            "residual_alpha": residual_alpha,
            "trans_qkvw": trans_qkvw,
            "norm_type": norm_type,
            "use_neox_rotary_style": use_neox_rotary_style,
            "gqa_group_size": gqa_group_size,
        }
        heads = [num_heads + 2 * gqa_group_size] if gqa_group_size > 0 else [3, num_heads]
        qkv, features = [*heads, self.head_dim], [embed_dim]
        hidden = [dim_feedforward * (2 if activation.endswith("glu") else 1)]
        kinds = {
            "ln_scales": (ln_scale_attrs, features),
            "ln_biases": (ln_bias_attrs, features),
            "qkv_weights": (qkv_weight_attrs, qkv + features if trans_qkvw else features + qkv),
            "qkv_biases": (qkv_bias_attrs, qkv),
            "linear_weights": (linear_weight_attrs, features + features),
            "linear_biases": (linear_bias_attrs, features),
            "ffn_ln_scales": (ffn_ln_scale_attrs, features),
            "ffn_ln_biases": (ffn_ln_bias_attrs, features),
            "ffn1_weights": (ffn1_weight_attrs, features + hidden),
            "ffn1_biases": (ffn1_bias_attrs, hidden),
            "ffn2_weights": (ffn2_weight_attrs, [dim_feedforward, embed_dim]),
            "ffn2_biases": (ffn2_bias_attrs, features),
        }
        count = len(qkv_weight_attrs) if isinstance(qkv_weight_attrs, list | tuple) else num_layers
        lengths = {len(attrs) for attrs, _ in kinds.values() if isinstance(attrs, list | tuple)}
        if count < 1 or lengths - {count}:
            raise AssertionError(
                "FusedMultiTransformer: give num_layers, or lists of attributes of one length"
            )
        layers = [[self._create(kind, *kinds[kind], n) for kind in kinds] for n in range(count)]
        self._kinds = list(kinds)
        for kind, parameters in zip(kinds, zip(*layers)):
            setattr(self, kind, None if parameters[0] is None else list(parameters))

    def _create(self, kind: str, attrs: Any, shape: list[int], n: int) -> Any:
        attr, is_bias = attrs[n] if isinstance(attrs, list | tuple) else attrs, "biases" in kind
        if is_bias and not attr:
            return None
        dtype = "float32" if "ln_" in kind and self._options["norm_type"] == "layernorm" else None
        fill = Constant(1.0) if "scales" in kind else None
        parameter = self.create_parameter(shape, attr, dtype, is_bias, fill)
        if parameter.name in self._parameters:
            raise AssertionError(
                f"FusedMultiTransformer: two parameters are named {parameter.name}"
            )
        self._parameters[parameter.name] = parameter
        return parameter

    def forward(
        self,
        src: Tensor,
        attn_mask: Tensor | None = None,
        caches: Sequence[Tensor] | None = None,
        pre_caches: Sequence[Tensor] | None = None,
        rotary_embs: Tensor | None = None,
        rotary_emb_dims: int = 0,
        beam_offset: Tensor | None = None,
        seq_lens: Tensor | None = None,
        time_step: Tensor | None = None,
    ) -> Any:
        return fused_multi_transformer(
            src,
            **{kind: getattr(self, kind) for kind in self._kinds},
            pre_layer_norm=self.normalize_before,
            cache_kvs=caches,
            beam_offset=beam_offset,
            pre_caches=pre_caches,
            seq_lens=seq_lens,
            rotary_embs=rotary_embs,
            time_step=time_step,
            attn_mask=attn_mask,
            dropout_rate=self.dropout_rate,
            rotary_emb_dims=rotary_emb_dims,
            activation=self.activation,
            training=self.training,
            **self._options,
        )
