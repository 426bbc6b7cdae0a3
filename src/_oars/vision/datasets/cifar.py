"""CIFAR-10 and CIFAR-100 (Krizhevsky), from their archives of pickled batches."""

import io
import os
import pickle
from typing import Any

import numpy as np
from PIL import Image

from _oars.data.published import File
from _oars.formats.dataclass_records import Untrusted
from _oars.formats.unpickling import PlainUnpickler
from _oars.utils.archives import read_members
from _oars.vision.datasets.base import ImageDataset, Transform


def _samples(content: bytes) -> list[tuple[np.ndarray, int]]:
    batch = PlainUnpickler(io.BytesIO(content)).load()
    fields = {os.fsdecode(key): value for key, value in batch.items()}
    return list(zip(fields["data"], fields["labels" if "labels" in fields else "fine_labels"]))


class Cifar10(ImageDataset):
    """60,000 small photographs in 10 classes, by Alex Krizhevsky, Vinod Nair and Geoffrey Hinton.

    A sample is a 32 x 32 colour image, and an int64 label of shape `[]`.
    """

    data_url = "https://dataset.bj.bcebos.com/cifar/cifar-10-python.tar.gz"
    data_md5 = "c58f30108f718f92721af3b95e74349a"
    _batch_names = ("data_batch", "test_batch")

    def __init__(
        self,
        data_file: File | None = None,
        mode: str = "train",
        transform: Transform | None = None,
        download: bool = True,
        backend: str | None = None,
    ) -> None:
        super().__init__(mode, ("train", "test"), transform, backend)
        self.flag = self._batch_names[self.mode == "test"]
        self.data_file = self._located(data_file, "cifar", self.data_url, self.data_md5, download)
        files = read_members(self.data_file, lambda x: self.flag in os.path.basename(x), self._name)
        if not files:
            raise ValueError(f"{self._name}: {self.data_file} holds no file named {self.flag}")
        try:
            self.data = [sample for name in sorted(files) for sample in _samples(files.pop(name))]
        except Untrusted as error:
            raise ValueError(
                f"{self._name}: {self.data_file} asks for {error}, which is not plain data"
            ) from None
        except (pickle.UnpicklingError, EOFError, KeyError, ValueError) as error:
            raise ValueError(
                f"{self._name}: {self.data_file} is not an archive of CIFAR batches: {error!r}"
            ) from None

    def __getitem__(self, idx: int) -> tuple[Any, np.ndarray]:
        row, label = self.data[idx]
        image: Any = np.reshape(row, (3, 32, 32)).transpose(1, 2, 0)
        if self.backend == "pil":
            image = Image.fromarray(image.astype(np.uint8))
        return self._transformed(image), np.array(label, np.int64)

    def __len__(self) -> int:
        return len(self.data)


class Cifar100(Cifar10):
    """60,000 small photographs in 100 classes, by Alex Krizhevsky, Vinod Nair and Geoffrey Hinton.

    A sample is a 32 x 32 colour image, and its fine label, an int64 of shape `[]`.
    """

    data_url = "https://dataset.bj.bcebos.com/cifar/cifar-100-python.tar.gz"
    data_md5 = "eb9058c3a382ffc7106e4002c42a8d85"
    _batch_names = ("train", "test")
