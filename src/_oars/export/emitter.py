"""Appends PIR operators to a Model, with those that compute unknown sizes as it runs."""

from __future__ import annotations

import functools
import math
import operator
from collections import ChainMap
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any, NamedTuple

import numpy as np

from _oars.engine.core import dtypes
from _oars.engine.core.dim import (
    Condition,
    Dim,
    broadcast_size,
    is_known,
    largest,
    product,
    requested,
    smallest,
    surely,
    total,
)
from _oars.engine.core.dtypes import DType
from _oars.engine.core.primitive import Spec
from _oars.engine.core.shapes import Shape
from _oars.engine.graph.unknown_sizes import element_of
from _oars.formats.model import Block, Id, Model, Operator, Type
from _oars.formats.pir import ANYWHERE, Tagged

EXACT = 1 << 53  # an attribute is a double
_OPERATORS = {
    operator.add: "add",
    operator.sub: "subtract",
    operator.mul: "multiply",
    operator.truediv: "divide",
    operator.floordiv: "floor_divide",
    operator.mod: "remainder",
    operator.pow: "elementwise_pow",
    total: "add",
    product: "multiply",
    operator.eq: "equal",
    operator.ne: "not_equal",
    operator.lt: "less_than",
    operator.le: "less_equal",
    operator.gt: "greater_than",
    operator.ge: "greater_equal",
    math.floor: "floor",
    math.ceil: "ceil",
}
_CHOICES = {smallest: "greater_than", largest: "less_than", broadcast_size: "equal"}


class Unexportable(Exception):
    """No operator of Paddle's says this."""


class Term(NamedTuple):
    """A value of the Model. A small constant also has its elements."""

    id: int
    dims: Shape
    dtype: DType
    value: np.ndarray | None = None

    @property
    def ndim(self) -> int:
        return len(self.dims)


def type_of(spec: Any) -> Type:
    return Type(tuple(size if is_known(size) else -1 for size in spec.dims), spec.dtype)


class Emitter:
    def __init__(self, term_of: Callable[[Any], Term]) -> None:
        """`term_of` gives the value of a Graph's node."""
        self.model, self._term_of = Model(), term_of
        self.block = self.model.body
        # A number's value, or else a value and the axis that has it as its size.
        self._numbers: ChainMap[Dim, Term | tuple[Term, int]] = ChainMap()

    @property
    def next_id(self) -> int:
        return len(self.model.types) + 1

    def declare(self, spec: Any, sign: int = 1) -> Term:
        """A new value, or with a negative `sign` an argument of a block."""
        id = sign * self.next_id
        self.model.types[id] = type_of(spec)
        return Term(id, spec.dims, spec.dtype)

    def offer_sizes(self, x: Term) -> None:
        """From here on, its unknown sizes are read from it if they are needed."""
        for axis, size in enumerate(x.dims):
            if isinstance(size, Dim) and size not in self._numbers:
                self._numbers[size] = x, axis

    def _vector(self, specs: Sequence[Any]) -> int:
        self.model.types[id := self.next_id] = list(map(type_of, specs))
        return id

    def _input(self, given: Any) -> Id | None:
        if not isinstance(given, list):
            return given and given.id
        self.block.operators.append(
            Operator("combine", [each.id for each in given], [vector := self._vector(given)])
        )
        return vector

    def several(
        self, name: str, inputs: Sequence[Any], specs: Sequence[Any], /, **named: Any
    ) -> list:
        """An input is a Term, None, or a list of Terms; and a result may be a list too."""
        entry = Operator(name, list(map(self._input, inputs)), results := list[Id | None](), named)
        self.block.operators.append(entry)
        terms: list[Any] = []
        for spec in specs:
            if isinstance(spec, list):
                results.append(self._vector(spec))
                terms.append(parts := list(map(self.declare, spec)))
                split = Operator("split_vector", results[-1:], [each.id for each in parts])
                self.block.operators.append(split)
            else:
                terms.append(self.declare(spec))
                results.append(terms[-1].id)
        return terms

    def op(self, name: str, inputs: Sequence[Any], like: Any, /, **attributes: Any) -> Term:
        return self.several(name, inputs, [like], **attributes)[0]

    @contextmanager
    def within(self, block: Block) -> Iterator[None]:
        outer, self.block, self._numbers = self.block, block, self._numbers.new_child()
        try:
            yield
        finally:
            self.block, self._numbers = outer, self._numbers.parents

    def parameter(self, array: np.ndarray, name: str = "constant", frozen: bool = True) -> Term:
        while name in self.model.parameters:
            name += f"_{len(self.model.parameters)}"
        term = self.declare(Spec(array.shape, dtypes.BY_NUMPY[array.dtype]))
        self.model.parameters[name], self.model.weights[name] = term.id, array
        self.model.frozen.update([name] * frozen)
        return term

    def constant(self, array: np.ndarray) -> Term:
        spec = Spec(array.shape, dtype := dtypes.BY_NUMPY[array.dtype])
        options = {"dtype": dtype, "place": ANYWHERE}
        number = float(array.flat[0]) if array.size == 1 and not dtype.is_complex else math.nan
        if dtype is dtypes.int64 and array.ndim == 1 and array.size <= 64:
            term = self.op(
                "full_int_array", [], spec, value=Tagged("i64", array.tolist()), **options
            )
        elif abs(number) < EXACT or (dtype.is_inexact and not math.isnan(number)):
            shape, value = Tagged("intarray", array.shape), Tagged("f64", number)
            term = self.op("full", [], spec, shape=shape, value=value, **options)
        else:
            term = self.parameter(array)
        return term._replace(value=array)

    def scalar(self, number: Any, dtype: DType) -> Term:
        """With one axis, as operators want a number that is no size."""
        return self.reshape(self.cast(self.number(number), dtype), (1,))

    def cast(self, x: Term, dtype: DType) -> Term:
        if x.value is not None:
            return self.constant(x.value.astype(dtype.numpy))
        return x if x.dtype is dtype else self.op("cast", [x], Spec(x.dims, dtype), dtype=dtype)

    def reshape(self, x: Term, dims: Shape) -> Term:
        if x.value is not None and is_known(*dims):
            return self.constant(x.value.reshape(dims))
        if found := self._with_other_ones(x, dims):
            return found
        asked = [
            n.operands[0] if isinstance(n, Dim) and n.function is requested else n for n in dims
        ]
        known, open = [n for n in dims if is_known(n)], [n for n in dims if not is_known(n)]
        # One unknown size needs no computing, if it is whatever the others leave.
        if len(open) == 1 and 0 not in known and open[0] is math.prod(x.dims) // math.prod(known):
            asked = [n if is_known(n) else -1 for n in dims]
        elif open and not x.dtype.is_complex and (axes := _merged(x.dims, dims)):
            # Paddle has no complex kernel for this one.
            return self.op(
                "flatten", [x], Spec(dims, x.dtype), start_axis=axes[0], stop_axis=axes[-1]
            )
        return self.op("reshape", [x, self.integers(asked)], Spec(dims, x.dtype))

    def _with_other_ones(self, x: Term, dims: Shape) -> Term | None:
        """A reshape that only adds axes of 1, or only drops them, needs no size."""
        name = "unsqueeze" if len(dims) > x.ndim else "squeeze"
        shorter, longer = map(list, sorted((x.dims, dims), key=len))
        axes = []
        for axis, size in enumerate(longer):
            if shorter and surely(size == shorter[0]):
                del shorter[0]
            elif is_known(size) and size == 1:
                axes.append(axis)
            else:
                return None
        if shorter:
            return None
        return self.op(name, [x, self.integers(axes)], Spec(dims, x.dtype)) if axes else x

    def shape(self, x: Term) -> Term:
        return self.op("shape64", [x], Spec((x.ndim,), dtypes.int64))

    def integers(self, numbers: Sequence[Any]) -> Term:
        if is_known(*numbers):
            return self.constant(np.array(numbers, np.int64))
        parts = [self.cast(self.number(each), dtypes.int64) for each in numbers]
        return self.op("stack", [parts], Spec((len(parts),), dtypes.int64), axis=0)

    def number(self, number: Any) -> Term:
        """A zero-dim value, in the widest dtype of its kind."""
        if not isinstance(number, Dim):
            return self.constant(np.array(number))
        found = self._numbers.get(number)
        if found is None:
            found = self._numbers[number] = self._computed(number)
        elif not isinstance(found, Term):
            found = self._numbers[number] = self._element(self.shape(found[0]), found[1])
        return found

    def _computed(self, number: Dim) -> Term:
        function, operands = number.function, number.operands
        if function is element_of:
            x = operands[0] if isinstance(operands[0], Term) else self._term_of(operands[0])
            wide = dtypes.float64 if x.dtype.is_inexact else dtypes.int64
            return self.cast(self._element(self.reshape(x, (-1,)), operands[1]), wide)
        if function not in _OPERATORS and function not in _CHOICES:
            raise Unexportable
        terms = list(map(self.number, operands))
        is_real = function is operator.truediv or any(each.dtype.is_inexact for each in terms)
        is_real |= function in (math.floor, math.ceil)
        dtype = dtypes.float64 if is_real else dtypes.int64
        result, *others = (self.cast(each, dtype) for each in terms)
        like = Spec((), dtypes.bool if isinstance(number, Condition) else dtype)
        if function is operator.floordiv and is_real:
            return self.op("floor", [self.op("divide", [result, *others], like)], like)
        if function in _CHOICES:
            return functools.reduce(functools.partial(self._chosen, function), others, result)
        for inputs in [[each] for each in others] or [[]]:
            result = self.op(_OPERATORS[function], [result, *inputs], like)
        return self.cast(result, dtypes.int64) if function in (math.floor, math.ceil) else result

    def _chosen(self, function: Any, a: Term, b: Term) -> Term:
        """By `where`, since paddle2onnx picks an opset whose `Max` and `Min` take no integers."""
        other, like = self.number(1) if function is broadcast_size else b, Spec((), a.dtype)
        takes_b = self.op(_CHOICES[function], [a, other], Spec((), dtypes.bool))
        return self.op("where", [takes_b, b, a], like)

    def _element(self, vector: Term, position: int) -> Term:
        inputs = [vector, self.integers([position]), self.integers([position + 1])]
        axis, flags = Tagged("i64", [0]), Tagged("i64", [1])
        like = Spec((), vector.dtype)
        return self.op("slice", inputs, like, axes=axis, infer_flags=flags, decrease_axis=axis)


def _merged(old: Shape, new: Shape) -> range | None:
    """The axes that become one, if a reshape does no more than that."""
    count = len(old) - len(new) + 1
    for start in range(len(new)) if count > 1 else ():
        merged = (*old[:start], math.prod(old[start : start + count]), *old[start + count :])
        if all(surely(a == b) for a, b in zip(merged, new)):
            return range(start, start + count)
    return None


def asserts(operator: Operator) -> bool:
    inner = (each for block in operator.blocks for each in block.walk())
    return any(each.name == "assert" for each in (operator, *inner))


def prune(block: Block, needed: set[Any]) -> None:
    """Keep the assertions and what is `needed`, and add what those read to it."""
    kept = []
    needed.update(block.results)
    for each in reversed(block.operators):
        if not needed.isdisjoint(each.results) or asserts(each):
            kept.append(each)
            needed.update(each.inputs)
            for inner in each.blocks:
                prune(inner, needed)
    block.operators = kept[::-1]
