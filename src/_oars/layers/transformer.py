"""The Transformer of "Attention Is All You Need", and its parts."""

from __future__ import annotations

import importlib
import math
from typing import Any

from _oars.engine.core.tensor import Tensor
from _oars.layers.attention import MultiHeadAttention, StaticCache, additive_mask
from _oars.layers.base import Layer
from _oars.layers.containers import LayerList
from _oars.layers.dropout import Dropout
from _oars.layers.linear import Linear
from _oars.layers.norm import LayerNorm
from _oars.ops import full
from _oars.utils.docstrings import arguments_of

__all__ = [
    "Transformer",
    "TransformerDecoder",
    "TransformerDecoderLayer",
    "TransformerEncoder",
    "TransformerEncoderLayer",
]


def _for_each_part(attr: Any, count: int) -> list[Any]:
    attrs = list(attr) if isinstance(attr, list | tuple) else [attr] * count
    if len(attrs) != count:
        raise AssertionError(f"expected one attr, or one for each of {count} parts, got {attr!r}")
    return attrs


# Libraries of models import these by Paddle's names.
_convert_attention_mask, _convert_param_attr_to_list = additive_mask, _for_each_part


class _Block(Layer):
    """Attentions and then a feed-forward network, each with a norm and a residual connection.

    Args:
        d_model: The features of the input and of the result.
        nhead: The heads of each attention. It must divide those features.
        dim_feedforward: The hidden features of the feed-forward network.
        dropout: The probability of dropping each element of a part's result, in training.
        activation: The name of the feed-forward network's function in `nn.functional`.
        attn_dropout, act_dropout: The same probability for attention weights and for hidden
            features; by default `dropout`.
        normalize_before: Whether each norm comes before its part, or else after the residual sum.
        weight_attr, bias_attr: A `ParamAttr` for all parts, or a list with one for each attention
            and then one for the feed-forward network. False is no bias.
        layer_norm_eps: The norms' `epsilon`.
    """

    _attentions: tuple[str, ...]

    def __init__(
        self,
        d_model: int,
        nhead: int,
        dim_feedforward: int,
        dropout: float = 0.1,
        activation: str = "relu",
        attn_dropout: float | None = None,
        act_dropout: float | None = None,
        normalize_before: bool = False,
        weight_attr: Any = None,
        bias_attr: Any = None,
        layer_norm_eps: float = 1e-05,
    ) -> None:
        arguments = {
            key: value for key, value in locals().items() if key not in ("self", "__class__")
        }
        super().__init__()
        self._config = arguments
        count = len(self._attentions) + 1
        attrs = list(zip(_for_each_part(weight_attr, count), _for_each_part(bias_attr, count)))
        rate = dropout if attn_dropout is None else attn_dropout
        for name, pair in zip(self._attentions, attrs):
            setattr(self, name, MultiHeadAttention(d_model, nhead, rate, None, None, False, *pair))
        self.linear1 = Linear(d_model, dim_feedforward, *attrs[-1])
        self.dropout = Dropout(dropout if act_dropout is None else act_dropout)
        self.linear2 = Linear(dim_feedforward, d_model, *attrs[-1])
        for number in range(1, count + 1):
            setattr(self, f"norm{number}", LayerNorm(d_model, layer_norm_eps))
        for number in range(1, count + 1):
            setattr(self, f"dropout{number}", Dropout(dropout))
        # From the public module, to which libraries add activations of their own.
        self.activation = getattr(importlib.import_module("oars.nn.functional"), activation)
        self.normalize_before = normalize_before

    def _feed_forward(self, x: Tensor) -> Tensor:
        return self.linear2(self.dropout(self.activation(self.linear1(x))))

    def _residual(self, number: int, x: Tensor, part: Any) -> tuple[Tensor, Any]:
        """`x` after the part with this number, and the part's new cache, if it has one."""
        norm, dropout = getattr(self, f"norm{number}"), getattr(self, f"dropout{number}")
        result = part(norm(x) if self.normalize_before else x)
        change, cache = (result[0], result[-1]) if isinstance(result, tuple) else (result, None)
        x = x + dropout(change)
        return x if self.normalize_before else norm(x), cache


class TransformerEncoderLayer(_Block):
    """Self-attention and a feed-forward network, each with a norm and a residual connection.

    A call takes `src` of `[batch, length, d_model]`, and gives that shape. `src_mask` is a mask as
    for `MultiHeadAttention`. With a `cache`, it gives the new one too.

    >>> oars.nn.TransformerEncoderLayer(8, 2, 16)(oars.ones([3, 5, 8])).shape
    paddle.Size([3, 5, 8])
    """

    _attentions = ("self_attn",)

    def forward(self, src: Tensor, src_mask: Tensor | None = None, cache: Any = None) -> Any:
        x, new = self._residual(1, src, lambda x: self.self_attn(x, x, x, src_mask, cache))
        x, _ = self._residual(2, x, self._feed_forward)
        return x if cache is None else (x, new)

    def gen_cache(self, src: Tensor) -> Any:
        """An empty Cache, for a batch as large as that of `src`."""
        return self.self_attn.gen_cache(src)


class TransformerDecoderLayer(_Block):
    """Self-attention, attention to an encoder's result, and a feed-forward network.

    A call takes `tgt` and `memory`, both `[batch, length, d_model]`, and gives the shape of `tgt`.
    `tgt_mask` and `memory_mask` are masks as for `MultiHeadAttention`. With a `cache`, it gives the
    new one too.

    >>> oars.nn.TransformerDecoderLayer(8, 2, 16)(oars.ones([3, 5, 8]), oars.ones([3, 9, 8])).shape
    paddle.Size([3, 5, 8])
    """

    _attentions = ("self_attn", "cross_attn")

    def forward(
        self,
        tgt: Tensor,
        memory: Tensor,
        tgt_mask: Tensor | None = None,
        memory_mask: Tensor | None = None,
        cache: Any = None,
    ) -> Any:
        own, fixed = (None, None) if cache is None else cache
        x, own = self._residual(1, tgt, lambda x: self.self_attn(x, x, x, tgt_mask, own))
        x, _ = self._residual(
            2, x, lambda x: self.cross_attn(x, memory, memory, memory_mask, fixed)
        )
        x, _ = self._residual(3, x, self._feed_forward)
        return x if cache is None else (x, (own, fixed))

    def gen_cache(self, memory: Tensor) -> Any:
        """An empty Cache for the self-attention, and a StaticCache of `memory`."""
        return self.self_attn.gen_cache(memory), self.cross_attn.gen_cache(
            memory, memory, StaticCache
        )


class _Stack(Layer):
    """The given layer, then others made anew from its arguments, and perhaps a norm.

    Args:
        num_layers: How many layers there are.
        norm: A layer to apply to the last one's result.
    """

    def __init__(self, first: Any, num_layers: int, norm: Layer | None) -> None:
        super().__init__()
        self.layers = LayerList(
            type(first)(**first._config) if depth else first for depth in range(num_layers)
        )
        self.num_layers, self.norm = num_layers, norm

    def _run(self, x: Tensor, others: tuple, cache: Any) -> Any:
        caches = []
        for depth, layer in enumerate(self.layers):
            if cache is None:
                x = layer(x, *others)
            else:
                x, new = layer(x, *others, cache[depth])
                caches.append(new)
        x = x if self.norm is None else self.norm(x)
        return x if cache is None else (x, caches)


class TransformerEncoder(_Stack):
    """A stack of encoder layers, which is called as one of them is.

    Args:
        encoder_layer: The first. The others are made from its arguments, with weights of their own.

    >>> len(oars.nn.TransformerEncoder(oars.nn.TransformerEncoderLayer(8, 2, 16), 3).parameters())
    48
    """

    def __init__(self, encoder_layer: Layer, num_layers: int, norm: Layer | None = None) -> None:
        super().__init__(encoder_layer, num_layers, norm)

    def forward(self, src: Tensor, src_mask: Tensor | None = None, cache: Any = None) -> Any:
        return self._run(src, (src_mask,), cache)

    def gen_cache(self, src: Tensor) -> list[Any]:
        """An empty Cache for each layer, for a batch as large as that of `src`."""
        return [layer.gen_cache(src) for layer in self.layers]


class TransformerDecoder(_Stack):
    """A stack of decoder layers, which is called as one of them is.

    Args:
        decoder_layer: The first. The others are made from its arguments, with weights of their own.

    >>> decoder = oars.nn.TransformerDecoder(oars.nn.TransformerDecoderLayer(8, 2, 16), 3)
    >>> memory = oars.ones([1, 9, 8])
    >>> _, caches = decoder(oars.ones([1, 1, 8]), memory, cache=decoder.gen_cache(memory))
    >>> caches[0][0].k.shape
    paddle.Size([1, 2, 1, 4])
    """

    def __init__(self, decoder_layer: Layer, num_layers: int, norm: Layer | None = None) -> None:
        super().__init__(decoder_layer, num_layers, norm)

    def forward(
        self,
        tgt: Tensor,
        memory: Tensor,
        tgt_mask: Tensor | None = None,
        memory_mask: Tensor | None = None,
        cache: Any = None,
    ) -> Any:
        return self._run(tgt, (memory, tgt_mask, memory_mask), cache)

    def gen_cache(self, memory: Tensor, do_zip: bool = False) -> list[Any]:
        """A pair of caches for each layer or, with `do_zip`, the layers' caches of each kind."""
        caches = [layer.gen_cache(memory) for layer in self.layers]
        return list(zip(*caches)) if do_zip else caches


def _shared_out(attr: Any) -> tuple[Any, Any]:
    """For the encoder and the decoder, from attrs for self-attention, cross-attention and the rest.

    Of two, the first serves both attentions; a single one serves all.
    """
    if not isinstance(attr, list | tuple):
        return attr, attr
    if not 1 <= len(attr) <= 3:
        raise ValueError(f"Transformer: expected 1 to 3 attrs, got {len(attr)}")
    return [attr[0], attr[-1]], [attr[0], attr[len(attr) == 3], attr[-1]]


@arguments_of(_Block)
class Transformer(Layer):
    """An encoder and a decoder, each ending in a norm.

    A call takes `src` and `tgt`, both `[batch, length, d_model]`, and gives the shape of `tgt`. Its
    masks, for the encoder and for the decoder's two attentions, are as for `MultiHeadAttention`.

    Args:
        num_encoder_layers, num_decoder_layers: The depth of each.
        weight_attr, bias_attr: A `ParamAttr` for all parts, or a list of two for the attentions and
            the feed-forward networks, or of three with the attention to the encoder in the middle.
        custom_encoder, custom_decoder: Layers to use in place of the standard ones.

    >>> model = oars.nn.Transformer(8, 2, 1, 1, 16)
    >>> mask = model.generate_square_subsequent_mask(5)
    >>> model(oars.ones([3, 9, 8]), oars.ones([3, 5, 8]), tgt_mask=mask).shape
    paddle.Size([3, 5, 8])
    """

    def __init__(
        self,
        d_model: int = 512,
        nhead: int = 8,
        num_encoder_layers: int = 6,
        num_decoder_layers: int = 6,
        dim_feedforward: int = 2048,
        dropout: float = 0.1,
        activation: str = "relu",
        attn_dropout: float | None = None,
        act_dropout: float | None = None,
        normalize_before: bool = False,
        weight_attr: Any = None,
        bias_attr: Any = None,
        custom_encoder: Layer | None = None,
        custom_decoder: Layer | None = None,
    ) -> None:
        super().__init__()
        options = (
            d_model,
            nhead,
            dim_feedforward,
            dropout,
            activation,
            attn_dropout,
            act_dropout,
            normalize_before,
        )
        encoder_attrs, decoder_attrs = zip(_shared_out(weight_attr), _shared_out(bias_attr))
        if custom_encoder is None:
            block: Layer = TransformerEncoderLayer(*options, *encoder_attrs)
            custom_encoder = TransformerEncoder(block, num_encoder_layers, LayerNorm(d_model))
        if custom_decoder is None:
            block = TransformerDecoderLayer(*options, *decoder_attrs)
            custom_decoder = TransformerDecoder(block, num_decoder_layers, LayerNorm(d_model))
        self.encoder, self.decoder = custom_encoder, custom_decoder
        self.d_model, self.nhead = d_model, nhead

    def forward(
        self,
        src: Tensor,
        tgt: Tensor,
        src_mask: Tensor | None = None,
        tgt_mask: Tensor | None = None,
        memory_mask: Tensor | None = None,
    ) -> Tensor:
        memory = self.encoder(src, src_mask=src_mask)
        return self.decoder(tgt, memory, tgt_mask=tgt_mask, memory_mask=memory_mask)

    def generate_square_subsequent_mask(self, length: int | Tensor) -> Tensor:
        """Zeros, with minus infinity wherever a position would see a later one."""
        return full([length, length], -math.inf).triu(1)
