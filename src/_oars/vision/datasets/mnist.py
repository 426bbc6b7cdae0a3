"""MNIST (LeCun, Cortes and Burges) and Fashion-MNIST (Xiao, Rasul and Vollgraf)."""

import gzip
import zlib
from typing import Any

import numpy as np
from PIL import Image

from _oars.data.published import File
from _oars.vision.datasets.base import ImageDataset, Transform


class MNIST(ImageDataset):
    """70,000 handwritten digits, by Yann LeCun, Corinna Cortes and Christopher Burges.

    A sample is a 28 x 28 grey image, and an int64 label of shape `[1]`.

    Args:
        image_path, label_path: Gzipped IDX files, or None for the published ones.
    """

    NAME = "mnist"
    URL_PREFIX = "https://dataset.bj.bcebos.com/mnist/"
    TRAIN_IMAGE_URL = URL_PREFIX + "train-images-idx3-ubyte.gz"
    TRAIN_LABEL_URL = URL_PREFIX + "train-labels-idx1-ubyte.gz"
    TEST_IMAGE_URL = URL_PREFIX + "t10k-images-idx3-ubyte.gz"
    TEST_LABEL_URL = URL_PREFIX + "t10k-labels-idx1-ubyte.gz"
    TRAIN_IMAGE_MD5 = "f68b3c2dcbeaaa9fbdd348bbdeb94873"
    TRAIN_LABEL_MD5 = "d53e105ee54ea40749a09fcbcd1e9432"
    TEST_IMAGE_MD5 = "9fb629c4189551a2d022fa330f9573f3"
    TEST_LABEL_MD5 = "ec29112dd5afa0611ce80d1b7f02629c"

    def __init__(
        self,
        image_path: File | None = None,
        label_path: File | None = None,
        mode: str = "train",
        transform: Transform | None = None,
        download: bool = True,
        backend: str | None = None,
    ) -> None:
        super().__init__(mode, ("train", "test"), transform, backend)

        def located(path: File | None, kind: str) -> str:
            url, md5 = (getattr(self, f"{self.mode.upper()}_{kind}_{x}") for x in ("URL", "MD5"))
            return self._located(path, self.NAME, url, md5, download)

        self.image_path = located(image_path, "IMAGE")
        self.label_path = located(label_path, "LABEL")
        images, labels = self._read_idx(self.image_path, 3), self._read_idx(self.label_path, 1)
        if len(images) < len(labels):
            raise ValueError(f"{self._name}: {len(labels)} labels, but only {len(images)} images")
        count, height, width = images.shape
        self._size = height, width
        self.images = list(images.reshape(count, height * width)[: len(labels)].astype(np.float32))
        self.labels = list(labels.astype(np.int64)[:, None])

    def _read_idx(self, path: str, rank: int) -> np.ndarray:
        """An IDX file is a magic number and the sizes, each of four bytes, then the elements."""
        try:
            with gzip.open(path) as file:
                content = file.read()
            shape = np.frombuffer(content, ">u4", rank, offset=4)
            return np.frombuffer(content, np.uint8, offset=4 + shape.nbytes).reshape(shape)
        except (gzip.BadGzipFile, zlib.error, EOFError, ValueError) as error:
            kind = "labels" if rank == 1 else "images"
            raise ValueError(
                f"{self._name}: {path} is not a gzipped IDX file of {kind}: {error}"
            ) from None

    def __getitem__(self, idx: int) -> tuple[Any, np.ndarray]:
        image: Any = np.reshape(self.images[idx], self._size)
        if self.backend == "pil":
            image = Image.fromarray(image.astype(np.uint8))
        return self._transformed(image), self.labels[idx].astype(np.int64)

    def __len__(self) -> int:
        return len(self.labels)


class FashionMNIST(MNIST):
    """Ten kinds of clothing in `MNIST`'s format, by Han Xiao, Kashif Rasul and Roland Vollgraf."""

    NAME = "fashion-mnist"
    URL_PREFIX = "https://dataset.bj.bcebos.com/fashion_mnist/"
    TRAIN_IMAGE_URL = URL_PREFIX + "train-images-idx3-ubyte.gz"
    TRAIN_LABEL_URL = URL_PREFIX + "train-labels-idx1-ubyte.gz"
    TEST_IMAGE_URL = URL_PREFIX + "t10k-images-idx3-ubyte.gz"
    TEST_LABEL_URL = URL_PREFIX + "t10k-labels-idx1-ubyte.gz"
    TRAIN_IMAGE_MD5 = "8d4fb7e6c68d591d4c3dfef9ec88bf0d"
    TRAIN_LABEL_MD5 = "25c81989df183df01b3e8a0aad5dffbe"
    TEST_IMAGE_MD5 = "bef4ecab320f06d8554ea6380940ec79"
    TEST_LABEL_MD5 = "bb300cfdad3c16e7a12a480ee83cd310"
