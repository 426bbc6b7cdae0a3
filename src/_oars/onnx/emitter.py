"""Appends ONNX operators to a graph, in dtypes for which ONNX Runtime has kernels."""

from __future__ import annotations

import functools
import itertools
import operator
from collections import ChainMap
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import numpy as np

from _oars.engine.core import dtypes
from _oars.engine.core.dim import Dim, broadcast_size, is_known
from _oars.engine.core.dtypes import DType
from _oars.engine.core.primitive import Spec
from _oars.engine.core.shapes import Shape
from _oars.onnx.sizes import computed
from _oars.onnx.terms import Block, Operator, Term, Unexportable

_ANY_DTYPE = """And Cast Concat Gather GatherElements GatherND Identity If Loop NonZero Not Or
    Reshape Shape Slice Squeeze Transpose Unsqueeze Xor BitShift"""
_NO_FLOAT64 = """Acos Acosh Asin Asinh Atan Atanh AveragePool Conv ConvTranspose Cosh Elu Erf
    GRU GlobalAveragePool GlobalMaxPool GridSample HardSigmoid InstanceNormalization LSTM LeakyRelu
    MaxRoiPool NonMaxSuppression PRelu RNN Resize Selu Sinh Softplus Tan"""
ANY_DTYPE, NO_FLOAT64 = frozenset(_ANY_DTYPE.split()), frozenset(_NO_FLOAT64.split())
_NESTING_LIMIT = 30  # protobuf reads messages 100 deep, and each block takes three


def working_dtype(dtype: DType) -> DType:
    """The narrowest that holds it, of the four in which ONNX Runtime computes most things."""
    if dtype.itemsize >= 4:
        return dtype
    return dtypes.float32 if dtype.is_inexact else dtypes.int32


def broadcast_dims(*terms: Term) -> Shape:
    columns = itertools.zip_longest(*(each.dims[::-1] for each in terms), fillvalue=1)
    return tuple(itertools.starmap(broadcast_size, columns))[::-1]


class Emitter:
    def __init__(self, opset: int, term_of: Callable[[Any], Term]) -> None:
        """Operators later than `opset` are avoided if possible. `term_of` gives a node's value."""
        self.opset, self.term_of = opset, term_of
        self.block, self.constants = Block(), list[Term]()
        self._names: set[str] = set()
        self._small: dict[Any, Term] = {}
        # A number's value, or else a value and the axis that has it as its size.
        self._numbers: ChainMap[Dim, Term | tuple[Term, int]] = ChainMap()

    @property
    def count(self) -> int:
        """How many values there are so far."""
        return len(self._names)

    def declare(self, name: str, like: Any, value: np.ndarray | None = None) -> Term:
        while name in self._names:
            name = f"{name}.{self.count}"
        self._names.add(name)
        return Term(self, name, tuple(like.dims), like.dtype, value)

    def weight(self, array: np.ndarray, name: str) -> Term:
        self.constants.append(
            self.declare(name, Spec(array.shape, dtypes.BY_NUMPY[array.dtype]), array)
        )
        return self.constants[-1]

    def constant(self, array: np.ndarray) -> Term:
        if array.size > 64:
            return self.weight(array, "constant")
        key = array.dtype, array.shape, array.tobytes()
        if key not in self._small:
            self._small[key] = self.weight(array, "constant")
        return self._small[key]

    def several(
        self,
        type: str,
        inputs: Sequence[Term | None],
        specs: Sequence[Any],
        since: int = 0,
        label: str = "",
        **attributes: Any,
    ) -> list[Term]:
        """An operator just as it is given."""
        outputs = [self.declare(label or type, each) for each in specs]
        self.block.operators.append(Operator(type, list(inputs), outputs, attributes, since, label))
        for each in outputs:
            self.offer_sizes(each, only_opaque=True)
        return outputs

    def op(
        self,
        type: str,
        *inputs: Any,
        dims: Shape | None = None,
        dtype: DType | None = None,
        **attributes: Any,
    ) -> Term:
        """By default the result has the inputs' broadcast shape, and the dtype of the data."""
        first = int(type == "Where")
        given = inputs[first].dtype
        working = given if type in ANY_DTYPE else working_dtype(given)
        if working is dtypes.float64 and type in NO_FLOAT64:
            raise Unexportable(f"ONNX Runtime has no {type} for float64")
        widened = [
            x.cast(working) if x and n >= first and x.dtype is given else x
            for n, x in enumerate(inputs)
        ]
        like = Spec(
            broadcast_dims(*filter(None, inputs)) if dims is None else dims, dtype or working
        )
        return self.several(type, widened, [like], **attributes)[0].cast(dtype or given)

    def offer_sizes(self, x: Term, only_opaque: bool = False) -> None:
        """From here on, its unknown sizes are read from it if they are needed."""
        for axis, size in enumerate(x.dims):
            if isinstance(size, Dim) and not (only_opaque and size.function):
                self._numbers.setdefault(size, (x, axis))

    def knows(self, size: Dim) -> bool:
        return size in self._numbers

    def number(self, number: Any, dtype: DType | None = None) -> Term:
        """A zero-dim value, by default in the widest dtype of its kind."""
        if not isinstance(number, Dim):
            with np.errstate(all="ignore"):
                array = np.array(number)
                return self.constant(array.astype(dtype.numpy) if dtype else array)
        found = self._numbers.get(number)
        if found is None:
            found = self._numbers[number] = computed(self, number)
        elif not isinstance(found, Term):
            x, axis = found
            shape = self.op("Shape", x, dims=(x.ndim,), dtype=dtypes.int64)
            found = self._numbers[number] = self.op("Gather", shape, self.number(axis), dims=())
        return found.cast(dtype or found.dtype)

    def integers(self, numbers: Sequence[Any]) -> Term:
        """A vector, from numbers that may be unknown, or zero-dim Terms."""
        if is_known(*numbers) and not any(isinstance(each, Term) for each in numbers):
            return self.constant(np.array(numbers, np.int64))
        parts = []
        for each in numbers:
            if isinstance(each, Term | Dim):
                scalar = each if isinstance(each, Term) else self.number(each, dtypes.int64)
                parts.append(self.op("Unsqueeze", scalar, dims=(1,), axes=[0]))
            else:
                parts.append(self.integers([each]))
        return self.op("Concat", *parts, dims=(len(parts),), axis=0) if parts[1:] else parts[0]

    @contextmanager
    def _within(self, block: Block) -> Iterator[None]:
        if len(self._numbers.maps) > _NESTING_LIMIT:
            raise Unexportable(f"branches and loops nest more than {_NESTING_LIMIT} deep")
        outer, self.block, self._numbers = self.block, block, self._numbers.new_child()
        try:
            yield
        finally:
            self.block, self._numbers = outer, self._numbers.parents

    def check(self, holds: Term, label: str) -> None:
        """ONNX has no assertion, so the model reads past the end of a table unless it holds."""
        table, index = self.constant(np.array([True])), (~holds).cast(dtypes.int64)
        self.block.checks.append(self.op("Gather", table, index, dims=(), label=label))

    def all_checks(self) -> Term:
        return functools.reduce(operator.and_, self.block.checks or [self.number(True)])

    def _yield(self, results: Sequence[Term]) -> None:
        """A block must yield values of its own."""
        self.block.outputs += [each.apply("Identity") for each in results]

    def branch(
        self, test: Term, arms: Sequence[Callable[[], Sequence[Term]]], specs: Sequence[Any]
    ) -> list[Term]:
        blocks = Block(), Block()
        for block, arm in zip(blocks, arms):
            with self._within(block):
                self._yield(arm())
        checks = [Spec((), dtypes.bool)] * any(block.checks for block in blocks)
        for block in blocks * len(checks):
            with self._within(block):
                self._yield([self.all_checks()])
        results = self.several(
            "If", [test], [*specs, *checks], then_branch=blocks[0], else_branch=blocks[1]
        )
        self.block.checks += results[len(specs) :]
        return results[: len(specs)]

    def loop(
        self,
        test: Term,
        state: Sequence[Term],
        body: Callable[..., Sequence[Term]],
        inside: Sequence[Any] | None = None,
        after: Sequence[Any] | None = None,
    ) -> list[Term]:
        """`body` gives the next test and then the next state.

        Where the state's sizes change, `inside` and `after` have its Specs in and past the loop.
        """
        ours = Spec((), dtypes.int64), test  # the turn, and the test
        block = Block([self.declare("state", each) for each in (*ours, *(inside or state))])
        with self._within(block):
            for each in block.inputs:
                self.offer_sizes(each, only_opaque=True)
            self._yield(body(*block.inputs[2:]))
            checks = [self.number(True)] * bool(block.checks)
            if checks:
                block.inputs.append(self.declare("state", checks[0]))
                self._yield([self.all_checks()])
        specs = [*(after or state), *checks]
        results = self.several("Loop", [None, test, *state, *checks], specs, body=block)
        self.block.checks += results[len(state) :]
        return results[: len(state)]
