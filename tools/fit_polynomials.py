"""Fits the polynomials of _oars.engine.vector_math, and rewrites its coefficients.py.

Each is a Chebyshev fit, which comes within a small factor of the minimax error. A function's
leading terms are left out of the fit, so that the code can add them exactly.
"""

from pathlib import Path

import mpmath as mp

mp.mp.dps = 80
TARGET = Path(__file__).parents[1] / "src/_oars/engine/vector_math/coefficients.py"
HALF_LN2 = mp.log(2) / 2 * 1.001
LOG_RANGE = [0, ((mp.sqrt(2) - 1) / (mp.sqrt(2) + 1)) ** 2 * 1.001]
QUARTER_TURN = [0, (mp.pi / 4 * 1.01) ** 2]


def series(term):
    """A power series from its k-th coefficient, free of the cancellation in a closed form."""
    coefficients = [term(k) for k in range(90)]
    return lambda z: mp.fsum(c * z**k for k, c in enumerate(coefficients))


def scaled_erfc(u):
    t = (u + 1) / 2
    x = 3 / t - 3
    return mp.erfc(x) * mp.exp(x * x) / t


# name: (what it approximates, the function, the interval, terms for float32 and for float64)
FITS = {
    "EXP": (
        "(exp(r) - 1 - r) / r^2",
        series(lambda k: 1 / mp.factorial(k + 2)),
        [-HALF_LN2, HALF_LN2],
        (6, 11),
    ),
    "LOG": (
        "(2 atanh(s) - 2 s) / s^3, in s^2",
        series(lambda k: mp.mpf(2) / (2 * k + 3)),
        LOG_RANGE,
        (3, 7),
    ),
    "SIN": (
        "(sin(r) - r) / r^3, in r^2",
        series(lambda k: -((-1) ** k) / mp.factorial(2 * k + 3)),
        QUARTER_TURN,
        (4, 7),
    ),
    "COS": (
        "(cos(r) - 1 + r^2 / 2) / r^4, in r^2",
        series(lambda k: (-1) ** k / mp.factorial(2 * k + 4)),
        QUARTER_TURN,
        (3, 6),
    ),
    "ATAN": (
        "(atan(t) - t) / t^3, in t^2",
        series(lambda k: -(mp.mpf(-1) ** k) / (2 * k + 3)),
        [0, mp.tan(mp.pi / 8) ** 2 * 1.001],
        (5, 11),
    ),
    "ERF": (
        "erf(x) / x - 1, in x^2",
        series(lambda k: 2 / mp.sqrt(mp.pi) * (-1) ** k / mp.factorial(k) / (2 * k + 1) - (k == 0)),
        [0, 1],
        (7, 13),
    ),
    "ERFC": (
        "erfc(x) exp(x^2) / t, in 2 t - 1, where t = 3 / (3 + x)",
        scaled_erfc,
        [mp.mpf(6) / 31 - 1, 1],
        (10, 23),
    ),
    "POW_LOG": (
        "float32: 2 atanh(s) / (s ln 2); float64: (2 atanh(s) - 2 s - 2 s^3 / 3) / s^5; in s^2",
        (
            series(lambda k: 2 / mp.log(2) / (2 * k + 1)),
            series(lambda k: mp.mpf(2) / (2 * k + 5)),
        ),
        LOG_RANGE,
        (5, 8),
    ),
    "POW_EXP2": (
        "(2^r - 1) / r",
        series(lambda k: mp.log(2) ** (k + 1) / mp.factorial(k + 1)),
        [-0.5, 0.5],
        (6,),
    ),
}


def render():
    lines = [
        '"""Written by tools/fit_polynomials.py. Highest power first, keyed by bytes per float."""'
    ]
    for name, (meaning, function, interval, counts) in FITS.items():
        functions = function if isinstance(function, tuple) else (function, function)
        lines += ["", f"# {meaning}", f"{name} = {{"]
        for itemsize, each, count in zip((4, 8), functions, counts):
            fitted, error = mp.chebyfit(each, interval, count, error=True)
            lines.append(f"    {itemsize}: (  # error {mp.nstr(error, 2)}")
            lines += [f"        {float(coefficient)!r}," for coefficient in fitted]
            lines.append("    ),")
        lines.append("}")
    return "\n".join(lines) + "\n"


if __name__ == "__main__":
    TARGET.write_text(render())
