"""What the published datasets share: their options, their files and the form of an image."""

import os
from collections.abc import Callable, Collection
from typing import Any, TypeAlias

import numpy as np

from _oars.data.dataset import Dataset
from _oars.engine.core.dtypes import get_default_dtype
from _oars.utils import download as downloads
from _oars.vision.image import get_image_backend

File: TypeAlias = str | os.PathLike[str]
Transform: TypeAlias = Callable[[Any], Any]


class PublishedDataset(Dataset):
    """With the backend "pil" an image is Pillow's, and with "cv2" an RGB array of floats."""

    def __init__(
        self, mode: str, modes: Collection[str], transform: Transform | None, backend: str | None
    ) -> None:
        self.mode, self.transform = mode.lower(), transform
        self.backend, self.dtype = backend or get_image_backend(), get_default_dtype()
        if self.mode not in modes:  # Paddle asserts
            raise AssertionError(f"{self._name}: mode must be one of {list(modes)}, got {mode!r}")
        if self.backend not in ("pil", "cv2"):
            raise ValueError(f"{self._name}: backend must be 'pil' or 'cv2', got {self.backend!r}")

    @property
    def _name(self) -> str:
        return type(self).__name__

    def _located(self, path: File | None, folder: str, url: str, md5: str, download: bool) -> str:
        """The file that the user gave, or else the published one."""
        if path:
            if not os.path.exists(path):
                raise FileNotFoundError(f"{self._name}: there is no file {os.fspath(path)}")
            return os.fspath(path)
        if not download:
            raise AssertionError(
                f"{self._name}: give the path of {os.path.basename(url)}, or set download=True"
            )
        return downloads.fetch(url, os.path.join(downloads.DATA_HOME, folder), md5, self._name)

    def _transformed(self, image: Any) -> Any:
        if self.backend == "cv2":
            image = np.array(image)  # a copy, since a transform may write to it
        if self.transform is not None:
            image = self.transform(image)
        return image.astype(self.dtype) if self.backend == "cv2" else image
