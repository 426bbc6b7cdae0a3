import numpy as np

import oars
from tests.ops.cases.shaping import calls
from tests.ops.table import ALL, OpCase, method


def split(x, sections, axis=0):
    if isinstance(sections, list):
        rest = x.shape[axis] - sum(size for size in sections if size >= 0)
        sections = np.cumsum([rest if size < 0 else size for size in sections])[:-1]
    return np.split(x, sections, axis)


def layers(x, axis=0, num=None):
    return list(np.moveaxis(x, axis, 0))


CASES = [
    OpCase(
        oars.split,
        split,
        ALL,
        calls(
            ((2, 4), 2, 1),
            ((5,), [1, -1, 0]),
            ((4,), [np.array(1), 3]),
            ((3, 4), 2, np.array(-1)),
            ((0, 2), 2),
        ),
    ),
    OpCase(oars.chunk, split, ALL, calls(((2, 3), 3, -1))),
    OpCase(method("split_with_sizes"), split, ALL, calls(((2, 3), [1, 2], 1))),
    OpCase(
        oars.tensor_split,
        np.array_split,
        ALL,
        calls(((5,), 3), ((2, 4), [3, 1, -1, 9], 1), ((2,), 3)),
    ),
    OpCase(oars.hsplit, np.hsplit, ALL, calls(((2, 4), 2), ((3,), [1]))),
    OpCase(oars.vsplit, np.vsplit, ALL, calls(((3, 2), [1]))),
    OpCase(oars.dsplit, np.dsplit, ALL, calls(((1, 2, 4), 2))),
    OpCase(
        oars.unbind,
        layers,
        ALL,
        calls(((2, 3), 1), ((2,),), ((11, 2),)),
        exceptions={"unknown_sizes": "the size decides how many results there are"},
    ),
    OpCase(oars.unstack, layers, ALL, calls(((2, 3), -1, 3), ((2, 0), 0, 2))),
]
