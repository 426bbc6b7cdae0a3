import numpy as np
import pytest
from oars.incubate.nn import functional as fused
from oars.nn import functional as F

import oars
from oars import incubate, nn


def assert_same(got, want):
    np.testing.assert_allclose(got, want, atol=1e-5)


@pytest.mark.parametrize("normalize_before", [False, True])
def test_the_encoder_layer_is_the_plain_one(normalize_before):
    options = {"activation": "gelu", "normalize_before": normalize_before}
    plain = nn.TransformerEncoderLayer(4, 2, 8, **options).eval()
    layer = incubate.nn.FusedTransformerEncoderLayer(4, 2, 8, **options).eval()
    for each in plain.parameters():
        each.set_value(oars.randn(each.shape))
    q, k, v, out = plain.self_attn.children()
    weight = oars.stack([each.weight.T for each in (q, k, v)]).reshape([3, 2, 2, 4])
    bias = oars.stack([each.bias for each in (q, k, v)]).reshape([3, 2, 2])
    parts = out, plain.norm1, plain.linear1, plain.linear2, plain.norm2
    values = [weight, bias, *(each for part in parts for each in part.parameters())]
    for parameter, value in zip(layer.parameters(), values, strict=True):
        parameter.set_value(value)
    x, mask = oars.randn([2, 3, 4]), oars.ones([3, 3], "bool").tril()
    want = plain(x, mask)
    np.testing.assert_allclose(layer(x, mask), want, atol=1e-4)
    _, cache = layer(x[:, :2], mask[:2, :2], oars.zeros([2, 2, 2, 0, 2]))
    np.testing.assert_allclose(layer(x[:, 2:], cache=cache)[0], want[:, 2:], atol=1e-4)


def test_small_formulas():
    x, residual, scale, bias = oars.randn([2, 4]), oars.randn([2, 4]), *oars.randn([2, 4])
    layer = incubate.nn.FusedBiasDropoutResidualLayerNorm(4).eval()
    assert_same(layer(x, residual), F.layer_norm(x + residual, 4))
    result, mean, factor = fused.fast_ln(x, scale, bias)
    assert_same(result, (x - mean[:, None]) * factor[:, None] * scale + bias)
    result, factor = fused.fused_rms_norm_ext(x, scale, 0.0)
    assert_same(result, x * x.square().mean(1, keepdim=True).rsqrt() * scale)
    got = fused.fused_linear_activation(x, residual, bias[:2], trans_y=True, activation="relu")
    assert_same(got, F.relu(x @ residual.T + bias[:2]))
    weights = incubate.softmax_mask_fuse_upper_triangle(oars.ones([1, 1, 2, 2]))
    assert weights.flatten().tolist() == [1, 0, 0.5, 0.5]


def test_rotary_tables_positions_and_halves():
    q, angles, ids = oars.randn([2, 2, 1, 6]), oars.randn([5, 2]), oars.to_tensor([[4, 0], [1, 1]])
    tables = {"sin": angles.sin().tile([1, 2]), "cos": angles.cos().tile([1, 2])}
    got, k, v = fused.fused_rotary_position_embedding(
        q, **tables, position_ids=ids, use_neox_rotary_style=False
    )
    x, turns = q.numpy(), np.exp(1j * angles[ids].numpy())[:, :, None]
    pairs = (x[..., :2] + 1j * x[..., 2:4]) * turns
    assert_same(got, np.concatenate([pairs.real, pairs.imag, x[..., 4:]], -1))
    assert k is v is None
    got = fused.fused_partial_rope(q, *(tables[each][None, :2, None] for each in ("cos", "sin")))
    pairs = (x[..., 2::2] + 1j * x[..., 3::2]) * np.exp(1j * angles[:2, None].numpy())
    assert_same(got, np.concatenate([x[..., :2], pairs.real, pairs.imag], -1))


def test_dispatching_to_experts_and_combining():
    x = oars.to_tensor([[1.0], [2.0], [3.0]], stop_gradient=False)
    gates = oars.to_tensor([[3.0, 2, 1], [1, 3, 2], [2, 3, 1]], stop_gradient=False)
    rows, weights, index, totals, experts = fused.moe_gate_dispatch(x, gates, None, 2, 2, True)
    assert rows.flatten().tolist() == [1, 3, 2, 3, 2, 0]
    assert weights.tolist() == [[3, 0], [3, 2], [3, 2]]
    assert index.tolist() == [[0, 2, 3], [0, 4, 1]]
    assert totals.tolist() == [2, 5, 6]
    combined = fused.moe_combine(rows, weights, index.T)
    assert combined.flatten().tolist() == [3, 10, 15]
    want = oars.grad(combined, [rows, weights])
    got = oars._C_ops.moe_combine_grad(rows, weights, index.T, oars.ones([3, 1]))
    assert_same(got[0], want[0])
    assert_same(got[1].sum(-1), want[1])
    counts = fused.int_bincount(experts, 0, 3, "int64")
    assert counts.tolist() == [2, 3, 1]
    assert_same(fused.cal_aux_loss(gates, counts, None, None, 3, True, 2, 1e-6)[0], 40 / 6)


def test_errors_name_the_function_and_quantising_is_refused():
    x = oars.ones([2, 3])
    with pytest.raises(ValueError, match=r"^fused_feedforward: "):
        fused.fused_feedforward(x, x, x)
    with pytest.raises(NotImplementedError, match=r"^fused_rms_norm: quant_scale"):
        fused.fused_rms_norm(x, x[0], None, 1e-5, quant_scale=0.5)


def test_the_backward_functions_agree_with_the_tape():
    x, weights = oars.randn([3, 4], requires_grad=True), oars.rand([3, 1], requires_grad=True)
    y, seed = F.swiglu(x) * weights, oars.randn([3, 2])
    expected = *oars.grad(y, [x, weights], seed), y
    for got, want in zip(fused.fused_swiglu_weighted_bwd(x, seed, weights), expected, strict=True):
        assert_same(got, want)
    label = oars.to_tensor([[2], [-100], [2]])
    (want,) = oars.grad(F.cross_entropy(x, label, reduction="none"), x, weights)
    got = fused.cross_entropy_with_softmax_bwd_w_downcast(label, F.softmax(x), weights)
    np.testing.assert_allclose(got.astype("float32"), want, rtol=0.01, atol=1e-6)
    total = oars.ones([3, 2])
    fused.embedding_grad_add_to_(label.clip(min=0), total, seed)
    assert_same(total, np.stack([seed[1], [0, 0], seed[0] + seed[2]]) + 1)
