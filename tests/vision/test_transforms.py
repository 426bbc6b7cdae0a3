import colorsys
import random

import numpy as np
import pytest
from oars.vision import transforms as T
from oars.vision.transforms import functional as F
from PIL import Image

import oars

PIXELS = np.random.default_rng(0).integers(0, 256, (6, 9, 3), np.uint8)
KINDS = {
    "pillow": Image.fromarray,
    "array": np.array,
    "tensor": lambda pixels: oars.to_tensor(np.atleast_3d(pixels).transpose(2, 0, 1)),
}


@pytest.fixture(params=KINDS)
def make(request):
    return KINDS[request.param]


def pixels_of(image):
    is_tensor = isinstance(image, oars.Tensor)
    return np.atleast_3d(image.numpy().transpose(1, 2, 0) if is_tensor else image)


def padded(x, mode="constant", **options):
    return np.pad(x, ((2, 4), (1, 3), (0, 0)), mode, **options)


def moved_right(x):
    return np.concatenate([np.full_like(x[:, :2], 7), x[:, :-2]], axis=1)


def erased(x):
    x = x.copy()
    x[1:3, 2:5] = 9
    return x


CORNERS = np.array([[0, 0], [8, 0], [8, 5], [0, 5]])


@pytest.mark.parametrize("source", [PIXELS, PIXELS[..., 0]], ids=["rgb", "grey"])
@pytest.mark.parametrize(
    ("function", "reference"),
    [
        (F.hflip, np.fliplr),
        (F.vflip, np.flipud),
        (lambda x: F.crop(x, 1, 2, 3, 4), lambda x: x[1:4, 2:6]),
        (T.CenterCrop((8, 3)), lambda x: np.pad(x[:, 3:6], ((1, 1), (0, 0), (0, 0)))),
        (T.Pad([1, 2, 3, 4], 200), lambda x: padded(x, constant_values=200)),
        (T.Pad([1, 2, 3, 4], padding_mode="reflect"), lambda x: padded(x, "reflect")),
        (T.Pad([1, 2, 3, 4], padding_mode="symmetric"), lambda x: padded(x, "symmetric")),
        (T.Resize(12, "nearest"), lambda x: x.repeat(2, 0).repeat(2, 1)),
        (lambda x: F.rotate(x, 90, expand=True), np.rot90),
        (lambda x: F.affine(x, 180, (0, 0), 1, 0, "bilinear"), lambda x: x[::-1, ::-1]),
        (lambda x: F.affine(x, 0, (2, 0), 1, 0, fill=7), moved_right),
        (lambda x: F.perspective(x, CORNERS, np.add(CORNERS, [2, 0]), fill=7), moved_right),
        (lambda x: F.erase(x, 1, 2, 2, 3, 9), erased),
        (lambda x: F.adjust_brightness(x, 0.5), lambda x: x // 2),
    ],
)
def test_every_kind_of_image_gives_the_same_pixels(make, source, function, reference):
    result = function(image := make(source))
    assert isinstance(result, Image.Image if isinstance(image, Image.Image) else type(image))
    np.testing.assert_array_equal(pixels_of(result), reference(np.atleast_3d(source)), strict=True)
    np.testing.assert_array_equal(pixels_of(image), np.atleast_3d(source))


def test_warps_of_arrays_agree_with_pillows():
    def warped(image):
        return pixels_of(F.affine(image, 25, (1, -1), 1.2, (10, -5), fill=(1, 2, 3)))

    np.testing.assert_array_equal(warped(PIXELS), warped(Image.fromarray(PIXELS)))


@pytest.mark.parametrize(
    ("interpolation", "size", "expected"),
    [
        ("bilinear", 8, [0, 1, 3, 5, 7, 11, 17, 20]),
        ("bicubic", 2, [1.625, 14.375]),
        ("area", 3, [1, 6, 17]),
        ("lanczos", 4, [0, 4, 8, 20]),
    ],
)
def test_filters(interpolation, size, expected):
    result = F.resize(np.array([[0.0, 4, 8, 20]]), (1, size), interpolation)
    np.testing.assert_allclose(result, [expected], atol=1e-12)


def test_hue_against_colorsys():
    def turned(rgb):
        hue, *others = colorsys.rgb_to_hsv(*rgb)
        return colorsys.hsv_to_rgb((hue - 0.3) % 1, *others)

    rgb = PIXELS / 255
    rgb[0, 0] = 0.5
    expected = np.apply_along_axis(turned, 2, rgb)
    np.testing.assert_allclose(pixels_of(F.adjust_hue(KINDS["tensor"](rgb), -0.3)), expected)
    np.testing.assert_allclose(F.adjust_hue(rgb[..., ::-1], -0.3)[..., ::-1], expected)


def test_no_saturation_or_contrast_is_grey(make):
    assert not np.ptp(pixels_of(F.adjust_saturation(make(PIXELS), 0)), axis=2).any()
    assert not np.ptp(pixels_of(F.adjust_contrast(make(PIXELS), 0)))
    luma = PIXELS @ [[0.299], [0.587], [0.114]]
    np.testing.assert_allclose(pixels_of(T.Grayscale(3)(make(PIXELS))), luma.repeat(3, 2), atol=0.6)


def test_to_tensor_and_normalize():
    steps = T.Compose([T.ToTensor(), T.Normalize(0.5, [1, 2, 4], to_rgb=True)])
    result, label = steps((Image.fromarray(PIXELS), 3))
    expected = (PIXELS[..., ::-1] / 255 - 0.5) / [1, 2, 4]
    np.testing.assert_allclose(pixels_of(result), expected, atol=1e-6)
    assert label == 3 and result.dtype is oars.float32
    assert F.to_tensor(Image.fromarray(np.uint16([[60000]]))).item() == 60000


def test_batches_of_tensors_have_gradients():
    x = oars.rand([2, 3, 4, 6])
    x.stop_gradient = False
    F.rotate(F.resize(F.pad(x, 1), 12), 180, "bilinear").sum().backward()
    np.testing.assert_allclose(x.grad.numpy(), 4, rtol=1e-5)


@pytest.mark.parametrize(
    ("transform", "size"),
    [
        (T.RandomCrop(8, 0, pad_if_needed=True), (8, 8)),
        (T.RandomResizedCrop(4), (4, 4)),
        (T.RandomResizedCrop(4, scale=(2, 3), ratio=(0.2, 3)), (4, 4)),
        (T.Compose([T.RandomHorizontalFlip(), T.RandomVerticalFlip()]), (6, 9)),
        (T.RandomErasing(1, value="random"), (6, 9)),
        (T.RandomErasing(1, value=(1, 2, 3)), (6, 9)),
        (T.RandomRotation(90), (6, 9)),
        (T.RandomAffine(30, (0.2, 0.2), (0.5, 2), 10), (6, 9)),
        (T.RandomPerspective(1), (6, 9)),
        (T.ColorJitter(0.5, (0.5, 1), 0.5, 0.2), (6, 9)),
    ],
)
def test_random_transforms_follow_the_seeds(make, transform, size):
    def drawn():
        random.seed(0), np.random.seed(0), oars.seed(0)
        return np.array([pixels_of(transform(make(PIXELS))) for _ in range(6)])

    images = drawn()
    np.testing.assert_array_equal(images, drawn())
    assert images.shape == (6, *size, 3)
    assert np.ptp(images, axis=0).any() or transform.scale == (2, 3)  # which never fits


def test_palettes_and_alpha_are_kept():
    image = Image.fromarray(PIXELS).quantize(5)
    result = F.pad(image, [1, 2, 3, 4], padding_mode="edge").convert("RGB")
    np.testing.assert_array_equal(result, padded(np.asarray(image.convert("RGB")), "edge"))
    assert F.adjust_hue(Image.new("RGBA", (1, 1), (9, 0, 0, 77)), 0.2).getpixel((0, 0))[3] == 77


def test_keys_choose_the_method():
    class Both(T.BaseTransform):
        _apply_image, _apply_mask = staticmethod(abs), staticmethod(str)

    assert Both(keys=("image", "mask"))((-1, 2, None)) == (1, "2", None)


def test_image_load(tmp_path):
    Image.fromarray(PIXELS).save(path := tmp_path / "image.png")
    assert oars.vision.get_image_backend() == "pil" and T.functional is F
    for backend, expected in {"pil": PIXELS, "cv2": PIXELS[..., ::-1], "tensor": PIXELS}.items():
        np.testing.assert_array_equal(pixels_of(oars.vision.image_load(path, backend)), expected)


@pytest.mark.parametrize(
    ("call", "error", "message"),
    [
        (lambda: F.hflip([1]), TypeError, "got list"),
        (lambda: F.resize(PIXELS, 0), ValueError, "positive"),
        (lambda: F.resize(PIXELS, 2, "best"), ValueError, "'best'"),
        (lambda: T.Normalize()(PIXELS), ValueError, r"CHW image of shape \[6, 9, 3\]"),
        (lambda: T.RandomCrop(7)(PIXELS), ValueError, "exceeds"),
        (lambda: T.HueTransform(0.6), ValueError, "0.5"),
        (lambda: oars.vision.set_image_backend("png"), ValueError, "'png'"),
    ],
)
def test_bad_input(call, error, message):
    with pytest.raises(error, match=message):
        call()


def test_static_mode_refuses_to_freeze_a_draw():
    oars.enable_static()
    with oars.static.program_guard(oars.static.Program()):
        x = oars.static.data("x", [3, 6, 9], "float32")
        assert T.Resize(4)(x).shape == [3, 4, 6]
        with pytest.raises(NotImplementedError, match="only once"):
            T.RandomHorizontalFlip()(x)


def test_a_negative_margin_crops_and_spare_fill_values_are_not_used():
    grey = np.arange(6, dtype=np.uint8).reshape(2, 3, 1)
    padded = oars.vision.pad(grey, (-1, 0, 1, -1), fill=(9, 8, 7))
    assert padded[..., 0].tolist() == [[1, 2, 9]]


def test_a_warp_keeps_points_that_fall_exactly_on_the_edge():
    starts, ends = [[0, 0], [33, 0], [33, 25], [0, 25]], [[3, 2], [32, 3], [30, 24], [2, 25]]
    warped = oars.vision.transforms.perspective(oars.ones([1, 40, 60]), starts, ends)
    assert warped[0, 2, 17].item() == 1  # halfway between the first two corners
