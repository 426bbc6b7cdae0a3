import math

import numpy as np
import pytest
from oars.nn import functional as F
from PIL import Image

import oars
from oars import nn
from tests.layers.test_convolution import line, ramp


@pytest.mark.parametrize("mode", ["bilinear", "bicubic"])
def test_antialiasing_agrees_with_pillow(mode):
    image = np.random.default_rng(0).random((11, 5), "float32")
    got = F.interpolate(oars.to_tensor(image)[None, None], [4, 8], mode=mode, antialias=True)
    want = Image.fromarray(image).resize((8, 4), Image.Resampling[mode.upper()])
    np.testing.assert_allclose(got[0, 0], want, atol=1e-6)


def test_a_scale_factor_sets_the_spacing_unless_it_is_recomputed():
    assert line(F.interpolate(ramp(3), scale_factor=0.5, mode="linear")) == [1.5]
    assert line(nn.Upsample(None, 0.5, "linear", recompute_scale_factor=True)(ramp(3))) == [2]


def test_a_layer_takes_its_size_as_a_tensor():
    assert line(nn.Upsample(oars.to_tensor([4]))(ramp(2))) == [1, 1, 2, 2]


def test_align_mode_and_area():
    assert line(F.interpolate(ramp(2), [4], mode="linear", align_mode=1)) == [1, 1.5, 2, 2]
    assert line(F.interpolate(ramp(4), scale_factor=0.5, mode="area")) == [1.5, 3.5]


def test_a_flat_image_of_bytes_stays_flat(path):
    image = oars.full([1, 1, 5, 7], 255, "uint8")
    assert set(line(F.interpolate(image, [13, 11], mode="bilinear"))) == {255}


def test_infinity_reaches_only_where_it_has_weight():
    x = oars.to_tensor([[[1, math.inf]]])
    assert line(F.interpolate(x, [3], mode="linear", align_corners=True)) == [1, math.inf, math.inf]


@pytest.mark.parametrize("padding_mode", ["zeros", "border", "reflection"])
def test_wild_coordinates_spoil_neither_values_nor_gradients(path, padding_mode):
    x = oars.ones([1, 1, 2, 2])
    grid = oars.to_tensor([[[[math.nan, 0], [math.inf, 0], [0, -1e30]]]])
    x.stop_gradient = grid.stop_gradient = False
    result = F.grid_sample(x, grid, padding_mode=padding_mode)
    result.sum().backward()
    assert line(result) == [padding_mode != "zeros"] * 3
    assert x.grad.isfinite().all()
    assert grid.grad.isfinite().all()


def test_a_grid_one_pixel_high_samples_the_middle():
    assert line(F.affine_grid(oars.eye(2, 3)[None], [1, 1, 1, 2])) == [-1, 0, 1, 0]


def test_fold_undoes_patches_that_tile():
    x = oars.rand([1, 2, 3, 5])
    columns = nn.Unfold(2, paddings=[1, 0, 0, 1], strides=2)(x)
    assert nn.Fold([3, 5], kernel_size=2, padding=[1, 0, 0, 1], stride=2)(columns).equal_all(x)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: F.interpolate(ramp(3)), "either size or scale_factor"),
        (lambda: F.interpolate(ramp(3), [2], mode="bilinear"), "takes 4 dimensions"),
        (lambda: F.interpolate(ramp(3), [2], align_corners=True), "align_corners"),
        (lambda: F.interpolate(ramp(3), scale_factor=0), "positive"),
        (lambda: F.interpolate(ramp(0), [2]), "empty"),
        (lambda: F.grid_sample(ramp(3)[None], oars.zeros([1, 1, 1, 3])), "coordinates"),
        (lambda: F.pixel_shuffle(ramp(3)[None], 2), "its square must divide"),
        (lambda: F.unfold(ramp(3)[None], 2), "does not fit"),
        (lambda: F.fold(ramp(3), 2, 1), r"channels \* 1, 4"),
    ],
)
def test_bad_arguments(call, message):
    with pytest.raises(ValueError, match=message):
        call()


def test_an_image_shrunk_to_one_column_keeps_its_first_as_in_paddle():
    row = oars.arange(1.0, 6.0).reshape([1, 1, 1, 5])
    assert oars.nn.Upsample([1, 1], mode="bilinear")(row).item() == 1
    assert oars.nn.Upsample([1, 1], mode="bicubic")(row).item() == 0.90625
    assert oars.nn.Upsample([1], mode="linear")(row[0]).item() == 3
