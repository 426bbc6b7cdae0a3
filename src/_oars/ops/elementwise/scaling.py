"""Sums of multiples: scaling, interpolating and adding up tensors."""

from __future__ import annotations

import functools
import math
from collections.abc import Callable, Sequence
from typing import Any

from _oars.engine import prims
from _oars.engine.core import dtypes
from _oars.engine.core.context import switched
from _oars.engine.core.dim import surely
from _oars.engine.core.shapes import differ
from _oars.engine.core.tensor import Tensor
from _oars.engine.runtime.mutation import assign_to
from _oars.engine.runtime.ops import op, register
from _oars.ops.arguments import (
    as_inexact,
    as_number,
    as_operand,
    as_scalar,
    as_working,
    operands,
    require,
    tensor_list,
    without_gradient,
)
from _oars.ops.elementwise.exponential import inexact_dtype
from _oars.ops.reductions.softmax import softmax
from _oars.ops.shaping.concat import of_one_dtype
from _oars.utils.docstrings import arguments_of

_ACTIVATIONS: dict[str, Callable[[Tensor], Tensor]] = {
    "relu": lambda x: prims.select(x <= 0, 0, x),
    "sigmoid": lambda x: prims.sigmoid(as_inexact(x)),
    "softmax": lambda x: softmax(as_inexact(x), -1),
    "tanh": lambda x: prims.tanh(as_inexact(x)),
}


def _is_whole(value: Any) -> bool:
    if isinstance(value, Tensor):
        return not value.dtype.is_inexact
    number = as_number(value)
    return not isinstance(number, float) or (number.is_integer() and abs(number) < 2**63)


def _check_coefficients(x: Tensor, **coefficients: Any) -> None:
    for what, each in coefficients.items():
        is_complex = (
            each.dtype.is_complex if isinstance(each, Tensor) else isinstance(each, complex)
        )
        if is_complex and not x.dtype.is_complex:
            raise TypeError(f"{what} is complex, but the result has dtype {x.dtype.label}")


def _affine(x: Tensor, factor: Any, bias: Any, bias_last: bool) -> Tensor:
    """In the dtype of `x`. For integers it is exact if it can be, and else truncated last."""
    if require(x, dtypes.ALL).dtype.is_inexact:
        dtype = dtypes.float32 if x.dtype.is_half else x.dtype
    else:
        dtype = dtypes.int64 if _is_whole(factor) and _is_whole(bias) else dtypes.float64
    value, factor = prims.cast(x, dtype), as_scalar(factor, dtype, "scale")
    if not isinstance(bias, Tensor) and bias == 0:
        return prims.cast(value * factor, x.dtype)
    bias = as_scalar(bias, dtype, "bias")
    return prims.cast(value * factor + bias if bias_last else (value + bias) * factor, x.dtype)


@op(method=True, inplace=True)
def scale(
    x: Tensor,
    scale: float | Tensor = 1.0,
    bias: float | Tensor = 0.0,
    bias_after_scale: bool = True,
    act: str | None = None,
    name: str | None = None,
) -> Tensor:
    """`x` times `scale`, plus `bias`, in the dtype of `x`.

    Args:
        bias_after_scale: False adds the bias first.
        act: A function to apply last: "relu", "sigmoid", "softmax" or "tanh".

    >>> oars.scale(oars.to_tensor([1, 2]), 10, 3).tolist()
    [13, 23]
    """
    if act is not None and act not in _ACTIVATIONS:
        raise ValueError(f"act must be None or one of {', '.join(_ACTIVATIONS)}, got {act!r}")
    _check_coefficients(x, scale=scale, bias=bias)
    result = _affine(x, without_gradient(scale), without_gradient(bias), bias_after_scale)
    return result if act is None else _ACTIVATIONS[act](result)


@arguments_of()
@register(method=True)
def increment(x: Tensor, value: float = 1.0, name: str | None = None) -> Tensor:
    """Add `value` to `x`, a one-element tensor, in place.

    >>> oars.increment(oars.to_tensor([7]), 2).tolist()
    [9]
    """
    if not isinstance(x, Tensor) or math.prod(x.dims) != 1:
        found = f"shape {list(x.dims)}" if isinstance(x, Tensor) else type(x).__name__
        raise ValueError(f"increment: x must be a Tensor of one element, got {found}")
    total = scale(x, bias=value)
    with switched(grad_enabled=False):  # adding a constant leaves the history true
        return assign_to(x, total)


@op(method=True, inplace=True)
def lerp(x: Tensor, y: Tensor, weight: float | Tensor, name: str | None = None) -> Tensor:
    """The point a fraction `weight` of the way from `x` to `y`. Both ends are exact.

    >>> oars.lerp(oars.to_tensor([10.0]), oars.to_tensor([20.0]), 0.25).tolist()
    [12.5]
    """
    x, y = operands(x, y)
    _check_coefficients(x, weight=weight)
    dtype, x, y = inexact_dtype(x), as_working(x), as_working(y)
    weight = as_operand(without_gradient(weight), x.dtype)
    spans = prims.is_finite(y - x)
    span, early = prims.select(spans, y - x, 0), abs(weight) < 0.5
    from_nearer_end = prims.select(early, x, y) + prims.select(early, weight, weight - 1) * span
    return prims.cast(prims.select(spans, from_nearer_end, x * (1 - weight) + y * weight), dtype)


def _total(*terms: Tensor) -> Tensor:
    dtype = terms[0].dtype
    working = [as_working(each) if dtype.is_half else each for each in terms]
    return prims.cast(functools.reduce(prims.add, working), dtype)


@op(method=True)
def add_n(inputs: Tensor | Sequence[Tensor], name: str | None = None) -> Tensor:
    """The sum of `inputs`, a list of tensors of one shape. Empty ones are left out.

    >>> oars.add_n([oars.to_tensor([1, 2])] * 3).tolist()
    [3, 6]
    """
    terms = of_one_dtype([inputs] if isinstance(inputs, Tensor) else tensor_list(inputs, "inputs"))
    terms = [each for each in terms if not surely(each.array.size == 0)] or terms
    if any(differ(each.dims or (1,), terms[0].dims or (1,)) for each in terms):
        raise ValueError(f"the shapes must be equal, got {[list(each.dims) for each in terms]}")
    return _total(*terms) if len(terms) > 1 else prims.copy(terms[0])
