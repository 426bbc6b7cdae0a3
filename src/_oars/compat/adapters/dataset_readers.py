"""`paddle.dataset`: the published datasets as readers, which older tutorials use.

Each function downloads its files when it is called, and its reader gives plain samples.
"""

import itertools
import os
import re
from collections.abc import Callable, Iterator, Mapping
from functools import cache, partial
from typing import Any

import numpy as np

from _oars.compat.adapters.image_arrays import load_image_bytes, simple_transform
from _oars.text import imdb, imikolov, movielens
from _oars.text.conll05 import Conll05st
from _oars.text.housing import UCIHousing
from _oars.text.translation import WMT14, WMT16
from _oars.utils.archives import read_members
from _oars.utils.download import data_home, fetch
from _oars.utils.readers import Reader, map_readers, xmap_readers
from _oars.vision.datasets.cifar import Cifar10, Cifar100
from _oars.vision.datasets.flowers import Flowers
from _oars.vision.datasets.mnist import MNIST
from _oars.vision.datasets.voc2012 import VOC2012

_MEAN_BGR = (103.94, 116.78, 123.68)
_THREADS = 4


def _archive(module: Any) -> str:
    name = module.__name__.rpartition(".")[2]
    return fetch(module.URL, os.path.join(data_home(), name), module.MD5, f"dataset.{name}")


def _as_lists(dataset: Any) -> Reader:
    return lambda: (tuple(x.tolist() for x in dataset[n]) for n in range(len(dataset)))


def _mnist(mode: str) -> Reader:
    """784 pixels from -1 to 1, and a label."""
    data = MNIST(mode=mode, backend="cv2")
    return lambda: ((x / 255 * 2 - 1, y.item()) for x, y in zip(data.images, data.labels))


def _cifar(kind: type[Cifar10], mode: str, cycle: bool = False) -> Reader:
    """3072 values from 0 to 1, channel by channel, and a label. With `cycle` it never ends."""
    data = kind(mode=mode, backend="cv2").data
    again: Any = itertools.cycle if cycle else iter
    return lambda: (((x / 255).astype(np.float32), int(y)) for x, y in again(data))


def _housing(mode: str) -> Reader:
    table = UCIHousing(mode=mode).data
    return lambda: ((row[:-1], row[-1:]) for row in table)


mnist_train, mnist_test = (partial(_mnist, x) for x in ("train", "test"))
housing_train, housing_test = (partial(_housing, x) for x in ("train", "test"))
train10, test10 = (partial(_cifar, Cifar10, x) for x in ("train", "test"))
train100, test100 = (partial(_cifar, Cifar100, x) for x in ("train", "test"))


def flower_mapper(is_train: bool, sample: tuple[bytes, int]) -> tuple[np.ndarray, int]:
    """From a file's bytes to a flat square of 224 pixels, less ImageNet's mean colour."""
    content, label = sample
    image = load_image_bytes(content)
    return simple_transform(image, 256, 224, is_train, mean=_MEAN_BGR).ravel(), label


def _flowers(
    mode: str,
    mapper: Callable[[Any], Any] | None = None,
    buffered_size: int = 1024,
    use_xmap: bool = True,
    cycle: bool = False,
) -> Reader:
    """What `mapper` makes of a photograph's bytes and of its label, which counts from 0."""
    data, mapper = Flowers(mode=mode), mapper or partial(flower_mapper, mode == "train")
    files = [data._photograph(number) for number in sorted(data.indexes.tolist())]

    def reader() -> Iterator[tuple[bytes, int]]:
        for path, label in itertools.cycle(files) if cycle else files:
            yield path.read_bytes(), label - 1

    if use_xmap:
        return xmap_readers(mapper, reader, _THREADS, buffered_size)
    return map_readers(mapper, reader)


def _voc(mode: str) -> Reader:
    """A photograph and its mask, as arrays of bytes."""
    data = VOC2012(mode=mode, backend="pil")
    return lambda: (tuple(map(np.array, data[n])) for n in range(len(data)))


_MODES = ("train", "test", "valid")
flowers_train, flowers_test, flowers_valid = (partial(_flowers, x) for x in _MODES)
voc_train, voc_test, voc_val = (partial(_voc, x) for x in _MODES)


def _reviews(pattern: re.Pattern[str] = imdb.LABELLED) -> dict[str, bytes]:
    return read_members(_archive(imdb), pattern.match, "dataset.imdb")


def imdb_dict(pattern: re.Pattern[str] = imdb.LABELLED, cutoff: int = 150) -> dict[Any, int]:
    return imdb.dictionary(_reviews(pattern), cutoff)


def _imdb(mode: str, word_idx: Mapping[Any, int]) -> Reader:
    return list(imdb.samples(_reviews(), mode, word_idx)).__iter__


imdb_train, imdb_test = (partial(_imdb, x) for x in ("train", "test"))


class DataType:
    NGRAM, SEQ = 1, 2


def imikolov_dict(min_word_freq: int = 50) -> dict[Any, int]:
    return imikolov.dictionary(_archive(imikolov), min_word_freq)


def _imikolov(
    split: str, word_idx: Mapping[Any, int], n: int, data_type: int = DataType.NGRAM
) -> Reader:
    as_grams = data_type == DataType.NGRAM
    return partial(imikolov.samples, _archive(imikolov), split, word_idx, n, as_grams)


imikolov_train, imikolov_test = (partial(_imikolov, x) for x in ("train", "valid"))


def _ratings(mode: str, rand_seed: int = 0, test_ratio: float = 0.1) -> Reader:
    data = movielens.Movielens(_archive(movielens), mode, test_ratio, rand_seed).data

    def reader() -> Iterator[list[Any]]:
        for *numbers, genres, title, rating in data:
            yield [*(each for [each] in numbers), list(genres), list(title), list(rating)]

    return reader


movielens_train, movielens_test = (partial(_ratings, x) for x in ("train", "test"))


@cache
def _catalogue_in(archive: str) -> movielens.Movielens:
    return movielens.Movielens(archive, "test", test_ratio=0)


def _catalogue() -> movielens.Movielens:
    """The films and users, with no ratings."""
    return _catalogue_in(_archive(movielens))


def movie_info() -> dict[int, movielens.MovieInfo]:
    return _catalogue().movie_info


def user_info() -> dict[int, movielens.UserInfo]:
    return _catalogue().user_info


def movie_categories() -> dict[str, int]:
    return _catalogue().categories_dict


def get_movie_title_dict() -> dict[str, int]:
    return _catalogue().movie_title_dict


def max_movie_id() -> int:
    return max(movie_info())


def max_user_id() -> int:
    return max(user_info())


def max_job_id() -> int:
    return max(user.job_id for user in user_info().values())


def conll05_test() -> Reader:
    return _as_lists(Conll05st())


def conll05_dict() -> tuple[dict[str, int], ...]:
    return Conll05st().get_dict()


def conll05_embedding() -> str:
    return Conll05st().get_embedding()


def _wmt14(mode: str, dict_size: int) -> Reader:
    return _as_lists(WMT14(mode=mode, dict_size=dict_size))


def wmt14_dict(dict_size: int, reverse: bool = True) -> tuple[dict[Any, Any], ...]:
    return WMT14(mode="test", dict_size=dict_size).get_dict(reverse)


def _wmt16(mode: str, src_dict_size: int, trg_dict_size: int, src_lang: str = "en") -> Reader:
    return _as_lists(WMT16(None, mode, src_dict_size, trg_dict_size, src_lang))


def wmt16_dict(lang: str, dict_size: int, reverse: bool = False) -> dict[Any, Any]:
    return WMT16(None, "test", dict_size, dict_size).get_dict(lang, reverse)


wmt14_train, wmt14_test, wmt14_gen = (partial(_wmt14, x) for x in ("train", "test", "gen"))
wmt16_train, wmt16_test, wmt16_val = (partial(_wmt16, x) for x in ("train", "test", "val"))
