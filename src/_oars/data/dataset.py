"""Datasets, and ways to join and split them."""

from __future__ import annotations

import bisect
import itertools
import math
import warnings
from collections.abc import Iterable, Iterator, Sequence
from typing import Any, Generic, TypeVar

from _oars.data.checks import require
from _oars.engine.core.context import switched
from _oars.ops.random.tensors import randperm

T = TypeVar("T")


class NoLength(TypeError, ValueError, RuntimeError):
    """`list()` passes over a TypeError from `len`, and Paddle programs catch the other two."""


def permutation(count: int) -> list[int]:
    """From the generator that `oars.seed` sets."""
    with switched(recording=False):
        return randperm(count).tolist()


class Dataset(Generic[T]):
    """Samples by index: define `__getitem__` and `__len__`."""

    def __getitem__(self, idx: Any) -> T:
        raise NotImplementedError(f"{type(self).__name__} defines no __getitem__")

    def __len__(self) -> int:
        raise NotImplementedError(f"{type(self).__name__} defines no __len__")


class IterableDataset(Dataset[T]):
    """Samples as a stream: define `__iter__`.

    Each worker of a DataLoader reads the whole stream, unless it consults `get_worker_info`.
    """

    def __iter__(self) -> Iterator[T]:
        raise NotImplementedError(f"{type(self).__name__} defines no __iter__")

    def __getitem__(self, idx: Any) -> T:
        raise RuntimeError(f"{type(self).__name__} is a stream, which cannot be indexed")

    def __len__(self) -> int:
        raise NoLength(f"{type(self).__name__} is a stream, which has no length")


def _parts(owner: object, datasets: Iterable[Any], streams: bool) -> list[Any]:
    parts = list(datasets)
    require(
        bool(parts) and all(isinstance(each, IterableDataset) == streams for each in parts),
        f"{type(owner).__name__}: expected one or more {'iterable' if streams else 'indexed'} "
        f"datasets, got {[type(each).__name__ for each in parts]}",
    )
    return parts


def _same_length(owner: object, parts: Iterable[Any]) -> None:
    lengths = [len(each) for each in parts]
    require(len(set(lengths)) == 1, f"{type(owner).__name__}: lengths must match, got {lengths}")


class TensorDataset(Dataset[tuple]):
    """Each sample is a row of each of `tensors`, which must be equally long.

    >>> [x.item() for x in oars.io.TensorDataset([oars.arange(3), -oars.arange(3)])[2]]
    [2, -2]
    """

    def __init__(self, tensors: Sequence[Any]) -> None:
        _same_length(self, tensors)
        self.tensors = tensors

    def __getitem__(self, index: Any) -> tuple:
        return tuple(each[index] for each in self.tensors)

    def __len__(self) -> int:
        return len(self.tensors[0])


class ComposeDataset(Dataset[tuple]):
    """Equally long `datasets` side by side: a sample has the fields of all of them.

    >>> oars.io.ComposeDataset([[(1, 2)], [3]])[0]
    (1, 2, 3)
    """

    def __init__(self, datasets: Iterable[Any]) -> None:
        self.datasets = _parts(self, datasets, streams=False)
        _same_length(self, self.datasets)

    def __getitem__(self, idx: Any) -> tuple:
        samples = (dataset[idx] for dataset in self.datasets)
        fields = (each if isinstance(each, list | tuple) else [each] for each in samples)
        return tuple(itertools.chain.from_iterable(fields))

    def __len__(self) -> int:
        return len(self.datasets[0])


class ChainDataset(IterableDataset[Any]):
    """The streams `datasets`, one after another."""

    def __init__(self, datasets: Iterable[Any]) -> None:
        self.datasets = _parts(self, datasets, streams=True)

    def __iter__(self) -> Iterator[Any]:
        return itertools.chain.from_iterable(self.datasets)


class ConcatDataset(Dataset[T]):
    """Indexed `datasets`, one after another.

    >>> oars.io.ConcatDataset(["ab", "cd"])[2]
    'c'
    """

    def __init__(self, datasets: Iterable[Any]) -> None:
        self.datasets = _parts(self, datasets, streams=False)
        self.cumulative_sizes = self.cumsum(self.datasets)

    @staticmethod
    def cumsum(sequence: Iterable[Any]) -> list[int]:
        return list(itertools.accumulate(map(len, sequence)))

    def __getitem__(self, idx: Any) -> T:
        if not -len(self) <= idx < len(self):
            error = ValueError if idx < 0 else IndexError
            raise error(f"ConcatDataset: index {idx} is out of range for {len(self)} samples")
        position = int(idx) % len(self)
        part = bisect.bisect(self.cumulative_sizes, position)
        return self.datasets[part][position - (self.cumulative_sizes[part - 1] if part else 0)]

    def __len__(self) -> int:
        return self.cumulative_sizes[-1]


class Subset(Dataset[T]):
    """The samples of `dataset` at `indices`."""

    def __init__(self, dataset: Any, indices: Sequence[int]) -> None:
        self.dataset, self.indices = dataset, indices

    def __getitem__(self, idx: Any) -> T:
        return self.dataset[self.indices[idx]]

    def __len__(self) -> int:
        return len(self.indices)


def random_split(dataset: Any, lengths: Sequence[Any], generator: Any = None) -> list[Subset[Any]]:
    """Disjoint random subsets of `dataset`, whose `lengths` are counts, or fractions that sum to 1.

    `oars.seed` decides the split; any `generator` is that same one.

    >>> [len(part) for part in oars.io.random_split(range(5), [0.5, 0.5])]
    [3, 2]
    """
    total, counts = len(dataset), list(lengths)
    if math.isclose(sum(lengths), 1):
        floors = [math.floor(share * total) for share in lengths]
        counts = [count + (n < total - sum(floors)) for n, count in enumerate(floors)]
        if 0 in counts:
            warnings.warn(f"random_split: subset {counts.index(0)} is empty", stacklevel=2)
    if sum(counts) != total or min(counts) < 0:
        raise ValueError(
            f"random_split: lengths must be at least 0 and sum to 1 or to {total}, got {lengths}"
        )
    order = permutation(total)
    bounds = itertools.pairwise(itertools.accumulate(counts, initial=0))
    return [Subset(dataset, order[start:stop]) for start, stop in bounds]
