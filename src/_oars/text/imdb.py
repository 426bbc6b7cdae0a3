"""The Large Movie Review Dataset."""

import re
import string
from collections import Counter
from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np

from _oars.data.published import File, PublishedDataset
from _oars.text.vocabulary import frequent
from _oars.utils.archives import read_members

URL = "https://dataset.bj.bcebos.com/imdb%2FaclImdb_v1.tar.gz"
MD5 = "7c2ac02c03563afcf9b574c7e56c153a"
LABELLED = re.compile(r"aclImdb/(train|test)/(pos|neg)/.*\.txt$")


def words_of(review: bytes) -> list[bytes]:
    return review.translate(None, string.punctuation.encode()).lower().split()


def dictionary(reviews: Mapping[str, bytes], cutoff: int) -> dict[Any, int]:
    return frequent(Counter(word for each in reviews.values() for word in words_of(each)), cutoff)


def samples(
    reviews: Mapping[str, bytes], split: str, word_idx: Mapping[Any, int]
) -> Iterator[tuple[list[int], int]]:
    unknown = word_idx["<unk>"]
    for label, folder in enumerate(("pos", "neg")):
        for name, review in reviews.items():
            if name.startswith(f"aclImdb/{split}/{folder}/"):
                yield [word_idx.get(word, unknown) for word in words_of(review)], label


class Imdb(PublishedDataset):
    """50,000 film reviews from IMDb, gathered by Andrew Maas and others (2011).

    A sample is the numbers of a review's words, and a label of shape `[1]`: 0 if it is positive,
    and 1 if negative. `word_idx` has the numbers, by lower-case words as bytes, and by "<unk>" for
    all other words.

    Args:
        cutoff: A word gets a number of its own if both splits together have it more often.
    """

    def __init__(
        self,
        data_file: File | None = None,
        mode: str = "train",
        cutoff: int = 150,
        download: bool = True,
    ) -> None:
        self.mode = self._chosen("mode", mode.lower(), ("train", "test"))
        self.data_file = self._located(data_file, "imdb", URL, MD5, download)
        if not (reviews := read_members(self.data_file, LABELLED.match, self._name)):
            raise ValueError(f"{self._name}: {self.data_file} holds no reviews under aclImdb/")
        self.word_idx = dictionary(reviews, cutoff)
        pairs = list(samples(reviews, self.mode, self.word_idx))
        self.docs, self.labels = [doc for doc, _ in pairs], [label for _, label in pairs]

    def __getitem__(self, idx: int) -> tuple[np.ndarray, np.ndarray]:
        return np.array(self.docs[idx], np.int64), np.array([self.labels[idx]], np.int64)

    def __len__(self) -> int:
        return len(self.docs)
