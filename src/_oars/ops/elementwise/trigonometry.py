"""Circular and hyperbolic functions. Angles are in radians; integer input gives float32."""

from __future__ import annotations

import functools
import math

from _oars.engine import prims
from _oars.engine.core import dtypes
from _oars.engine.core.dtypes import FLOATS, REALS
from _oars.engine.core.primitive import Primitive
from _oars.engine.core.tensor import Tensor
from _oars.engine.runtime.ops import op
from _oars.ops.arguments import Operand, as_inexact, as_operand, as_working, common_dtype
from _oars.ops.elementwise.arithmetic import binary
from _oars.ops.elementwise.exponential import inexact_dtype

_SINC_SERIES = [(-1) ** k / math.factorial(2 * k + 1) for k in reversed(range(6))]


def _periodic(primitive: Primitive, x: Tensor) -> Tensor:
    """float32 would move a large integer by whole periods, so integers go through float64."""
    if x.dtype.is_inexact:
        return primitive(x)
    return prims.cast(primitive(prims.cast(x, dtypes.float64)), dtypes.float32)


@op(method=True, inplace=True)
def sin(x: Tensor, name: str | None = None) -> Tensor:
    """The sine of `x`, in radians.

    >>> oars.sin(oars.to_tensor([np.pi / 6], "float64")).round(3).tolist()
    [0.5]
    """
    return _periodic(prims.sin, x)


@op(method=True, inplace=True)
def cos(x: Tensor, name: str | None = None) -> Tensor:
    """The cosine of `x`, in radians.

    >>> oars.cos(oars.to_tensor([np.pi / 3], "float64")).round(3).tolist()
    [0.5]
    """
    return _periodic(prims.cos, x)


@op(method=True, inplace=True)
def tan(x: Tensor, name: str | None = None) -> Tensor:
    """The tangent of `x`, in radians.

    >>> oars.tan(oars.to_tensor([np.pi / 4], "float64")).round(3).tolist()
    [1.0]
    """
    return _periodic(prims.tan, x)


@op(method=True, inplace=True)
def asin(x: Tensor, name: str | None = None) -> Tensor:
    """The inverse sine of `x`, from -pi/2 to pi/2.

    >>> oars.asin(oars.to_tensor([1.0], "float64")).round(3).tolist()
    [1.571]
    """
    return prims.asin(as_inexact(x))


@op(method=True, inplace=True)
def acos(x: Tensor, name: str | None = None) -> Tensor:
    """The inverse cosine of `x`, from 0 to pi.

    >>> oars.acos(oars.to_tensor([-1.0], "float64")).round(3).tolist()
    [3.142]
    """
    return prims.acos(as_inexact(x))


@op(method=True, inplace=True)
def atan(x: Tensor, name: str | None = None) -> Tensor:
    """The inverse tangent of `x`, from -pi/2 to pi/2.

    >>> oars.atan(oars.to_tensor([1.0], "float64")).round(3).tolist()
    [0.785]
    """
    return prims.atan(as_inexact(x))


@op(method=True)
def atan2(x: Operand, y: Operand, name: str | None = None) -> Tensor:
    """The angle of the point with height `x` and abscissa `y`. Integers give float64.

    >>> oars.atan2(oars.to_tensor([0]), oars.to_tensor([-2])).round(3).tolist()
    [3.142]
    """
    if not common_dtype(x, y).is_inexact:
        x, y = as_operand(x, dtypes.float64), as_operand(y, dtypes.float64)
    return binary(prims.atan2, x, y, FLOATS)


@op(method=True, inplace=True)
def hypot(x: Operand, y: Operand, name: str | None = None) -> Tensor:
    """The length of the vector with parts `x` and `y`, even where their squares are out of range.

    >>> oars.hypot(oars.to_tensor([5.0]), oars.to_tensor([12.0])).tolist()
    [13.0]
    """
    return binary(prims.hypot, x, y, REALS, floats=True)


@op(method=True, inplace=True)
def sinh(x: Tensor, name: str | None = None) -> Tensor:
    """The hyperbolic sine of `x`.

    >>> oars.sinh(oars.to_tensor([np.log(2)], "float64")).round(3).tolist()
    [0.75]
    """
    return prims.sinh(as_inexact(x))


@op(method=True, inplace=True)
def cosh(x: Tensor, name: str | None = None) -> Tensor:
    """The hyperbolic cosine of `x`.

    >>> oars.cosh(oars.to_tensor([np.log(2)], "float64")).round(3).tolist()
    [1.25]
    """
    return prims.cosh(as_inexact(x))


@op(method=True, inplace=True)
def tanh(x: Tensor, name: str | None = None) -> Tensor:
    """The hyperbolic tangent of `x`.

    >>> oars.tanh(oars.to_tensor([np.log(2)], "float64")).round(3).tolist()
    [0.6]
    """
    return prims.tanh(as_inexact(x))


@op(method=True, inplace=True)
def asinh(x: Tensor, name: str | None = None) -> Tensor:
    """The inverse hyperbolic sine of `x`.

    >>> oars.asinh(oars.to_tensor([0.75], "float64")).round(3).tolist()
    [0.693]
    """
    return prims.asinh(as_inexact(x))


@op(method=True, inplace=True)
def acosh(x: Tensor, name: str | None = None) -> Tensor:
    """The inverse hyperbolic cosine of `x`.

    >>> oars.acosh(oars.to_tensor([1.25], "float64")).round(3).tolist()
    [0.693]
    """
    return prims.acosh(as_inexact(x))


@op(method=True, inplace=True)
def atanh(x: Tensor, name: str | None = None) -> Tensor:
    """The inverse hyperbolic tangent of `x`.

    >>> oars.atanh(oars.to_tensor([0.6], "float64")).round(3).tolist()
    [0.693]
    """
    return prims.atanh(as_inexact(x))


@op(method=True)
def stanh(
    x: Tensor, scale_a: float = 0.67, scale_b: float = 1.7159, name: str | None = None
) -> Tensor:
    """`tanh` of `scale_a` times `x`, stretched to lie between minus and plus `scale_b`.

    >>> oars.stanh(oars.to_tensor([0.0, 50.0]), 1.0, 3.0).tolist()
    [0.0, 3.0]
    """
    return prims.cast(prims.tanh(as_working(x) * scale_a) * scale_b, inexact_dtype(x))


@op(method=True, inplace=True)
def sinc(x: Tensor, name: str | None = None) -> Tensor:
    """The normalised sinc of `x`: `sin(pi * x) / (pi * x)`, which is 1 at 0.

    >>> oars.sinc(oars.to_tensor([0.0, 2.0])).tolist()
    [1.0, 0.0]
    """
    dtype, x = inexact_dtype(x), as_working(x)
    near = abs(x) < 0.08  # where the quotient's derivatives would cancel
    square = prims.square(prims.select(near, x, 0) * math.pi)
    series = functools.reduce(
        lambda total, term: total * square + term,
        _SINC_SERIES[1:],
        prims.constant(_SINC_SERIES[0], x.dtype),
    )
    # Whole half turns come off before pi enters, so that the zeros are exact.
    x = prims.select(near, 1, x)
    turns = prims.round_even(prims.detach(prims.cast(x, x.dtype.real)))
    sine = prims.sin((x - turns) * math.pi) * (1 - 2 * (turns % 2))
    return prims.cast(prims.select(near, series, sine / math.pi / x), dtype)


@op(method=True)
def deg2rad(x: Tensor, name: str | None = None) -> Tensor:
    """The degrees `x` as radians.

    >>> oars.deg2rad(oars.to_tensor([90.0], "float64")).round(3).tolist()
    [1.571]
    """
    return x * (math.pi / 180)


@op(method=True)
def rad2deg(x: Tensor, name: str | None = None) -> Tensor:
    """The radians `x` as degrees.

    >>> oars.rad2deg(oars.to_tensor([np.pi], "float64")).round(3).tolist()
    [180.0]
    """
    return x * (180 / math.pi)
