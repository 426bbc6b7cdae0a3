"""The worst error of each generated maths function, in ULPs, against mpmath.

python benchmarks/accuracy.py [samples per function]
"""

import sys

import mpmath
import numpy as np

from oars.engine import prims
from oars.testing import modes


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


FUNCTIONS = {
    "pow": (prims.power, mpmath.power, powers),
    "exp": (prims.exp, mpmath.exp, up_to(None)),
    "log": (prims.log, mpmath.log, lambda *args: [any_size(*args)]),
    "expm1": (prims.expm1, mpmath.expm1, up_to(None)),
    "log1p": (
        prims.log1p,
        mpmath.log1p,
        lambda *args: [any_size(*args) - (args[0].random(args[1]) < 0.2) * 0.99],
    ),
    "sin": (prims.sin, mpmath.sin, up_to(1e5)),
    "cos": (prims.cos, mpmath.cos, up_to(1e5)),
    "tanh": (prims.tanh, mpmath.tanh, up_to(20)),
    "sigmoid": (prims.sigmoid, mpmath.sigmoid, up_to(None)),
    "erf": (prims.erf, mpmath.erf, up_to(6)),
    "erfc": (prims.erfc, mpmath.erfc, up_to(28)),
    "atan2": (prims.atan2, mpmath.atan2, lambda *args: up_to(9)(*args) + up_to(9)(*args)),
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


if __name__ == "__main__":
    count = int(sys.argv[1]) if len(sys.argv) > 1 else 100_000
    print("| Function | float32 | float64 |\n|---|---|---|")
    for name in FUNCTIONS:
        errors = (f"{worst_error(name, dtype, count):.2f}" for dtype in ("float32", "float64"))
        print(f"| {name} | {' | '.join(errors)} |", flush=True)
