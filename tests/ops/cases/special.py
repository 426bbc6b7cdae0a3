import math

import numpy as np
import scipy.special

import oars
from tests.ops.cases.exponential import in_floats
from tests.ops.table import (
    FLOATS,
    REALS,
    OpCase,
    Sample,
    binary,
    unary,
)

POSITIVE = {"low": 0.3}


def with_order(*orders, **limits):
    return lambda draw: [Sample(*each.args, n) for n in orders for each in unary(**limits)(draw)]


def polygamma(x, n):
    return scipy.special.polygamma(n, x)


def incomplete_gamma(name):
    """The first argument has no gradient, so the row that checks derivatives fixes it."""
    op, reference = getattr(oars, name), in_floats(getattr(scipy.special, name))
    yield OpCase(op, reference, REALS, binary(POSITIVE, POSITIVE), order=0)
    yield OpCase(
        lambda y: op(2.5, y),
        lambda y: reference(np.array(2.5), y),
        FLOATS,
        unary(**POSITIVE),
        name=f"{name}_in_y",
    )


CASES = [
    OpCase(oars.erf, in_floats(scipy.special.erf), REALS, unary(), special=1),
    OpCase(oars.erfinv, scipy.special.erfinv, FLOATS, unary(low=-0.9, high=0.9), special=1),
    OpCase(oars.lgamma, np.vectorize(math.lgamma, [float]), REALS, unary(**POSITIVE)),
    OpCase(oars.digamma, in_floats(scipy.special.digamma), REALS, unary(**POSITIVE), special=1),
    OpCase(oars.polygamma, polygamma, FLOATS, with_order(1, 0, 2, **POSITIVE)),
    OpCase(
        oars.polygamma,
        polygamma,
        FLOATS,
        with_order(1, 2, low=-2.8, high=-2.2),
        name="polygamma_negative",
    ),
    OpCase(oars.multigammaln, scipy.special.multigammaln, FLOATS, with_order(3, 1, low=1.2)),
    *incomplete_gamma("gammainc"),
    *incomplete_gamma("gammaincc"),
    OpCase(oars.i0, in_floats(np.i0), REALS, unary()),
    OpCase(oars.i1, in_floats(lambda x: scipy.special.iv(1, x)), REALS, unary()),
    OpCase(oars.i0e, in_floats(lambda x: scipy.special.ive(0, x)), REALS, unary()),
    OpCase(oars.i1e, in_floats(lambda x: scipy.special.ive(1, x)), REALS, unary()),
]
