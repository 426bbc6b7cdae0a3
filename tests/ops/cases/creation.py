import numpy as np

import oars
from tests.ops.table import ALL, REALS, OpCase, Sample, same_dtype, unary


def making(op, reference, dtypes, *calls):
    """An op that takes the dtype under test as a keyword."""

    def samples(draw):
        return [Sample(*args, dtype=draw.dtype) for args in calls]

    return OpCase(op, lambda *args, dtype: reference(*args), dtypes, samples, same_dtype, order=0)


SHAPES = ([2, 3],), ([],), ([0, 2],), ([np.array(2), 3],)

CASES = [
    making(oars.zeros, np.zeros, ALL, *SHAPES),
    making(oars.empty, np.zeros, ALL, *SHAPES),
    making(oars.ones, np.ones, ALL, *SHAPES),
    making(oars.full, np.full, ALL, ([2, 3], 7), ([], np.array(2.0))),
    making(
        oars.arange, np.arange, REALS, (5,), (9, 2, -3), (1.0, 7.0, 2.0), (3, 1), (np.array(4),)
    ),
    making(
        oars.linspace, np.linspace, REALS, (0, 10, 4), (3, 1, 1), (0, 1, 0), (0, 1, np.array(3))
    ),
    OpCase(
        oars.tensor.fill_constant,
        lambda shape, dtype, value: np.full(shape, value),
        ALL,
        lambda draw: [Sample([2, 3], draw.dtype, 7)],
        same_dtype,
        order=0,
    ),
    making(oars.eye, np.eye, ALL, (3,), (2, 4), (0,)),
    OpCase(oars.zeros_like, np.zeros_like, ALL, unary(), order=0),
    OpCase(oars.empty_like, np.zeros_like, ALL, unary(), order=0),
    OpCase(oars.ones_like, np.ones_like, ALL, unary(), order=0),
    OpCase(oars.full_like, np.full_like, ALL, lambda draw: [Sample(draw(2, 3), 5)], order=0),
]
