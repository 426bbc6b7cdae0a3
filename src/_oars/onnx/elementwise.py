"""The elementwise primitives. Those that ONNX lacks are formulas over those that it has."""

import functools
import math
import operator
from collections.abc import Callable
from typing import Any

from _oars.engine import prims
from _oars.engine.core import dtypes
from _oars.engine.core.primitive import Spec
from _oars.onnx.division import floor_divide, remainder
from _oars.onnx.emitter import Emitter, working_dtype
from _oars.onnx.reductions import anywhere
from _oars.onnx.shaping import expand
from _oars.onnx.tables import Writer, writes
from _oars.onnx.terms import Term


def formula(*primitives: Any) -> Callable[[Writer], Writer]:
    """For a function of Terms alone. It computes in the working dtype, and rounds once."""

    def add(function: Writer) -> Writer:
        @writes(*primitives)
        def write(e: Emitter, like: Spec, *inputs: Term) -> Term:
            return function(*(x.cast(working_dtype(x.dtype)) for x in inputs)).cast(like.dtype)

        return function

    return add


def log1p(x: Term) -> Term:
    """The quotient makes up for the rounding of `1 + x`."""
    whole = x + 1
    corrected = whole.apply("Log") * (x / (whole - 1))
    return (whole.equals(1) | x.equals(math.inf)).choose(x, corrected)


def logaddexp(x: Term, y: Term) -> Term:
    gap = x.equals(y).choose(0, abs(x - y))  # equal infinities are 0 apart
    return x.at_least(y) + log1p((-gap).apply("Exp"))


def _is_negative(x: Term) -> Term:
    """As -0 is too."""
    return (x < 0) | (1 / x < 0)


def _sign_of(x: Term) -> Term:
    return _is_negative(x).choose(x.like(-1), 1)


def _rounding(name: str, x: Term) -> Term:
    return x.apply(name) if x.dtype.is_inexact else x


_FORMULAS: dict[Any, Callable[..., Term]] = {
    prims.add: operator.add,
    prims.subtract: operator.sub,
    prims.multiply: operator.mul,
    prims.divide: operator.truediv,
    prims.negative: operator.neg,
    prims.absolute: abs,
    prims.floor_divide: floor_divide,
    prims.remainder: remainder,
    prims.maximum: Term.at_least,
    prims.minimum: Term.at_most,
    prims.equal: Term.equals,
    prims.not_equal: lambda x, y: ~x.equals(y),
    prims.less: operator.lt,
    prims.less_equal: operator.le,
    prims.is_finite: lambda x: abs(x) < math.inf,
    prims.square: lambda x: x * x,
    prims.rsqrt: lambda x: 1 / x.apply("Sqrt"),
    prims.sign: lambda x: (x > 0).choose(1, (x < 0).choose(-1, x)),
    prims.relu: lambda x: x.apply("Relu") if x.dtype.is_inexact else x.at_least(0),
    prims.floor: functools.partial(_rounding, "Floor"),
    prims.ceil: functools.partial(_rounding, "Ceil"),
    prims.round_even: functools.partial(_rounding, "Round"),
    prims.truncate: lambda x: (x > 0).choose(_rounding("Floor", x), _rounding("Ceil", x)),
    prims.copysign: lambda x, y: abs(x) * _sign_of(y),
    prims.log1p: log1p,
    prims.log2: lambda x: x.cast(dtypes.float64).apply("Log") / math.log(2),
    prims.log10: lambda x: x.cast(dtypes.float64).apply("Log") / math.log(10),
    prims.logit: lambda x: (x / (1 - x)).apply("Log"),
    prims.logaddexp: logaddexp,
    prims.erfc: lambda x: 1 - x.apply("Erf"),
}
_SAME_NAME = "exp log sqrt sin cos tan asin acos atan sinh cosh tanh asinh acosh atanh sigmoid erf"
for word in _SAME_NAME.split():
    _FORMULAS[getattr(prims, word)] = operator.methodcaller("apply", word.title())
for primitive, function in _FORMULAS.items():
    formula(primitive)(function)


@formula(prims.expm1)
def _expm1(x: Term) -> Term:
    half = (x * 0.5).apply("Tanh")
    return (abs(x) < 0.5).choose(2 * half / (1 - half), x.apply("Exp") - 1)


@formula(prims.hypot)
def _hypot(x: Term, y: Term) -> Term:
    """Scaled, so that the squares neither overflow nor vanish."""
    x, y = abs(x), abs(y)
    long = x.at_least(y)
    ratio = x.equals(y).choose(1, x.at_most(y) / long)
    is_infinite = x.equals(math.inf) | y.equals(math.inf)
    return is_infinite.choose(math.inf, long * (1 + ratio * ratio).apply("Sqrt"))


@formula(prims.atan2)
def _atan2(y: Term, x: Term) -> Term:
    slope = y.equals(0).choose(0, abs(y / x))
    angle = (abs(x).equals(abs(y)) & ~x.equals(0)).choose(1, slope).apply("Atan")
    return x.is_nan().choose(x, _is_negative(x).choose(math.pi - angle, angle) * _sign_of(y))


@formula(prims.clip)
def clip(x: Term, low: Term, high: Term) -> Term:
    if x.dtype is dtypes.float32 and not (low.ndim or high.ndim):
        return x.e.op("Clip", x, low, high)
    return x.at_least(low).at_most(high)


@formula(prims.power)
def _power(x: Term, y: Term) -> Term:
    """Integers by squaring, since ONNX Runtime's Pow takes them through float64."""
    if x.dtype.is_inexact:
        return x.e.op("Pow", x, y)

    def step(result: Term, base: Term, left: Term) -> list[Term]:
        half = left / 2
        return [
            anywhere(half > 0),
            (half * 2 < left).choose(result * base, result),
            base * base,
            half,
        ]

    start = [expand(x.like(1), (x + y).dims), x, (y < 0).choose(remainder(y, y.like(2)), y)]
    result = x.e.loop(x.e.number(True), start, step)[0]
    return ((y < 0) & ~abs(x).equals(1)).choose(0, result)


def _bitwise(name: str, e: Emitter, like: Spec, *inputs: Term) -> Term:
    return e.op(name if like.dtype is dtypes.bool else f"Bitwise{name}", *inputs)


for word in ("and", "or", "xor", "not"):
    writes(getattr(prims, f"bitwise_{word}"))(functools.partial(_bitwise, word.title()))


def shifted_bits(x: Term, count: Term, direction: str) -> Term:
    """With zeros coming in. BitShift takes only unsigned types, and counts within their width."""
    width = 8 * x.dtype.itemsize
    bits, count = x.cast(dtypes.int64), count.cast(dtypes.int64)
    bits = bits if width == 64 else remainder(bits, bits.like(1 << width))
    fits = (count > -1) & (count < width)
    inputs = bits.cast(dtypes.uint64), fits.choose(count, 0).cast(dtypes.uint64)
    moved = x.e.op("BitShift", *inputs, direction=direction).cast(dtypes.int64)
    return fits.choose(moved, 0).cast(x.dtype)


writes(prims.shift_left)(lambda e, like, x, y: shifted_bits(x, y, "LEFT"))
writes(prims.shift_right)(lambda e, like, x, y: shifted_bits(x, y, "RIGHT"))


@formula(prims.shift_right_signed)
def _shift_right_signed(x: Term, y: Term) -> Term:
    moved = shifted_bits((x < 0).choose(-1 - x, x), y, "RIGHT")
    return (x < 0).choose(-1 - moved, moved)


@writes(prims.assertion)
def _assertion(e: Emitter, like: Spec, valid: Term, *data: Term, shown: int) -> Term:
    e.check(~anywhere(~valid.cast(dtypes.bool)), "assertion")
    return valid


@writes(prims.below)
def _below(e: Emitter, like: Spec, limit: Term, x: Term) -> Term:
    """Gather would count a negative index from the end, and fails on this one."""
    return (x < 0).choose(limit, x)


writes(prims.copy, prims.detach, prims.graft, prims.ensure)(lambda e, like, x, *others, **params: x)
writes(prims.where)(lambda e, like, condition, x, y: condition.choose(x, y))
writes(prims.convert)(lambda e, like, x, dtype: x.cast(dtype))
writes(prims.unknown_number)(lambda e, like, value, dtype: e.number(value, dtype))
