"""Unusual arguments and private members that programs written for Paddle rely on."""

import numpy as np
import pytest
from oars.nn import functional as F
from oars.nn import initializer as I
from oars.nn.layer.rnn import concat_states, split_states

import oars
from oars import nn


@pytest.mark.parametrize(
    "call",
    [
        F.leaky_relu,
        F.elu,
        F.softshrink,
        F.gumbel_softmax,
        lambda x, setting: F.hardtanh(x, max=setting),
        lambda x, setting: F.smooth_l1_loss(x, x * 3, delta=setting),
    ],
)
def test_a_setting_that_is_a_tensor_gets_no_gradient(call):
    setting = oars.to_tensor(0.5, stop_gradient=False)
    assert call(oars.to_tensor([-1.0, 2.0]), setting).stop_gradient


def test_such_a_tensor_may_have_another_dtype():
    x, setting = oars.to_tensor([[-3.0, 4.0]], "float64"), oars.to_tensor([0.5])
    assert F.hardtanh(x, max=setting).tolist() == [[-1.0, 0.5]]
    assert F.cosine_similarity(x, x, eps=setting).tolist() == [1.0]


def test_counts_may_be_numpy_numbers_or_tensors():
    x, label = oars.ones([2, 3]), oars.to_tensor([0, 1])
    assert F.hsigmoid_loss(x, label, np.int64(2), x[:1]).shape == [2, 1]
    assert F.one_hot(label, np.array([3])).shape == [2, 3]
    assert F.class_center_sample(label, oars.to_tensor(4), 3)[1].shape == [3]
    assert nn.GRUCell(3, oars.to_tensor(2))(x)[0].shape == [2, 2]


def test_running_statistics_keep_any_shape_that_has_one_for_each_channel():
    mean, variance = oars.zeros([1, 1, 1]), oars.ones([1, 1, 1])
    F.batch_norm(oars.to_tensor([[2.0], [6.0]]), mean, variance, training=True, momentum=0.5)
    assert (mean.tolist(), variance.tolist()) == ([[[2.0]]], [[[2.5]]])


def test_one_row_of_states_serves_a_cell_s_whole_batch():
    cell, x, state = nn.GRUCell(3, 2), oars.rand([2, 3]), oars.rand([1, 2])
    np.testing.assert_allclose(cell(x, state)[0], cell(x, state.tile([2, 1]))[0], rtol=1e-6)


def test_states_split_by_layer_and_join_again():
    h = oars.arange(4).reshape([4, 1, 1])
    layers = split_states((h, -h), True, 2)
    assert [[[x.item() for x in cell] for cell in pair] for pair in layers] == [
        [[0, 0], [1, -1]],
        [[2, -2], [3, -3]],
    ]
    assert [x.tolist() for x in concat_states(layers, True, 2)] == [h.tolist(), (-h).tolist()]


def test_an_attr_may_be_a_regularizer_or_an_empty_name():
    layer = nn.Linear(1, 1, decay := oars.regularizer.L2Decay(0.1), "")
    assert layer.weight.regularizer is decay and layer.bias.name.endswith(".b_0")
    norm = nn.GroupNorm(1, 2, weight_attr=oars.ParamAttr(learning_rate=0.0))
    assert (norm.weight.stop_gradient, norm.bias.stop_gradient) == (True, False)


def test_an_older_initializer_s_seed_repeats_it_and_leaves_the_generator_alone():
    state = oars.get_rng_state()
    first, second = (nn.Linear(2, 2, I.NormalInitializer(seed=3)).weight for _ in range(2))
    assert first.tolist() == second.tolist() and oars.get_rng_state() == state
    assert (I.Normal(1, 2)._mean, I.Normal(1, 2)._std_dev) == (1, 2)


def test_a_layer_may_build_its_parameters_in_its_first_call():
    class Shift(nn.modules.Module):
        def _build_once(self, x):
            self.bias = self.create_parameter(x.shape, is_bias=True)

        def forward(self, x):
            return self.bias

    layer = Shift()
    assert layer(oars.ones([3])) is layer(x=oars.ones([5])) and layer.bias.shape == [3]


def test_a_layer_lists_its_hooks_themselves():
    layer = nn.Identity()
    layer.register_forward_pre_hook(print)
    layer.register_forward_pre_hook(repr, prepend=True)
    assert list(layer._forward_pre_hooks.values()) == [repr, print]


def test_a_path_may_lead_through_a_property():
    class Model(nn.Sequential):
        head = property(lambda self: self[0])

    model = Model(nn.Linear(1, 1))
    assert model.get_parameter("head.weight") is model[0].weight


@pytest.mark.parametrize(
    ("layer", "text"),
    [
        (nn.MaxPool2D(2, ceil_mode=True), "MaxPool2D(kernel_size=2, stride=None, padding=0)"),
        (nn.Flatten(), "Flatten()"),
        (nn.PixelShuffle(2, name="a"), "PixelShuffle(upscale_factor=2, name=a)"),
        (nn.PixelShuffle(2, "NHWC"), "PixelShuffle(upscale_factor=2, data_format=NHWC)"),
        (nn.Unfold(2), "Unfold(kernel_size=2, dilation=1, padding=0, stride=1)"),
    ],
)
def test_a_layer_prints_as_in_paddle(layer, text):
    assert repr(layer) == text
