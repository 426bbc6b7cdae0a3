import numpy as np
import pytest
from oars.nn import functional as F
from oars.utils import unique_name

import oars
from _oars.engine.prims import convolution
from oars import nn


def ramp(count):
    return oars.arange(1.0, count + 1).reshape([1, 1, count])


def line(x):
    return x.flatten().tolist()


def test_same_padding_puts_the_odd_element_last_and_drops_the_dilation():
    assert line(F.conv1d(ramp(5), ramp(2), padding="same", dilation=2)) == [5, 8, 11, 14, 5]
    assert line(F.conv1d_transpose(ramp(3), ramp(3), stride=2, padding="same")) == [2, 5, 4, 9, 6]


def test_padding_by_pairs_follows_the_data_format():
    x, weight = oars.ones([1, 2, 2, 1]), oars.ones([1, 1, 1, 1])
    pairs = [[0, 0], [1, 0], [0, 2], [0, 0]]
    assert F.conv2d(x, weight, padding=pairs, data_format="NHWC").shape == [1, 3, 4, 1]
    with pytest.raises(ValueError, match="0 for batch and channels"):
        F.conv2d(x.transpose([0, 3, 1, 2]), weight, padding=pairs)


def test_a_kernel_may_overhang_by_less_than_a_stride():
    assert line(F.conv1d(ramp(2), ramp(3), stride=2)) == [5]
    assert F.conv1d(ramp(2), ramp(3)).shape == [1, 1, 0]


@pytest.mark.parametrize("groups", [1, 2])
def test_a_batch_taken_in_parts_gives_the_same(groups, monkeypatch):
    x, weight = oars.rand([3, 2, 5], "float64"), oars.rand([2, 2 // groups, 3], "float64")
    x.stop_gradient = weight.stop_gradient = False

    def run():
        y = F.conv1d(x, weight, padding=1, groups=groups)
        return [each.numpy() for each in (y, *oars.grad(y.square().sum(), [x, weight]))]

    whole = run()
    monkeypatch.setattr(convolution, "_COLUMNS_AT_ONCE", 60)
    for got, want in zip(run(), whole):
        np.testing.assert_allclose(got, want)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: F.conv2d(ramp(3), ramp(2)), "4 dimensions"),
        (lambda: F.conv1d(ramp(3), oars.ones([1, 2, 1])), "takes 2 channels"),
        (lambda: F.conv1d(ramp(3), ramp(2), groups=0), "groups"),
        (lambda: F.conv1d(ramp(3), ramp(2), stride=0), "stride"),
        (lambda: F.conv1d(ramp(3), ramp(2), padding=-1), "not negative"),
        (lambda: F.conv1d(ramp(3), ramp(2), oars.ones([3])), "bias"),
        (lambda: F.conv1d(ramp(2), ramp(5)), "does not fit"),
        (lambda: F.conv1d_transpose(ramp(3), ramp(3), stride=2, output_size=9), "output_size"),
        (lambda: F.conv1d_transpose(ramp(3), ramp(3), stride=2, output_padding=2), "less than"),
        (lambda: F.pad(ramp(3), [3, 0], "reflect"), "too short"),
        (lambda: F.pad(ramp(3), [-2, -2]), "crops more"),
        (lambda: nn.Conv2D(3, 4, 1, groups=2), "groups"),
    ],
)
def test_bad_arguments(call, message):
    with pytest.raises(ValueError, match=message):
        call()


def test_parameters_have_paddles_names_layouts_and_spread():
    with unique_name.guard():
        plain, transposed = nn.Conv2d(64, 32, 3, groups=2), nn.Conv2DTranspose(4, 6, 3, groups=2)
    assert (plain.weight.name, plain.weight.shape) == ("conv2d_0.w_0", [32, 32, 3, 3])
    assert (transposed.bias.name, transposed.weight.shape) == (
        "conv2d_transpose_0.b_0",
        [4, 3, 3, 3],
    )
    assert plain.weight.std().item() == pytest.approx((2 / (64 * 9)) ** 0.5, rel=0.1)
    assert nn.Conv1D(1, 1, 1, bias=False).bias is None


def test_padding_mode():
    layer = nn.Conv1D(
        1, 1, 3, padding=1, padding_mode="circular", weight_attr=nn.initializer.Constant(1)
    )
    assert line(layer(input=ramp(4))) == [7, 6, 9, 8]


def test_output_size_overrides_a_layers_output_padding():
    layer = nn.Conv1DTranspose(1, 1, 3, stride=2, output_padding=1)
    assert (layer(ramp(3)).shape[2], layer(ramp(3), output_size=7).shape[2]) == (8, 7)


@pytest.mark.parametrize(
    ("layer", "expected"),
    [
        (nn.ZeroPad1D(1), [0, 1, 2, 3, 0]),
        (nn.ConstantPad1D([-1, 1], 9), [2, 3, 9]),
        (nn.ReflectionPad1D([2, 0]), [3, 2, 1, 2, 3]),
        (nn.ReplicationPad1D([0, 2]), [1, 2, 3, 3, 3]),
        (nn.CircularPad1D([1, 0]), [3, 1, 2, 3]),
    ],
)
def test_padding_layers(layer, expected):
    assert line(layer(ramp(3))) == expected
