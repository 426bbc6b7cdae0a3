"""Turns a Model's blocks into a Program's: its branches and loops, in both formats."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from functools import cached_property
from typing import Any

from _oars.engine.runtime.program import Call, Variable
from _oars.export.loading_calls import CallLoader, find_row, has_effect, overwritten
from _oars.export.operators import control
from _oars.export.operators.arrays import untraced
from _oars.export.operators.table import ignore
from _oars.formats import model as files
from _oars.formats.model import Id, Model, Operator
from _oars.ops import clone, zeros
from _oars.programs.blocks import Block


def _reads(blocks: Iterable[files.Block]) -> set[Id]:
    found: set[Id] = set()
    for block in blocks:
        found.update(block.results)
        for operator in block.operators:
            found.update(operator.reads(), _reads(operator.blocks))
    return found


class BlockLoader(CallLoader):
    """What a block overwrites outside itself becomes one more of its results."""

    def add(self, block: files.Block) -> None:
        methods = _LEGACY if self.model.is_legacy else _PIR
        for operator in block.operators:
            try:
                methods.get(operator.name, CallLoader.call)(self, operator)
            except (ValueError, TypeError, LookupError, AttributeError, ArithmeticError) as error:
                raise ValueError(
                    f"the model's operator {operator.name} is amiss: {error}"
                ) from error

    def _rename(self, operator: Operator) -> None:
        given = list(map(self.read, operator.reads()))
        if operator.name == "combine":
            given = [given]
        elif operator.name == "split_vector":
            given = given[0]
        elif operator.name == "slice_vector":
            given = [given[0][operator.attributes["index"]]]
        self.bind(operator, operator.writes(), given[: len(operator.writes())])

    def _assign(self, operator: Operator) -> None:
        """No call writes in place, so a copy needs none."""
        for source in operator.reads()[:1]:
            (target,) = operator.writes()
            self.define(target, self.read(source), self.lod(source))

    @cached_property
    def _all_reads(self) -> set[Id]:
        return _reads([self.model.body]) | {value for _, value in self.model.outputs}

    def _computed(self, operator: Operator) -> list[Id]:
        """Not all of its results: batch norm lists its statistics, which only training changes."""
        assert isinstance(operator.results, dict)
        row = None if is_structural(self.model, operator) else find_row(self.model, operator)[1]
        slots = operator.results if row is None else row.results
        return [value for slot in slots for value in operator.results.get(slot, ())]

    def _changed(self, operator: Operator) -> list[Id]:
        inner = [each for block in operator.blocks for each in block.walk()]
        if not self.model.is_legacy:
            found = (self.same.get(x, x) for x in map(overwritten, inner) if x is not None)
            return [value for value in dict.fromkeys(found) if value in self.values]
        written = dict.fromkeys(x for each in inner for x in self._computed(each))
        own = {x for each in (operator, *inner) for block in each.blocks for x in block.variables}
        return [x for x in written if x not in own and x in self._all_reads]

    def _start(self, value: Id) -> Any:
        """A legacy variable may have no value before a block, and is read only if that ran."""
        if value not in self.values and value not in self.model.arrays:
            dims, dtype = self.model.type_of(value)
            self.define(value, unset := self.variables(value))
            self.append(zeros, {"shape": [max(n, 0) for n in dims], "dtype": dtype}, [unset])
        return self.read(value)

    def _block(self, block: files.Block, arguments: Sequence[Id], results: Sequence[Id]) -> Block:
        outer, self.program.calls = self.program.calls, []
        parameters = [self.variables(value) for value in arguments]
        self.values = self.values.new_child({x: (y, None) for x, y in zip(arguments, parameters)})
        self.add(block)
        found = [self._as_variable(value) for value in results]
        calls, self.program.calls, self.values = self.program.calls, outer, self.values.parents
        return Block(calls, parameters, found)

    def _as_variable(self, value: Id) -> Variable:
        if isinstance(found := self.tensor(self.read(value)), Variable):
            return found
        self.append(clone, {"x": found}, [result := self.variables(value)])
        return result

    def _finish(
        self,
        operator: Operator,
        function: Callable[..., Any],
        first: Any,
        blocks: list[Block],
        results: Sequence[Id],
    ) -> None:
        found = [self.variables(value) for value in results]
        inner = {*results, *_reads(operator.blocks)}
        function = function if self.model.arrays.isdisjoint(inner) else untraced(function)
        args = self.tensor(first), blocks, [block.free for block in blocks]
        self.program.calls.append(Call(function, args, {}, found, True, has_effect(operator)))
        self.bind(operator, results, found)

    def _branch(self, operator: Operator) -> None:
        (condition,), changed = operator.reads(), self._changed(operator)
        arms = [self._block(block, (), [*block.results, *changed]) for block in operator.blocks]
        results = [*operator.writes(), *changed]
        self._finish(operator, control.branch, self.read(condition), arms, results)

    def _loop(self, operator: Operator) -> None:
        """The condition is carried as the first of the loop's values."""
        (body,), changed = operator.blocks, self._changed(operator)
        self.model.types[flag := f"condition {id(operator)}"] = self.model.types[body.results[0]]
        start = list(map(self.read, [*operator.reads(), *changed]))
        step = self._block(body, [flag, *body.arguments, *changed], [*body.results, *changed])
        self._finish(operator, control.loop, start, [step], [flag, *operator.writes(), *changed])

    def _conditional_block(self, operator: Operator) -> None:
        if not operator.attributes.get("is_scalar_condition"):
            raise ValueError("oars lacks it with is_scalar_condition=False")
        (condition,), changed = operator.reads(), self._changed(operator)
        for value in changed:
            self._start(value)
        arms = [self._block(block, (), changed) for block in (*operator.blocks, files.Block())]
        self._finish(operator, control.branch, self.read(condition), arms, changed)

    def _legacy_loop(self, operator: Operator) -> None:
        (condition,), (body,) = operator.reads(), operator.blocks
        self.read(condition)
        carried = list(dict.fromkeys([condition, *self._changed(operator)]))
        start = list(map(self._start, carried))
        self._finish(operator, control.loop, start, [self._block(body, carried, carried)], carried)

    def _recurrent(self, operator: Operator) -> None:
        assert isinstance(operator.inputs, dict) and isinstance(operator.results, dict)
        given = [[*map(self.read, operator.inputs[x])] for x in ("initial_states", "inputs")]
        (body,), reverse = operator.blocks, operator.attributes.get("reverse", False)
        step = self._block(body, body.arguments, body.results)
        outputs = operator.results["outputs"]
        self._finish(operator, control.recurrent, [*given, reverse], [step], outputs)

    def _inline(self, operator: Operator) -> None:
        """A PyLayer's forward pass."""
        (body,) = operator.blocks
        for argument, value in zip(body.arguments, operator.reads()):
            self.define(argument, self.read(value))
        self.add(body)
        self.bind(operator, operator.writes(), list(map(self.read, body.results)))

    def _select_output(self, operator: Operator) -> None:
        """The results that the mask does not choose stay unset, so nothing reads them."""
        assert isinstance(operator.inputs, dict)
        (source,) = operator.inputs["X"]
        for value in operator.writes():
            if value in self.values:
                raise ValueError(f"oars lacks it where {value!r} has a value already")
            self.define(value, self.read(source), self.lod(source))


_PIR: dict[str, Callable[[Any, Operator], None]] = {
    **dict.fromkeys(
        ("combine", "split_vector", "slice_vector", "assign_out_", "assign_array_"),
        BlockLoader._rename,
    ),
    "assign_array": BlockLoader._assign,
    "pylayer": BlockLoader._inline,
    "if": BlockLoader._branch,
    "while": BlockLoader._loop,
}
_LEGACY: dict[str, Callable[[Any, Operator], None]] = {
    **dict.fromkeys(("assign", "rnn_memory_helper"), BlockLoader._assign),
    "conditional_block": BlockLoader._conditional_block,
    "conditional_block_infer": BlockLoader._conditional_block,
    "pylayer": BlockLoader._inline,
    "recurrent": BlockLoader._recurrent,
    "select_output": BlockLoader._select_output,
    "while": BlockLoader._legacy_loop,
}


# These have no row to name what the methods above read.
ignore("/conditional_block/conditional_block_infer", "is_scalar_condition")
ignore("/recurrent", "has_states reverse is_train")
ignore("slice_vector/", "index")
ignore("if/", "fake_false_branch")
ignore("pylayer/", "backward_function_id")
ignore("/rnn_memory_helper", "dtype")


def is_structural(model: Model, operator: Operator) -> bool:
    """Whether it needs no row."""
    return operator.name in (_LEGACY if model.is_legacy else _PIR)
