"""Oxford's 102 flowers (Nilsback and Zisserman)."""

import os
from pathlib import Path
from typing import Any

import numpy as np
import scipy
from PIL import Image

from _oars.data.published import File
from _oars.utils.archives import unpack
from _oars.vision.datasets.base import ImageDataset, Transform

_FOLDER = "http://paddlemodels.bj.bcebos.com/flowers/"
_IMAGES = _FOLDER + "102flowers.tgz", "52808999861908f626f3c1f4e79d11fa"
_LABELS = _FOLDER + "imagelabels.mat", "e0620be6f572b9609742df49c70aed4d"
_SPLITS = _FOLDER + "setid.mat", "a5357ecc9cb78c4bef273ce3793fc85c"
# Paddle trains on the authors' test split, which is the largest.
_SPLIT_NAMES = {"train": "tstid", "valid": "valid", "test": "trnid"}


class Flowers(ImageDataset):
    """Photographs of 102 kinds of flower, by Maria-Elena Nilsback and Andrew Zisserman.

    A sample is a photograph, and an int64 label of shape `[1]` that counts from 1. The archive is
    unpacked into a folder beside it.

    Args:
        label_file, setid_file: The MATLAB files of labels and of splits, or None for the published
            ones.
        mode: "train", "valid" or "test". As in Paddle, "train" is the authors' test split, which is
            the largest, and "test" is their training split.
    """

    def __init__(
        self,
        data_file: File | None = None,
        label_file: File | None = None,
        setid_file: File | None = None,
        mode: str = "train",
        transform: Transform | None = None,
        download: bool = True,
        backend: str | None = None,
    ) -> None:
        super().__init__(mode, _SPLIT_NAMES, transform, backend)
        archive = self._located(data_file, "flowers", *_IMAGES, download)
        label_file = self._located(label_file, "flowers", *_LABELS, download)
        setid_file = self._located(setid_file, "flowers", *_SPLITS, download)
        self.labels = self._row(label_file, "labels")
        self.indexes = self._row(setid_file, _SPLIT_NAMES[self.mode])
        self.data_path = os.path.splitext(archive)[0] + os.sep
        if not os.path.exists(os.path.join(self.data_path, "jpg")):
            unpack(archive, self._name, self.data_path)

    def _row(self, path: str, name: str) -> np.ndarray:
        try:
            return scipy.io.loadmat(path)[name][0]
        except (KeyError, ValueError, scipy.io.matlab.MatReadError):
            raise ValueError(f"{self._name}: {path} is not a MATLAB file with {name!r}") from None

    def _photograph(self, number: int) -> tuple[Path, int]:
        """Its file and its label."""
        return Path(self.data_path, "jpg", f"image_{number:05}.jpg"), int(self.labels[number - 1])

    def __getitem__(self, idx: int) -> tuple[Any, np.ndarray]:
        path, label = self._photograph(int(self.indexes[idx]))
        with Image.open(path) as image:
            image.load()
        return self._transformed(image), np.array([label], np.int64)

    def __len__(self) -> int:
        return len(self.indexes)
