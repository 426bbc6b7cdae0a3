"""Arithmetic on shapes and strides. Strides count elements."""

import functools
import math
from collections.abc import Sequence
from typing import TypeAlias

from _oars.engine.core.dim import Dim, broadcast_size, is_known, surely

Shape: TypeAlias = tuple[int, ...]


def differ(a: Shape, b: Shape) -> bool:
    """`a != b`, asked so that unknown sizes are first taken to be equal."""
    return len(a) != len(b) or any(m != n for m, n in zip(a, b))


def surely_differ(a: Shape, b: Shape) -> bool:
    return len(a) != len(b) or any(surely(m != n) for m, n in zip(a, b))


def folds_nothing(dims: Shape, axes: Shape) -> bool:
    """Whether the tensor is empty. Of unknown sizes, only those along `axes` are asked about."""
    if is_known(*dims):
        return 0 in dims
    return surely(math.prod(dims) == 0) or bool(math.prod(dims[axis] for axis in axes) == 0)


def broadcast_shapes(*shapes: Shape) -> Shape:
    longest: Shape = max(shapes, key=len)
    result = list(longest)
    for shape in shapes:
        for axis in range(-len(shape), 0):
            size, other = shape[axis], result[axis]
            if size is other:
                continue
            if isinstance(size, Dim) or isinstance(other, Dim):
                result[axis] = broadcast_size(other, size)
            elif size == 1:
                continue
            elif other == 1:
                result[axis] = size
            elif size != other:
                sizes = [
                    each[axis] for each in shapes if len(each) >= -axis and surely(each[axis] != 1)
                ]
                where = "the last dimension" if axis == -1 else f"dimension {axis}"
                raise ValueError(
                    f"shapes {' and '.join(str(list(each)) for each in shapes)} do not broadcast "
                    f"({' vs '.join(map(str, sizes))} in {where})"
                )
    return tuple(result)


def replaced(shape: Sequence[int], axis: int, *sizes: int) -> Shape:
    """`shape` with one axis replaced by any number of sizes."""
    return (*shape[:axis], *sizes, *shape[axis + 1 :])


@functools.lru_cache(maxsize=4096)
def dense_strides(shape: Shape) -> Shape:
    strides, step = [], 1
    for size in reversed(shape):
        strides.append(step)
        step *= size or 1
    return tuple(reversed(strides))


def is_dense(shape: Shape, strides: Shape) -> bool:
    """Whether the elements lie side by side in row-major order."""
    pairs = zip(shape, strides, dense_strides(shape))
    return 0 in shape or all(size == 1 or stride == dense for size, stride, dense in pairs)


def reshaped_strides(shape: Shape, strides: Shape, new: Shape) -> Shape | None:
    """Strides that show the same memory in a new shape, or None if it takes a copy."""
    if 0 in shape:
        return dense_strides(new)
    runs: list[tuple[int, int]] = []  # evenly spaced stretches, outermost first
    for size, stride in zip(shape, strides):
        if size != 1:
            joins = runs and runs[-1][1] == size * stride
            runs.append((runs.pop()[0] * size if joins else size, stride))
    result, left, step = [], 1, 1
    for size in reversed(new):
        if left == 1 and size != 1:
            left, step = runs.pop()
        if left % size:
            return None
        result.append(step)
        left, step = left // size, step * size
    return tuple(reversed(result))
