"""Functions that `paddle.compat` has in PyTorch's form, where Paddle's own form differs."""

from __future__ import annotations

from _oars.engine.core.errors import named
from _oars.engine.core.tensor import Tensor
from _oars.ops import nn as F
from _oars.ops.arguments import IntsLike
from _oars.ops.nn.attention import heads_first
from _oars.utils.docstrings import arguments_of


@named
def linear(input: Tensor, weight: Tensor, bias: Tensor | None = None) -> Tensor:
    """`input @ weight.T + bias`.

    Args:
        input: `[..., in_features]`.
        weight: `[out_features, in_features]`, the transpose of what `nn.functional.linear` takes.
        bias: Broadcasts to the result, which is `[..., out_features]`.

    >>> linear(oars.ones([2]), oars.ones([3, 2])).tolist()
    [2.0, 2.0, 2.0]
    """
    return F.linear(input, weight.mT if weight.ndim > 1 else weight, bias)


@arguments_of(F.pad)
@named
def pad(input: Tensor, pad: IntsLike, mode: str = "constant", value: float = 0.0) -> Tensor:
    """Extends `input` at the ends of its last axes, or crops it where a size is negative.

    Args:
        pad: Sizes before and after each axis in turn, always from the last axis backwards.

    >>> pad(oars.ones([1, 1]), [1, 0, 0, 1]).tolist()
    [[0.0, 1.0], [0.0, 0.0]]
    """
    return F.pad(input, pad, mode, value, pad_from_left_axis=False)


@named
def unfold(
    input: Tensor,
    kernel_size: IntsLike,
    dilation: IntsLike = 1,
    padding: IntsLike = 0,
    stride: IntsLike = 1,
) -> Tensor:
    """Each patch of an image as a column: `[N, C * elements of a patch, patches]`.

    Args:
        input: Images of `[N, C, H, W]`.
        kernel_size: A patch's height and width, or one size for both.
        dilation: The steps between a patch's elements, likewise.
        padding: The zeros on both sides of each axis, likewise.
        stride: The steps between patches, likewise.

    >>> unfold(oars.to_tensor([[[[1, 2, 3]]]]), [1, 2], dilation=2).tolist()
    [[[1], [3]]]
    """
    return F.unfold(input, kernel_size, stride, padding, dilation)


@arguments_of(F.scaled_dot_product_attention)
@named
def scaled_dot_product_attention(
    query: Tensor,
    key: Tensor,
    value: Tensor,
    attn_mask: Tensor | None = None,
    dropout_p: float = 0.0,
    is_causal: bool = False,
    scale: float | None = None,
    enable_gqa: bool = False,
) -> Tensor:
    """`softmax(query @ key.T * scale + attn_mask) @ value`, with the heads before the positions.

    Args:
        query: `[batch, heads, queries, features]` or the same without the batch, as the result is.
        key, value: `[batch, heads, keys, features]`, or the same without the batch.
        is_causal: Whether query i sees only keys 0 to i, in place of a mask.

    >>> scaled_dot_product_attention(*[oars.ones([1, 2, 3, 4])] * 3).shape
    paddle.Size([1, 2, 3, 4])
    """
    if is_causal and attn_mask is not None:
        raise RuntimeError("give attn_mask or is_causal, not both")
    if min(ranks := [query.ndim, key.ndim, value.ndim]) < 3:
        raise ValueError(f"query, key and value need an axis of heads, got {ranks} dimensions")
    query, key, value = heads_first(query), heads_first(key), heads_first(value)
    mixed = F.scaled_dot_product_attention(
        query, key, value, attn_mask, dropout_p, is_causal, scale=scale, enable_gqa=enable_gqa
    )
    return heads_first(mixed)
