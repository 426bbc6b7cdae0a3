"""Where a sparse tensor's values belong, and arithmetic on those positions."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import TypeAlias

from _oars import ops
from _oars.engine.core import dtypes
from _oars.engine.core.dim import surely
from _oars.engine.core.dtypes import DType
from _oars.engine.core.shapes import Shape
from _oars.engine.core.tensor import Tensor

Coordinates: TypeAlias = tuple[Tensor, ...]  # an int64 vector for each axis


@dataclass(eq=False)
class Pattern:
    """The positions of the *entries* along the leading, sparse axes, which have `sizes`.

    Nothing writes to the coordinates, so tensors share them. CSR has them too, in order of rows.
    Entries at one position add up. A flag that is False promises nothing.
    """

    coordinates: Coordinates
    sizes: Shape
    index_dtype: DType = dtypes.int64  # in which users see them
    is_csr: bool = False
    is_distinct: bool = False
    is_coalesced: bool = False  # distinct, and in row-major order

    def keys(self) -> Tensor:
        return flat_keys(self.coordinates, self.sizes)


def flat_keys(coordinates: Sequence[Tensor], sizes: Sequence[int]) -> Tensor:
    """Each position's number in row-major order."""
    if surely(math.prod(sizes) >= 1 << 63):
        raise ValueError(f"sparse axes of sizes {list(sizes)} have 2^63 positions or more")
    keys = coordinates[0]
    for index, size in zip(coordinates[1:], sizes[1:]):
        keys = keys * size + index
    return keys


def unravelled(keys: Tensor, sizes: Sequence[int]) -> Coordinates:
    """The inverse of `flat_keys`."""
    later: Coordinates = ()
    for size in sizes[:0:-1]:
        keys, later = keys // size, (keys % size, *later)
    return keys, *later


def selected(coordinates: Sequence[Tensor], entries: Tensor) -> Coordinates:
    return tuple(index[entries] for index in coordinates)


def where_true(mask: Tensor) -> Tensor:
    return ops.nonzero(mask, as_tuple=True)[0]


def grouped(keys: Tensor) -> tuple[Tensor, Tensor]:
    """The distinct keys in ascending order, and the *group* of each key: its place among them."""
    return ops.unique(keys, return_inverse=True)


def matches(keys: Tensor, ordered: Tensor) -> tuple[Tensor, Tensor]:
    """Which of `keys` are among distinct, ascending ones, and where they are there."""
    places = ops.searchsorted(ordered, keys)
    padded = ops.concat([ordered, ordered.new_full([1], -1)])  # for those beyond the last
    found = where_true(padded[places] == keys)
    return found, places[found]


def group_sum(values: Tensor, groups: Tensor, count: int) -> Tensor:
    zeros = values.new_zeros([count, *values.dims[1:]])
    return ops.index_add(zeros, groups, 0, values)
