import numpy as np

import oars
from tests.ops.table import ALL, OpCase, binary

REFERENCES = {
    oars.equal: np.equal,
    oars.not_equal: np.not_equal,
    oars.less_than: np.less,
    oars.less_equal: np.less_equal,
    oars.greater_than: np.greater,
    oars.greater_equal: np.greater_equal,
}
CASES = [OpCase(op, wanted, ALL, binary(), order=0, special=2) for op, wanted in REFERENCES.items()]
