"""The Penn Treebank, for language models."""

from collections import Counter
from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np

from _oars.data.published import File, PublishedDataset
from _oars.text.vocabulary import frequent
from _oars.utils.archives import read_named

URL = "https://dataset.bj.bcebos.com/imikolov%2Fsimple-examples.tgz"
MD5 = "30177ea32e27c525793142b6bf2c8e2d"


def sentences(archive: str, *splits: str) -> list[list[Any]]:
    """Their words are bytes, between the marks of the start and the end, which are `str`."""
    files = read_named(archive, [f"simple-examples/data/ptb.{x}.txt" for x in splits], "Imikolov")
    return [["<s>", *line.split(), "<e>"] for file in files for line in file.splitlines()]


def dictionary(archive: str, cutoff: int) -> dict[Any, int]:
    words = (word for each in sentences(archive, "train", "valid") for word in each)
    return frequent(Counter(words), cutoff)


def samples(
    archive: str, split: str, word_idx: Mapping[Any, int], size: int, as_grams: bool
) -> Iterator[tuple[Any, ...]]:
    if as_grams and size < 0:  # Paddle asserts
        raise AssertionError(f"Imikolov: n-grams need a window_size, got {size}")
    unknown = word_idx["<unk>"]
    for sentence in sentences(archive, split):
        ids = [word_idx.get(word, unknown) for word in sentence]
        if as_grams:
            yield from (tuple(ids[n : n + size]) for n in range(len(ids) - size + 1))
        elif size <= 0 or len(ids) - 1 <= size:
            yield ids[:-1], ids[1:]


class Imikolov(PublishedDataset):
    """The Penn Treebank (Marcus and others), as Tomas Mikolov prepared it for language models.

    `word_idx` has the words' numbers. Its keys are bytes, apart from "<s>", "<e>" and "<unk>".

    Args:
        data_type: With "NGRAM", a sample is the numbers of `window_size` words in a row. With
            "SEQ", it is those of a sentence after "<s>", and of the same before "<e>".
        window_size: The length of an n-gram or, if it is positive, of the longest sequence.
        min_word_freq: A word gets a number of its own if it occurs more often.
    """

    def __init__(
        self,
        data_file: File | None = None,
        data_type: str = "NGRAM",
        window_size: int = -1,
        mode: str = "train",
        min_word_freq: int = 50,
        download: bool = True,
    ) -> None:
        self.data_type = self._chosen("data_type", data_type.upper(), ("NGRAM", "SEQ"))
        self.mode = self._chosen("mode", mode.lower(), ("train", "test"))
        self.window_size, self.min_word_freq = window_size, min_word_freq
        self.data_file = self._located(data_file, "imikolov", URL, MD5, download)
        self.word_idx = dictionary(self.data_file, min_word_freq)
        as_grams = self.data_type == "NGRAM"
        self.data = list(samples(self.data_file, self.mode, self.word_idx, window_size, as_grams))

    def __getitem__(self, idx: int) -> tuple[np.ndarray, ...]:
        return tuple(np.array(each, np.int64) for each in self.data[idx])

    def __len__(self) -> int:
        return len(self.data)
