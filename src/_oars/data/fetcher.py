"""Reading one batch, in whichever process does the work."""

import operator
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from _oars.data.batch_sampler import batched
from _oars.data.collate import default_collate_fn
from _oars.data.dataset import IterableDataset, Subset, TensorDataset
from _oars.engine.core.context import switched
from _oars.engine.core.tensor import Tensor, from_array


class Exhausted:
    """Stands for the batch after a stream's last. The class itself is the mark, and pickles."""


def _reads_as(dataset: Any, kind: Any) -> bool:
    return getattr(type(dataset), "__getitem__", None) is kind.__getitem__


def _rows(dataset: Any, indices: Any) -> list[Tensor]:
    while _reads_as(dataset, Subset):
        dataset, indices = dataset.dataset, [dataset.indices[each] for each in indices]
    picks = from_array(np.array(list(map(operator.index, indices)), np.int64))
    return [each[picks] for each in dataset.tensors]


@dataclass
class Fetcher:
    dataset: Any
    collate: Callable[[Any], Any]
    batch_size: int | None  # None if samples pass one at a time
    drop_last: bool
    stream: Iterator[Any] | None = None

    def rewind(self) -> None:
        self.stream = None

    def fetch(self, indices: Any) -> Any:
        """The batch at `indices`, or a stream's next one."""
        try:
            with switched(recording=False):
                if self._takes_rows() and len(indices):
                    return _rows(self.dataset, indices)
                samples = self._samples(indices)
                return samples if samples is Exhausted else self.collate(samples)
        except StopIteration as error:  # it would end the epoch in silence
            raise RuntimeError("the dataset or collate_fn raised StopIteration") from error

    def _takes_rows(self) -> bool:
        """Whether a batch is just some rows of each of some tensors."""
        dataset = self.dataset
        while _reads_as(dataset, Subset):
            dataset = dataset.dataset
        is_plain = self.collate is default_collate_fn and self.batch_size is not None
        return (
            is_plain
            and _reads_as(dataset, TensorDataset)
            and all(isinstance(each, Tensor) for each in dataset.tensors)
        )

    def _samples(self, indices: Any) -> Any:
        dataset, size = self.dataset, self.batch_size
        if not isinstance(dataset, IterableDataset):
            return dataset[indices] if size is None else [dataset[each] for each in indices]
        if self.stream is None:
            self.stream = iter(dataset) if size is None else batched(dataset, size, self.drop_last)
        return next(self.stream, Exhausted)
