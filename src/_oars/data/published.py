"""What the published datasets of images, text and sound share."""

import os
from collections.abc import Collection
from typing import TypeAlias, TypeVar

from _oars.data.dataset import Dataset
from _oars.utils.download import data_home, fetch

File: TypeAlias = str | os.PathLike[str]
T = TypeVar("T")


class PublishedDataset(Dataset):
    """A dataset that is kept in Paddle's cache.

    Args:
        data_file: The path of the data, in its published format, or None for the published file.
        mode: The split: "train" or "test".
        download: Whether a file whose path is not given may come from `~/.cache/paddle/dataset`,
            into which it is downloaded if need be.
    """

    @property
    def _name(self) -> str:
        return type(self).__name__

    def _chosen(self, what: str, value: T, choices: Collection[T]) -> T:
        if value not in choices:  # Paddle asserts
            raise AssertionError(f"{self._name}: {what} must be in {list(choices)}, got {value!r}")
        return value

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
        return fetch(url, os.path.join(data_home(), folder), md5, self._name)
