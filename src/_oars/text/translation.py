"""Pairs of sentences, from the Workshops on Machine Translation."""

from collections import Counter
from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np

from _oars.data.published import File, PublishedDataset
from _oars.text.vocabulary import numbered, text_lines
from _oars.utils.archives import read_members, read_named

_WMT14 = "http://paddlemodels.bj.bcebos.com/wmt/wmt14.tgz", "0791583d57d5beb693b9414c5b36798c"
_WMT16 = "http://paddlemodels.bj.bcebos.com/wmt/wmt16.tar.gz", "0c38be43600334966403524a40dcd81e"
_MARKS = _START, _END, _UNKNOWN = "<s>", "<e>", "<unk>"
_LONGEST = 80  # of WMT14's sentences


def _pairs(content: bytes) -> Iterator[list[list[str]]]:
    """The words of two sentences, from each line that has one tab."""
    rows = (line.split("\t") for line in text_lines(content))
    return ([sentence.split() for sentence in row] for row in rows if len(row) == 2)


def _turned(numbers: dict[str, int], reverse: bool) -> dict[Any, Any]:
    return {number: word for word, number in numbers.items()} if reverse else dict(numbers)


class _Translations(PublishedDataset):
    src_dict: dict[str, int]
    trg_dict: dict[str, int]

    def _size(self, what: str, size: int) -> int:
        if size <= 0:  # Paddle asserts
            raise AssertionError(f"{self._name}: {what} must be positive, got {size}")
        return size

    def _number(self, pairs: Iterable[list[list[str]]]) -> None:
        self.src_ids, self.trg_ids, self.trg_ids_next = [], [], []
        for pair in pairs:
            source, target = (
                [numbers.get(word, _MARKS.index(_UNKNOWN)) for word in (_START, *words, _END)]
                for numbers, words in zip((self.src_dict, self.trg_dict), pair)
            )
            self.src_ids.append(source)
            self.trg_ids.append(target[:-1])
            self.trg_ids_next.append(target[1:])

    def __getitem__(self, idx: int) -> tuple[np.ndarray, ...]:
        columns = self.src_ids, self.trg_ids, self.trg_ids_next
        return tuple(np.array(each[idx], np.int64) for each in columns)

    def __len__(self) -> int:
        return len(self.src_ids)


class WMT14(_Translations):
    """A part of the French and English of WMT 2014 (Bojar and others), selected by Holger Schwenk.

    A sample is the words' numbers: of the source between "<s>" and "<e>", of the target after
    "<s>", and of the target before "<e>". Pairs are left out that have over 78 words in the
    source, or over 80 in the target.

    Args:
        mode: "train", "test" or "gen".
        dict_size: How many words of each language get a number. It must be given.
    """

    def __init__(
        self,
        data_file: File | None = None,
        mode: str = "train",
        dict_size: int = -1,
        download: bool = True,
    ) -> None:
        self.mode = self._chosen("mode", mode.lower(), ("train", "test", "gen"))
        self.dict_size = self._size("dict_size", dict_size)
        self.data_file = self._located(data_file, "wmt14", *_WMT14, download)
        endings = "src.dict", "trg.dict", f"{self.mode}/{self.mode}"
        files = read_members(self.data_file, lambda name: name.endswith(endings), self._name)
        *lists, texts = ([files[x] for x in files if x.endswith(ending)] for ending in endings)
        if any(len(each) != 1 for each in lists):
            raise ValueError(f"{self._name}: {self.data_file} must hold one src.dict and trg.dict")
        self.src_dict, self.trg_dict = (numbered(text_lines(x)[:dict_size]) for [x] in lists)
        pairs = (pair for text in texts for pair in _pairs(text))
        self._number(x for x in pairs if max(len(x[0]) + 2, len(x[1])) <= _LONGEST)

    def get_dict(self, reverse: bool = False) -> tuple[dict[Any, Any], dict[Any, Any]]:
        """The source's and the target's numbers by word or, with `reverse`, words by number."""
        return _turned(self.src_dict, reverse), _turned(self.trg_dict, reverse)


class WMT16(_Translations):
    """Multi30K: captions in English and German, by Elliott, Frank, Sima'an and Specia (2016).

    A sample is as in `WMT14`.

    Args:
        mode: "train", "test" or "val".
        src_dict_size, trg_dict_size: How many numbers there are, for "<s>", "<e>", "<unk>" and the
            commonest words of the training split. They must be given.
        lang: The source's language: "en" or "de".
    """

    def __init__(
        self,
        data_file: File | None = None,
        mode: str = "train",
        src_dict_size: int = -1,
        trg_dict_size: int = -1,
        lang: str = "en",
        download: bool = True,
    ) -> None:
        self.mode = self._chosen("mode", mode.lower(), ("train", "test", "val"))
        self.lang = self._chosen("lang", lang, ("en", "de"))
        sizes = (
            self._size("src_dict_size", src_dict_size),
            self._size("trg_dict_size", trg_dict_size),
        )
        self.data_file = self._located(data_file, "wmt16", *_WMT16, download)
        files = read_named(self.data_file, ["wmt16/train", f"wmt16/{self.mode}"], self._name)
        training, pairs = ([x if lang == "en" else x[::-1] for x in _pairs(file)] for file in files)
        counts = (Counter(word for pair in training for word in pair[n]) for n in (0, 1))
        self.src_dict, self.trg_dict = (
            numbered([*_MARKS, *(word for word, _ in each.most_common(size - len(_MARKS)))])
            for each, size in zip(counts, sizes)
        )
        self.src_dict_size, self.trg_dict_size = len(self.src_dict), len(self.trg_dict)
        self._number(pairs)

    def get_dict(self, lang: str, reverse: bool = False) -> dict[Any, Any]:
        """The numbers by word of the language `lang` or, with `reverse`, its words by number."""
        return _turned(self.src_dict if lang == self.lang else self.trg_dict, reverse)
