"""The calls of a branch or of a loop's body, as a Program holds them."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from _oars.engine.core.context import local
from _oars.engine.core.dim import is_known, unknown
from _oars.engine.core.tensor import Tensor
from _oars.engine.runtime.program import Call, Mode, Value, Variable
from _oars.engine.runtime.replay import free_variables, replay
from _oars.engine.runtime.trees import leaves, map_leaves
from _oars.ops.creation.conversion import copy_of, to_tensor


class Block:
    """Calls that stand apart from the Program's own, as a function of `parameters`."""

    def __init__(
        self, calls: list[Call], parameters: list[Variable], results: list[Variable]
    ) -> None:
        self.calls, self.parameters, self.results = calls, parameters, results
        self.free = [x for x in free_variables(calls, results) if x not in parameters]

    def __call__(self, free: Sequence[Tensor], arguments: Sequence[Tensor] = ()) -> list[Tensor]:
        values = dict(zip(self.free + self.parameters, [*free, *arguments]))
        replay(self.calls, values, local.context.grad_enabled)
        return [values[each] for each in self.results]

    def __repr__(self) -> str:
        lines = [line for call in self.calls for line in str(call).splitlines()]
        head = f"{tuple(self.parameters)} -> {{" if self.parameters else "{"
        return "\n    ".join([head, *lines, f"yield {self.results}"]) + "\n}"


class RecordedBlock(Block):
    def __init__(self, function: Callable[..., Any], arguments: Any = ()) -> None:
        program, parameters = Mode.main, [x.array for x in leaves(arguments)]
        outer, calls = program.calls, list[Call]()
        program.calls = calls
        for parameter in parameters:
            parameter.block = calls
        try:
            self.tree = map_leaves(as_value, function(*arguments))
        finally:
            program.calls = outer
        self.values = [x for x in leaves(self.tree) if x is not None]
        super().__init__(calls, parameters, [x.array for x in self.values])


def as_value(leaf: Any) -> Value | None:
    if leaf is None or isinstance(leaf, Value):
        return leaf
    return (to_tensor if np.isscalar(leaf) else copy_of)(leaf)  # type: ignore[return-value]


def common_dims(a: Sequence[Any], b: Sequence[Any]) -> tuple[Any, ...]:
    return tuple(m if is_known(m, n) and m == n else unknown() for m, n in zip(a, b))


def append_call(
    function: Callable[..., Any], args: tuple, blocks: Sequence[Block], pairs: Any
) -> list[Value]:
    """Append a call whose every result is one or the other of a pair of values."""
    program, results = Mode.main, []
    for a, b in pairs:
        if (a.ndim, a.dtype) != (b.ndim, b.dtype):
            raise ValueError(f"{function.__name__}: a result cannot be both {a} and {b}")
        dims = common_dims(a.dims, b.dims)
        results.append(Value(program.variable(dims, a.dtype), a.stop_gradient and b.stop_gradient))
    inner = [call for block in blocks for call in block.calls]
    # Tensors that the blocks hold by reference are named too, for gradients to find.
    held = [x for call in inner for x in leaves((call.args, call.kwargs)) if isinstance(x, Tensor)]
    call = program.append(function, (*args, *held), {})
    call.results = [each.array for each in results]
    call.has_effect = any(each.has_effect for each in inner)
    call.needs_tape = any(each.needs_tape for each in inner)
    call.preludes = tuple(prelude for each in inner for prelude in each.preludes)
    return results
