"""Fused operators that Paddle runs only on a GPU, against NumPy."""

import numpy as np
import pytest

import oars
from _oars.engine.runtime.trees import map_leaves
from _oars.export.operators import PIR

RANDOM = np.random.default_rng(0)
X, Y, SCALE, BIAS = (RANDOM.normal(size=shape) for shape in [(2, 3, 4), (2, 3, 4), 4, 4])


def check(name, wanted, **arguments):
    given = map_leaves(lambda x: oars.to_tensor(x) if isinstance(x, np.ndarray) else x, arguments)
    np.testing.assert_allclose(PIR[name].function(**given).numpy(), wanted, 1e-9, 1e-12)


def normed(x):
    return (x - x.mean(-1, keepdims=True)) / np.sqrt(x.var(-1, keepdims=True) + 0.1) * SCALE + BIAS


def softmax(x):
    return np.exp(x) / np.exp(x).sum(-1, keepdims=True)


def attention(q, k, v, scale, mask=0):
    weights = softmax(np.einsum("bqhd,bkhd->bhqk", q, k) * scale + mask)
    return np.einsum("bhqk,bkhd->bqhd", weights, v)


def test_layer_norms():
    norm = {"scale": SCALE, "epsilon": 0.1}
    check("skip_layernorm", normed(X + Y), x=X, y=Y, bias=BIAS, **norm)
    ids, tables = [*RANDOM.integers(0, 3, (2, 2, 5, 1))], [X[0], X[1]]
    wanted = normed(X[0][ids[0][..., 0]] + X[1][ids[1][..., 0]])
    check("fused_embedding_eltwise_layernorm", wanted, ids=ids, embs=tables, bias=BIAS, **norm)
    w = RANDOM.normal(size=(4, 4))
    norm |= {"x_num_col_dims": 2, "begin_norm_axis": 2, "bias0": SCALE, "bias1": BIAS}
    check("fused_fc_elementwise_layernorm", normed(X @ w + SCALE + Y), x=X, w=w, y=Y, **norm)


def test_attention():
    w, bias, mask = (RANDOM.normal(size=shape) for shape in [(4, 3, 4), (3, 4), (2, 2, 3, 3)])
    qkv = (np.einsum("bld,dne->blne", X, w) + bias).reshape(2, 3, 3, 2, 2)
    q, k, v = qkv.transpose(2, 0, 1, 3, 4)
    wanted = attention(q, k, v, 0.5, mask).reshape(2, 3, 4)
    check("multihead_matmul", wanted, x=X, w=w, bias=bias, mask=mask, alpha=0.5, head_number=2)
    check("self_dp_attention", attention(q, k, v, 0.5), x=qkv, alpha=0.5)
    future = np.triu(np.full((3, 3), -np.inf), 1)
    check("flash_attn", attention(q, k, v, 0.5**0.5, future), q=q, k=k, v=v, causal=True)
    check("fused_softmax_mask_upper_triangle", softmax(mask + future), x=mask)
    with pytest.raises(ValueError, match="as many queries as keys"):
        check("flash_attn", None, q=q[:, 1:], k=k, v=v, causal=True)


def test_others():
    wanted = np.concatenate([x.transpose(0, 2, 1).reshape(2, 12) for x in (X, Y)], 1)
    options = {"trans_axis": [0, 2, 1], "flatten_axis": 1, "concat_axis": 1}
    check("fusion_transpose_flatten_concat", wanted, x=[X, Y], **options)
    wanted = X / np.sqrt((X * X).mean(-1, keepdims=True) + 0.1) * SCALE
    check("rms_norm", wanted, x=X, scale=SCALE, normalized_shape=[4], epsilon=0.1)
    w = RANDOM.normal(size=(2, 2, 1, 1))
    wanted = np.maximum(np.einsum("oi,ihw->ohw", w[..., 0, 0], X) + Y, 0)[None]
    check("fused_conv2d_add_act", wanted, x=X[None], filter=w, residual=Y[None])
