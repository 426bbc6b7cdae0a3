import itertools

import numpy as np

import oars
from tests.ops.cases.shaping import calls
from tests.ops.cases.stacking import lists
from tests.ops.table import ALL, NUMBERS, OpCase, method, same_dtype

TILINGS = calls(((2, 1), [2, 3]), ((2,), [2, np.array(1)]), ((2, 2), [2]), ((2,), [0]), ((), []))


def cartesian_prod(vectors):
    rows = np.array(list(itertools.product(*vectors)))
    return rows if len(vectors) > 1 else rows[:, 0]


def combinations(x, r=2, with_replacement=False):
    choose = itertools.combinations_with_replacement if with_replacement else itertools.combinations
    return np.array(list(choose(x, r)), x.dtype).reshape(-1, r)


CASES = [
    OpCase(oars.tile, np.tile, ALL, TILINGS),
    OpCase(method("repeat"), np.tile, ALL, TILINGS),
    OpCase(
        oars.repeat_interleave,
        np.repeat,
        ALL,
        calls(((2, 3), 2, 0), ((2, 3), np.array([2, 0, 1]), -1), ((2, 2), 2), ((), 3), ((2,), 0)),
    ),
    OpCase(oars.cartesian_prod, cartesian_prod, ALL, lists([(2,), (1,), (3,)], [(2,)])),
    OpCase(oars.combinations, combinations, ALL, calls(((4,),), ((2,), 3, True), ((2,), 3))),
    OpCase(
        oars.vander,
        np.vander,
        NUMBERS,
        calls(((3,),), ((2,), 4, True), ((2,), 0), ((0,), 2)),
        same_dtype,
    ),
]
