"""What an op may know of a tensor, short of its elements."""

from __future__ import annotations

import math
from collections.abc import Hashable, Iterator
from itertools import islice
from typing import Any, NamedTuple

from _oars.engine.core.devices import REAL
from _oars.engine.core.dtypes import DType
from _oars.engine.core.errors import Untraceable
from _oars.engine.core.shapes import Shape
from _oars.engine.core.tape import Leaf
from _oars.engine.core.tensor import Tensor

_INTERNED = 1 << 14  # that the table holds, before it starts anew
_FEWEST_PACKED, _MOST_PACKED = 1 << 16, 1 << 18  # elements of a matrix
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

    def is_packed(self, grad_enabled: bool) -> bool:
        """Whether an eager op keeps it in its kernel's layout. For large matrices that would double
        a large model's memory, and for small ones looking the copy up would cost more."""
        if not self.is_frozen or (grad_enabled and self.history != CONSTANT):
            return False
        if len(self.dims) != 2:
            return len(self.dims) > 2
        return _FEWEST_PACKED <= math.prod(self.dims) <= _MOST_PACKED

    def with_sizes(self, numbers: Iterator[int]) -> Signature:
        """With the next of `numbers` for its sizes, and then for its strides."""
        dims = tuple(islice(numbers, len(self.dims)))
        return self._replace(dims=dims, strides=tuple(islice(numbers, len(dims))))


Signature.__hash__ = object.__hash__  # type: ignore[method-assign]


# By their fields, and by other keys that are quicker to get from an array.
SIGNATURES: dict[Hashable, Any] = {}


def interned(signature: Signature) -> Signature:
    if len(SIGNATURES) > _INTERNED:
        SIGNATURES.clear()
    return SIGNATURES.setdefault(signature[:], signature)


def signatures_for(
    dims: Shape, strides: Shape, dtype: DType, is_weight: bool = False
) -> tuple[Signature, Signature]:
    """Those of a tensor that has no history, and of one that has."""
    return (
        interned(Signature(dims, strides, dtype, CONSTANT, is_weight)),
        interned(Signature(dims, strides, dtype, COMPUTED, is_weight)),
    )


def signed(x: Tensor) -> tuple[Signature, Signature]:
    """The `signatures_for` a tensor, which it keeps for as long as its array."""
    array = x.array
    if type(array) not in REAL:
        raise Untraceable("it is given a tensor with no memory")
    key = array.shape, array.strides, x.dtype, type(x).persistable is True
    if (pair := SIGNATURES.get(key)) is None:
        pair = SIGNATURES[key] = signatures_for(x.dims, x.element_strides, *key[2:])
    x._signatures = pair
    return pair


def history_of(x: Tensor) -> int:
    node = x.history
    return CONSTANT if node is None else LEAF if type(node) is Leaf else COMPUTED


def signature_of(x: Tensor) -> Signature:
    return Signature(x.dims, x.element_strides, x.dtype, history_of(x))
