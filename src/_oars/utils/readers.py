"""Paddle's oldest way to load data: a reader is a function that gives an iterable of samples."""

import itertools
import random
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Any, TypeAlias

Reader: TypeAlias = Callable[[], Iterable[Any]]
_END = object()


def batch(
    reader: Reader, batch_size: int, drop_last: bool = False
) -> Callable[[], Iterator[list[Any]]]:
    """A reader of lists of `batch_size` samples of `reader`. With `drop_last`, none is shorter.

    >>> list(oars.batch(lambda: range(5), 2)())
    [[0, 1], [2, 3], [4]]
    """
    size = int(batch_size)
    if size <= 0:
        raise ValueError(f"batch: batch_size must be positive, got {batch_size}")

    def batches() -> Iterator[list[Any]]:
        samples = iter(reader())
        while group := list(itertools.islice(samples, size)):
            if len(group) == size or not drop_last:
                yield group

    return batches


def cache(reader: Reader) -> Reader:
    """Read everything once, now."""
    return tuple(reader()).__iter__


def chain(*readers: Reader) -> Reader:
    return lambda: itertools.chain.from_iterable(reader() for reader in readers)


def firstn(reader: Reader, n: int) -> Reader:
    return lambda: itertools.islice(reader(), n)


def map_readers(func: Callable[..., Any], *readers: Reader) -> Reader:
    return lambda: map(func, *(reader() for reader in readers))


def shuffle(reader: Reader, buf_size: int) -> Reader:
    """Shuffle each run of `buf_size` samples, with Python's generator."""

    def shuffled() -> Iterator[Any]:
        for group in batch(reader, max(buf_size, 1))():
            random.shuffle(group)
            yield from group

    return shuffled


def xmap_readers(
    mapper: Callable[[Any], Any],
    reader: Reader,
    process_num: int,
    buffer_size: int,
    order: bool = False,
) -> Reader:
    """Map on `process_num` threads, up to `buffer_size` samples ahead. The order is always kept.

    >>> list(oars.reader.xmap_readers(abs, lambda: range(-2, 2), 2, 3)())
    [2, 1, 0, 1]
    """
    if process_num < 1:
        raise ValueError(f"xmap_readers: process_num must be positive, got {process_num}")

    def mapped() -> Iterator[Any]:
        pool, pending = ThreadPoolExecutor(process_num), deque[Future]()
        try:
            for sample in reader():
                pending.append(pool.submit(mapper, sample))
                if len(pending) > max(buffer_size, process_num):
                    yield pending.popleft().result()
            while pending:
                yield pending.popleft().result()
        finally:
            pool.shutdown(cancel_futures=True)

    return mapped


class ComposeNotAligned(ValueError):
    """One of the readers that `compose` joins ended before another."""


def compose(*readers: Reader, check_alignment: bool = True) -> Reader:
    """Readers side by side, their samples' fields in one tuple.

    They must be equally long; without `check_alignment`, the shortest ends them all.

    >>> list(oars.reader.compose(lambda: [(1, 2)], lambda: [3])())
    [(1, 2, 3)]
    """

    def composed() -> Iterator[tuple[Any, ...]]:
        for samples in itertools.zip_longest(*(reader() for reader in readers), fillvalue=_END):
            if any(each is _END for each in samples):
                if check_alignment:
                    raise ComposeNotAligned("compose: the readers are not equally long")
                return
            yield sum((x if isinstance(x, tuple) else (x,) for x in samples), ())

    return composed


def buffered(reader: Reader, size: int) -> Reader:
    """Run `reader` on a thread, up to `size` samples ahead.

    >>> list(oars.reader.buffered(lambda: range(3), 2)())
    [0, 1, 2]
    """

    def ahead() -> Iterator[Any]:
        pool, samples = ThreadPoolExecutor(1), iter(reader())
        try:
            pending = deque(pool.submit(next, samples, _END) for _ in range(max(size, 1)))
            while (sample := pending.popleft().result()) is not _END:
                pending.append(pool.submit(next, samples, _END))
                yield sample
        finally:
            pool.shutdown(cancel_futures=True)

    return ahead


def multiprocess_reader(
    readers: Sequence[Reader], use_pipe: bool = True, queue_size: int = 1000
) -> Reader:
    """The samples of all `readers` in turn, of which about `queue_size` are read ahead.

    Each runs on a thread, and in no process, so `use_pipe` changes nothing.

    >>> list(oars.reader.multiprocess_reader([lambda: "abc", lambda: "x"])())
    ['a', 'x', 'b', 'c']
    """

    def merged() -> Iterator[Any]:
        streams = [buffered(reader, queue_size // len(readers))() for reader in readers]
        for samples in itertools.zip_longest(*streams, fillvalue=_END):
            yield from (each for each in samples if each is not _END)

    return merged
