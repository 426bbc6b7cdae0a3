"""Paddle has these only on a GPU, so the references are formulas in NumPy."""

import numpy as np
import pytest
from oars.incubate.nn import functional as fused
from scipy.special import softmax

import oars
from oars import incubate

RNG = np.random.default_rng(0)


def normal(*shape):
    return RNG.normal(size=shape).astype(np.float32)


def turned(x, angles, by_halves):
    """`x` is [length, heads, features], and `angles` [length, features / 2]."""
    half = x.shape[-1] // 2
    first, second = (np.s_[:half], np.s_[half:]) if by_halves else (np.s_[::2], np.s_[1::2])
    pairs, y = (x[..., first] + 1j * x[..., second]) * np.exp(1j * angles[:, None]), x.copy()
    y[..., first], y[..., second] = pairs.real, pairs.imag
    return y


def causal(heads, angles, by_halves):
    """Two heads of queries that share one of keys and one of values."""
    turning, length = turned(heads[:, :3], angles[: len(heads)], by_halves), len(heads)
    scores = np.einsum("qhd,kd->hqk", turning[:, :2], turning[:, 2]) / 2
    weights = softmax(np.where(np.tri(length), scores, -np.inf), -1)
    return np.einsum("hqk,kd->qhd", weights, heads[:, 3]).reshape(length, -1)


ANGLES = normal(5, 2)
TABLE = oars.to_tensor(np.stack([np.cos(ANGLES), np.sin(ANGLES)]))


@pytest.mark.parametrize("by_halves", [False, True])
def test_a_cache_of_blocks_serves_a_prompt_beside_a_sequence_that_decodes(by_halves):
    a, b = normal(4, 4, 4), normal(2, 4, 4)
    caches, tables = (
        oars.zeros([2, 4, 1, 2, 4]).unbind(),
        oars.to_tensor([[3, 0], [2, -1]], "int32"),
    )

    def step(rows, prompts, held, counts):
        lengths = [oars.to_tensor(x, "int32") for x in (prompts, held, counts)]
        starts = oars.to_tensor(np.cumsum([0, *counts]), "int32")
        given = (
            oars.to_tensor(rows).flatten(1),
            *caches,
            *lengths,
            None,
            None,
            starts,
            starts,
            tables,
        )
        rotary = TABLE[:, None, :, None]
        return fused.block_multihead_attention(*given, rope_emb=rotary, use_neox_style=by_halves)[0]

    found = [step(a[:3], [3, 0], [0, 0], [3, 0]), step(np.r_[a[3:], b], [0, 2], [3, 0], [1, 2])]
    expected = [causal(each, ANGLES, by_halves) for each in (a, b)]
    np.testing.assert_allclose(np.concatenate(found), np.concatenate(expected), atol=1e-5)
    with pytest.raises(ValueError, match="block_multihead_attention: block_tables has too few"):
        step(b[:1], [0, 0], [0, 2], [0, 1])
    longest = fused.blha_get_max_len(tables[:, 0], tables[:, 1], oars.ones([2]))
    assert [each.tolist() for each in longest] == [[3], [0]]


def test_a_decoder_gives_the_same_whole_and_from_its_caches():
    options = {"norm_type": "rmsnorm", "gqa_group_size": 1, "qkv_bias_attrs": oars.ParamAttr()}
    layer = incubate.nn.FusedMultiTransformer(8, 2, 3, 0.0, "swiglu", num_layers=2, **options)
    for each in layer.parameters():
        each.set_value(normal(*each.shape) / 2)
    x = expected = normal(5, 8)
    for parameters in layer.parameters()[:7], layer.parameters()[7:]:
        scale, qkv, bias, output, ffn_scale, first, second = map(np.asarray, parameters)
        rms = np.sqrt((expected**2).mean(1, keepdims=True) + 1e-5)
        heads = np.einsum("ld,hsd->lhs", expected / rms * scale, qkv) + bias
        expected = expected + causal(heads, ANGLES, False) @ output
        rms = np.sqrt((expected**2).mean(1, keepdims=True) + 1e-5)
        gate, value = np.split(expected / rms * ffn_scale @ first, 2, 1)
        expected = expected + gate / (1 + np.exp(-gate)) * value @ second
    x, rotary = oars.to_tensor(x[None]), {"rotary_embs": TABLE[:, None, None], "rotary_emb_dims": 1}
    np.testing.assert_allclose(layer(x, **rotary)[0], expected, atol=1e-4)
    caches, lengths = oars.zeros([2, 2, 1, 1, 6, 4]).unbind(), oars.to_tensor([4], "int32")
    prompt = layer(x, caches=caches, seq_lens=lengths, **rotary)[0]
    last = layer(x[:, 4:], caches=caches, time_step=lengths, **rotary)[0]
    assert not prompt[0, 4].any()
    np.testing.assert_allclose(np.r_[prompt[0, :4], last[0]], expected, atol=1e-4)


def test_a_mask_takes_the_place_of_causality_and_a_prefix_comes_first():
    layer = incubate.nn.FusedMultiTransformer(8, 2, 3, normalize_before=False, num_layers=1)
    x, cache = oars.to_tensor(normal(1, 3, 8)), oars.zeros([2, 1, 2, 3, 4])
    whole = layer(x, caches=[cache])[0]
    np.testing.assert_allclose(
        layer(x[:, 1:], pre_caches=[cache[:, :, :, :1]]), whole[:, 1:], atol=1e-5
    )
    both_ways = layer(x, oars.zeros([1, 1, 3, 3]))
    np.testing.assert_allclose(both_ways[:, 2], whole[:, 2], atol=1e-5)
    assert not both_ways[:, 0].allclose(whole[:, 0])
