"""The elementary functions that have vector code. Their inputs are floats or complex numbers."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from _oars.engine import prims
from _oars.engine.core.primitive import Binary, Primitive
from _oars.engine.core.tensor import Tensor
from _oars.engine.core.threads import in_parts
from _oars.engine.prims.families import elementwise, widened
from _oars.engine.vector_math import complex as pairs
from _oars.engine.vector_math import exponential, trigonometry


def analytic(
    name: str,
    reference: Callable[..., Any],
    gradient: Callable[..., Tensor],
    lower: Callable[..., Any] | None = None,
    cost: int = 24,
    **more: Any,
) -> Primitive:
    """A function of one argument, whose reference works in double precision."""
    return elementwise(name, "x", widened(reference), [gradient], lower=lower, cost=cost, **more)


def from_scipy(name: str) -> Callable[..., Any]:
    """A function of scipy.special, which is imported on first use."""

    def reference(*arrays: np.ndarray) -> Any:
        import scipy.special

        function = getattr(scipy.special, name)
        if not all(isinstance(each, np.ndarray) for each in arrays):
            return function(*arrays)
        return in_parts(function, arrays, None, 1 << 14)

    return reference


def _sigmoid_array(x: np.ndarray) -> np.ndarray:
    negative = x.real < 0
    small = np.exp(np.where(negative, x, -x))
    return np.where(negative, small, 1) / (1 + small)


def _log1p_array(x: np.ndarray) -> np.ndarray:
    return from_scipy("log1p")(x) if x.dtype.kind == "c" else np.log1p(x)


def _bell(x: Tensor) -> Tensor:
    return prims.conj(exp(-(x * x))) * (2 / math.sqrt(math.pi))


exp: Primitive = analytic(
    "exp", np.exp, lambda g, out: g * prims.conj(out), exponential.exp, lower_complex=pairs.exp
)
expm1: Primitive = analytic(
    "expm1", np.expm1, lambda g, x: g * prims.conj(exp(x)), exponential.expm1
)
expm1.borrows = "x"
log: Primitive = analytic("log", np.log, lambda g, x: g / prims.conj(x), exponential.log)
log1p: Primitive = analytic(
    "log1p", _log1p_array, lambda g, x: g / prims.conj(x + 1), exponential.log1p
)
sqrt: Primitive = analytic(
    "sqrt", np.sqrt, lambda g, out: g * 0.5 / prims.conj(out), lambda b, x: b.call("sqrt", x), 5
)
sin: Primitive = analytic("sin", np.sin, lambda g, x: g * prims.conj(cos(x)), trigonometry.sin)
cos: Primitive = analytic("cos", np.cos, lambda g, x: -g * prims.conj(sin(x)), trigonometry.cos)
tanh: Primitive = analytic(
    "tanh", np.tanh, lambda g, out: g * prims.conj(1 - out * out), exponential.tanh
)
sigmoid: Primitive = analytic(
    "sigmoid", _sigmoid_array, lambda g, out: g * prims.conj(out * (1 - out)), exponential.sigmoid
)
erf: Primitive = analytic("erf", from_scipy("erf"), lambda g, x: g * _bell(x), exponential.erf, 50)
erfc: Primitive = analytic(
    "erfc", from_scipy("erfc"), lambda g, x: -g * _bell(x), exponential.erfc, 40
)


def _over_squared_radius(value: Tensor, x: Tensor, y: Tensor) -> Tensor:
    """`value / (x^2 + y^2)`, scaled so that the squares neither overflow nor vanish; 0 at 0."""
    scale = prims.detach(prims.maximum(abs(x), abs(y)))
    origin = scale == 0
    scale = prims.select(origin, 1, scale)
    x, y = x / scale, y / scale
    return value / scale / prims.select(origin, 1, x * x + y * y) / scale


atan2: Binary = elementwise(
    "atan2",
    "y x",
    widened(np.arctan2),
    [
        lambda g, y, x: g * _over_squared_radius(x, x, y),
        lambda g, y, x: g * _over_squared_radius(-y, x, y),
    ],
    lower=trigonometry.atan2,
    cost=30,
)
