"""The operators that Paddle's passes fuse from others, which a model saved after them holds.

Each is written out again: oars does its own fusing.
"""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

from _oars import ops
from _oars.engine.core.shapes import differ
from _oars.engine.core.tensor import Tensor
from _oars.export.operators.networks import GEOMETRY, convolution
from _oars.export.operators.norms import layer_norm
from _oars.export.operators.table import LEGACY, ignore, operator, row
from _oars.ops import nn as F

_ACTIVATIONS: dict[str, Callable[[Tensor, float, float], Tensor]] = {
    "": lambda x, alpha, beta: x,
    "identity": lambda x, alpha, beta: x,
    "none": lambda x, alpha, beta: x,
    "abs": lambda x, alpha, beta: abs(x),
    "clip": lambda x, alpha, beta: x.clip(alpha, beta),
    "gelu": lambda x, alpha, beta: F.gelu(x),
    "gelu_erf": lambda x, alpha, beta: F.gelu(x),
    "gelu_tanh": lambda x, alpha, beta: F.gelu(x, True),
    "hard_sigmoid": lambda x, alpha, beta: F.hardsigmoid(x, alpha, beta),
    "hard_swish": lambda x, alpha, beta: F.hardswish(x),
    "leaky_relu": lambda x, alpha, beta: F.leaky_relu(x, alpha),
    "mish": lambda x, alpha, beta: F.mish(x),
    "relu": lambda x, alpha, beta: F.relu(x),
    "relu6": lambda x, alpha, beta: F.relu6(x),
    "sigmoid": lambda x, alpha, beta: x.sigmoid(),
    "sqrt": lambda x, alpha, beta: x.sqrt(),
    "swish": lambda x, alpha, beta: F.silu(x),
    "tanh": lambda x, alpha, beta: x.tanh(),
}
_EPILOGUE = "activation=fuse_activation alpha=fuse_alpha beta=fuse_beta"
ignore("fused_conv2d fused_conv3d", "fuse_residual_connection")  # the input tells
ignore("fused_conv2d_add_act /conv2d_fusion", "split_channels=[]")
ignore("multihead_matmul", "transpose_Q=False transpose_K=True transpose_V=False")
ignore("multihead_matmul", "transpose_q=False transpose_k=True transpose_v=False")
ignore("fc/ fused_conv2d/ fused_conv3d/ fused_matmul/", "scale_in scale_in_eltwise scale_weights")
ignore("/fused_matmul", "transpose_X transpose_Y")  # the pass copies them to trans_x and trans_y
ignore("fused_transpose", "data_format scale=1 shift=0 output_data_type=''")
ignore("transpose/", "data_format")  # as oneDNN's dialect has it
ignore("self_dp_attention", "head_number")
ignore("skip_layernorm", "begin_norm_axis")  # Paddle's kernel takes the last axis
ignore("flash_attn", "dropout return_softmax rng_name")


def _activated(
    x: Tensor, activation: str = "", alpha: float = 0, beta: float = 0, scale: float = 1
) -> Tensor:
    if activation not in _ACTIVATIONS:
        raise ValueError(f"oars lacks the fused activation {activation!r}")
    y = _ACTIVATIONS[activation](x, alpha, beta)
    return y if scale == 1 else y * scale


@operator(
    "fc",
    f"""x=Input w bias residual=ResidualData ; in_num_col_dims activation_type padding_weights
    shape=fused_reshape2_shape {_EPILOGUE} scale=fused_output_scale""",
)
def fc(
    x: Tensor,
    w: Tensor,
    bias: Tensor | None = None,
    residual: Tensor | None = None,
    in_num_col_dims: int = 1,
    activation_type: str = "",
    padding_weights: bool = False,
    shape: Sequence[int] = (),
    **epilogue: Any,
) -> Tensor:
    w = w[:-4, :-4] if padding_weights else w
    y = F.linear(x.flatten(in_num_col_dims), w, None if bias is None else bias.flatten())
    y = y if residual is None else y + residual
    y = _activated(_activated(y, activation_type), **epilogue)
    return y.reshape(shape) if shape else y


@operator("fusion_repeated_fc_relu", "x *w *bias > _ Out")
def repeated_fc_relu(x: Tensor, w: list[Tensor], bias: list[Tensor]) -> Tensor:
    for each in zip(w, bias, strict=True):
        x = fc(x, *each, activation_type="relu")
    return x


@operator("fusion_squared_mat_sub", "x y ; scalar > _ _ _ Out")
def squared_mat_sub(x: Tensor, y: Tensor, scalar: float = 1) -> Tensor:
    return ((x @ y).square() - x.square() @ y.square()) * scalar


@operator("fusion_transpose_flatten_concat", "*x ; trans_axis flatten_axis concat_axis")
def transpose_flatten_concat(
    x: list[Tensor], trans_axis: Sequence[int], flatten_axis: int, concat_axis: int
) -> Tensor:
    parts = [each.transpose(trans_axis).unsqueeze([0, -1]) for each in x]
    matrices = [each.flatten(flatten_axis + 1).flatten(0, flatten_axis) for each in parts]
    return ops.concat(matrices, concat_axis)


_CONVOLVED = f"x=Input filter bias residual=ResidualData ; {GEOMETRY}"


@operator("fused_conv2d fused_conv3d", f"{_CONVOLVED} {_EPILOGUE} > Output")
def fused_convolution(
    residual: Tensor | None = None,
    activation: str = "",
    alpha: float = 0,
    beta: float = 0,
    **arguments: Any,
) -> Tensor:
    y = convolution(**arguments)
    return _activated(y if residual is None else y + residual, activation, alpha, beta)


@operator(
    "fused_conv2d_add_act /conv2d_fusion", f"{_CONVOLVED} activation alpha=fuse_alpha > Output"
)
def convolution_add_act(activation: str = "relu", **arguments: Any) -> Tensor:
    return fused_convolution(activation=activation, **arguments)


def _rearranged(x: Tensor, shape: Sequence[int], order: Sequence[int]) -> Tensor:
    return x.reshape(shape).transpose(order) if shape else x


@operator(
    "fused_matmul",
    f"""x y residual=ResidualData ; trans_x trans_y matmul_alpha {_EPILOGUE}
    x_shape=fused_reshape_X|fused_reshape_x x_order=fused_transpose_X|fused_transpose_x
    y_shape=fused_reshape_Y|fused_reshape_y y_order=fused_transpose_Y|fused_transpose_y
    shape=fused_reshape_Out|fused_reshape_out order=fused_transpose_Out|fused_transpose_out
    scale=fused_output_scale""",
)
def fused_matmul(
    x: Tensor,
    y: Tensor,
    residual: Tensor | None = None,
    trans_x: bool = False,
    trans_y: bool = False,
    matmul_alpha: float = 1,
    x_shape: Sequence[int] = (),
    x_order: Sequence[int] = (),
    y_shape: Sequence[int] = (),
    y_order: Sequence[int] = (),
    shape: Sequence[int] = (),
    order: Sequence[int] = (),
    **epilogue: Any,
) -> Tensor:
    x, y = _rearranged(x, x_shape, x_order), _rearranged(y, y_shape, y_order)
    product = ops.matmul(x, y, trans_x, trans_y) * matmul_alpha
    product = _activated(product if residual is None else product + residual, **epilogue)
    return product.transpose(order).reshape(shape) if shape else product


def _elementwise(
    name: str, x: Tensor, y: Tensor, axis: int = -1, axes: Sequence[int] = (), **epilogue: Any
) -> Tensor:
    result = _activated(LEGACY[name].function(x=x, y=y, axis=axis), **epilogue)
    return result.unsqueeze(axes) if axes else result


for name in ("elementwise_add", "elementwise_sub", "elementwise_mul", "elementwise_div"):
    row(
        f"fused_{name}",
        partial(_elementwise, name),
        f"x y ; axis {_EPILOGUE} scale=fused_output_scale axes=fused_unsqueeze2_axes",
    )


@operator(
    "fused_softplus",
    "x ; beta threshold activation=fuse_activation fuse_alpha fuse_beta",
)
def fused_softplus(
    x: Tensor,
    beta: float = 1,
    threshold: float = 20,
    activation: str = "",
    fuse_alpha: float = 0,
    fuse_beta: float = 0,
) -> Tensor:
    return _activated(F.softplus(x, beta, threshold), activation, fuse_alpha, fuse_beta)


@operator(
    "fused_transpose",
    """x ; axis squeezed=fused_squeeze2_axes unsqueezed=fused_unsqueeze2_axes
    shape=fused_reshape2_shape""",
)
def fused_transpose(
    x: Tensor, axis: Sequence[int], squeezed: Any = (), unsqueezed: Any = (), shape: Any = ()
) -> Tensor:
    y = (x.squeeze(squeezed) if squeezed else x).transpose(axis)
    y = y.unsqueeze(unsqueezed) if unsqueezed else y
    return y.reshape(shape) if shape else y


@operator("skip_layernorm", "x y scale bias ; epsilon")
def skip_layer_norm(x: Tensor, y: Tensor, scale: Tensor, bias: Tensor, epsilon: float) -> Tensor:
    return layer_norm(x + y, epsilon, -1, scale, bias)


@operator("fused_embedding_eltwise_layernorm", "*ids *embs bias scale ; epsilon")
def embeddings_layer_norm(
    ids: list[Tensor], embs: list[Tensor], bias: Tensor, scale: Tensor, epsilon: float = 1e-5
) -> Tensor:
    rows = [F.embedding(x.reshape(x.dims[:2]), table) for x, table in zip(ids, embs, strict=True)]
    return layer_norm(ops.add_n(rows), epsilon, -1, scale, bias)


@operator(
    "fused_fc_elementwise_layernorm",
    "x w y bias0 scale bias1 ; x_num_col_dims activation_type epsilon begin_norm_axis",
)
def fc_add_layer_norm(
    x: Tensor,
    w: Tensor,
    y: Tensor,
    bias0: Any = None,
    bias1: Any = None,
    x_num_col_dims: int = 1,
    activation_type: str = "",
    **norm: Any,
) -> Tensor:
    total = fc(x, w, bias0, None, x_num_col_dims, activation_type) + y
    return layer_norm(total, bias=bias1, **norm)


def _self_attention(qkv: Tensor, scale: float, mask: Tensor | None = None) -> Tensor:
    """From [batch, length, 3, heads, features]."""
    query, key, value = qkv.unbind(2)
    return F.scaled_dot_product_attention(query, key, value, mask, training=False, scale=scale)


@operator("multihead_matmul", "x=Input w bias mask=BiasQK ; alpha head_number")
def multihead_matmul(
    x: Tensor, w: Tensor, bias: Tensor, mask: Any = None, alpha: float = 1, head_number: int = 1
) -> Tensor:
    qkv = F.linear(x, w.flatten(1), bias.flatten()).reshape([*x.dims[:2], 3, head_number, -1])
    return _self_attention(qkv, alpha, mask).flatten(2)


@operator("self_dp_attention", "x ; alpha")
def self_attention(x: Tensor, alpha: float = 1) -> Tensor:
    return _self_attention(x, alpha)


@operator("fused_softmax_mask", "x mask")
def masked_softmax(x: Tensor, mask: Tensor) -> Tensor:
    return F.softmax(x + mask)


@operator("fused_softmax_mask_upper_triangle")
def causal_softmax(x: Tensor) -> Tensor:
    is_seen = ops.ones(x.dims[-2:], "bool").tril()
    return F.softmax(ops.where(is_seen, x, float("-inf")))


@operator("flash_attn", "q k v seed=fixed_seed_offset attn_mask ; causal > out")
def flash_attention(
    q: Tensor, k: Tensor, v: Tensor, attn_mask: Any = None, causal: bool = False, seed: Any = None
) -> Tensor:
    if causal and differ(q.dims[1:2], k.dims[1:2]):  # FlashAttention's versions align them apart
        raise ValueError(f"causal flash_attn needs as many queries as keys: {q.shape}, {k.shape}")
    return F.scaled_dot_product_attention(q, k, v, attn_mask, is_causal=causal, training=False)
