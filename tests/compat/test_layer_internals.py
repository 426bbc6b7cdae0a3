"""Private parts of Paddle's layers that libraries build on."""

import numpy as np
import pytest

import oars
from oars import nn


@pytest.mark.parametrize("padding", [1, [1, 2], [0, 1, 2, 0], "same", "VALID"])
def test_a_subclass_can_convolve_with_the_layers_settings(padding):
    layer, x = nn.Conv2D(2, 4, 3, 2, padding, groups=2), oars.randn([1, 2, 6, 6])
    names = "stride padding_algorithm dilation groups data_format channel_dim op_type use_cudnn"
    settings = {name: getattr(layer, f"_{name}") for name in names.split()}
    found = nn.functional.conv._conv_nd(
        x, layer.weight, layer.bias, padding=layer._updated_padding, **settings
    )
    np.testing.assert_allclose(found, layer(x), atol=1e-6)


def test_flops_hooks_count_into_buffers():
    counting, layer = oars.hapi.dynamic_flops, nn.Linear(3, 2)
    for name in ("total_ops", "total_params"):
        layer.register_buffer(name, oars.zeros([1], "int64"))
    hooks = counting.register_hooks[nn.Linear], counting.count_parameters, counting.count_io_info
    for hook in hooks:
        layer.register_forward_post_hook(hook)
    layer(oars.ones([5, 3]))
    assert [each.tolist() for each in layer.buffers()] == [[30], [8], [5, 3], [5, 2]]


@pytest.mark.parametrize("transposed", [False, True])
def test_fused_linear(transposed):
    layer, x = oars.incubate.nn.FusedLinear(3, 2, transpose_weight=transposed), oars.randn([4, 3])
    weight = layer.weight.numpy().T if transposed else layer.weight.numpy()
    with oars.static.amp.fp16_guard(), oars.static.name_scope("head"):
        np.testing.assert_allclose(layer(x), x.numpy() @ weight, atol=1e-6)


def test_layers_keep_their_arguments_under_paddles_names():
    attr = oars.ParamAttr(learning_rate=0.5)
    linear = nn.Linear(1, 1, attr, False)
    assert (linear._weight_attr, linear._bias_attr) == (attr, False)
    assert linear._helper.get_default_dtype() == "float32"
    assert nn.AdaptiveAvgPool2D(1, name="a")._name == nn.PixelShuffle(2, name="a")._name == "a"
    assert (nn.Sigmoid("a").name, nn.GLU(2).dim, nn.PairwiseDistance(3).norm) == ("a", 2, 3)
