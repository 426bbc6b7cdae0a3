"""What the published image datasets share: their options, and the form of an image."""

from collections.abc import Callable, Collection
from typing import Any, TypeAlias

import numpy as np

from _oars.data.published import PublishedDataset
from _oars.engine.core.dtypes import get_default_dtype
from _oars.vision.image import get_image_backend

Transform: TypeAlias = Callable[[Any], Any]


class ImageDataset(PublishedDataset):
    """Images with labels.

    Args:
        transform: A function to apply to each image, such as a `transforms.Compose`.
        backend: "pil" for Pillow images, or "cv2" for `[height, width, RGB]` arrays of floats; by
            default, `get_image_backend()`.
    """

    def __init__(
        self, mode: str, modes: Collection[str], transform: Transform | None, backend: str | None
    ) -> None:
        self.mode, self.transform = self._chosen("mode", mode.lower(), modes), transform
        self.backend, self.dtype = backend or get_image_backend(), get_default_dtype()
        if self.backend not in ("pil", "cv2"):
            raise ValueError(f"{self._name}: backend must be 'pil' or 'cv2', got {self.backend!r}")

    def _transformed(self, image: Any) -> Any:
        if self.backend == "cv2":
            image = np.array(image)  # a copy, since a transform may write to it
        if self.transform is not None:
            image = self.transform(image)
        return image.astype(self.dtype) if self.backend == "cv2" else image
