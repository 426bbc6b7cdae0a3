"""Turns a Model into a Program, by the table of operators."""

from __future__ import annotations

import inspect
from collections import ChainMap, Counter
from collections.abc import Callable, Iterator, Sequence
from functools import cache
from typing import Any, NamedTuple

import numpy as np

from _oars.engine import prims
from _oars.engine.core.devices import Device
from _oars.engine.core.dim import unknown
from _oars.engine.core.dtypes import BY_NUMPY
from _oars.engine.core.tensor import Tensor, wrap
from _oars.engine.runtime.program import Call, Program, Value, Variable
from _oars.engine.runtime.trees import leaves, map_leaves
from _oars.export.emitter import asserts
from _oars.export.operators import LEGACY, PIR, Row
from _oars.export.operators.table import Argument
from _oars.export.operators.unread import unknown_parts
from _oars.formats import model as files
from _oars.formats.model import Id, Model, Operator, Type
from _oars.formats.records import DTYPE_CODES
from _oars.layers.parameter import Parameter
from _oars.ops import clone, reshape, to_tensor
from _oars.programs.blocks import Block
from _oars.programs.control_flow import branch, loop

_STRUCTURAL = ("combine", "split_vector", "if", "while", "assign_out_")  # of PIR
_MISSING = object()


class Loaded(NamedTuple):
    program: Program
    outputs: dict[str, Variable]
    parameters: list[Parameter]


def _row(model: Model, operator: Operator) -> Row | None:
    return (LEGACY if model.is_legacy else PIR).get(operator.name.removesuffix("_"))


def lacking_operators(model: Model) -> Counter[str]:
    """Those that have no row, and those with an attribute or input that the row does not know."""
    built_in, lacking = () if model.is_legacy else _STRUCTURAL, Counter[str]()
    for operator in (x for x in model.body.walk() if x.name not in built_in):
        if (row := _row(model, operator)) is None:
            lacking[operator.name] += 1
        else:
            lacking.update(f"{operator.name} with {x}" for x in unknown_parts(operator, row))
    return lacking


def load_program(
    model: Model,
    device: Device | None,
    trainable: bool = False,
    shared: dict[str, Parameter] | None = None,
) -> Loaded:
    """`shared` has the parameters, by name, that are loaded already."""
    if lacking := lacking_operators(model):
        raise ValueError(f"the model has operators that oars lacks: {', '.join(sorted(lacking))}")
    loader, parameters = _Loader(model), []
    for name, value in model.parameters.items():
        data = wrap(model.weights[name], BY_NUMPY[model.weights[name].dtype])
        learns = trainable and name not in model.frozen and data.dtype.is_inexact
        made = Parameter(prims.moved(data, device), learns, name=name)
        parameters.append((shared or {}).get(name, made))
        loader.values[value] = parameters[-1]
    for name, value in model.inputs.items():
        loader.values[value] = loader.variable(model.type_of(value), name)
        loader.program.feeds.append(loader.values[value])
    loader.add(model.body)
    outputs: dict[str, Variable] = {}
    for name, value in model.outputs:
        name = f"{name}_{len(outputs)}" if name in outputs else name
        outputs[name] = loader.variable(model.type_of(value), name)
        loader.append(clone, {"x": loader.tensor(loader.read(value))}, [outputs[name]])
    return Loaded(loader.program, outputs, parameters)


def _overwritten(operator: Operator) -> Id | None:
    """PIR marks with an underscore an operator whose result takes the place of an input."""
    if isinstance(operator.inputs, dict) or not operator.name.endswith("_"):
        return None
    if operator.name == "batch_norm_":  # only its statistics, and only in training
        return None
    return operator.inputs[operator.name == "assign_out_"]


@cache
def _required(function: Callable[..., Any]) -> set[str]:
    parameters = inspect.signature(function).parameters.values()
    return {x.name for x in parameters if x.default is x.empty and x.kind is not x.VAR_KEYWORD}


class _Loader:
    """A value of the model is a Variable, a Parameter, a small constant, or a list of them."""

    def __init__(self, model: Model) -> None:
        self.model, self.program = model, Program()
        self.values: ChainMap[Id, Any] = ChainMap()
        self._same: dict[Id, Id] = {}  # from the result of an in-place operator to its input

    def variable(self, type: Type, name: str | None = None) -> Variable:
        dims = tuple(unknown() if size < 0 else size for size in type.dims)
        return self.program.variable(dims, type.dtype, name)

    def append(self, function: Callable[..., Any], kwargs: dict, results: list[Variable]) -> None:
        self.program.calls.append(Call(function, (), kwargs, results, True))

    def read(self, value: Id | None) -> Any:
        found = self.values.get(self._same.get(value, value)) if value is not None else None
        if found is None:
            raise ValueError(f"value {value!r} is used, but is not computed")
        return found

    def tensor(self, found: Any) -> Any:
        """With each constant made by a call of its own, so that a trace can know its elements."""

        def made(leaf: Any) -> Any:
            if not isinstance(leaf, np.ndarray):
                return leaf
            result = self.variable(Type(leaf.shape, BY_NUMPY[leaf.dtype]))
            self.append(to_tensor, {"data": leaf}, [result])
            return result

        return map_leaves(made, found)

    def add(self, block: files.Block) -> None:
        special = {} if self.model.is_legacy else {"if": self._branch, "while": self._loop}
        for operator in block.operators:
            try:
                if not self.model.is_legacy and operator.name in _STRUCTURAL:
                    special.get(operator.name, self._rename)(operator)
                else:
                    self._call(operator)
            except (ValueError, TypeError, LookupError, AttributeError, ArithmeticError) as error:
                raise ValueError(
                    f"the model's operator {operator.name} is amiss: {error}"
                ) from error

    def _rename(self, operator: Operator) -> None:
        given = list(map(self.read, operator.inputs))
        found = {"combine": [given], "split_vector": given and given[0], "assign_out_": given[:1]}
        self._bind(operator, [*operator.results], found[operator.name])

    def _bind(self, operator: Operator, results: Sequence[Any], found: Sequence[Any]) -> None:
        if (target := _overwritten(operator)) is not None:
            self._same[results[0]] = self._same.get(target, target)
        for value, each in zip(results, found, strict=True):
            self.values[self._same.get(value, value)] = each

    def _argument(self, operator: Operator, argument: Argument, position: int | None) -> Any:
        inputs = operator.inputs
        if isinstance(inputs, list) and position is not None and position < len(inputs):
            return _MISSING if inputs[position] is None else self.read(inputs[position])
        for source in argument.sources if isinstance(inputs, dict) else ():
            if isinstance(inputs, dict) and inputs.get(source):
                found = list(map(self.read, inputs[source]))
                return found if len(found) > 1 or argument.mark == "*" else found[0]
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

    def _call(self, operator: Operator) -> None:
        row = _row(self.model, operator)
        assert row is not None
        kwargs = dict(self._arguments(operator, row))
        if missing := _required(row.function) - kwargs.keys():
            raise ValueError(f"it lacks {', '.join(sorted(missing))}")
        if isinstance(operator.results, dict):
            results: list[Any] = [x for n in row.results if n != "_" for x in operator.results[n]]
        else:
            results = [value for slot, value in zip(row.results, operator.results) if slot != "_"]
        if len(results) == 1 and (constant := _folded(row.function, kwargs)) is not None:
            return self._bind(operator, results, [constant])
        found = [self._variables(value) for value in results]
        self.append(row.function, self.tensor(kwargs), leaves(found))
        self.program.calls[-1].has_effect = asserts(operator)
        # In old models, one axis of size 1 stands where there would now be none.
        if self.model.is_legacy and self.model.type_of(results[0]).dims == (1,):
            found[0], result = self._variables(results[0]), found[0]
            self.append(reshape, {"x": result, "shape": [-1]}, found[:1])
        self._bind(operator, results, found)

    def _variables(self, value: Id) -> Any:
        types = self.model.types.get(value)
        if isinstance(types, list):
            return list(map(self.variable, types))
        return self.variable(self.model.type_of(value))

    def _changed(self, operator: Operator) -> list[Id]:
        """The values from outside its blocks that they overwrite: further results, in effect."""
        targets = (_overwritten(each) for block in operator.blocks for each in block.walk())
        found = (self._same.get(each, each) for each in targets if each is not None)
        return [value for value in dict.fromkeys(found) if value in self.values]

    def _block(self, block: files.Block, arguments: Sequence[Id], changed: Sequence[Id]) -> Block:
        outer, self.program.calls = self.program.calls, []
        self.values = self.values.new_child({value: self._variables(value) for value in arguments})
        parameters = list(self.values.maps[0].values())
        self.add(block)
        results = []
        for value in (*block.results, *changed):
            results.append(self._variables(value))
            self.append(clone, {"x": self.tensor(self.read(value))}, results[-1:])
        calls, self.program.calls, self.values = self.program.calls, outer, self.values.parents
        return Block(calls, parameters, results)

    def _finish(self, operator: Operator, function: Any, first: Any, blocks: list[Block]) -> list:
        changed = self._changed(operator)
        found = [self._variables(value) for value in (*operator.results, *changed)]
        args = self.tensor(first), blocks, [block.free for block in blocks]
        self.program.calls.append(Call(function, args, {}, found, True, asserts(operator)))
        self._bind(operator, [*operator.results, *changed], found)
        return found

    def _branch(self, operator: Operator) -> None:
        (condition,), changed = operator.inputs, self._changed(operator)
        first, second = (self._block(block, (), changed) for block in operator.blocks)
        self._finish(operator, branch, self.read(condition), [first, second])

    def _loop(self, operator: Operator) -> None:
        """The condition is carried as the first of the loop's values."""
        (body,), changed = operator.blocks, self._changed(operator)
        self.model.types[flag := f"condition {id(operator)}"] = self.model.types[body.results[0]]
        step = self._block(body, [flag, *body.arguments, *changed], changed)
        test = Block([], step.parameters, step.parameters[:1])
        start = list(map(self.read, [*operator.inputs, *changed]))
        with_flag = Operator(operator.name, [], [flag, *operator.results], {}, operator.blocks)
        self._finish(with_flag, loop, start, [test, step])


def _folded(function: Callable[..., Any], kwargs: dict[str, Any]) -> np.ndarray | None:
    """The result, if it is small and constants alone decide it. Nothing large is made to see."""
    if any(isinstance(leaf, Variable | Tensor) for leaf in leaves(kwargs)):
        return None

    def stand_in(leaf: Any) -> Any:
        is_array = isinstance(leaf, np.ndarray)
        return Value(Variable(leaf.shape, BY_NUMPY[leaf.dtype], leaf)) if is_array else leaf

    result = Program().record(function, (), map_leaves(stand_in, kwargs))
    return result.array.value if isinstance(result, Value) else None
