import numpy as np
import pytest
from oars.incubate.nn import attn_bias
from oars.incubate.nn import functional as fused
from oars.incubate.nn.memory_efficient_attention import memory_efficient_attention
from oars.nn import functional as F

import oars
from _oars.ops.nn import ranged_attention

attention = F.scaled_dot_product_attention


@pytest.fixture(autouse=True)
def small_blocks(monkeypatch):
    monkeypatch.setattr(ranged_attention, "_BLOCK", 3)


def assert_same(got, want):
    np.testing.assert_allclose(got, want, atol=1e-5)


def ints(values):
    return oars.to_tensor(values, "int32")


def test_sequences_of_unequal_lengths_with_a_window():
    q, k, v = (oars.randn([n, 2, 2]).requires_grad_() for n in (5, 8, 8))
    bounds = ints([0, 2, 2, 5]), ints([0, 4, 5, 8])
    got, sums = F.flash_attention_v3_varlen(q, k, v, *bounds, 3, 4, causal=True, window_size=(1, 0))
    seen = oars.zeros([5, 8], "bool")
    for query, keys in enumerate([[1, 2], [2, 3], [5], [5, 6], [6, 7]]):
        seen[query, keys] = True
    want = attention(q, k, v, seen)
    assert_same(got, want)
    for ours, plain in zip(*(oars.grad(y.square(), [q, k, v]) for y in (got, want))):
        assert_same(ours, plain)
    scores = oars.einsum("qhf,khf->hqk", q, k) * 0.5**0.5
    assert_same(sums, oars.where(seen, scores, -oars.inf).logsumexp(-1))


def test_described_masks():
    batches = [oars.randn([2, 2, 1, 2]), oars.randn([1, 3, 1, 2])]
    mask, x = attn_bias.BlockDiagonalMask.from_tensor_list(batches)
    mask = mask.make_causal()
    got = memory_efficient_attention(x, x, x, mask)
    assert_same(got, attention(x, x, x, mask.materialize([7, 7])))
    for part, batch in zip(mask.split(got), batches, strict=True):
        assert_same(part, attention(batch, batch, batch, is_causal=True))
    bias = oars.randn([1, 1, 7, 7])
    got = memory_efficient_attention(x, x, x, attn_bias.LowerTriangularMask().add_bias(bias))
    assert_same(got, attention(x, x, x, bias, is_causal=True))


def test_a_padded_batch():
    qkv, lengths = oars.randn([3, 2, 1, 5, 2]), ints([[5], [2]])
    got = fused.variable_length_memory_efficient_attention(*qkv, lengths, lengths, causal=True)
    want = attention(*qkv.transpose([0, 1, 3, 2, 4]), is_causal=True).transpose([0, 2, 1, 3])
    want[1, :, 2:] = 0
    assert_same(got, want)


def test_decoding_against_a_cache_is_causal_attention():
    x, cache = oars.randn([2, 4, 4, 2]), oars.zeros([2, 2, 1, 6, 2])
    angles = oars.arange(4.0).reshape([4, 1]).tile([1, 2])
    q, k, _ = fused.fused_rotary_position_embedding(x[:, :, :2], x[:, :, 2:3])
    want = attention(q, k, x[:, :, 3:], is_causal=True).flatten(2)
    for time in range(4):
        turns = oars.stack([angles[time].cos(), angles[time].sin()]).unsqueeze(1).tile([1, 2, 1])
        got = fused.masked_multihead_attention(
            x[:, time].flatten(1),
            cache,
            sequence_lengths=ints([[time], [time if time < 2 else -1]]),
            rotary_tensor=turns,
            rotary_emb_dims=1,
        )[0]
        assert_same(got, want[:, time] * oars.to_tensor([[1.0], [time < 2]]))
    assert_same(cache[1, 1, 0], F.pad(x[1, :2, 3], [0, 4, 0, 0]))


def test_in_a_program():
    x, bounds = oars.randn([5, 1, 2]), ints([0, 2, 5])
    want = F.flash_attention.flash_attn_unpadded(x, x, x, bounds, bounds, 3, 3, 1.0)[0]
    oars.enable_static()
    with oars.static.program_guard(program := oars.static.Program()):
        y, cuts = oars.static.data("x", [5, 1, 2]), oars.static.data("bounds", [-1], "int32")
        result = F.flash_attention.flash_attn_unpadded(y, y, y, cuts, cuts, 3, 3, 1.0)[0]
    feed = {"x": x.numpy(), "bounds": bounds.numpy()}
    assert_same(oars.static.Executor().run(program, feed, [result])[0], want)
