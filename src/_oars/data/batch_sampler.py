"""Samplers that yield a list of indices for each batch."""

from __future__ import annotations

import itertools
from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np

from _oars.data.checks import at_least, require
from _oars.data.dataset import IterableDataset
from _oars.data.sampler import RandomSampler, Sampler, SequenceSampler
from _oars.utils import environment


def batched(items: Iterable[Any], size: int, drop_last: bool) -> Iterator[list[Any]]:
    remaining = iter(items)
    while len(batch := list(itertools.islice(remaining, size))) == size:
        yield batch
    if batch and not drop_last:
        yield batch


class BatchSampler(Sampler[list[int]]):
    """Lists of indices, one for each batch.

    Args:
        dataset, sampler: Give one of them: what to take the indices of, or what yields indices.
        shuffle: Whether each pass over `dataset` is in a new random order.
        batch_size: The samples in a batch.
        drop_last: Whether to leave out a last batch that is smaller.

    >>> list(oars.io.BatchSampler("abc", batch_size=2))
    [[0, 1], [2]]
    """

    _acc_steps = 1  # subclasses in libraries multiply their batch size by it

    def __init__(
        self,
        dataset: Any = None,
        sampler: Any = None,
        shuffle: bool = False,
        batch_size: int = 1,
        drop_last: bool = False,
    ) -> None:
        require((dataset is None) != (sampler is None), "give either a dataset or a sampler")
        require(sampler is None or not shuffle, "a sampler sets the order, so shuffle must be off")
        require(not isinstance(dataset, IterableDataset), "an IterableDataset has no indices")
        if sampler is None:
            sampler = RandomSampler(dataset) if shuffle else SequenceSampler(dataset)
        self.sampler, self.shuffle, self.drop_last = sampler, shuffle, drop_last
        self.batch_size = at_least(1, "batch_size", batch_size)

    def _batches_in(self, count: int) -> int:
        whole, rest = divmod(count, self.batch_size)
        return whole + bool(rest and not self.drop_last)

    def __iter__(self) -> Iterator[list[int]]:
        return batched(self.sampler, self.batch_size, self.drop_last)

    def __len__(self) -> int:
        return self._batches_in(len(self.sampler))


class DistributedBatchSampler(BatchSampler):
    """One process's share of the batches. Early samples are repeated to make the shares equal.

    Args:
        dataset: What to take the indices of.
        batch_size: The samples in one process's batch.
        num_replicas, rank: How many processes there are, and which this is; by default, the job's.
        shuffle: Whether to shuffle, by a seed that is the epoch, so that all processes agree.

    >>> list(oars.io.DistributedBatchSampler("abcde", 2, num_replicas=2, rank=1))
    [[2, 3], [0]]
    """

    def __init__(
        self,
        dataset: Any,
        batch_size: int,
        num_replicas: int | None = None,
        rank: int | None = None,
        shuffle: bool = False,
        drop_last: bool = False,
    ) -> None:
        if num_replicas is None:
            num_replicas = environment.size()
        if rank is None:
            rank = environment.rank()
        self.nranks = at_least(1, "num_replicas", num_replicas)
        self.local_rank = at_least(0, "rank", rank)
        require(rank < num_replicas, f"rank must be below {num_replicas} replicas, got {rank}")
        self.dataset, self.shuffle, self.drop_last, self.epoch = dataset, shuffle, drop_last, 0
        self.batch_size = at_least(1, "batch_size", batch_size)
        self.num_samples = -(-len(dataset) // self.nranks)
        self.total_size = self.num_samples * self.nranks

    def set_epoch(self, epoch: int) -> None:
        """Choose the next shuffle. Without this, each pass takes the one that follows."""
        self.epoch = epoch

    def __iter__(self) -> Iterator[list[int]]:
        order = np.resize(np.arange(len(self.dataset)), self.total_size)
        if self.shuffle:
            np.random.RandomState(self.epoch).shuffle(order)
            self.epoch += 1
        for step in batched(order.tolist(), self.batch_size * self.nranks, self.drop_last):
            share = len(step) // self.nranks
            yield step[self.local_rank * share :][:share]

    def __len__(self) -> int:
        return self._batches_in(self.num_samples)
