"""Orders in which to read a dataset. Each draws from the same generator as in Paddle."""

from __future__ import annotations

import itertools
from collections.abc import Iterator, Sequence
from typing import Any, Generic, TypeVar

import numpy as np

from _oars.data.checks import at_least, require
from _oars.data.dataset import permutation

T = TypeVar("T")


class Sampler(Generic[T]):
    """Subclass it and define `__iter__`, which yields indices of `data_source`."""

    def __init__(self, data_source: Any = None) -> None:
        self.data_source = data_source

    def __iter__(self) -> Iterator[T]:
        raise NotImplementedError(f"{type(self).__name__} defines no __iter__")


class SequenceSampler(Sampler[int]):
    """Every index of `data_source`, in order."""

    def __init__(self, data_source: Any) -> None:
        super().__init__(data_source)

    def __iter__(self) -> Iterator[int]:
        return iter(range(len(self)))

    def __len__(self) -> int:
        return len(self.data_source)


class RandomSampler(Sampler[int]):
    """Indices of `data_source`, drawn by `np.random`.

    Args:
        replacement: Whether an index may come more than once in a pass.
        num_samples: How many a pass has; by default, as many as there are samples.
        generator: An iterator to take the indices from instead.

    >>> sorted(oars.io.RandomSampler("abc"))
    [0, 1, 2]
    """

    def __init__(
        self,
        data_source: Any,
        replacement: bool = False,
        num_samples: int | None = None,
        generator: Iterator[int] | None = None,
    ) -> None:
        super().__init__(data_source)
        if not isinstance(replacement, bool):
            raise TypeError(f"RandomSampler: replacement must be a bool, got {replacement!r}")
        self.replacement, self._num_samples, self.generator = replacement, num_samples, generator
        count = at_least(1, "RandomSampler: num_samples", self.num_samples, ValueError)
        if not replacement and count > len(data_source):
            raise ValueError(
                f"RandomSampler: cannot draw {count} of {len(data_source)} without replacement"
            )

    @property
    def num_samples(self) -> int:
        return len(self.data_source) if self._num_samples is None else self._num_samples

    def __iter__(self) -> Iterator[int]:
        if self.generator is not None:
            yield from itertools.islice(self.generator, len(self))
        else:
            yield from np.random.choice(len(self.data_source), len(self), self.replacement).tolist()

    def __len__(self) -> int:
        return self.num_samples


class WeightedRandomSampler(Sampler[int]):
    """Indices drawn by `np.random` in proportion to `weights`: `num_samples` for each row of them.

    Without `replacement`, a row gives no index twice.

    >>> list(oars.io.WeightedRandomSampler([0, 5, 0], 2))
    [1, 1]
    """

    def __init__(self, weights: Any, num_samples: int, replacement: bool = True) -> None:
        if not isinstance(replacement, bool):
            raise ValueError(f"replacement must be a bool, got {replacement!r}")
        self.weights, self.replacement = weights, replacement
        self.num_samples = at_least(1, "num_samples", num_samples, ValueError)

    def _rows(self) -> np.ndarray:
        rows = np.atleast_2d(np.asarray(self.weights, np.float64))
        require(rows.ndim == 2, f"weights must have 1 or 2 dimensions, got {rows.ndim}")
        require(bool(np.all(np.isfinite(rows) & (rows >= 0))), "weights must be finite and >= 0")
        needed = 1 if self.replacement else self.num_samples
        found = np.count_nonzero(rows, axis=1).min()
        require(found >= needed, f"{needed} or more weights must be positive, got {found}")
        return rows

    def __iter__(self) -> Iterator[int]:
        draws = [
            np.random.choice(len(row), self.num_samples, self.replacement, row / row.sum())
            for row in self._rows()
        ]
        return iter(np.concatenate(draws).tolist())

    def __len__(self) -> int:
        return self.num_samples * len(self._rows())


class SubsetRandomSampler(Sampler[int]):
    """`indices` in an order that `oars.seed` decides."""

    def __init__(self, indices: Sequence[int]) -> None:
        if not len(indices):
            raise ValueError("SubsetRandomSampler: indices is empty")
        self.indices = indices

    def __iter__(self) -> Iterator[int]:
        return map(self.indices.__getitem__, permutation(len(self)))

    def __len__(self) -> int:
        return len(self.indices)
