import numpy as np

from _oars.ops.indexing import subscripts
from tests.ops.table import ALL, OpCase, Sample

PICKS, MASK = np.array([2, 0, -1]), np.array([True, False, True])
INDICES = [
    np.s_[1:, ::-2],
    np.s_[-1],
    np.s_[..., None, 1],
    np.s_[2:1],
    np.s_[:, PICKS],
    np.s_[PICKS[:, None], :, np.array([[0, 1]])],
    np.s_[:, 1, [1, 0]],
    np.s_[:, MASK],
    np.s_[np.array(1), np.array(1) :],
    np.s_[True],
    np.s_[[]],
]


def with_item(x, index, value):
    x = x.copy()
    x[index] = value
    return x


def writes(draw):
    x = draw(3, 3, 2)
    yield from (Sample(x, index, draw(*x[index].shape)) for index in INDICES)
    yield Sample(x, np.s_[:, 1], draw(2))
    yield Sample(x, np.arange(18).reshape(3, 3, 2) % 4 == 0, 1)


CASES = [
    OpCase(
        subscripts.getitem,
        lambda x, index: x[index],
        ALL,
        lambda draw: [Sample(draw(3, 3, 2), index) for index in INDICES],
    ),
    OpCase(subscripts.with_item, with_item, ALL, writes),
]
