import numpy as np

import oars
from tests.ops.cases.shaping import calls
from tests.ops.table import ALL, OpCase

CASES = [
    OpCase(oars.permute, np.transpose, ALL, calls(((2, 3, 2), [2, 0, 1]), ((), []))),
    OpCase(oars.t, np.transpose, ALL, calls(((2, 3),), ((3,),), ((),))),
    OpCase(
        oars.matrix_transpose, lambda x: x.swapaxes(-1, -2), ALL, calls(((2, 3, 2),), ((0, 2),))
    ),
    OpCase(oars.moveaxis, np.moveaxis, ALL, calls(((2, 3, 1), 0, -1), ((1, 2, 3), [2, 0], [0, 1]))),
    OpCase(oars.flip, np.flip, ALL, calls(((2, 3), [0, -1]), ((3,), []), ((), []), ((0, 2), 0))),
    OpCase(
        oars.roll,
        np.roll,
        ALL,
        calls(
            ((2, 3), [1, -4], [0, 1]),
            ((2, 3), 2),
            ((4,), [1, 1], [0, 0]),
            ((3,), [np.array(1)], 0),
            ((), 1),
            ((0, 2), 1, 0),
        ),
    ),
    OpCase(
        oars.rot90,
        np.rot90,
        ALL,
        calls(((2, 3),), ((2, 3), 2), ((2, 1, 3), -1, [2, 0]), ((2, 3), 4), ((0, 2),)),
    ),
]
