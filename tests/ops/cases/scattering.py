import numpy as np

import oars
from tests.ops.cases.indexing import with_item
from tests.ops.table import ALL, NUMBERS, REALS, OpCase, Sample, same_dtype

ROWS, GRID = np.array([2, 0, -1]), np.array([[1, -1, 1], [0, 1, 0]])
RANK = {"unknown_sizes": "the last size of the index says how many axes it names"}
FOLDS = {
    "assign": lambda values: values[-1],
    "add": np.sum,
    "mul": np.prod,
    "mean": lambda values: (
        np.mean(values) if values.dtype.kind in "fc" else np.floor(values.mean())
    ),
    "amax": np.max,
    "amin": np.min,
}


def put_along_axis(x, indices, values, axis, reduce="assign", include_self=True, broadcast=True):
    if broadcast:
        shape = [indices.shape[a] if a == axis else size for a, size in enumerate(x.shape)]
        indices, values = np.broadcast_to(indices, shape), np.broadcast_to(values, shape)
    arrivals, result = {}, x.copy()
    for place in np.ndindex(indices.shape):
        cell = (*place[:axis], indices[place] % x.shape[axis], *place[axis + 1 :])
        arrivals.setdefault(cell, [x[cell]] if include_self else []).append(values[place])
    for cell, arrived in arrivals.items():
        result[cell] = np.asarray(FOLDS[reduce](np.array(arrived))).astype(x.dtype)
    return result


def putting(reduce, dtypes):
    def samples(draw):
        yield Sample(draw(2, 3), GRID, draw(2, 3), 1, reduce)
        yield Sample(draw(2, 3), GRID[:1], draw(3), 1, reduce, False)
        yield Sample(draw(2, 4), GRID, draw(2, 4), 0, reduce, True, False)
        yield Sample(draw(2, 3), GRID[:, :0], draw(), 1, reduce)

    name = "put_along_axis" if reduce == "assign" else f"put_along_axis_{reduce}"
    return OpCase(oars.put_along_axis, put_along_axis, dtypes, samples, name=name)


def added(x, index, value):
    x = x.copy()
    np.add.at(x, index, value)
    return x


def scatter(x, index, updates, overwrite=True):
    updates = updates[: index.size] if index.ndim else updates
    if overwrite:
        return with_item(x, index, updates)
    return added(with_item(x, index, 0), index, updates)


def row_updates(draw):
    yield Sample(draw(3, 2), ROWS, draw(3, 2))
    yield Sample(draw(4), ROWS, draw(4), False)
    yield Sample(draw(3, 2), np.array(1), draw(2))
    yield Sample(draw(3, 2), ROWS[:0], draw(0, 2))


def scatter_nd_add(x, index, updates):
    x = x.copy()
    for coordinates, update in zip(index, updates):
        x[tuple(coordinates)] += update
    return x


def coordinate_updates(draw):
    yield Sample(draw(2, 2, 2), GRID.T, draw(3, 2))
    yield Sample(draw(2), GRID[:, :0], draw(2, 2))


def along(axis, index):
    return (*[slice(None)] * axis, index)


def puts(draw):
    yield Sample(draw(3, 2), (ROWS, GRID[0]), draw(3))
    yield Sample(draw(3, 2), (ROWS,), draw(2), True)
    yield Sample(draw(3, 2), (ROWS > 0, np.array([1])), draw())
    yield Sample(draw(3, 2), (np.array(1),), draw(2), True)


CASES = [
    *(putting(reduce, ALL) for reduce in ("assign", "add", "mul")),
    putting("mean", NUMBERS),
    *(putting(reduce, REALS) for reduce in ("amax", "amin")),
    OpCase(
        oars.scatter_reduce,
        lambda x, dim, index, src, _: put_along_axis(x, index, src, dim, "mul", True, False),
        NUMBERS,
        lambda draw: [Sample(draw(3, 2), 1, GRID, draw(2, 3), "prod")],
    ),
    OpCase(
        oars.scatter_add,
        lambda x, dim, index, src: put_along_axis(x, index, src, dim, "add", True, False),
        NUMBERS,
        lambda draw: [Sample(draw(2, 3), 0, GRID, draw(2, 3))],
    ),
    OpCase(oars.scatter, scatter, ALL, row_updates),
    OpCase(oars.scatter_nd_add, scatter_nd_add, NUMBERS, coordinate_updates, exceptions=RANK),
    OpCase(
        oars.scatter_nd,
        lambda index, updates, shape: scatter_nd_add(
            np.zeros(shape, updates.dtype), index, updates
        ),
        NUMBERS,
        lambda draw: [Sample(GRID.T, draw(3), [2, 3])],
        exceptions=RANK,
    ),
    OpCase(
        oars.index_add,
        lambda x, index, axis, value, alpha=1: added(x, along(axis, index), alpha * value),
        NUMBERS,
        lambda draw: [
            Sample(draw(2, 3), ROWS, 1, draw(2, 3)),
            Sample(draw(3), ROWS, 0, draw(3), 2),
        ],
    ),
    OpCase(
        oars.index_fill,
        lambda x, index, axis, value: with_item(x, along(axis, index), value),
        ALL,
        lambda draw: [Sample(draw(2, 3), ROWS, 1, draw()), Sample(draw(3, 0), ROWS, 0, 1)],
        same_dtype,
    ),
    OpCase(
        oars.index_put,
        lambda x, index, value, add=False: (added if add else with_item)(x, index, value),
        ALL,
        puts,
    ),
]
