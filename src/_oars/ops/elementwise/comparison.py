"""Comparisons. Complex numbers are ordered by real part, then imaginary."""

from __future__ import annotations

from typing import Any

from _oars.engine import prims
from _oars.engine.core import dtypes
from _oars.engine.core.primitive import Primitive
from _oars.engine.core.shapes import differ
from _oars.engine.core.tensor import Tensor
from _oars.engine.runtime.ops import op
from _oars.ops.arguments import Operand, as_operand, as_scalar, common_dtype, operands, would_lose
from _oars.utils.docstrings import arguments_of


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
    """Where `x` equals `y`. Either may be a number, and they broadcast.

    >>> oars.equal(oars.to_tensor([1, 2, 3]), oars.to_tensor(2)).tolist()
    [False, True, False]
    """
    return _compare(prims.equal, x, y)


@op(method=True, inplace=True, also="ne")
def not_equal(x: Operand, y: Operand, name: str | None = None) -> Tensor:
    """Where `x` differs from `y`. NaN differs from itself.

    >>> oars.not_equal(oars.to_tensor([1, 2, 3]), oars.to_tensor(2)).tolist()
    [True, False, True]
    """
    return _compare(prims.not_equal, x, y)


@op(method=True, inplace=True, also="less lt")
def less_than(x: Operand, y: Operand, name: str | None = None) -> Tensor:
    """Where `x` is less than `y`.

    >>> oars.less_than(oars.to_tensor([1, 2, 3]), oars.to_tensor(2)).tolist()
    [True, False, False]
    """
    return _compare(prims.less, x, y)


@op(method=True, inplace=True, also="le")
def less_equal(x: Operand, y: Operand, name: str | None = None) -> Tensor:
    """Where `x` is at most `y`.

    >>> oars.less_equal(oars.to_tensor([1, 2, 3]), oars.to_tensor(2)).tolist()
    [True, True, False]
    """
    return _compare(prims.less_equal, x, y)


@op(method=True, inplace=True, also="greater gt")
def greater_than(x: Operand, y: Operand, name: str | None = None) -> Tensor:
    """Where `x` is greater than `y`.

    >>> oars.greater_than(oars.to_tensor([1, 2, 3]), oars.to_tensor(2)).tolist()
    [False, False, True]
    """
    return _compare(prims.less, y, x)


@op(method=True, inplace=True, also="ge")
def greater_equal(x: Operand, y: Operand, name: str | None = None) -> Tensor:
    """Where `x` is at least `y`.

    >>> oars.greater_equal(oars.to_tensor([1, 2, 3]), oars.to_tensor(2)).tolist()
    [False, True, True]
    """
    return _compare(prims.less_equal, y, x)


@op(method=True)
def equal_all(x: Tensor, y: Tensor, name: str | None = None) -> Tensor:
    """Whether `x` and `y` have one shape and equal elements, as a zero-dim tensor.

    >>> oars.equal_all(oars.to_tensor([1, 2]), oars.to_tensor([[1, 2]])).tolist()
    False
    """
    return prims.constant(False, dtypes.bool) if differ(x.dims, y.dims) else equal(x, y).all()


def _distance(x: Tensor, y: Tensor) -> Tensor:
    """In float64. Integers are subtracted first, so that large neighbours stay apart."""
    if x.dtype.is_inexact:
        return abs(prims.cast(x, x.dtype.wide) - prims.cast(y, y.dtype.wide))
    x, y = prims.cast(x, dtypes.int64), prims.cast(y, dtypes.int64)
    wrapped = prims.cast(prims.maximum(x, y) - prims.minimum(x, y), dtypes.float64)
    return prims.select(wrapped < 0, wrapped + 2.0**64, wrapped)


@op(method=True)
def isclose(
    x: Tensor,
    y: Tensor,
    rtol: float | Tensor = 1e-05,
    atol: float | Tensor = 1e-08,
    equal_nan: bool = False,
    name: str | None = None,
) -> Tensor:
    """Where `abs(x - y) <= atol + rtol * abs(y)`. An infinity is close only to itself.

    Args:
        x, y: Tensors of one shape.
        rtol, atol: The relative and the absolute tolerance.
        equal_nan: Whether NaN is close to NaN.

    >>> oars.isclose(oars.to_tensor([100.0, 1.0]), oars.to_tensor([101.0, 2.0]), rtol=0.1).tolist()
    [True, False]
    """
    if differ(x.dims, y.dims):
        raise RuntimeError(f"the shapes must be equal, got {list(x.dims)} and {list(y.dims)}")
    x, y = operands(prims.detach(x), prims.detach(y))
    size = abs(prims.cast(y, dtypes.complex128 if y.dtype.is_complex else dtypes.float64))
    allowed = as_scalar(atol, size.dtype, "atol") + as_scalar(rtol, size.dtype, "rtol") * size
    distance = _distance(x, y)
    close = (x == y) | (prims.is_finite(distance) & (distance <= allowed))
    return close | ((x != x) & (y != y)) if equal_nan else close


@arguments_of(isclose)
@op(method=True)
def allclose(
    x: Tensor,
    y: Tensor,
    rtol: float | Tensor = 1e-05,
    atol: float | Tensor = 1e-08,
    equal_nan: bool = False,
    name: str | None = None,
) -> Tensor:
    """Whether `isclose` holds everywhere, as a zero-dim tensor.

    >>> oars.allclose(oars.to_tensor([100.0]), oars.to_tensor([101.0]), rtol=0.1).tolist()
    True
    """
    return isclose(x, y, rtol, atol, equal_nan).all()
