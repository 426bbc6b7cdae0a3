"""A bounded pool of large buffers: page faults on fresh memory cost more than a multiply does."""

import functools
import sys
import weakref
from collections import defaultdict, deque
from collections.abc import Callable

import numpy as np

from _oars.engine.core.dtypes import DType
from _oars.engine.core.shapes import Shape, is_dense

POOLED_FROM = 1 << 16  # bytes; malloc serves smaller ones well
IDLE_LIMIT = 1 << 30  # bytes that wait for reuse
_SLACK = 32 << 20  # bytes that may be held beyond twice the most that was ever in use
_WASTE = 2  # times its size that a buffer's block may be
ALIGNMENT = 64
_BYTE = np.dtype(np.uint8)


class _Use:
    peak = 0


class _Block(np.ndarray):
    """Of its own type, so that views of a lent array keep that array alive, and not just this."""

    start: int


class _Loan(weakref.ref):
    __slots__ = ("block",)
    block: _Block


# No lock guards these, since a buffer can come back at any allocation: each step on them is atomic.
_idle = defaultdict[int, deque[_Block]](deque)  # by size, the least recently asked for first
_loans: dict[int, _Loan] = {}
# Python drops a Ctrl-C that comes during a callback, so most loans end in this queue's own method.
_returned: deque[_Loan] = deque()


def _take_back() -> None:
    while _returned:
        try:
            loan = _returned[0]
            # It is not there if another thread came first, or if Ctrl-C cut its making short.
            if _loans.pop(id(loan), None):
                _idle[loan.block.size].append(loan.block)
            _returned.remove(loan)
        except (IndexError, ValueError):
            continue


def _take_back_now(loan: _Loan) -> None:
    _returned.append(loan)
    trim(IDLE_LIMIT)


def idle_bytes() -> int:
    _take_back()
    return sum(size * len(blocks) for size, blocks in list(_idle.items()))


def trim(limit: int = 0) -> None:
    """Free idle buffers until at most `limit` bytes of them remain."""
    excess = idle_bytes() - limit
    for size, blocks in list(_idle.items()) if excess > 0 else ():
        while excess > 0 and blocks:
            blocks.popleft()
            excess -= size


def _size_class(size: int) -> int:
    """There are eight to an octave, so that near sizes share their blocks."""
    grain = 1 << (size.bit_length() - 4)
    return -(-size // grain) * grain + ALIGNMENT


@functools.cache
def _larger_classes(size: int) -> list[int]:
    classes = [size]
    while (larger := _size_class(classes[-1])) <= _WASTE * size:
        classes.append(larger)
    return classes[1:]


def _spare(size: int) -> _Block:
    """An idle block that is not much too large, or else a new one."""
    for blocks in filter(None, map(_idle.get, _larger_classes(size))):
        try:
            return blocks.pop()
        except IndexError:
            continue
    # With a new shape on every call, idle blocks of the wrong sizes would pile up.
    in_use = size + sum(loan.block.size for loan in list(_loans.values()))
    peak = max(_Use.peak, in_use)
    trim(min(2 * peak - in_use + _SLACK, IDLE_LIMIT))
    try:
        block = _Block(min(size, sys.maxsize), np.uint8)
    except MemoryError:
        trim()
        block = _Block(min(size, sys.maxsize), np.uint8)
    _Use.peak = peak
    block.start = -block.ctypes.data % ALIGNMENT
    return block


def _borrow(size: int, dims: Shape, dtype: np.dtype, strides: Shape) -> np.ndarray:
    _take_back()
    blocks = _idle[size]
    _idle[size] = _idle.pop(size, blocks)  # to the end
    try:
        block = blocks.pop()  # the latest, which may still be in cache
    except IndexError:
        block = _spare(size)
    array = np.ndarray(dims, dtype, block, block.start, strides)
    loan = _Loan(array, _take_back_now if size > IDLE_LIMIT // 16 else _returned.append)
    loan.block, _loans[id(loan)] = block, loan
    return array


def _fresh(size: int, dims: Shape, dtype: np.dtype, strides: Shape) -> np.ndarray:
    return np.ndarray(dims, dtype, np.empty(size, np.uint8), 0, strides)


def extent(dims: Shape, dtype: DType, strides: Shape) -> int:
    """The bytes that an array of that layout spans."""
    return dtype.itemsize * (1 + sum([(count - 1) * by for count, by in zip(dims, strides)]))


@functools.lru_cache(maxsize=1024)
def allocator(dims: Shape, dtype: DType, strides: Shape) -> Callable[[], np.ndarray]:
    """Makes arrays of that layout, with whatever elements their memory had."""
    size = extent(dims, dtype, strides)
    layout = dims, dtype.numpy, tuple(by * dtype.itemsize for by in strides)
    if size >= POOLED_FROM:
        return functools.partial(_borrow, _size_class(size), *layout)
    if is_dense(dims, strides):
        return functools.partial(np.empty, dims, dtype.numpy)
    return functools.partial(_fresh, size, *layout)


def scratch(size: int) -> Callable[[], np.ndarray]:
    """Makes room for so many bytes."""
    if size < POOLED_FROM:
        return functools.partial(np.empty, size, _BYTE)
    return functools.partial(_borrow, _size_class(size), (size,), _BYTE, (1,))
