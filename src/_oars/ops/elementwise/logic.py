"""Logic on truth values and on bits."""

from __future__ import annotations

import functools
import inspect
from collections.abc import Callable
from typing import Any

from _oars.engine import prims
from _oars.engine.core import dtypes
from _oars.engine.core.primitive import Binary
from _oars.engine.core.tensor import Tensor
from _oars.engine.runtime.mutation import in_place
from _oars.engine.runtime.ops import OPS, Op, op
from _oars.ops.arguments import Operand, common_dtype, operands, require
from _oars.ops.elementwise.arithmetic import binary

_BITS = dtypes.INTEGERS | {dtypes.bool}


def _truth(x: Tensor) -> Tensor:
    return prims.cast(x, dtypes.bool)


@op(method=True, inplace=True)
def logical_and(x: Tensor, y: Tensor, name: str | None = None) -> Tensor:
    """Where both `x` and `y` are non-zero.

    >>> oars.logical_and(oars.to_tensor([0, 0, 5]), oars.to_tensor([0, 2, 3])).tolist()
    [False, False, True]
    """
    return prims.bitwise_and(_truth(x), _truth(y))


@op(method=True)
def bitwise_and(
    x: Operand, y: Operand, out: Tensor | None = None, name: str | None = None
) -> Tensor:
    """The bits that are set in both `x` and `y`, which are integers or bools.

    >>> oars.bitwise_and(oars.to_tensor(12), oars.to_tensor(10)).item()
    8
    """
    return prims.bitwise_and(*operands(x, y, _BITS))


@op(method=True, inplace=True)
def logical_or(x: Tensor, y: Tensor, name: str | None = None) -> Tensor:
    """Where `x` or `y` is non-zero.

    >>> oars.logical_or(oars.to_tensor([0, 0, 5]), oars.to_tensor([0, 2, 3])).tolist()
    [False, True, True]
    """
    return prims.bitwise_or(_truth(x), _truth(y))


@op(method=True)
def bitwise_or(
    x: Operand, y: Operand, out: Tensor | None = None, name: str | None = None
) -> Tensor:
    """The bits that are set in `x` or `y`, which are integers or bools.

    >>> oars.bitwise_or(oars.to_tensor(12), oars.to_tensor(10)).item()
    14
    """
    return prims.bitwise_or(*operands(x, y, _BITS))


@op(method=True, inplace=True)
def logical_xor(x: Tensor, y: Tensor, name: str | None = None) -> Tensor:
    """Where just one of `x` and `y` is non-zero.

    >>> oars.logical_xor(oars.to_tensor([0, 0, 5]), oars.to_tensor([0, 2, 3])).tolist()
    [False, True, False]
    """
    return prims.bitwise_xor(_truth(x), _truth(y))


@op(method=True)
def bitwise_xor(
    x: Operand, y: Operand, out: Tensor | None = None, name: str | None = None
) -> Tensor:
    """The bits that are set in just one of `x` and `y`, which are integers or bools.

    >>> oars.bitwise_xor(oars.to_tensor(12), oars.to_tensor(10)).item()
    6
    """
    return prims.bitwise_xor(*operands(x, y, _BITS))


@op(method=True, inplace=True)
def logical_not(x: Tensor, name: str | None = None) -> Tensor:
    """Where `x` is zero.

    >>> oars.logical_not(oars.to_tensor([0, 5])).tolist()
    [True, False]
    """
    return prims.equal(x, prims.constant(0, x.dtype))


@op(method=True, also="bitwise_invert", operators="__invert__")
def bitwise_not(x: Tensor, out: Tensor | None = None, name: str | None = None) -> Tensor:
    """`x`, integers or bools, with every bit flipped.

    >>> oars.bitwise_not(oars.to_tensor([0, 5])).tolist()
    [-1, -6]
    """
    return prims.bitwise_not(require(x, _BITS))


def _shift(primitive: Binary, x: Operand, y: Operand) -> Tensor:
    if isinstance(x, float) or isinstance(y, float):
        raise TypeError("the operands must be integers, got a float")
    return binary(primitive, x, y, dtypes.INTEGERS)


@op(method=True, inplace=True)
def bitwise_left_shift(
    x: Operand,
    y: Operand,
    is_arithmetic: bool = True,
    out: Tensor | None = None,
    name: str | None = None,
) -> Tensor:
    """The integers `x`, shifted left by `y` bits. A negative count shifts every bit out.

    Zeros come in, whatever `is_arithmetic` says.

    >>> oars.bitwise_left_shift(oars.to_tensor([3, -3]), oars.to_tensor(2)).tolist()
    [12, -12]
    """
    return _shift(prims.shift_left, x, y)


@op(method=True, inplace=True)
def bitwise_right_shift(
    x: Operand,
    y: Operand,
    is_arithmetic: bool = True,
    out: Tensor | None = None,
    name: str | None = None,
) -> Tensor:
    """The integers `x`, shifted right by `y` bits.

    With `is_arithmetic`, copies of the sign bit come in, and otherwise zeros.

    >>> oars.bitwise_right_shift(oars.to_tensor([-8], "int8"), 1, False).tolist()
    [124]
    """
    signed = is_arithmetic and common_dtype(x, y) is not dtypes.uint8
    return _shift(prims.shift_right_signed if signed else prims.shift_right, x, y)


def _define_in_place(name: str, function: Callable[..., Tensor]) -> None:
    """Paddle gives these in-place forms no `out`, so `name` directly follows the operands."""
    parameters = inspect.signature(function).parameters
    signature = inspect.Signature(
        [each for key, each in parameters.items() if key != "out"], return_annotation="Tensor"
    )

    @functools.wraps(function)
    def without_out(*args: Any, **kwargs: Any) -> Tensor:
        return function(*args[: len(signature.parameters) - 1], **kwargs)

    without_out.__signature__ = signature  # type: ignore[attr-defined]
    OPS.append(Op(name, in_place(without_out), public=True, method=True))


_define_in_place("bitwise_and_", bitwise_and)
_define_in_place("bitwise_or_", bitwise_or)
_define_in_place("bitwise_xor_", bitwise_xor)
_define_in_place("bitwise_not_", bitwise_not)
_define_in_place("bitwise_invert_", bitwise_not)
