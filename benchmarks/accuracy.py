"""The worst error of each generated maths function, in ULPs, over its whole range.

python benchmarks/accuracy.py [samples per function] [step of the sweep through all float32 values]
"""

import sys

import mpmath
import numpy as np

import oars
from _oars.engine import prims
from _oars.testing import modes


def any_size(rng, count, limits):
    """Log-uniform over every positive float, and half of them near 1."""
    exponents = rng.uniform(np.log2(float(limits.smallest_subnormal)), limits.maxexp - 0.01, count)
    return np.where(rng.random(count) < 0.5, np.exp2(exponents), rng.uniform(0.5, 2, count))


def up_to(bound):
    """Half uniform, and half log-uniform, so that small arguments are covered too."""

    def draw(rng, count, limits):
        top = bound or np.log(float(limits.max)) * 1.1
        scale = np.where(rng.random(count) < 0.5, 1, np.exp2(rng.uniform(-30, 0, count)))
        return [rng.uniform(-top, top, count) * scale]

    return draw


def powers(rng, count, limits):
    """Exponents that take the result over its whole range, where errors in log x count most."""
    x = any_size(rng, count, limits).astype(limits.dtype)
    return [x, rng.uniform(-1.1, 1, count) * limits.maxexp / np.log2(x.astype(float) + (x == 1))]


def anywhere(bound):
    """A third over every float of either sign, and the rest where the function is of interest."""

    def draw(rng, count, limits):
        wide = any_size(rng, count, limits) * rng.choice([-1, 1], count)
        return [np.where(rng.random(count) < 1 / 3, wide, up_to(bound)(rng, count, limits)[0])]

    return draw


def between(low, high):
    """Crowding towards each end, and towards 0 if that lies within."""

    def draw(rng, count, limits):
        gap = np.exp2(rng.uniform(-limits.nmant, 0, count)) * (min(high, 2) - low)
        wide = np.clip(any_size(rng, count, limits) * rng.choice([-1, 1], count), low, high)
        picks = [low + gap, min(high, 2) - gap, rng.uniform(low, min(high, 2), count), wide]
        return [np.choose(rng.integers(0, 4, count), picks)]

    return draw


def pairs(draw):
    return lambda *args: draw(*args) + draw(*args)


def bounded(exact):
    """Beyond this, the result is its limit in any float, and mpmath is slow to say so."""
    return lambda x: exact(max(min(x, 1e4), -1e4))


INF = np.inf
FUNCTIONS = {
    "pow": (prims.power, mpmath.power, powers),
    "exp": (prims.exp, bounded(mpmath.exp), anywhere(None)),
    "expm1": (prims.expm1, bounded(mpmath.expm1), anywhere(None)),
    "log": (prims.log, mpmath.log, between(0, INF)),
    "log1p": (prims.log1p, mpmath.log1p, between(-1, INF)),
    "log2": (oars.log2, lambda x: mpmath.log(x, 2), between(0, INF)),
    "log10": (oars.log10, mpmath.log10, between(0, INF)),
    "sqrt": (oars.sqrt, mpmath.sqrt, between(0, INF)),
    "rsqrt": (oars.rsqrt, lambda x: 1 / mpmath.sqrt(x) if x else mpmath.inf, between(0, INF)),
    "sin": (prims.sin, mpmath.sin, anywhere(1e5)),
    "cos": (prims.cos, mpmath.cos, anywhere(1e5)),
    "tan": (oars.tan, mpmath.tan, anywhere(1e5)),
    "asin": (oars.asin, mpmath.asin, between(-1, 1)),
    "acos": (oars.acos, mpmath.acos, between(-1, 1)),
    "atan": (oars.atan, mpmath.atan, anywhere(9)),
    "atan2": (prims.atan2, mpmath.atan2, pairs(anywhere(9))),
    "sinh": (oars.sinh, bounded(mpmath.sinh), anywhere(None)),
    "cosh": (oars.cosh, bounded(mpmath.cosh), anywhere(None)),
    "tanh": (prims.tanh, bounded(mpmath.tanh), anywhere(20)),
    "asinh": (oars.asinh, mpmath.asinh, anywhere(9)),
    "acosh": (oars.acosh, mpmath.acosh, between(1, INF)),
    "atanh": (oars.atanh, mpmath.atanh, between(-1, 1)),
    "sigmoid": (prims.sigmoid, bounded(mpmath.sigmoid), anywhere(None)),
    "logit": (oars.logit, lambda x: mpmath.log(x) - mpmath.log1p(-x), between(0, 1)),
    "erf": (prims.erf, bounded(mpmath.erf), anywhere(6)),
    "erfc": (prims.erfc, bounded(mpmath.erfc), anywhere(28)),
}


def worst_error(name, dtype, count):
    primitive, exact, draw = FUNCTIONS[name]
    limits, worst = np.finfo(dtype), 0.0
    arrays = [each.astype(dtype) for each in draw(np.random.default_rng(0), count, limits)]
    (results,) = modes.compiled(primitive, arrays)
    with mpmath.workprec(120), np.errstate(over="ignore"):
        for got, *arguments in zip(results.tolist(), *(each.tolist() for each in arrays)):
            want = exact(*map(mpmath.mpf, arguments))
            nearest = limits.dtype.type(float(want))
            if got != nearest or np.isfinite(nearest):
                error = float(abs(got - want) / float(np.spacing(min(abs(nearest), limits.max))))
                worst = max(worst, error) if np.isfinite(error) else np.inf
    return worst


def worst_in_sweep(name, step):
    """Over every `step`th float32 bit pattern, against NumPy's or SciPy's float64."""
    function, worst, chunk = FUNCTIONS[name][0], 0.0, step << 20
    for start in range(0, 1 << 32, chunk):
        bits = np.arange(start, min(start + chunk, 1 << 32), step).astype(np.uint32)
        with np.errstate(all="ignore"):
            (got,) = modes.compiled(function, [x := bits.view(np.float32)])
            (want,) = modes.eagerly(function, [x.astype(np.float64)])
            nearest = want.astype(np.float32)
            errors = abs(got - want) / np.spacing(np.minimum(abs(nearest), np.float32(3.4e38)))
        is_exact = np.where(np.isnan(want), np.isnan(got), np.isinf(nearest) & (got == nearest))
        worst = max(worst, np.nan_to_num(errors[~is_exact], nan=INF).max(initial=0))
    return worst


def main(count=20_000, step=61):
    print("| Function | float32 | float64 |\n|---|--:|--:|")
    for name in FUNCTIONS:
        single, double = (worst_error(name, dtype, count) for dtype in ("float32", "float64"))
        single = single if name in ("pow", "atan2") else max(single, worst_in_sweep(name, step))
        print(f"| {name} | {single:.2f} | {double:.2f} |", flush=True)


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
