"""An exported model as plain data, whichever of Paddle's two formats it comes from."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from _oars.engine.core.dtypes import DType

Id: TypeAlias = int | str
NESTING_LIMIT = 32  # branches and loops within each other


class Type(NamedTuple):
    """A tensor's. A size of -1 is known only when the model runs."""

    dims: tuple[int, ...]
    dtype: DType

    def __str__(self) -> str:
        return f"{self.dtype.label}{list(self.dims)}"


@dataclass
class Operator:
    """PIR lists inputs and results by position, with None for one that is absent. The legacy
    format has named slots, each with any number of values."""

    name: str
    inputs: list[Id | None] | dict[str, list[Id]]
    results: list[Id | None] | dict[str, list[Id]]
    attributes: dict[str, Any] = field(default_factory=dict)
    blocks: list[Block] = field(default_factory=list)

    def reads(self) -> list[Id]:
        return _listed(self.inputs)

    def writes(self) -> list[Id]:
        return _listed(self.results)


def _listed(values: list[Id | None] | dict[str, list[Id]]) -> list[Id]:
    if isinstance(values, dict):
        return [value for slot in values.values() for value in slot]
    return [value for value in values if value is not None]


@dataclass
class Block:
    arguments: list[Id] = field(default_factory=list)
    operators: list[Operator] = field(default_factory=list)
    results: list[Id] = field(default_factory=list)
    variables: set[Id] = field(default_factory=set)  # that a legacy block declares for itself

    def walk(self) -> Iterator[Operator]:
        for operator in self.operators:
            yield operator
            for block in operator.blocks:
                yield from block.walk()


@dataclass
class Model:
    """`inputs`, `outputs` and `parameters` go from names to values, in the model's order."""

    is_legacy: bool = False
    version: int = 0  # of the Paddle that wrote a legacy file, as 2_006_002, or 0 if unknown
    body: Block = field(default_factory=Block)
    types: dict[Id, Type | list[Type]] = field(default_factory=dict)
    arrays: set[Id] = field(default_factory=set)  # of tensors; each has the type of their stack
    sparse: set[Id] = field(default_factory=set)  # COO tensors
    sequences: set[Id] = field(default_factory=set)  # tensors that are declared with one LoD level
    inputs: dict[str, Id] = field(default_factory=dict)
    outputs: list[tuple[str, Id]] = field(default_factory=list)
    parameters: dict[str, Id] = field(default_factory=dict)
    frozen: set[str] = field(default_factory=set)  # parameters that are not trained
    persistable: set[str] = field(default_factory=set)  # inputs that may be among the weights
    weights: dict[str, np.ndarray] = field(default_factory=dict)

    def type_of(self, value: Id) -> Type:
        found = self.types.get(value)
        if not isinstance(found, Type):
            raise ValueError(f"value {value!r} is not declared as a tensor of a supported dtype")
        return found
