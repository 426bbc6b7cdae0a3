"""A file as a tensor of bytes, and the JPEG image in such a tensor."""

import io
import os

import numpy as np
from PIL import Image

from _oars.engine.core import dtypes
from _oars.engine.core.tensor import Tensor
from _oars.ops.creation.conversion import to_tensor


def read_file(filename: str | os.PathLike[str], name: str | None = None) -> Tensor:
    """The bytes of the file `filename`, as uint8 on the CPU."""
    return to_tensor(np.fromfile(filename, np.uint8), place="cpu")


def decode_jpeg(x: Tensor, mode: str = "unchanged", name: str | None = None) -> Tensor:
    """The JPEG image in `x`, bytes such as `read_file` gives, as uint8 `[channels, height, width]`.

    `mode` is "gray", "rgb", or "unchanged" for the file's own kind.
    """
    if mode not in ("unchanged", "gray", "rgb"):
        raise ValueError(f"decode_jpeg: mode must be unchanged, gray or rgb, got {mode!r}")
    if not isinstance(x, Tensor) or x.dtype is not dtypes.uint8 or x.ndim != 1:
        raise ValueError("decode_jpeg: x must be a uint8 Tensor of one axis, as read_file gives")
    try:
        with Image.open(io.BytesIO(x.numpy().tobytes()), formats=["JPEG"]) as image:
            is_gray = mode == "gray" or (mode == "unchanged" and image.mode == "L")
            pixels = np.atleast_3d(np.asarray(image.convert("L" if is_gray else "RGB")))
    except OSError as error:
        raise ValueError(f"decode_jpeg: x does not hold a whole JPEG image: {error}") from None
    return to_tensor(pixels.transpose(2, 0, 1))
