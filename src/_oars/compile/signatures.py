"""What an op may know of a tensor, short of its elements."""

from __future__ import annotations

from collections.abc import Iterator
from itertools import islice
from typing import NamedTuple

from _oars.engine.core.dtypes import DType
from _oars.engine.core.shapes import Shape
from _oars.engine.core.tape import Leaf
from _oars.engine.core.tensor import Tensor

CONSTANT, LEAF, COMPUTED = range(3)  # where a tensor's gradient goes: nowhere, to .grad, or further


class TensorKind(NamedTuple):
    """A Signature less its sizes."""

    ndim: int
    dtype: DType
    history: int


class Signature(NamedTuple):
    """It is hashed by identity, which is quick. So one that is to be a key is interned first."""

    dims: Shape
    strides: Shape
    dtype: DType
    history: int
    is_frozen: bool = False

    def __str__(self) -> str:
        return f"{self.dtype.label}{list(self.dims)}"

    @property
    def kind(self) -> TensorKind:
        return TensorKind(len(self.dims), self.dtype, self.history)

    def with_sizes(self, numbers: Iterator[int]) -> Signature:
        """With the next of `numbers` for its sizes, and then for its strides."""
        dims = tuple(islice(numbers, len(self.dims)))
        return self._replace(dims=dims, strides=tuple(islice(numbers, len(dims))))


Signature.__hash__ = object.__hash__  # type: ignore[method-assign]


def history_of(x: Tensor) -> int:
    node = x.history
    return CONSTANT if node is None else LEAF if type(node) is Leaf else COMPUTED


def signature_of(x: Tensor) -> Signature:
    return Signature(x.dims, x.element_strides, x.dtype, history_of(x))
