import numpy as np

import oars
from tests.ops.cases.exponential import in_floats
from tests.ops.table import FLOATS, NUMBERS, REALS, OpCase, binary, unary

INSIDE = {"low": -0.9, "high": 0.9}
FUNCTIONS = [
    (oars.sin, np.sin, {}),
    (oars.cos, np.cos, {}),
    (oars.tan, np.tan, {"low": -1.3, "high": 1.3}),
    (oars.asin, np.arcsin, INSIDE),
    (oars.acos, np.arccos, INSIDE),
    (oars.sinh, np.sinh, {}),
    (oars.cosh, np.cosh, {}),
    (oars.tanh, np.tanh, INSIDE),
    (oars.atan, np.arctan, {}),
    (oars.asinh, np.arcsinh, {}),
    (oars.acosh, np.arccosh, {"low": 1.1}),
    (oars.atanh, np.arctanh, INSIDE),
]


def near_and_far(draw):
    return unary()(draw) + unary(low=-0.1, high=0.1)(draw)


CASES = [
    *[OpCase(op, in_floats(f), NUMBERS, unary(**limits), special=1) for op, f, limits in FUNCTIONS],
    OpCase(
        oars.atan2,
        in_floats(np.arctan2),
        REALS,
        binary(),
        lambda dtype: dtype if dtype in FLOATS else "float64",
        special=2,
    ),
    OpCase(oars.hypot, in_floats(np.hypot), REALS, binary(), special=2),
    OpCase(oars.stanh, lambda x: 1.7159 * np.tanh(0.67 * x), NUMBERS, unary(**INSIDE)),
    OpCase(oars.sinc, in_floats(np.sinc), NUMBERS, near_and_far),
    OpCase(oars.deg2rad, in_floats(np.deg2rad), REALS, unary(), special=1),
    OpCase(oars.rad2deg, in_floats(np.rad2deg), REALS, unary()),
]
