import numpy as np
import pytest
from oars.nn import functional as F

import oars
from oars import nn

attention = F.scaled_dot_product_attention


def assert_same(got, want):
    np.testing.assert_allclose(got, want, atol=1e-5)


def ints(values):
    return oars.to_tensor(values, "int32")


@pytest.mark.parametrize("normalize_before", [False, True])
def test_decoding_with_caches_is_causal_attention(normalize_before):
    model = nn.Transformer(8, 2, 1, 2, 16, normalize_before=normalize_before).eval()
    source, target = oars.randn([2, 5, 8]), oars.randn([2, 3, 8])
    whole = model(source, target, tgt_mask=model.generate_square_subsequent_mask(3))
    memory = model.encoder(source)
    cache = model.decoder.gen_cache(memory)
    for time in range(3):
        step, cache = model.decoder(target[:, time : time + 1], memory, cache=cache)
        assert_same(step[:, 0], whole[:, time])


@pytest.mark.parametrize("mask", [[True, False], [1, 0], [0.0, -oars.inf]])
def test_each_kind_of_mask(mask):
    layer = nn.MultiHeadAttention(4, 2, kdim=3, vdim=5, need_weights=True)
    inputs = oars.randn([1, 1, 4]), oars.randn([1, 2, 3]), oars.randn([1, 2, 5])
    assert layer(*inputs, oars.to_tensor(mask))[1].flatten().tolist() == [1, 0, 1, 0]


def test_a_program_takes_any_batch_and_length():
    model, x = nn.Transformer(4, 2, 1, 1, 8).eval(), oars.randn([2, 3, 4])
    want = model(x, x, tgt_mask=model.generate_square_subsequent_mask(3))
    oars.enable_static()
    with oars.static.program_guard(program := oars.static.Program()):
        data = oars.static.data("x", [-1, -1, 4])
        mask = model.generate_square_subsequent_mask(oars.shape(data)[1])
        result = model(data, data, tgt_mask=mask)
    assert_same(oars.static.Executor().run(program, {"x": x.numpy()}, [result])[0], want)


def test_stacked_layers_have_their_own_weights_and_the_given_attrs():
    model = nn.Transformer(4, 2, 2, 1, 8, bias_attr=[False, True])
    first, second = model.encoder.layers
    assert not first.linear1.weight.equal_all(second.linear1.weight)
    assert second.self_attn.q_proj.bias is model.decoder.layers[0].cross_attn.q_proj.bias is None
    assert second.linear1.bias is not None


@pytest.mark.parametrize("causal", [False, True])
def test_packed_and_concatenated_sequences(causal):
    qkv, bounds = oars.randn([2, 3, 4, 2, 2]), ints([0, 3, 5])

    def alone(x):
        return attention(x[:, :2].flatten(1, 2), x[:, 2], x[:, 3], is_causal=causal)

    want = oars.concat([alone(qkv[0]), alone(qkv[1, :2])])
    assert_same(F.flash_attn_qkvpacked(qkv, causal=causal)[0][0], want[:3])
    rows, sizes = qkv.flatten(0, 1), (bounds, bounds, 3, 3)
    padded, _ = F.flash_attn_varlen_qkvpacked(rows, *sizes, 0.5**0.5, causal=causal)
    assert_same(padded, oars.concat([want, oars.zeros([1, 4, 2])]))
    parts = rows[:5, :2].flatten(1, 2), rows[:5, 2], rows[:5, 3], *sizes
    assert_same(F.flash_attention_v3_varlen(*parts, causal=causal)[0], want)
    assert_same(F.flash_attention.flash_attn_unpadded(*parts, 0.5**0.5, causal=causal)[0], want)


@pytest.mark.parametrize(
    ("options", "bounds", "seen"),
    [
        ({"causal": True}, [[2], [2], [3]], [[1, 0, 0], [1, 1, 0], [0, 0, 1]]),
        ({"causal": True}, [[1, 2], [3, 3], [3, 3]], [[1, 0, 0], [0, 1, 0], [1, 1, 1]]),
        ({}, [[2, 0], [2, 0], [3, 2]], [[1, 1, 0], [1, 1, 0], [0, 0, 1]]),
        ({}, [[1, 2, 0, 0], [3, 3, 0, 1], [3, 3, 1, 2]], [[1, 0, 1], [0, 1, 0], [1, 1, 1]]),
        ({"window_size": (1, 0)}, None, [[1, 0, 0], [1, 1, 0], [0, 1, 1]]),
    ],
)
def test_flashmask(options, bounds, seen):
    qkv = oars.randn([3, 1, 3, 2, 2]).unbind()
    got = F.flashmask_attention(*qkv, bounds and ints([[bounds]]), **options)
    assert_same(got, attention(*qkv, ints(seen) > 0))


def test_sparse_attention():
    qkv = oars.randn([3, 1, 1, 3, 2])
    got = F.sparse_attention(*qkv, ints([[[0, 2, 2, 3]]]), ints([[[0, 2, 1]]]))
    seen = ints([[1, 0, 1], [0, 0, 0], [0, 1, 0]]) > 0
    assert_same(got[0, 0], attention(*qkv.transpose([0, 1, 3, 2, 4]), seen)[0, :, 0])


def test_an_option_of_the_gpu_kernel_is_refused():
    with pytest.raises(NotImplementedError, match="rng_name"):
        F.flash_attn_qkvpacked(oars.ones([1, 1, 3, 1, 1]), rng_name="local")
