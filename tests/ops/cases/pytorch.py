import numpy as np

import oars
from tests.ops.table import ALL, COMPLEX, REALS, OpCase, Sample


def along_axes(draw):
    return [Sample(draw(2, 3), 1), Sample(draw(3, 2), dim=-2, keepdim=True)]


def extremes(draw):
    yield from along_axes(draw)
    yield Sample(draw(2, 3))
    yield Sample(draw(2, 3), draw(3, low=0))
    yield Sample(draw(), other=draw(2))


def picking(choose):
    """From a function that gives each row's index, a reference that gives the elements too."""

    def reference(x, dim=None, keepdim=False):
        if dim is None:
            return reference(x.ravel(), 0)[0]
        index = np.expand_dims(np.apply_along_axis(choose, dim, x), dim)
        found = np.take_along_axis(x, index, dim), index
        return [each if keepdim else each.squeeze(dim) for each in found]

    return reference


def extreme(choose, pairwise):
    def reference(x, dim=None, keepdim=False, other=None):
        other = dim if isinstance(dim, np.ndarray) else other
        return picking(choose)(x, dim, keepdim) if other is None else pairwise(x, other)

    return reference


def lower_middle(row):
    return np.argsort(row, kind="stable")[(len(row) - 1) // 2]


def medians(draw):
    return [*along_axes(draw), Sample(draw(2, 2))]


def sort(x, dim=-1):
    return np.sort(x, dim), np.argsort(x, dim, kind="stable")


def splits(draw):
    return [Sample(draw(2, 3), [1, 2], -1), Sample(draw(5, 2), 2), Sample(draw(2, 0), 3)]


def split(x, sizes, dim=0):
    is_list = isinstance(sizes, list)
    return np.split(x, np.cumsum(sizes)[:-1] if is_list else range(sizes, x.shape[dim], sizes), dim)


compat = oars.compat
CASES = [
    OpCase(compat.max, extreme(np.argmax, np.maximum), REALS, extremes),
    OpCase(compat.min, extreme(np.argmin, np.minimum), REALS, extremes),
    OpCase(compat.median, picking(lower_middle), REALS, medians),
    OpCase(compat.nanmedian, picking(lower_middle), REALS, medians),
    OpCase(compat.sort, sort, REALS, lambda draw: [Sample(draw(2, 3)), Sample(draw(2, 3), 0)]),
    OpCase(
        compat.split,
        split,
        ALL,
        splits,
        exceptions={"unknown_sizes": "the count of pieces depends on them"},
    ),
    OpCase(
        compat.unique,
        lambda x, sorted, *extras: np.unique(x, False, *extras),
        REALS,
        lambda draw: [Sample(draw.of([3, 1, 3]), True, True, True)],
        order=0,
    ),
    OpCase(
        compat.slogdet,
        np.linalg.slogdet,
        ("float32", "float64", *COMPLEX),
        lambda draw: [Sample(draw(2, 2, 2))],
        slack=10,
    ),
]
