import numpy as np

import oars
from tests.ops.cases.creation import making
from tests.ops.table import REALS

CASES = [
    making(
        oars.range,
        lambda start, end, step: np.arange(start, end + step / 100, step),
        REALS,
        (0, 4, 2),
        (9, 2, -3),
        (0, 0.3, 0.1),
        (1, np.array(1), 5),
    ),
    making(
        oars.logspace,
        lambda start, stop, num, base=10: np.logspace(start, stop, num, base=base),
        REALS,
        (0, 2, 3),
        (3, -1, 5, 2.0),
        (1, 2, np.array(1), np.array(3.0)),
    ),
]
