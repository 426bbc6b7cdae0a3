"""The key of a call: a flat list of all that an op may know of its arguments."""

from __future__ import annotations

import enum
from collections.abc import Callable, Hashable, Iterator, Sequence
from typing import Any

import numpy as np

from _oars.engine.core.dtypes import DType
from _oars.engine.core.errors import Untraceable
from _oars.engine.core.primitive import Primitive
from _oars.engine.core.tensor import Tensor
from _oars.engine.runtime.signatures import Signature
from _oars.engine.runtime.trees import map_leaves

RAW = frozenset({int, str, type(None), DType, type(...)})  # no two kinds have equal values
SEQUENCES: set[type] = {list, tuple}  # and what `x.shape` gives
TAGGED: list[type] = [type, enum.Enum, np.dtype, np.bool_, np.integer, Primitive]
_INEXACT = (float, complex, np.inexact)
_ITEMS = 256  # in a list of plain values; a longer one is data
_SMALL = 8  # an int up to this is mostly an axis or a window, which differs from place to place

# Gives a tensor's Signature, and adds to the list whatever its caller wants to know of the tensor.
OnTensor = Callable[[Any, list[Any]], Signature]


def describe(value: Any, key: list[Any], found: list[Any], on_tensor: OnTensor) -> None:
    """Add an argument's parts to `key`. Equal values that act differently are kept apart."""
    kind = type(value)
    if kind in SEQUENCES and (len(value) <= _ITEMS or isinstance(value[0], Tensor)):
        key.append((kind, len(value)))
        for item in value:
            if type(item) in RAW:
                key.append(item)
            elif isinstance(item, Tensor):
                key.append(on_tensor(item, found))
            else:
                describe(item, key, found, on_tensor)
    elif kind in RAW:
        key.append(value)
    elif kind is float and value and value == value:
        key += (float, value)
    elif kind is bool:
        key.append((bool, value))
    elif kind is slice:
        key.append(slice)
        for item in value.start, value.stop, value.step:
            if type(item) in RAW:
                key.append(item)
            else:
                describe(item, key, found, on_tensor)
    elif isinstance(value, Tensor):
        key.append(on_tensor(value, found))
    elif isinstance(value, _INEXACT):
        key.append((kind, repr(value)))  # -0.0 equals 0.0, and NaN equals nothing
    elif isinstance(value, tuple(TAGGED)):
        key.append((kind, value))
    else:
        raise Untraceable(f"it is given a {kind.__name__}")


def describe_keywords(
    kwargs: dict[str, Any], key: list[Any], found: list[Any], on_tensor: OnTensor
) -> None:
    key.append(dict)
    for name, value in kwargs.items():
        if type(value) in RAW:
            key += (name, value)
        else:
            key.append(name)
            describe(value, key, found, on_tensor)


def without_sizes(key: Sequence[Any]) -> tuple[Hashable, list[Any], list[Signature]]:
    """What calls that differ only in sizes and larger numbers share; those numbers, and then the
    sizes and strides of each tensor; and the tensors' Signatures."""
    sizeless, numbers, sizes, given = [], [], [], []
    for part in key:
        kind = type(part)
        if kind is Signature:
            given.append(part)
            sizes += part[0]
            sizes += part[1]
            part = len(part[0]), part[2:]
        elif kind is int or kind is float:
            numbers.append(part)
            part = part if kind is int and abs(part) <= _SMALL else kind
        sizeless.append(part)
    return tuple(sizeless), numbers + sizes, given


class Slot(int):
    """Stands for a tensor among a call's arguments or results."""

    def __repr__(self) -> str:
        return f"%{int(self)}"


class Number(enum.Enum):
    """Stands for a number among a call's arguments."""

    INT = int
    FLOAT = float


def is_number(value: Any) -> bool:
    """Whether it may become a Symbol. Zero has a sign, and NaN equals nothing, so those do not."""
    return type(value) is int or (type(value) is float and bool(value) and value == value)


def with_placeholders(arguments: Any) -> Any:
    """With a Slot for each tensor, and a Number for each number."""
    tensors = []

    def placeholder(leaf: Any) -> Any:
        if isinstance(leaf, Tensor):
            tensors.append(leaf)
            return Slot(len(tensors) - 1)
        return Number(type(leaf)) if is_number(leaf) else leaf

    return map_leaves(placeholder, arguments)


def with_numbers(arguments: Any, numbers: Iterator[Any]) -> Any:
    return map_leaves(lambda leaf: next(numbers) if type(leaf) is Number else leaf, arguments)


def with_tensors(arguments: Any, tensors: Sequence[Tensor]) -> Any:
    return map_leaves(lambda leaf: tensors[leaf] if type(leaf) is Slot else leaf, arguments)
