"""How many threads there are to work with, and library calls that share them."""

import functools
import os
import threading
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from _oars.engine.core.quota import cpu_quota

MOST_THREADS = 1024


@functools.cache
def thread_count() -> int:
    if text := os.environ.get("OARS_NUM_THREADS"):
        if not (text.isdecimal() and 1 <= int(text) <= MOST_THREADS):
            raise ValueError(f"OARS_NUM_THREADS must be from 1 to {MOST_THREADS}, got {text!r}")
        return int(text)
    outermost = os.environ.get("OMP_NUM_THREADS", "").split(",")[0].strip()
    if outermost.isdecimal() and int(outermost):
        return min(int(outermost), MOST_THREADS)
    cores = os.cpu_count() or 1
    allowed = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else cores
    cores = min(cores, cpu_quota() or cores)
    ranks = os.environ.get("MPI_LOCALNRANKS") or os.environ.get("OMPI_COMM_WORLD_LOCAL_SIZE") or 1
    return max(min(allowed, cores // int(ranks)), 1)


def threads_for(elements: int, fewest: int) -> int:
    """With `fewest` elements for each, which must repay the start of a Python thread."""
    return max(min(thread_count(), elements // fewest), 1)


def in_parts(
    function: Callable[..., np.ndarray], arrays: Sequence[np.ndarray], axis: int | None, fewest: int
) -> np.ndarray:
    """`function(*arrays)`, of one shape, where it treats each line along `axis` by itself (with
    None, each element) and releases the GIL."""
    if arrays[0].size < 2 * fewest:
        return function(*arrays)
    dims, count = arrays[0].shape, threads_for(arrays[0].size, fewest)
    cut = next((n for n, size in enumerate(dims) if n != axis and size >= count), None)
    if count == 1 or cut is None or any(each.shape != dims for each in arrays):
        return function(*arrays)
    parts: list[Any] = list(zip(*[np.array_split(each, count, cut) for each in arrays]))

    def work(n: int) -> None:
        try:
            with np.errstate(all="ignore"):
                parts[n] = function(*parts[n])
        except Exception as error:
            parts[n] = error

    helpers = []
    for n in range(1, count):
        try:
            (helper := threading.Thread(target=work, args=[n], daemon=True)).start()
            helpers.append(helper)
        except RuntimeError:  # none can start while Python exits
            work(n)
    work(0)
    for helper in helpers:
        helper.join()
    for error in (each for each in parts if isinstance(each, Exception)):
        raise error
    return np.concatenate(parts, cut)
