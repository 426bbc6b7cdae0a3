import math

import numpy as np

import oars
from _oars.methods import operators
from tests.ops.table import (
    ALL,
    BOOL,
    FLOATS,
    INEXACT,
    INTS,
    NUMBERS,
    REALS,
    OpCase,
    Sample,
    binary,
    same_dtype,
    unary,
)

NONZERO = {"nonzero": True}
WIDE = {"low": -11, "high": 11}
POSITIVE = {"low": 0.5, "high": 3}


def exact_power(x, y):
    def one(base, exponent):
        if exponent < 0:
            return base**-exponent if abs(base) == 1 else 0
        return pow(base, exponent, 2**64)

    pairs = np.broadcast(x, y)
    values = [one(int(a), int(b)) % 2**64 for a, b in pairs]
    return np.array(values, np.uint64).reshape(pairs.shape).astype(x.dtype)


def truncated_quotient(x, y):
    return np.trunc(x / y).astype(x.dtype)


def scalar_samples(draw):
    return [Sample(draw(2, 3, **POSITIVE), y) for y in (2, 3, -1, 0, 0.5, 2.5)]


def without(dtypes, unwanted):
    return tuple(each for each in dtypes if each != unwanted)


CASES = [
    OpCase(oars.add, np.add, ALL, binary(), special=2),
    OpCase(oars.subtract, np.subtract, NUMBERS, binary(), special=2),
    OpCase(oars.multiply, np.multiply, without(ALL, "int8"), binary(), special=2),
    OpCase(
        operators.multiply,
        np.multiply,
        ("int8",),
        binary(),
        order=0,
        special=2,
        name="times",
    ),
    OpCase(oars.divide, np.divide, NUMBERS, binary(y=NONZERO), special=2),
    OpCase(
        lambda x, y: oars.divide(x, y, rounding_mode="trunc"),
        truncated_quotient,
        (*INTS, "float32", "float64"),
        binary(y=NONZERO),
        name="divide_truncating",
    ),
    OpCase(oars.floor_divide, np.floor_divide, REALS, binary(y=NONZERO), special=2),
    OpCase(oars.remainder, np.remainder, REALS, binary(y=NONZERO), special=2),
    OpCase(oars.pow, np.power, INEXACT, binary(x=POSITIVE)),
    OpCase(oars.pow, np.power, FLOATS, binary(x=POSITIVE), order=0, special=2, name="pow_real"),
    OpCase(oars.pow, exact_power, INTS, binary(), order=0, special=2, name="pow_integer"),
    OpCase(oars.pow, np.power, INEXACT, scalar_samples, name="pow_scalar"),
    OpCase(oars.maximum, np.maximum, BOOL + REALS, binary(), special=2),
    OpCase(oars.minimum, np.minimum, BOOL + REALS, binary(), special=2),
    OpCase(oars.neg, np.negative, NUMBERS, unary(), special=1),
    OpCase(oars.abs, np.abs, ALL, unary(), special=1),
    OpCase(oars.square, np.square, ALL, unary(), same_dtype, special=1),
    OpCase(oars.reciprocal, lambda x: 1 / x, NUMBERS, unary(**NONZERO), special=1),
    OpCase(oars.true_divide, np.divide, NUMBERS, binary(y=NONZERO)),
    OpCase(oars.negative, np.negative, NUMBERS, unary()),
    OpCase(oars.positive, np.positive, NUMBERS, unary()),
    OpCase(oars.fmax, np.fmax, BOOL + REALS, binary()),
    OpCase(oars.fmin, np.fmin, BOOL + REALS, binary()),
    OpCase(oars.gcd, np.vectorize(math.gcd, [int]), INTS, binary(WIDE, WIDE), same_dtype, order=0),
    OpCase(oars.lcm, np.vectorize(math.lcm, [int]), INTS, binary(WIDE, WIDE), same_dtype, order=0),
]
