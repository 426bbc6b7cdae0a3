"""Elementwise operators."""

from collections.abc import Callable
from typing import Any

import numpy as np

from _oars import ops
from _oars.engine.core.errors import not_while_tracing
from _oars.engine.core.tensor import Tensor
from _oars.export.operators.table import ignore, is_before, major, operator, row
from _oars.ops.arguments import as_number, as_scalar
from _oars.programs.assertions import Assert

_UNARY = """abs acos acosh angle as_complex as_real asin asinh atan atanh bitwise_not ceil conj cos
    cosh digamma erf erfinv exp expm1 floor gammaln i0 i0e i1 i1e imag lgamma log log10 log1p log2
    logical_not real reciprocal rsqrt sigmoid sign sin sinh sqrt square tan tanh"""
for name in _UNARY.split():
    row(name, getattr(ops, name))
for name in ("isfinite", "isinf", "isnan"):
    row(f"{name}/{name}_v2", getattr(ops, name))
row("trunc", ops.trunc, "input=X")
row("rint/", ops.round)
row("polygamma", ops.polygamma, "x ; n")
row("logit", ops.logit, "x ; eps")
row("stanh", ops.stanh, "x ; scale_a scale_b")
row("cast/cast/transfer_dtype", ops.cast, "x ; dtype=out_dtype")
ignore("cast/cast/transfer_dtype", "in_dtype")
row("assign share_data memcpy memcpy_d2h memcpy_h2d depend nop", ops.clone)
ignore("memcpy memcpy_d2h memcpy_h2d", "dst_place_type")
ignore("depend", "input1 Dep")
row("increment", lambda x, value=1: x + as_scalar(value, x.dtype), "x ; value=step")
row("where", lambda condition, x, y: ops.where(condition, x, y), "condition x y")
row("masked_fill", ops.masked_fill, "x mask value")
row("add_n/sum", ops.add_n, "*inputs=X")
row("lerp", ops.lerp, "x y weight")
row("assert", Assert, "cond *data ; summarize > _")


@operator("round", "x ; decimals paddle_version")
def rounded(x: Tensor, decimals: int = 0, paddle_version: int | None = None) -> Tensor:
    if not (major(paddle_version) == 2 and x.dtype.is_inexact):
        return ops.round(x, decimals)
    whole = ops.trunc(x)  # Paddle 2 took a half away from zero
    return ops.where(ops.abs(x - whole) >= 0.5, whole + ops.sign(x), whole)


@operator("print", "x=In ; message summarize")
def show(x: Tensor, message: str = "", summarize: int = -1) -> Tensor:
    not_while_tracing("it prints a tensor")
    print(message, x.shape, x.flatten()[: None if summarize < 0 else summarize].tolist())
    return x


ignore(
    "print",
    """first_n=-1 print_tensor_name print_tensor_type print_tensor_shape
    print_tensor_layout print_tensor_lod print_phase is_forward""",
)


def _aligned(x: Tensor, y: Tensor, axis: int) -> list[Tensor]:
    """A legacy `axis` says where in the longer operand the shorter one's first axis lies."""
    if axis == -1 or x.ndim == y.ndim or not min(x.ndim, y.ndim):
        return [x, y]
    rank = max(x.ndim, y.ndim)
    left = rank - (axis if axis >= 0 else abs(x.ndim - y.ndim) + axis + 1)
    return [
        each.reshape([*each.dims[:left], *[1] * (left - each.ndim)]) if each.ndim < rank else each
        for each in (x, y)
    ]


def _binary(function: Callable[..., Tensor]) -> Callable[..., Tensor]:
    def call(x: Tensor, y: Tensor, axis: int = -1) -> Tensor:
        return function(*_aligned(x, y, axis))

    call.__name__ = function.__name__
    return call


def divide(x: Tensor, y: Tensor) -> Tensor:
    return ops.divide(x, y, rounding_mode=None if x.dtype.is_inexact else "trunc")


_BINARY = """add/elementwise_add subtract/elementwise_sub/minus
    maximum/elementwise_max minimum/elementwise_min fmax/elementwise_fmax fmin/elementwise_fmin
    equal not_equal less_than less_equal greater_than greater_equal logical_and logical_or
    logical_xor bitwise_and bitwise_or bitwise_xor copysign nextafter gammaincc
    heaviside/elementwise_heaviside"""
for name in _BINARY.split():
    row(name, _binary(getattr(ops, name.partition("/")[0])), "x y ; axis")
row("multiply/elementwise_mul", _binary(Tensor.__mul__), "x y ; axis")
row("divide/elementwise_div", _binary(divide), "x y ; axis")
row("elementwise_pow", _binary(ops.pow), "x y ; axis")
row("trunc_divide/", lambda x, y: ops.divide(x, y, rounding_mode="trunc"), "x y")
row("complex", ops.complex, "real=X imag=Y")
row("atan2", ops.atan2, "x=X1 y=X2")
for name in ("bitwise_left_shift", "bitwise_right_shift"):
    row(name, getattr(ops, name), "x y ; is_arithmetic")


@operator("floor_divide/elementwise_floordiv", "x y ; axis paddle_version")
def floor_divide(x: Tensor, y: Tensor, axis: int = -1, paddle_version: int | None = None) -> Tensor:
    """Despite its name, it rounded towards zero before Paddle 2.6."""
    x, y = _aligned(x, y, axis)
    if is_before(paddle_version, 2_006_000):
        return ops.divide(x, y, rounding_mode="trunc")
    return ops.floor_divide(x, y)


@operator("remainder/elementwise_mod", "x y ; axis paddle_version")
def remainder(x: Tensor, y: Tensor, axis: int = -1, paddle_version: int | None = None) -> Tensor:
    """In Paddle 1 that of integers had the sign of the dividend."""
    x, y = _aligned(x, y, axis)
    if x.dtype.is_integer and major(paddle_version) == 1:
        return ops.remainder(x.abs(), y.abs()) * ops.sign(x)
    return ops.remainder(x, y)


def _like(x: Tensor, number: Any) -> Any:
    """Files hold as floats the numbers that an integer operator takes, and it cuts them to fit."""
    if not x.dtype.is_integer:
        return number
    if isinstance(number, float):
        limits = np.iinfo(x.dtype.numpy)
        return int(min(max(number, limits.min), limits.max))
    return number.astype(x.dtype) if isinstance(number, Tensor) else number


@operator("pow", "x ; $y=FactorTensor|factor")
def power(x: Tensor, y: Any = 1) -> Tensor:
    return ops.pow(x, _like(x, y))


@operator("clip", "x $min $max")
def clip(x: Tensor, min: Any = None, max: Any = None) -> Tensor:
    return ops.clip(x, _like(x, min), _like(x, max))


@operator("scale", "x $factor=ScaleTensor|scale ; bias bias_after_scale")
def scale(x: Tensor, factor: Any = 1, bias: float = 0, bias_after_scale: bool = True) -> Tensor:
    return ops.scale(x, _like(x, factor), _like(x, bias), bias_after_scale)


def _tolerant(function: Callable[..., Tensor]) -> Callable[..., Tensor]:
    def call(x: Tensor, y: Tensor, rtol: Any, atol: Any, equal_nan: bool = False) -> Tensor:
        rtol, atol = (float(n) if isinstance(n, str) else as_number(n) for n in (rtol, atol))
        return function(x, y, rtol, atol, equal_nan)

    call.__name__ = function.__name__
    return call


for name in ("isclose", "allclose"):
    row(name, _tolerant(getattr(ops, name)), "x=Input y=Other $rtol $atol ; equal_nan")
