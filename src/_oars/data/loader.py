"""The DataLoader, and one pass over its batches."""

from __future__ import annotations

import itertools
import warnings
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from typing import Any, Self

from _oars.data.batch_sampler import BatchSampler
from _oars.data.checks import at_least, require
from _oars.data.collate import as_tensors, default_collate_fn, default_convert_fn
from _oars.data.dataset import IterableDataset, NoLength
from _oars.data.fetcher import Exhausted, Fetcher
from _oars.data.pool import Pool
from _oars.data.spawning import CannotSpawn
from _oars.data.worker import Failure
from _oars.engine.core.context import switched
from _oars.engine.core.places import as_place
from _oars.engine.runtime.program import is_recording
from _oars.engine.runtime.trees import leaves


class DataLoader:
    """Yields a dataset's samples in batches of tensors, in the sampler's order.

    A worker's exception, or its death, is raised here.

    Args:
        dataset: An `IterableDataset`, or anything with a length that can be indexed.
        feed_list, return_list: In static mode, without `return_list`, a batch is a feed for these
            inputs of a Program.
        places: The one place where batches are put; by default, the current device.
        batch_sampler: Yields the indices of each batch, in place of the next three.
        batch_size: The samples in a batch. None passes them singly.
        shuffle: Whether each pass is in a new random order.
        drop_last: Whether to leave out a last batch that is smaller.
        collate_fn: Makes a batch from a list of samples. By default each field is stacked.
        num_workers: How many processes read the dataset. With 0, this one does.
        use_buffer_reader, reader_buffer_size, use_shared_memory: They change nothing.
        prefetch_factor: How many batches each worker reads ahead.
        timeout: The seconds to wait for a worker's batch before raising; 0 for no limit.
        worker_init_fn: Called in each worker, with its number, before it reads.
        persistent_workers: Whether the workers live on from one pass to the next.

    >>> [batch.tolist() for batch in oars.io.DataLoader([1, 2, 3], batch_size=2)]
    [[1, 2], [3]]
    """

    def __init__(
        self,
        dataset: Any,
        feed_list: Sequence[Any] | None = None,
        places: Any = None,
        return_list: bool = True,
        batch_sampler: Any = None,
        batch_size: int | None = 1,
        shuffle: bool = False,
        drop_last: bool = False,
        collate_fn: Callable[[Any], Any] | None = None,
        num_workers: int = 0,
        use_buffer_reader: bool = True,
        reader_buffer_size: int = 2,
        prefetch_factor: int = 2,
        use_shared_memory: bool = True,
        timeout: float = 0,
        worker_init_fn: Callable[[int], Any] | None = None,
        persistent_workers: bool = False,
    ) -> None:
        is_stream = isinstance(dataset, IterableDataset)
        if is_stream and (shuffle or batch_sampler is not None):
            raise ValueError("DataLoader: an IterableDataset takes no shuffle or batch_sampler")
        if batch_sampler is not None:
            is_plain = batch_size == 1 and not shuffle and not drop_last
            require(is_plain, "a batch_sampler takes the place of batch_size, shuffle, drop_last")
            batch_size = None
        elif batch_size is None:
            require(not shuffle, "shuffle needs a batch_size")
        else:
            batch_size = at_least(1, "batch_size", batch_size)
            if not is_stream:
                batch_sampler = BatchSampler(dataset, None, shuffle, batch_size, drop_last)
        require(timeout >= 0, f"timeout must be at least 0, got {timeout}")
        as_feed = is_recording() and not return_list
        require(bool(feed_list) or not as_feed, "return_list=False needs a feed_list")
        self.places = [as_place(each) for each in leaves(places)]
        require(len(self.places) == 1, f"a DataLoader serves one place, got {len(self.places)}")
        self.dataset, self.feed_list, self.return_list = dataset, feed_list, return_list
        self.batch_sampler, self.batch_size, self.drop_last = batch_sampler, batch_size, drop_last
        self.collate_fn, self.worker_init_fn, self.timeout = collate_fn, worker_init_fn, timeout
        self.num_workers = at_least(0, "num_workers", num_workers)
        self.prefetch_factor = at_least(1, "prefetch_factor", prefetch_factor)
        self.use_buffer_reader, self.reader_buffer_size = use_buffer_reader, reader_buffer_size
        self.use_shared_memory, self._persistent_workers = use_shared_memory, persistent_workers
        self._feed_names = [each.name for each in feed_list or ()] if as_feed else []
        self.dataset_kind, self.pin_memory = int(is_stream), False
        self.auto_collate_batch = batch_sampler is not None or batch_size is not None
        self._kept: _PooledPass | None = None

    def __len__(self) -> int:
        return _length(self._tasks())

    def __iter__(self) -> _Pass:
        if not self.num_workers:
            return _Pass(self)
        if self._kept is not None and self._kept.pool.close.alive:
            self._kept.begin(self._tasks())
            return self._kept
        try:
            batches = _PooledPass(self)
        except CannotSpawn as error:  # Paddle runs such a program, since it starts no workers here
            reason = f"the dataset cannot be sent to workers ({error})"
            warnings.warn(f"DataLoader: {reason}, so this process reads it", stacklevel=2)
            return _Pass(self)
        self._kept = batches if self._persistent_workers else None
        return batches

    def __call__(self) -> _Pass:
        return iter(self)

    def _tasks(self) -> Any:
        """What to ask the fetcher for, batch by batch."""
        if isinstance(self.dataset, IterableDataset):
            return itertools.repeat(None)
        return range(len(self.dataset)) if self.batch_sampler is None else self.batch_sampler

    def _fetcher(self) -> Fetcher:
        size = self.batch_size if self.batch_sampler is None else 1  # the sampler sets the size
        default = default_convert_fn if size is None else default_collate_fn
        return Fetcher(self.dataset, self.collate_fn or default, size, self.drop_last)


def _length(tasks: Any) -> int:
    if isinstance(tasks, itertools.repeat):
        raise NoLength("a DataLoader over an IterableDataset has no length")
    return len(tasks)


class _Pass:
    """Reads each batch when it is asked for. It holds no loader, so no cycle keeps workers up."""

    def __init__(self, loader: DataLoader) -> None:
        self._fetcher, self._feed_names = loader._fetcher(), loader._feed_names
        self._device = loader.places[0].device
        self._dataset, self._batch_sampler = loader.dataset, loader.batch_sampler  # for libraries
        self.begin(loader._tasks())

    def begin(self, tasks: Any) -> None:
        self._tasks = tasks
        self._remaining: Iterator[Any] = iter(tasks)

    def __iter__(self) -> Self:
        return self

    def __len__(self) -> int:
        return _length(self._tasks)

    def __next__(self) -> Any:
        batch = self._next_batch()
        if batch is Exhausted:
            raise StopIteration
        with switched(recording=False):
            batch = as_tensors(batch, self._device)
        return [dict(zip(self._feed_names, leaves(batch)))] if self._feed_names else batch

    def _next_batch(self) -> Any:
        return self._fetcher.fetch(next(self._remaining))


class _PooledPass(_Pass):
    """Deals tasks to the workers in turn, and collects the replies in the same turn."""

    def __init__(self, loader: DataLoader) -> None:
        count, initialise = loader.num_workers, loader.worker_init_fn
        self.pool = Pool(loader._fetcher(), count, initialise, loader.timeout)
        self._ahead, self._persistent = loader.prefetch_factor, loader._persistent_workers
        self._awaited: deque[int] = deque()  # the worker of each unanswered task
        super().__init__(loader)

    def begin(self, tasks: Any) -> None:
        while self._awaited:  # left by a pass that was broken off
            self.pool.receive(self._awaited.popleft())
        super().begin(tasks)
        for turn in range(self._ahead):
            for worker in range(self.pool.size):
                self._deal(worker, is_first=turn == 0)

    def _deal(self, worker: int, is_first: bool = False) -> None:
        for indices in itertools.islice(self._remaining, 1):
            self.pool.send(worker, (is_first, indices))
            self._awaited.append(worker)

    def _next_batch(self) -> Any:
        while self._awaited:
            try:
                reply = self.pool.receive(worker := self._awaited.popleft())
            except BaseException:
                if not self.pool.close.alive:  # so that the pass cannot seem to have ended well
                    self._awaited.appendleft(worker)
                raise
            if reply is not Exhausted:
                self._deal(worker)
                if isinstance(reply, Failure):
                    raise reply.exception()
                return reply
        if not self._persistent:
            self.pool.close()
        return Exhausted
