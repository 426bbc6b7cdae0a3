"""`paddle.compat.nn`, against NumPy."""

import numpy as np
import pytest
from oars.compat import nn
from oars.compat.nn import functional as F
from scipy.special import softmax

import oars

rng = np.random.default_rng(0)


def drawn(*shape):
    return rng.normal(size=shape).astype("float32")


def check(tensor, expected):
    assert tensor.shape == list(expected.shape)
    np.testing.assert_allclose(tensor.numpy(), expected, rtol=1e-4, atol=1e-5)


def test_linear_keeps_its_outputs_first_and_trains():
    layer, x = nn.Linear(3, 2), drawn(4, 3)
    y = layer(oars.to_tensor(x))
    check(y, x @ layer.weight.numpy().T + layer.bias.numpy())
    y.sum().backward()
    check(layer.weight.grad, np.tile(x.sum(0), (2, 1)))
    assert list(nn.Linear(3, 2, bias=False).state_dict()) == ["weight"]


def test_linear_is_drawn_within_the_bounds_that_paddle_uses():
    weight, bias = (abs(x.numpy()).max() for x in nn.Linear(25, 400).parameters())
    assert 0.045 < weight <= 0.05 and 0.18 < bias <= 0.2


@pytest.mark.parametrize(("mode", "numpy_mode"), [("constant",) * 2, ("circular", "wrap")])
def test_pad_runs_from_the_last_axis_even_with_a_pair_for_each(mode, numpy_mode):
    x = drawn(2, 3)
    check(F.pad(oars.to_tensor(x), [1, 2, 0, 1], mode), np.pad(x, [(0, 1), (1, 2)], numpy_mode))


def test_unfold_takes_the_dilation_before_the_stride():
    x = oars.arange(5).reshape([1, 1, 1, 5])
    expected = [[[0, 2], [2, 4]]]
    assert (
        F.unfold(x, (1, 2), 2, 0, 2).tolist() == nn.Unfold((1, 2), 2, 0, 2)(x).tolist() == expected
    )
    assert F.unfold(x, (1, 2), 3).tolist() == [[[0, 1], [3, 4]]]


def test_average_pooling_counts_the_margin_by_default():
    x = oars.ones([1, 1, 1, 1])
    options = {}, {"count_include_pad": False}, {"divisor_override": 2}
    assert [nn.AvgPool2d(2, 2, 1, **each)(x).item() for each in options] == [0.25, 1, 0.5]


def test_softmax_chooses_its_axis_by_rank():
    x = drawn(2, 3, 2)
    check(nn.Softmax()(oars.to_tensor(x)), softmax(x, 0))


def test_attention_takes_the_heads_first():
    q, k, v = drawn(1, 2, 3, 4), drawn(1, 2, 5, 4), drawn(1, 2, 5, 4)
    tensors = list(map(oars.to_tensor, (q, k, v)))
    check(F.scaled_dot_product_attention(*tensors), softmax(q @ k.swapaxes(2, 3) / 2, -1) @ v)
    with pytest.raises(RuntimeError, match="scaled_dot_product_attention: give attn_mask or"):
        F.scaled_dot_product_attention(*tensors, oars.zeros([3, 5]), is_causal=True)


def attended(layer, x, hidden):
    """Self-attention over one sequence, with two heads of two features."""
    state = {name: each.numpy() for name, each in layer.state_dict().items()}
    q, k, v = np.split(x @ state["in_proj_weight"].T + state["in_proj_bias"], 3, -1)
    if layer.add_bias_kv:
        k, v = (np.vstack([a, state[b][0], np.zeros(4)]) for a, b in [(k, "bias_k"), (v, "bias_v")])
        hidden = np.pad(hidden, [(0, 0), (0, 2)])
    q, k, v = (each.reshape(-1, 2, 2).swapaxes(0, 1) for each in (q, k, v))
    weights = softmax(np.where(hidden, -np.inf, q @ k.swapaxes(1, 2) / 2**0.5), -1)
    mixed = (weights @ v).swapaxes(0, 1).reshape(-1, 4)
    return mixed @ state["out_proj.weight"].T + state["out_proj.bias"], weights.mean(0)


@pytest.mark.parametrize("extra_keys", [False, True])
def test_multihead_attention_hides_padding_and_later_keys(extra_keys):
    layer = nn.MultiheadAttention(4, 2, add_bias_kv=extra_keys, add_zero_attn=extra_keys)
    x, padding = drawn(3, 2, 4), np.array([[False] * 3, [False, True, False]])
    later = np.triu(np.ones((3, 3), bool), 1)
    results, weights = zip(*(attended(layer, x[:, n], later | padding[n]) for n in range(2)))
    x, padding = oars.to_tensor(x), oars.to_tensor(padding)
    found = layer(x, x, x, padding, is_causal=True)
    check(found[0], np.stack(results, 1))
    check(found[1], np.stack(weights))
    alone, nothing = layer(x[:, 0], x[:, 0], x[:, 0], need_weights=False, is_causal=True)
    check(alone, results[0])
    assert nothing is None


def test_multihead_attention_keeps_projections_apart_if_their_sizes_differ():
    state = nn.MultiheadAttention(4, 2, bias=False, kdim=3).state_dict()
    assert {name: each.shape for name, each in state.items()} == {
        "q_proj_weight": [4, 4],
        "k_proj_weight": [4, 3],
        "v_proj_weight": [4, 4],
        "out_proj.weight": [4, 4],
    }


def test_multihead_attention_is_exported_for_any_batch_and_length(tmp_path):
    class Model(nn.MultiheadAttention):
        def forward(self, x, padding):
            return super().forward(x, x, x, padding)[0]

    model, spec = Model(4, 2, add_bias_kv=True), oars.static.InputSpec
    oars.jit.save(model, str(tmp_path / "m"), [spec([None, None, 4]), spec([None, None], "bool")])
    inputs = oars.to_tensor(drawn(3, 2, 4)), oars.to_tensor(drawn(2, 3) > 0)
    check(oars.jit.load(str(tmp_path / "m"))(*inputs), model(*inputs).numpy())
