"""The sparse products on arrays, by SciPy. None takes memory for each term that it adds up."""

from __future__ import annotations

from typing import Any

import numpy as np

_CHUNK = 1 << 16  # elements that are gathered at a time


def _matrix(values: np.ndarray, rows: np.ndarray, columns: np.ndarray, *shape: int) -> Any:
    import scipy.sparse

    return scipy.sparse.coo_array((values, (rows, columns)), shape)


def sparse_dense(
    values: np.ndarray, y: np.ndarray, rows: np.ndarray, columns: np.ndarray, count: int
) -> np.ndarray:
    return _matrix(values, rows, columns, count, len(y)) @ y


def sampled(x: np.ndarray, y: np.ndarray, rows: np.ndarray, columns: np.ndarray) -> np.ndarray:
    result, step = np.empty(len(rows), x.dtype), _CHUNK // max(x.shape[1], 1) + 1
    for start in range(0, len(rows), step):
        part = slice(start, start + step)
        np.einsum("ij,ij->i", x[rows[part]], y[columns[part]], out=result[part])
    return result


def _renumbered(*indices: np.ndarray) -> tuple[np.ndarray, list[np.ndarray]]:
    """The indices that occur, and each one's place among them, so that sizes cost nothing."""
    used, places = np.unique(np.concatenate(indices), return_inverse=True)
    return used, np.split(places, [len(indices[0])])


def _factors(x: np.ndarray, y: np.ndarray, *indices: np.ndarray) -> tuple[Any, ...]:
    """Both as CSR, over the rows and columns that occur in any of `indices`; those rows and
    columns; and the last two `indices` as places among them."""
    x_rows, x_columns, y_rows, y_columns, at_rows, at_columns = indices
    rows, (x_rows, at_rows) = _renumbered(x_rows, at_rows)
    inner, (x_columns, y_rows) = _renumbered(x_columns, y_rows)
    columns, (y_columns, at_columns) = _renumbered(y_columns, at_columns)
    left = _matrix(x, x_rows, x_columns, len(rows), len(inner)).tocsr()
    right = _matrix(y, y_rows, y_columns, len(inner), len(columns)).tocsr()
    return left, right, (rows, columns), (at_rows, at_columns)


def product_pattern(*indices: np.ndarray) -> np.ndarray:
    x, y, none = np.ones(len(indices[0]), bool), np.ones(len(indices[2]), bool), indices[0][:0]
    left, right, (rows, columns), _ = _factors(x, y, *indices, none, none)
    product = (left @ right).sorted_indices().tocoo()
    return np.stack([rows[product.row], columns[product.col]])


def _row_products(short: Any, long: Any, rows: np.ndarray, others: np.ndarray) -> np.ndarray:
    """The inner products of `rows` of one CSR matrix and `others` of another. Only the entries of
    the first are visited."""
    result, width, stored = np.zeros(len(rows), short.dtype), long.shape[1], long.tocoo()
    keys, ends = stored.row * np.int64(width) + stored.col, np.diff(short.indptr)[rows].cumsum()
    for part in np.split(np.arange(len(rows)), np.flatnonzero(np.diff(ends // _CHUNK)) + 1):
        terms = short[rows[part]].tocoo()
        wanted = others[part][terms.row] * width + terms.col
        places = np.minimum(keys.searchsorted(wanted), len(keys) - 1)
        products = np.where(keys[places] == wanted, terms.data * stored.data[places], 0)
        np.add.at(result, part[terms.row], products)
    return result


def sparse_sparse(x: np.ndarray, y: np.ndarray, *indices: np.ndarray, is_whole: bool) -> np.ndarray:
    left, right, _, (rows, columns) = _factors(x, y, *indices)
    if is_whole and len(rows):
        return (left @ right).sorted_indices()[rows, columns]
    # A gradient's whole product may be far larger than the elements that are wanted.
    right, result = right.T.tocsr(), np.empty(len(rows), x.dtype)
    by_row = np.diff(left.indptr)[rows] <= np.diff(right.indptr)[columns]
    result[by_row] = _row_products(left, right, rows[by_row], columns[by_row])
    result[~by_row] = _row_products(right, left, columns[~by_row], rows[~by_row])
    return result
