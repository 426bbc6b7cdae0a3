import numpy as np
import pytest
from oars.dataset import image
from PIL import Image

import oars


def test_the_module_for_a_device():
    assert oars.get_device_module() is oars.get_device_module(oars.CPUPlace()) is oars.device.cpu
    assert oars.get_device_module("CUDA") is oars.cuda


def test_nvtx_ranges_nest_in_a_profile():
    with oars.profiler.Profiler() as profiler:
        oars.cuda.nvtx.range_push("outer")
        oars.device.nvtx.range_push("inner")
        for _ in range(3):
            oars.cuda.nvtx.range_pop()
    inner, outer = profiler.events
    assert (inner.name, outer.name) == ("inner", "outer")
    assert outer.duration >= inner.duration


def test_structures_are_compared_by_outline_and_then_by_type():
    same = oars.utils.assert_same_structure
    same({"a": [1, 2]}, {"a": (3, 4)}, check_types=False)
    with pytest.raises(TypeError, match="assert_same_structure"):
        same({"a": [1, 2]}, {"a": (3, 4)})
    with pytest.raises(ValueError, match="assert_same_structure"):
        same([1, [2]], [[1], 2])


def test_strtobool():
    assert [oars.utils.strtobool(word) for word in ("Yes", "0")] == [True, False]
    with pytest.raises(ValueError, match=r"strtobool.*'maybe'"):
        oars.utils.strtobool("maybe")


def test_the_lists_of_mixed_precision():
    assert "matmul" in oars.amp.white_list()["bfloat16"]["O1"]
    black = oars.amp.black_list()["float16"]
    assert "exp" in black["O1"] - black["O2"]


def test_an_image_is_prepared_as_older_tutorials_do(tmp_path):
    rgb = np.arange(72, dtype=np.uint8).reshape(4, 6, 3)
    Image.fromarray(rgb).save(path := tmp_path / "image.png")
    square = image.load_and_transform(path, 4, 2, False, mean=[2, 1, 0])
    assert square.dtype == np.float32
    np.testing.assert_array_equal(square, [rgb[1:3, 2:4, 0]] * 3)
    grey = image.load_image_bytes(path.read_bytes(), is_color=False)
    assert image.simple_transform(grey, 3, 2, True, False).shape == (2, 2)
    with pytest.raises(ValueError, match=r"center_crop.*no square of 5"):
        image.center_crop(rgb, 5)


def test_the_older_handle_on_memory_is_saved_as_a_tensor(tmp_path):
    handle = oars.base.core.Tensor()
    handle.set(np.arange(3), oars.CPUPlace())
    for options in {}, {"use_binary_format": True}:
        oars.save(handle, tmp_path / "alone", **options)
        assert oars.load(tmp_path / "alone").tolist() == [0, 1, 2]
    oars.save({"within": [handle]}, tmp_path / "nested")
    assert oars.load(tmp_path / "nested")["within"][0].tolist() == [0, 1, 2]


def test_an_images_size_is_its_width_and_height():
    size = oars.vision.transforms.transforms._get_image_size
    assert size(np.zeros((2, 3, 1))) == size(oars.zeros([1, 2, 3])) == (3, 2)


def test_set_tensor_copies_any_shape_and_dtype():
    x, source = oars.to_tensor([1.0], stop_gradient=False), oars.zeros([2], "float64")
    x.set_tensor(source)
    source[0] = 5
    assert (x.tolist(), x.dtype, x.stop_gradient) == ([0, 0], oars.float64, False)
