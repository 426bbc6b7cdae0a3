"""Masks for n:m sparsity, in NumPy. A matrix is padded with zeros to whole groups or blocks."""

from __future__ import annotations

import enum
import functools
import itertools
from collections.abc import Callable
from typing import Any

import numpy as np


class MaskAlgo(enum.Enum):
    """The function that `create_mask` uses."""

    MASK_1D = "get_mask_1d"
    MASK_2D_GREEDY = "get_mask_2d_greedy"
    MASK_2D_BEST = "get_mask_2d_best"


class CheckMethod(enum.Enum):
    """The function that `check_sparsity` uses."""

    CHECK_1D = "check_mask_1d"
    CHECK_2D = "check_mask_2d"

    @staticmethod
    def get_checking_method(mask_algo: MaskAlgo) -> CheckMethod:
        """The check that the masks of `mask_algo` pass."""
        return CheckMethod.CHECK_1D if mask_algo is MaskAlgo.MASK_1D else CheckMethod.CHECK_2D


def calculate_density(x: Any) -> float:
    """The share of the elements of the array `x` that are not zero.

    >>> oars.incubate.asp.calculate_density(np.array([0, 3, 0, 0]))
    0.25
    """
    return int(np.count_nonzero(x := np.asarray(x))) / x.size


def _blocks(mat: np.ndarray, height: int, width: int) -> np.ndarray:
    """The magnitudes, as [rows of blocks, columns of blocks, height, width]."""
    rows, columns = (mat := np.atleast_2d(mat)).shape
    padded = np.pad(abs(mat), [(0, -rows % height), (0, -columns % width)])
    return padded.reshape(len(padded) // height, height, -1, width).swapaxes(1, 2)


def _by_blocks(
    mat: np.ndarray, height: int, width: int, choose: Callable[[np.ndarray], np.ndarray]
) -> np.ndarray:
    """`choose` gets a row for each block, and gives their masks."""
    blocks = _blocks(mat, height, width)
    kept = choose(blocks.reshape(-1, height * width)).reshape(blocks.shape).swapaxes(1, 2)
    return kept.reshape(len(kept) * height, -1)[: len(mat), : mat.shape[1]].astype(mat.dtype)


def get_mask_1d(mat: np.ndarray, n: int, m: int) -> np.ndarray:
    """Ones, but for the `n` smallest magnitudes of each `m` neighbours in a row of `mat`."""
    return _by_blocks(mat, 1, m, lambda x: x.argsort(kind="stable").argsort() >= n)


def get_mask_2d_greedy(mat: np.ndarray, n: int, m: int) -> np.ndarray:
    """At most `n` ones in each row and column of each `m` by `m` block of `mat`, which go to the
    largest magnitudes first."""

    def choose(sizes: np.ndarray) -> np.ndarray:
        kept, block = np.zeros((len(sizes), m, m), bool), np.arange(len(sizes))
        for place in sizes.argsort(kind="stable").T[::-1]:
            row, column = divmod(place, m)
            fullest = np.maximum(kept[block, row].sum(1), kept[block, :, column].sum(1))
            kept[block, row, column] = fullest < n
        return kept

    return _by_blocks(mat, m, m, choose)


@functools.cache
def _patterns(n: int, m: int) -> np.ndarray:
    """All blocks with `n` ones in each row and column, flattened."""
    if m > 6:
        raise ValueError(f"mask_2d_best tries every pattern, so m must be at most 6, got {m}")
    rows = np.array([each for each in itertools.product((0, 1), repeat=m) if sum(each) == n], "i1")
    blocks = np.zeros((1, 0, m), "i1")
    for _ in range(m):
        longer = np.tile(rows, (len(blocks), 1))[:, None]
        blocks = np.concatenate([blocks.repeat(len(rows), 0), longer], 1)
        blocks = blocks[(blocks.sum(1) <= n).all(1)]
    return blocks.reshape(-1, m * m)


def get_mask_2d_best(mat: np.ndarray, n: int, m: int) -> np.ndarray:
    """`n` ones in each row and column of each `m` by `m` block of `mat`, which keep the largest sum
    of magnitudes."""
    patterns = _patterns(n, m)

    def choose(sizes: np.ndarray) -> np.ndarray:
        parts = np.array_split(sizes, len(sizes) * len(patterns) // 2**22 + 1)  # to bound memory
        return np.concatenate([patterns[(part @ patterns.T).argmax(1)] for part in parts])

    return _by_blocks(mat, m, m, choose)


def check_mask_1d(mat: np.ndarray, n: int, m: int) -> bool:
    """Whether each `m` neighbours in a row of `mat` have at least `n` zeros."""
    return bool((np.count_nonzero(_blocks(mat, 1, m), axis=-1) <= m - n).all())


def check_mask_2d(mat: np.ndarray, n: int, m: int) -> bool:
    """Whether each row and column of each `m` by `m` block of `mat` has at least `n` zeros."""
    return check_mask_1d(mat, n, m) and check_mask_1d(mat.T, n, m)


_FUNCTIONS: dict[enum.Enum, Callable[[np.ndarray, int, int], Any]] = {
    MaskAlgo.MASK_1D: get_mask_1d,
    MaskAlgo.MASK_2D_GREEDY: get_mask_2d_greedy,
    MaskAlgo.MASK_2D_BEST: get_mask_2d_best,
    CheckMethod.CHECK_1D: check_mask_1d,
    CheckMethod.CHECK_2D: check_mask_2d,
}


def _grouped_last(x: np.ndarray) -> np.ndarray:
    """A transposed convolution weight has its input channels on the third axis."""
    if not 1 <= x.ndim <= 4:
        raise ValueError(f"sparsity needs from 1 to 4 dimensions, got shape {list(x.shape)}")
    return x.swapaxes(2, 3) if x.ndim == 4 else x


def create_mask(
    tensor: np.ndarray, func_name: MaskAlgo = MaskAlgo.MASK_1D, n: int = 2, m: int = 4
) -> np.ndarray:
    """The `n`:`m` mask that `func_name` gives for the array `tensor`. Its groups lie along the last
    axis or, if there are four, along the third."""
    x = _grouped_last(tensor)
    mask = _FUNCTIONS[func_name](x.reshape(-1, x.shape[-1]).astype(float), n, m)
    return _grouped_last(mask.reshape(x.shape)).astype(tensor.dtype)


def check_sparsity(
    tensor: np.ndarray, func_name: CheckMethod = CheckMethod.CHECK_1D, n: int = 2, m: int = 4
) -> bool:
    """Whether the array `tensor` is `n`:`m` sparse by `func_name`, in `create_mask`'s groups."""
    x = _grouped_last(tensor)
    return _FUNCTIONS[func_name](x.reshape(-1, x.shape[-1]), n, m)
