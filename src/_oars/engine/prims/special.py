"""Special functions of real arguments, computed by SciPy."""

import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from _oars.engine import prims
from _oars.engine.core.primitive import Binary, Kind, Primitive
from _oars.engine.core.tensor import Tensor
from _oars.engine.prims.elementary import analytic, from_scipy
from _oars.engine.prims.families import elementwise, same, widened
from _oars.engine.vector_math import gamma


def _unbounded(name: str, at_minus_infinity: float) -> Callable[[np.ndarray], np.ndarray]:
    """A function of SciPy's, with its limits at the infinities."""

    def reference(x: np.ndarray) -> np.ndarray:
        limit = np.where(x > 0, np.inf, at_minus_infinity)
        return np.where(np.isinf(x), limit, from_scipy(name)(x))

    return reference


def _hurwitz_zeta(s: float, x: np.ndarray) -> np.ndarray:
    """SciPy would sum one term for each unit below zero, so negative `x` is reflected."""
    zeta, negative = from_scipy("zeta"), x < 0
    result = np.array(zeta(s, np.where(negative, x - np.floor(x), x)))
    below = x[negative]
    skipped = zeta(s, np.ceil(below) - below) - zeta(s, 1 - below)
    result[negative] += (-1) ** s * np.where(below == np.floor(below), 0, skipped)
    return np.where(x == np.inf, 0, result)


def _polygamma_array(x: np.ndarray, n: int) -> np.ndarray:
    return (-1) ** (n + 1) * from_scipy("gamma")(n + 1) * _hurwitz_zeta(n + 1, x)


class _InFloat32(Primitive):
    """Its lowering works in float64, and is precise enough for narrower types only."""

    def lowering(self, inputs: Sequence[Any]) -> Callable[..., Any] | None:
        return self.lower if inputs[0].dtype.itemsize <= 4 else None


def _narrow(name: str, reference: Any, gradient: Any, lower: Any) -> Primitive:
    record = {"reference": widened(reference), "gradients": [gradient], "lower": lower}
    return _InFloat32(name, "x", Kind.ELEMENTWISE, rule=same, cost=120, **record)


polygamma: Primitive = Primitive(  # for n from 1 on
    "polygamma",
    "x",
    rule=same,
    reference=widened(_polygamma_array),
    gradients=[lambda g, x, n: g * polygamma(x, n=n + 1)],
)
digamma = _narrow("digamma", from_scipy("psi"), lambda g, x: g * polygamma(x, n=1), gamma.digamma)
log_gamma = _narrow(
    "log_gamma", _unbounded("gammaln", np.inf), lambda g, x: g * digamma(x), gamma.log_gamma
)


def _gamma_density(x: Tensor, y: Tensor) -> Tensor:
    """y^(x - 1) e^-y / gamma(x). Its logarithm's terms nearly cancel, so they are widened."""
    dtype = y.dtype
    x, y = prims.cast(prims.detach(x), dtype.wide), prims.cast(y, dtype.wide)
    log = (x - 1) * prims.log(prims.select((x == 1) | (y == math.inf), 1, y)) - y - log_gamma(x)
    return prims.cast(prims.exp(log), dtype)


def _incomplete_gamma(name: str, gradient: Callable[..., Tensor]) -> Binary:
    def reference(x: np.ndarray, y: np.ndarray) -> Any:
        for what, each in (("x", x), ("y", y)):
            if (each < 0).any():
                raise ValueError(f"{what} must not be negative, got {each[each < 0][0]}")
        return from_scipy(name)(x, y)

    return elementwise(name, "x y", widened(reference), [None, gradient])


gammainc = _incomplete_gamma("gammainc", lambda g, x, y: g * _gamma_density(x, y))
gammaincc = _incomplete_gamma("gammaincc", lambda g, x, y: -g * _gamma_density(x, y))

erfinv: Primitive = analytic(
    "erfinv",
    from_scipy("erfinv"),
    lambda g, out: g * prims.exp(out * out) * (math.sqrt(math.pi) / 2),
)


def _over_argument(out: Tensor, x: Tensor) -> Tensor:
    """`i1(x) / x` or `i1e(x) / x`, which are 1/2 at 0."""
    return prims.select(x == 0, 0.5, out / prims.select(x == 0, 1, x))


i0: Primitive = analytic("i0", _unbounded("i0", np.inf), lambda g, x: g * i1(x))
i1: Primitive = analytic(
    "i1", _unbounded("i1", -np.inf), lambda g, x, out: g * (i0(x) - _over_argument(out, x))
)
i0e: Primitive = analytic(
    "i0e", from_scipy("i0e"), lambda g, x, out: g * (i1e(x) - prims.sign(x) * out)
)
i1e: Primitive = analytic(
    "i1e",
    from_scipy("i1e"),
    lambda g, x, out: g * (i0e(x) - prims.sign(x) * out - _over_argument(out, x)),
)
