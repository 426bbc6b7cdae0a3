"""The ops that the sparse functions need beside the dense ones."""

import numpy as np

from _oars.sparse import creation, primitives
from tests.ops.table import OpCase, Sample

ROWS, COLUMNS = np.array([2, 0, 2, 2]), np.array([1, 1, 0, 1])
DTYPES = ("int32", "bfloat16", "float64", "complex128")


def matrix(values, rows, columns):
    result = np.zeros((3, 3), values.dtype)
    np.add.at(result, (rows, columns), values)
    return result


def sparse_sparse(x, y, indices):
    counts = matrix(np.ones(len(x)), *indices[:2]) @ matrix(np.ones(len(y)), *indices[2:])
    at = counts.nonzero()
    return (matrix(x, *indices[:2]) @ matrix(y, *indices[2:]))[at], *at


CASES = [
    OpCase(
        creation.checked_index,
        lambda index, size: index.astype("int64"),
        ("int32", "int64"),
        lambda draw: [Sample(draw(5, low=0), 4)],
        order=0,
    ),
    OpCase(
        primitives.sparse_dense_product,
        lambda values, y, rows, columns, count: matrix(values, rows, columns) @ y,
        DTYPES,
        lambda draw: [Sample(draw(4), draw(3, 2), ROWS, COLUMNS, 3)],
    ),
    OpCase(
        primitives.sampled_product,
        lambda x, y, rows, columns: (x @ y.T)[rows, columns].astype(x.dtype),
        DTYPES,
        lambda draw: [Sample(draw(3, 2), draw(2, 2), ROWS, COLUMNS)],
    ),
    OpCase(
        primitives.sparse_sparse_product,
        sparse_sparse,
        DTYPES,
        lambda draw: [Sample(draw(4), draw(4), [ROWS, COLUMNS, COLUMNS, ROWS])],
    ),
]
