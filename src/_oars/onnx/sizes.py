"""Unknown sizes, and the arithmetic on them, as operators that run with the model."""

from __future__ import annotations

import functools
import math
import operator
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

from _oars.engine.core import dtypes
from _oars.engine.core.dim import Dim, broadcast_size, largest, product, smallest, surely, total
from _oars.engine.graph.unknown_sizes import element_of
from _oars.onnx.division import floor_divide, remainder
from _oars.onnx.terms import Term, Unexportable

if TYPE_CHECKING:
    from _oars.onnx.emitter import Emitter

_ROUNDINGS: dict[Any, str] = {math.floor: "Floor", math.ceil: "Ceil"}
_SAME = "add sub mul truediv lt le gt ge"
_FOLDS: dict[Any, Callable[[Term, Term], Term]] = {
    **{getattr(operator, name): getattr(operator, name) for name in _SAME.split()},
    operator.floordiv: floor_divide,
    operator.mod: remainder,
    operator.pow: lambda x, y: x.e.op("Pow", x, y),
    operator.eq: Term.equals,
    operator.ne: lambda x, y: ~x.equals(y),
    total: operator.add,
    product: operator.mul,
    smallest: Term.at_most,
    largest: Term.at_least,
}


def computed(e: Emitter, number: Dim) -> Term:
    function, operands = number.function, number.operands
    if function is element_of:
        x = operands[0] if isinstance(operands[0], Term) else e.term_of(operands[0])
        if x.ndim:
            flat = e.op("Reshape", x, e.integers([-1]), dims=(math.prod(x.dims),))
            x = e.op("Gather", flat, e.number(operands[1]), dims=())
        return x.cast(dtypes.float64 if x.dtype.is_inexact else dtypes.int64)
    if function is broadcast_size:  # the largest, unless one is 0
        return e.number(largest(*operands) * smallest(*operands, 1))
    if function in _ROUNDINGS:
        return e.number(operands[0], dtypes.float64).apply(_ROUNDINGS[function]).cast(dtypes.int64)
    if function not in _FOLDS:
        raise Unexportable("it depends on a size that is unknown")
    terms = list(map(e.number, operands))
    is_real = function is operator.truediv or any(each.dtype.is_inexact for each in terms)
    terms = [each.cast(dtypes.float64 if is_real else dtypes.int64) for each in terms]
    if function is operator.floordiv and not is_real and all(surely(n >= 0) for n in operands):
        return terms[0] / terms[1]
    return functools.reduce(_FOLDS[function], terms)
