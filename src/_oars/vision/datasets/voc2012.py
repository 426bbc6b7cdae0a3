"""The segmentation task of PASCAL VOC 2012 (Everingham and others)."""

import io
import tarfile
from typing import Any

import numpy as np
from PIL import Image

from _oars.data.published import File
from _oars.vision.datasets.base import ImageDataset, Transform

_ARCHIVE = (
    "https://dataset.bj.bcebos.com/voc/VOCtrainval_11-May-2012.tar",
    "6cd6e144f989b92b3379bac3b3de84fd",
)
_ROOT = "VOCdevkit/VOC2012"
_SPLIT_NAMES = {"train": "trainval", "valid": "val", "test": "train"}  # as in Paddle


class VOC2012(ImageDataset):
    """The segmentation task of PASCAL VOC 2012, by Everingham, Van Gool, Williams, Winn and
    Zisserman.

    A sample is a photograph and its mask. The transform applies to the photograph alone.

    Args:
        mode: "train", "valid" or "test". As in Paddle, they are the authors' "trainval", "val" and
            "train", so the first includes the other two.
    """

    def __init__(
        self,
        data_file: File | None = None,
        mode: str = "train",
        transform: Transform | None = None,
        download: bool = True,
        backend: str | None = None,
    ) -> None:
        super().__init__(mode, _SPLIT_NAMES, transform, backend)
        self.flag = _SPLIT_NAMES[self.mode]
        self.data_file = self._located(data_file, "voc2012", *_ARCHIVE, download)
        try:
            with tarfile.open(self.data_file) as tar:
                self.name2mem = {member.name.removeprefix("./"): member for member in tar}
        except (tarfile.TarError, EOFError):
            raise ValueError(f"{self._name}: {self.data_file} is not a whole tar file") from None
        listing = self._read(f"{_ROOT}/ImageSets/Segmentation/{self.flag}.txt")
        names = [line.strip() for line in listing.decode("utf-8-sig").splitlines() if line.strip()]
        self.data = [f"{_ROOT}/JPEGImages/{name}.jpg" for name in names]
        self.labels = [f"{_ROOT}/SegmentationClass/{name}.png" for name in names]

    def _read(self, name: str) -> bytes:
        # Opened each time, since a loader's workers would share one open file's position.
        with tarfile.open(self.data_file) as tar:
            if name not in self.name2mem or not (file := tar.extractfile(self.name2mem[name])):
                raise ValueError(f"{self._name}: {self.data_file} holds no file {name}")
            return file.read()

    def __getitem__(self, idx: int) -> tuple[Any, Any]:
        image, mask = (Image.open(io.BytesIO(self._read(x[idx]))) for x in (self.data, self.labels))
        label = np.array(mask).astype(self.dtype) if self.backend == "cv2" else mask
        return self._transformed(image), label

    def __len__(self) -> int:
        return len(self.data)
