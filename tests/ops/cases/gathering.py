import numpy as np

import oars
from tests.ops.cases.shaping import calls
from tests.ops.table import ALL, OpCase, Sample

PICKS = np.array([2, 0, -1, 0])
GRID = np.array([[1, 0, 1], [-1, 1, 0]])


def gather(x, index, axis=0):
    return x.take(index.ravel() if index.ndim else index, axis)


def gather_nd(x, index):
    picked = [x[tuple(row)] for row in index.reshape(int(np.prod(index.shape[:-1])), -1)]
    return np.reshape(picked, index.shape[:-1] + x.shape[index.shape[-1] :])


def take_along_axis(x, indices, axis, broadcast=True):
    if not broadcast:
        x = x[tuple(slice(None if a == axis else n) for a, n in enumerate(indices.shape))]
    return np.take_along_axis(x, indices, axis)


CASES = [
    OpCase(
        oars.gather,
        gather,
        ALL,
        calls(
            ((3, 2), PICKS),
            ((2, 3, 2), PICKS[:, None].astype("int32"), 1),
            ((2, 3), np.array(1), -1),
            ((2, 3), PICKS, np.array(1)),
            ((3, 2), PICKS[:0]),
        ),
    ),
    OpCase(oars.index_select, gather, ALL, calls(((2, 3), PICKS, 1), ((3, 0), PICKS))),
    OpCase(
        oars.gather_nd,
        gather_nd,
        ALL,
        calls(((2, 2, 2), GRID.T), ((2, 2, 2), GRID[0]), ((2,), GRID[:, :0])),
        exceptions={"unknown_sizes": "the last size of the index decides the result's rank"},
    ),
    OpCase(
        oars.take_along_axis,
        take_along_axis,
        ALL,
        calls(
            ((2, 2), GRID, 1),
            ((2, 3), GRID[:1, :1], -1),
            ((2, 1), GRID, 0),
            ((3, 2), GRID, 1, False),
            ((2, 2), GRID[:, :0], 1),
        ),
    ),
    OpCase(oars.index_sample, lambda x, i: np.take_along_axis(x, i, 1), ALL, calls(((2, 2), GRID))),
    OpCase(
        oars.take,
        lambda x, index, mode="raise": x.take(index, mode=mode),
        ALL,
        calls(((2, 2), GRID), ((3,), GRID * 5, "wrap"), ((3,), GRID * 5, "clip"), ((), GRID * 0)),
    ),
    OpCase(
        oars.multiplex,
        lambda inputs, index: np.array([inputs[n][row] for row, n in enumerate(index.flat)]),
        ALL,
        lambda draw: [Sample([draw(3, 2), draw(3, 2)], GRID[0, :, None])],
    ),
    OpCase(
        oars.shard_index,
        lambda x, *_: np.where((x >= 4) & (x < 8), x - 4, -1),
        ("int32", "int64"),
        lambda draw: [Sample(draw(20, 1, low=0, high=9), 10, 3, 1)],
        order=0,
    ),
]
