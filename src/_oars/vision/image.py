"""Reading image files."""

import os
from typing import Any

import numpy as np
from PIL import Image, ImageOps

from _oars.ops.creation.conversion import to_tensor

_backend = "pil"


def _checked(backend: str) -> str:
    if backend not in ("pil", "cv2", "tensor"):
        raise ValueError(f"the image backend must be pil, cv2 or tensor, got {backend!r}")
    return backend


def set_image_backend(backend: str) -> None:
    """Choose the default `backend` of `image_load` and the datasets: "pil", "cv2" or "tensor"."""
    global _backend
    _backend = _checked(backend)


def get_image_backend() -> str:
    """The name that `set_image_backend` was last given; at first, "pil"."""
    return _backend


def image_load(path: str | os.PathLike[str], backend: str | None = None) -> Any:
    """The image in the file at `path`.

    Args:
        backend: "pil" for a Pillow image, "cv2" for a BGR array as OpenCV's, or "tensor" for a CHW
            RGB tensor; by default, `get_image_backend()`.
    """
    backend = _checked(backend or _backend)
    if backend == "pil":
        return Image.open(path)
    with Image.open(path) as image:
        upright = ImageOps.exif_transpose(image)
    if upright.mode == "I;16":  # Pillow's conversion would clip it instead of scaling
        upright = Image.fromarray((np.asarray(upright) >> 8).astype(np.uint8))
    rgb = np.asarray(upright.convert("RGB"))
    return rgb[..., ::-1].copy() if backend == "cv2" else to_tensor(rgb.transpose(2, 0, 1))
