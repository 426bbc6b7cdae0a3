"""Comparisons. Complex numbers are ordered by real part, then imaginary."""

from __future__ import annotations

from typing import Any

from oars.engine import prims
from oars.engine.core import dtypes
from oars.engine.core.primitive import Primitive
from oars.engine.core.tensor import Tensor
from oars.engine.runtime.ops import op
from oars.tensor.arguments import Operand, as_operand, common_dtype, would_lose


def _compare(primitive: Primitive, x: Any, y: Any) -> Tensor:
    """Integers are compared with a number in a type that changes neither."""
    dtype = common_dtype(x, y)
    tensors = [each for each in (x, y) if isinstance(each, Tensor)]
    if len(tensors) == 1 and not tensors[0].dtype.is_inexact:
        number = y if tensors[0] is x else x
        if isinstance(number, float) and number.is_integer() and abs(number) < 2**63:
            x, y = (each if each is tensors[0] else int(number) for each in (x, y))
            dtype, number = common_dtype(x, y), int(number)
        if dtype.is_inexact:
            dtype = dtype.wide
        elif would_lose(number, dtype):
            dtype = dtypes.float64 if would_lose(number, dtypes.int64) else dtypes.int64
    return primitive(as_operand(x, dtype), as_operand(y, dtype))


@op(method=True, inplace=True, also="eq")
def equal(x: Operand, y: Operand, name: str | None = None) -> Tensor:
    """`x == y`, element by element.

    >>> oars.equal(oars.to_tensor([1, 2, 3]), oars.to_tensor(2)).tolist()
    [False, True, False]
    """
    return _compare(prims.equal, x, y)


@op(method=True, inplace=True, also="ne")
def not_equal(x: Operand, y: Operand, name: str | None = None) -> Tensor:
    """`x != y`, element by element.

    >>> oars.not_equal(oars.to_tensor([1, 2, 3]), oars.to_tensor(2)).tolist()
    [True, False, True]
    """
    return _compare(prims.not_equal, x, y)


@op(method=True, inplace=True, also="less lt")
def less_than(x: Operand, y: Operand, name: str | None = None) -> Tensor:
    """`x < y`, element by element.

    >>> oars.less_than(oars.to_tensor([1, 2, 3]), oars.to_tensor(2)).tolist()
    [True, False, False]
    """
    return _compare(prims.less, x, y)


@op(method=True, inplace=True, also="le")
def less_equal(x: Operand, y: Operand, name: str | None = None) -> Tensor:
    """`x <= y`, element by element.

    >>> oars.less_equal(oars.to_tensor([1, 2, 3]), oars.to_tensor(2)).tolist()
    [True, True, False]
    """
    return _compare(prims.less_equal, x, y)


@op(method=True, inplace=True, also="greater gt")
def greater_than(x: Operand, y: Operand, name: str | None = None) -> Tensor:
    """`x > y`, element by element.

    >>> oars.greater_than(oars.to_tensor([1, 2, 3]), oars.to_tensor(2)).tolist()
    [False, False, True]
    """
    return _compare(prims.less, y, x)


@op(method=True, inplace=True, also="ge")
def greater_equal(x: Operand, y: Operand, name: str | None = None) -> Tensor:
    """`x >= y`, element by element.

    >>> oars.greater_equal(oars.to_tensor([1, 2, 3]), oars.to_tensor(2)).tolist()
    [False, True, True]
    """
    return _compare(prims.less_equal, y, x)
