"""The elementary functions whose vector code is derived from that of exp, log, sin and atan2."""

import math

import numpy as np

from _oars.engine import prims
from _oars.engine.core.primitive import Binary, Primitive
from _oars.engine.core.tensor import Tensor
from _oars.engine.prims.complex_parts import conj
from _oars.engine.prims.elementary import analytic, from_scipy
from _oars.engine.prims.families import elementwise, same, widened
from _oars.engine.vector_math import complex as pairs
from _oars.engine.vector_math import derived as lowered


def _one_minus_square(x: Tensor) -> Tensor:
    return (1 - x) * (1 + x)


def _asinh_gradient(g: Tensor, x: Tensor) -> Tensor:
    if x.dtype.is_complex:
        return g / conj(prims.sqrt(x * x + 1))
    return g / hypot(x, prims.constant(1, x.dtype))


tan: Primitive = analytic("tan", np.tan, lambda g, out: g * conj(1 + out * out), lowered.tan, 30)
tan.borrows = "out"
asin: Primitive = analytic(
    "asin", np.arcsin, lambda g, x: g * conj(rsqrt(_one_minus_square(x))), lowered.asin, 40
)
acos: Primitive = analytic(
    "acos", np.arccos, lambda g, x: -g * conj(rsqrt(_one_minus_square(x))), lowered.acos, 40
)
atan: Primitive = analytic("atan", np.arctan, lambda g, x: g / conj(1 + x * x), lowered.atan, 30)
sinh: Primitive = analytic("sinh", np.sinh, lambda g, x: g * conj(cosh(x)), lowered.sinh, 32)
cosh: Primitive = analytic("cosh", np.cosh, lambda g, x: g * conj(sinh(x)), lowered.cosh, 32)
asinh: Primitive = analytic("asinh", np.arcsinh, _asinh_gradient, lowered.asinh, 45)
acosh: Primitive = analytic(
    "acosh", np.arccosh, lambda g, x: g * conj(rsqrt(x - 1) * rsqrt(x + 1)), lowered.acosh, 40
)
atanh: Primitive = analytic(
    "atanh", np.arctanh, lambda g, x: g / conj(_one_minus_square(x)), lowered.atanh, 40
)
log2: Primitive = analytic("log2", np.log2, lambda g, x: g / conj(x) / math.log(2), lowered.log2)
log10: Primitive = analytic(
    "log10", np.log10, lambda g, x: g / conj(x) / math.log(10), lowered.log10, 50
)
logit: Primitive = analytic(
    "logit", from_scipy("logit"), lambda g, x: g / (x * (1 - x)), lowered.logit, 40
)
rsqrt: Primitive = analytic(
    "rsqrt",
    lambda x: 1 / np.sqrt(x),
    lambda g, out: g * conj(-0.5 * out * out * out),
    lambda b, x: 1.0 / b.call("sqrt", x),
    9,
)


def _leg_gradient(g: Tensor, leg: Tensor, out: Tensor) -> Tensor:
    return g * (leg / prims.select(out == 0, 1, out))


hypot: Binary = elementwise(
    "hypot",
    "x y",
    widened(np.hypot),
    [lambda g, x, out: _leg_gradient(g, x, out), lambda g, y, out: _leg_gradient(g, y, out)],
    lower=lambda b, x, y: pairs.absolute(b, pairs.Pair(x, y)),
    cost=12,
)


def _gap(x: Tensor, y: Tensor) -> Tensor:
    """`x - y`, taking equal infinities to be 0 apart."""
    return prims.select((x == y) & ~prims.is_finite(x), 0, x - y)


logaddexp: Binary = elementwise(
    "logaddexp",
    "x y",
    widened(np.logaddexp),
    [lambda g, x, y: g * prims.sigmoid(_gap(x, y)), lambda g, x, y: g * prims.sigmoid(_gap(y, x))],
    lower=lowered.logaddexp,
    cost=55,
)


def _running_logsumexp_gradient(g: Tensor, x: Tensor, out: Tensor, axis: int) -> Tensor:
    """The sum over j >= i of g[j] exp(x[i] - out[j]), from factors that are all at most 1."""
    backwards = prims.reverse(out, axis)
    decay = prims.exp(_gap(backwards, prims.shifted(backwards, axis, 1, fill=math.inf)))
    later = prims.reverse(prims.recurrence(decay, prims.reverse(g, axis), axis), axis)
    return later * prims.exp(_gap(x, out))


cumulative_logsumexp = Primitive(
    "cumulative_logsumexp",
    "x",
    rule=same,
    reference=widened(np.logaddexp.accumulate),
    gradients=[_running_logsumexp_gradient],
)
