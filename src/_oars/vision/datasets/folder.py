"""Datasets of the image files under a folder."""

import os
from collections.abc import Callable, Sequence
from typing import Any

from PIL import Image

from _oars.data.dataset import Dataset
from _oars.data.published import File
from _oars.engine.core.dtypes import get_default_dtype
from _oars.vision.datasets.base import Transform
from _oars.vision.image import get_image_backend, image_load

IMG_EXTENSIONS = (".jpg", ".jpeg", ".png", ".ppm", ".bmp", ".pgm", ".tif", ".tiff", ".webp")


def pil_loader(path: File) -> Image.Image:
    with Image.open(path) as image:
        return image.convert("RGB")


def cv2_loader(path: File) -> Any:
    """An RGB array."""
    return image_load(path, "cv2")[..., ::-1].copy()


def default_loader(path: File) -> Any:
    return cv2_loader(path) if get_image_backend() == "cv2" else pil_loader(path)


def has_valid_extension(filename: str, extensions: Sequence[str]) -> bool:
    endings = [extensions] if isinstance(extensions, str) else extensions
    return filename.lower().endswith(tuple(each.lower() for each in endings))


def _files(
    folder: File, extensions: Sequence[str] | None, is_valid_file: Callable[[str], bool] | None
) -> list[str]:
    walk = sorted(os.walk(os.path.expanduser(folder), followlinks=True))
    paths = [os.path.join(parent, name) for parent, _, names in walk for name in sorted(names)]
    if extensions is not None:
        paths = [path for path in paths if has_valid_extension(path, extensions)]
    return list(filter(is_valid_file, paths))


def make_dataset(
    dir: File,
    class_to_idx: dict[str, int],
    extensions: Sequence[str] | None,
    is_valid_file: Callable[[str], bool] | None = None,
) -> list[tuple[str, int]]:
    """Each file in the classes' folders, with its class's index."""
    return [
        (path, class_to_idx[name])
        for name in sorted(class_to_idx)
        for path in _files(os.path.join(dir, name), extensions, is_valid_file)
    ]


class _Folder(Dataset):
    """Image files, each of which is read when it is asked for.

    Args:
        root: The folder to search.
        loader: A function from a path to an image. By default it gives RGB, as a Pillow image, or
            as an array under the image backend "cv2".
        extensions: The endings of the files to take; by default, those of the common image formats.
        transform: A function to apply to each image.
        is_valid_file: A function of a path, which says whether to take that file.
    """

    samples: list[Any]

    def __init__(
        self,
        root: File,
        loader: Callable[[str], Any] | None = None,
        extensions: Sequence[str] | None = None,
        transform: Transform | None = None,
        is_valid_file: Callable[[str], bool] | None = None,
    ) -> None:
        self.root, self.loader, self.transform = root, loader or default_loader, transform
        self.extensions = IMG_EXTENSIONS if extensions is None else extensions
        self.dtype = get_default_dtype()
        self.samples = self._find_samples(is_valid_file)
        if not self.samples:
            raise RuntimeError(
                f"{type(self).__name__}: found no samples under {root} that end in one of "
                f"{self.extensions}"
            )

    def _find_samples(self, is_valid_file: Callable[[str], bool] | None) -> list[Any]:
        return _files(self.root, self.extensions, is_valid_file)

    def _load(self, path: str) -> Any:
        image = self.loader(path)
        return image if self.transform is None else self.transform(image)

    def __len__(self) -> int:
        return len(self.samples)


class ImageFolder(_Folder):
    """The images at any depth under `root`. A sample is a list of one image."""

    def __getitem__(self, index: int) -> list[Any]:
        return [self._load(self.samples[index])]


class DatasetFolder(_Folder):
    """Each folder in `root` is a class. A sample is an image and its class's index, by name."""

    def _find_classes(self, dir: File) -> tuple[list[str], dict[str, int]]:
        if not os.path.isdir(dir := os.path.expanduser(dir)):
            raise FileNotFoundError(f"{type(self).__name__}: there is no folder {dir}")
        classes = sorted(entry.name for entry in os.scandir(dir) if entry.is_dir())
        return classes, {name: index for index, name in enumerate(classes)}

    def _find_samples(self, is_valid_file: Callable[[str], bool] | None) -> list[Any]:
        self.classes, self.class_to_idx = self._find_classes(self.root)
        samples = make_dataset(self.root, self.class_to_idx, self.extensions, is_valid_file)
        self.targets = [target for _, target in samples]
        return samples

    def __getitem__(self, index: int) -> tuple[Any, int]:
        path, target = self.samples[index]
        return self._load(path), target
