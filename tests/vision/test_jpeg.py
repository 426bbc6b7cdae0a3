import numpy as np
import pytest
from oars.vision.ops import decode_jpeg, read_file
from PIL import Image

import oars


@pytest.mark.parametrize(
    ("stored", "mode", "pixel"),
    [
        ("RGB", "unchanged", [200, 100, 50]),
        ("RGB", "gray", [124]),
        ("L", "unchanged", [124]),
        ("L", "rgb", [124] * 3),
        ("CMYK", "unchanged", [200, 100, 50]),
    ],
)
def test_a_file_decodes_to_channels_first(tmp_path, stored, mode, pixel):
    Image.new("RGB", (5, 3), (200, 100, 50)).convert(stored).save(path := tmp_path / "é.jpg")
    data = read_file(str(path))
    assert data.numpy().tobytes() == path.read_bytes()
    image = decode_jpeg(data, mode)
    assert (image.shape, image.dtype) == ([len(pixel), 3, 5], oars.uint8)
    np.testing.assert_allclose(image.numpy()[:, 1, 1], pixel, atol=3)


def test_other_bytes_are_refused():
    with pytest.raises(ValueError, match="decode_jpeg: x does not hold a whole JPEG"):
        decode_jpeg(oars.zeros([9], "uint8"))
