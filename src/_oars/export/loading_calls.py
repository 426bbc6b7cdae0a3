"""Turns one operator of a Model into a Program's call, as its row says."""

from __future__ import annotations

import functools
import inspect
from collections import ChainMap
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np

from _oars.engine.core.dim import unknown
from _oars.engine.core.dtypes import BY_NUMPY, int64
from _oars.engine.core.tensor import Tensor
from _oars.engine.runtime.program import Call, Program, Value, Variable
from _oars.engine.runtime.trees import leaves, map_leaves
from _oars.export.operators import LEGACY, PIR, Row
from _oars.export.operators.arrays import create_array, untraced
from _oars.export.operators.table import Argument
from _oars.formats.model import Id, Model, Operator, Type
from _oars.formats.records import DTYPE_CODES
from _oars.ops import to_tensor

OFFSETS = Type((-1,), int64)  # of a LoD
_MISSING = object()


def _lod_of(value: Id) -> Id:
    return f"the LoD of {value}"


def find_row(model: Model, operator: Operator) -> tuple[str, Row | None]:
    name = operator.name.removesuffix("_")
    if model.arrays and not model.arrays.isdisjoint([*operator.reads(), *operator.writes()]):
        name += "[]"
    return name, (LEGACY if model.is_legacy else PIR).get(name)


def has_effect(operator: Operator) -> bool:
    inner = (each for block in operator.blocks for each in block.walk())
    return any(each.name in ("assert", "print") for each in (operator, *inner))


def overwritten(operator: Operator) -> Id | None:
    """PIR marks with an underscore an operator whose result takes the place of an input."""
    is_marked = operator.name.endswith("_") or operator.name == "array_pop"
    if isinstance(operator.inputs, dict) or not is_marked:
        return None
    if "batch_norm_" in operator.name or operator.name.startswith("fake_"):
        # Only their statistics, and only in training.
        return None
    return operator.inputs[operator.name in ("assign_out_", "assign_array_")]


@functools.cache
def _required(function: Callable[..., Any]) -> set[str]:
    parameters = inspect.signature(function).parameters.values()
    return {x.name for x in parameters if x.default is x.empty and x.kind is not x.VAR_KEYWORD}


@functools.cache
def _keeping(function: Callable[..., Any], kept: tuple[bool, ...]) -> Callable[..., Any]:
    """Older versions of an operator have fewer results."""

    @functools.wraps(function)
    def call(**kwargs: Any) -> list[Any]:
        results = function(**kwargs)
        return [x for x, keeps in zip(results if kept[1:] else [results], kept) if keeps]

    return call


@functools.cache
def _with_axes(function: Callable[..., Any], have_one: tuple[bool, ...]) -> Callable[..., Any]:
    """In old models, one axis of size 1 stands where there would now be none."""

    @functools.wraps(function)
    def call(**kwargs: Any) -> list[Tensor]:
        results = zip(leaves(function(**kwargs)), have_one, strict=True)
        return [x.reshape([1]) if has_one and not x.ndim else x for x, has_one in results]

    return call


def _folded(function: Callable[..., Any], kwargs: dict[str, Any]) -> np.ndarray | None:
    """The result, if it is small and constants alone decide it. Nothing large is made to see."""
    if any(isinstance(leaf, Variable | Tensor) for leaf in leaves(kwargs)):
        return None

    def stand_in(leaf: Any) -> Any:
        is_array = isinstance(leaf, np.ndarray)
        return Value(Variable(leaf.shape, BY_NUMPY[leaf.dtype], leaf)) if is_array else leaf

    (result,) = leaves(Program().record(function, (), map_leaves(stand_in, kwargs)))
    return result.array.value if isinstance(result, Value) else None


class CallLoader:
    """A value of the model is a Variable, a Parameter, a small constant, or a list of them."""

    def __init__(self, model: Model) -> None:
        self.model, self.program = model, Program()
        self.values: ChainMap[Id, tuple[Any, Any]] = ChainMap()  # each with its LoD, or None
        self.same: dict[Id, Id] = {}  # from the result of an in-place operator to its input

    def variable(self, type: Type, name: str | None = None) -> Variable:
        dims = tuple(unknown() if size < 0 else size for size in type.dims)
        return self.program.variable(dims, type.dtype, name)

    def variables(self, value: Id) -> Any:
        types = self.model.types.get(value)
        if isinstance(types, list):
            return list(map(self.variable, types))
        return self.variable(self.model.type_of(value))

    def append(self, function: Callable[..., Any], kwargs: dict, results: list[Variable]) -> None:
        self.program.calls.append(Call(function, (), kwargs, results, True))

    def define(self, value: Id, found: Any, lod: Any = None) -> None:
        self.values[self.same.get(value, value)] = found, lod

    def read(self, value: Id | None) -> Any:
        if value is not None and (known := self.values.get(self.same.get(value, value))):
            return known[0]
        if value is None or value not in self.model.arrays:
            raise ValueError(f"value {value!r} is used, but is not computed")
        self.define(value, array := self.variables(value))  # a legacy array starts out empty
        self.append(untraced(create_array), {"dtype": self.model.type_of(value).dtype}, [array])
        return array

    def lod(self, value: Id) -> Any:
        return self.values.get(value, (None, None))[1]

    def tensor(self, found: Any) -> Any:
        """With each constant made by a call of its own, so that a trace can know its elements."""

        def made(leaf: Any) -> Any:
            if not isinstance(leaf, np.ndarray):
                return leaf
            result = self.variable(Type(leaf.shape, BY_NUMPY[leaf.dtype]))
            self.append(to_tensor, {"data": leaf}, [result])
            return result

        return map_leaves(made, found)

    def bind(
        self, operator: Operator, results: Sequence[Any], found: Sequence[Any], lod: Any = None
    ) -> None:
        if (target := overwritten(operator)) is not None:
            self.same[results[0]] = self.same.get(target, target)
        for value, each in zip(results, found, strict=True):
            self.define(value, each, lod)

    def _argument(self, operator: Operator, argument: Argument, position: int | None) -> Any:
        inputs = operator.inputs
        if isinstance(inputs, list) and position is not None and position < len(inputs):
            return _MISSING if inputs[position] is None else self.read(inputs[position])
        for source in argument.sources if isinstance(inputs, dict) else ():
            if isinstance(inputs, dict) and inputs.get(source):
                found = list(map(self.lod if argument.mark == "@" else self.read, inputs[source]))
                if any(each is None for each in found):
                    return _MISSING
                return found if len(found) > 1 or argument.mark == "*" else found[0]
        if argument.name == "paddle_version" and self.model.is_legacy:
            return self.model.version
        given = [operator.attributes[x] for x in argument.sources if x in operator.attributes]
        value = next((each for each in given if each != []), given[0] if given else _MISSING)
        return DTYPE_CODES.get(value) if argument.name == "dtype" and type(value) is int else value

    def _arguments(self, operator: Operator, row: Row) -> Iterator[tuple[str, Any]]:
        for position, argument in (*enumerate(row.inputs), *((None, x) for x in row.attributes)):
            found = self._argument(operator, argument, position)
            if argument.mark == "#" and isinstance(found, np.ndarray):
                found = found.ravel().tolist()
            elif argument.mark in ("#", "$"):
                found = map_leaves(lambda x: x.item() if isinstance(x, np.ndarray) else x, found)
            if found is not _MISSING:
                yield argument.name, found
            elif argument.mark == "@" and argument.name in _required(row.function):
                raise ValueError(f"its input {argument.sources[0]} needs a LoD of one level")

    def _results(self, operator: Operator, row: Row) -> list[list[Id]]:
        """The values for each result of the row's function. A LoD counts as a value."""
        if isinstance(given := operator.results, list):
            typed = ([x] if x is not None and x in self.model.types else [] for x in given)
            given = dict(zip((x for x in row.results if x[0] != "@"), typed))
        slots = []
        for name in (x for x in row.results if x != "_"):
            values = given.get(name.lstrip("@")) or given.get(name.lower(), [])
            if name[0] == "@":
                values = [_lod_of(x) for x in values if self.model.is_legacy]
                self.model.types.update(dict.fromkeys(values, OFFSETS))
            slots.append(values)
        return slots

    def _shared_lod(self, operator: Operator, row: Row) -> Any:
        if not isinstance(slots := operator.inputs, dict):
            return None
        values = (x for each in row.inputs for slot in each.sources for x in slots.get(slot, ()))
        return next((lod for lod in map(self.lod, values) if lod is not None), None)

    def call(self, operator: Operator) -> None:
        name, row = find_row(self.model, operator)
        assert row is not None
        function, kwargs = row.function, dict(self._arguments(operator, row))
        if missing := _required(function) - kwargs.keys():
            raise ValueError(f"it lacks {', '.join(sorted(missing))}")
        slots, lod = self._results(operator, row), self._shared_lod(operator, row)
        results = [value for slot in slots for value in slot]
        if not all(slots):
            function = _keeping(function, tuple(map(bool, slots)))
        if self.model.is_legacy:
            have_one = tuple(self.model.type_of(value).dims == (1,) for value in results)
            function = _with_axes(function, have_one) if any(have_one) else function
        found = [self.variables(value) for value in results]
        is_single = len(found) == 1 and isinstance(found[0], Variable)
        if name.endswith("[]"):
            function, lod = untraced(function), None
        elif is_single and (constant := _folded(function, kwargs)) is not None:
            return self.bind(operator, results, [constant])
        self.append(function, self.tensor(kwargs), leaves(found))
        self.program.calls[-1].has_effect = has_effect(operator)
        self.bind(operator, results, found, lod)
        made = dict(zip(results, found))
        for value in (x for x in results if _lod_of(x) in made):
            self.define(value, made[value], made[_lod_of(value)])
