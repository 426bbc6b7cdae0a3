"""Paddle's oldest way to load data: a reader is a function that gives an iterable of samples."""

import itertools
import random
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Any, TypeAlias

Reader: TypeAlias = Callable[[], Iterable[Any]]


def batch(
    reader: Reader, batch_size: int, drop_last: bool = False
) -> Callable[[], Iterator[list[Any]]]:
    """A reader of lists of `batch_size` samples.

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
