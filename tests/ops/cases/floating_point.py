import numpy as np

import oars
from tests.ops.table import ALL, FLOATS, INTS, NUMBERS, REALS, OpCase, binary, same_dtype, unary

PREDICATES = [
    (oars.isnan, np.isnan, ALL),
    (oars.isfinite, np.isfinite, ALL),
    (oars.isinf, np.isinf, ALL),
    (oars.isposinf, np.isposinf, REALS),
    (oars.isneginf, np.isneginf, REALS),
    (oars.signbit, np.signbit, REALS),
]


def frexp(x):
    mantissa, exponent = np.frexp(x)
    return mantissa, exponent.astype(float)


def next_after(dtype):
    def reference(x, y):
        return np.nextafter(x.astype(dtype), y.astype(dtype))

    return OpCase(oars.nextafter, reference, (dtype,), binary(), order=0, special=2, slack=0)


def sign(x):
    return x / np.where(x == 0, 1, abs(x)) if np.iscomplexobj(x) else np.sign(x)


CASES = [
    *[OpCase(op, f, dtypes, unary(), order=0, special=1) for op, f, dtypes in PREDICATES],
    OpCase(oars.sign, sign, NUMBERS, unary(), special=1),
    OpCase(oars.copysign, np.copysign, FLOATS, binary(), special=2),
    OpCase(
        oars.copysign, np.copysign, INTS, binary(), same_dtype, order=0, name="copysign_integer"
    ),
    OpCase(oars.heaviside, np.heaviside, FLOATS, binary(), special=2),
    OpCase(
        oars.heaviside, np.heaviside, INTS, binary(), same_dtype, order=0, name="heaviside_integer"
    ),
    *map(next_after, ("float16", "float32", "float64")),
    OpCase(oars.frexp, frexp, FLOATS, unary(), special=1),
    OpCase(
        oars.ldexp,
        lambda x, y: x * 2.0**y,
        REALS,
        binary(),
        lambda dtype: "float64" if dtype == "float64" else "float32",
    ),
]
