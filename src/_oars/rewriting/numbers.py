"""Python's numbers and truth, where only running can tell them. Such a number is a Dim."""

from __future__ import annotations

from typing import Any

import numpy as np

from _oars import ops
from _oars.engine.core import dtypes
from _oars.engine.core.devices import REAL
from _oars.engine.core.dim import ANY, Condition, Dim
from _oars.engine.core.tensor import Tensor
from _oars.engine.runtime.program import Value, current_exporter
from _oars.ops.arguments import as_number

NUMBERS = bool | int | float | np.bool_ | np.integer | np.floating | Dim
DTYPES = {bool: dtypes.bool, int: dtypes.int64, float: dtypes.float64}  # narrowest first


def is_unknown(value: Any) -> bool:
    """Whether it is a number or a tensor that Python cannot read."""
    if not isinstance(value, Tensor):
        return isinstance(value, Dim)
    if type(value.array) in REAL or not (isinstance(value, Value) or current_exporter()):
        return False
    return getattr(value.array, "value", None) is None


def widest(kinds: Any) -> type:
    return max(kinds, key=list(DTYPES).index)


def kind_of(number: Any) -> type:
    """bool, int or float."""
    if isinstance(number, Tensor):
        return bool if number.dtype is dtypes.bool else float if number.dtype.is_inexact else int
    if isinstance(number, bool | np.bool_ | Condition):
        return bool
    if isinstance(number, Dim):
        return int if number.whole else float
    return float if isinstance(number, float | np.floating) else int


def tensor_of(number: Any, kind: type | None = None) -> Tensor:
    """A zero-dim tensor of the widest dtype of that kind."""
    if not isinstance(number, Tensor):
        number = ops.to_tensor(number, DTYPES[kind_of(number)])
    scalar = number.reshape([]) if number.ndim else number
    return scalar.astype(DTYPES[kind or kind_of(number)])


def number_of(value: Any, kind: type | None = None) -> Any:
    """What `int`, `float`, `bool` or `item` would give."""
    if not isinstance(value, Tensor) and kind in (None, kind_of(value)):
        return value
    if not is_unknown(x := tensor_of(value, kind)):
        return x.item()
    if x.dtype is dtypes.bool:
        return number_of(x, int) != 0
    if isinstance(x, Value):
        return Dim(as_number, (x.array,), ANY, x.dtype.is_integer)
    return as_number(x)


def truth(value: Any) -> Any:
    """A bool, or else a zero-dim tensor of one."""
    if not is_unknown(value):
        return bool(value)
    if isinstance(value, Tensor) and any(type(n) is int and n != 1 for n in value.dims):
        raise ValueError(f"a condition must have one element, got shape {list(value.dims)}")
    condition = tensor_of(value, bool)
    return condition if is_unknown(condition) else bool(condition)


def negated(condition: Any) -> Any:
    return ops.logical_not(condition) if isinstance(condition, Tensor) else not condition
