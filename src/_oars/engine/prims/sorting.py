"""Sorting and searching. NaN comes after every number, and equal elements keep their order."""

import math
from operator import methodcaller

import numpy as np

from _oars.engine import prims
from _oars.engine.core import dtypes
from _oars.engine.core.dim import unknown
from _oars.engine.core.dtypes import BY_NUMPY
from _oars.engine.core.primitive import Primitive, Spec, always
from _oars.engine.core.shapes import replaced
from _oars.engine.core.tensor import Tensor
from _oars.engine.core.threads import in_parts
from _oars.engine.prims.families import same

_PART = 1 << 15  # elements that are worth a thread


def _comparable(x: np.ndarray) -> np.ndarray:
    """Half types as float32: NumPy orders them slowly, and misplaces bfloat16's NaN."""
    return x.astype(np.float32) if BY_NUMPY[x.dtype].is_half else x


def _ordinals(x: np.ndarray) -> np.ndarray:
    """Integers in the order of the elements, with one for both zeros and one for every NaN."""
    if x.dtype.kind != "f":
        return x
    bits = x.view(f"i{x.itemsize}")
    highest = np.iinfo(bits.dtype).max
    sign = bits >> (8 * x.itemsize - 1)
    return np.where(x != x, highest, ((bits & highest) ^ sign) - sign)


def _argsort_array(x: np.ndarray, axis: int, descending: bool, count: int) -> np.ndarray:
    return in_parts(lambda x: _order(x, axis, descending, count), [x], axis % x.ndim, _PART)


def _order(x: np.ndarray, axis: int, descending: bool, count: int) -> np.ndarray:
    if x.size < 256 and not descending:  # for so few, fewer calls count for more
        return (
            _comparable(x).swapaxes(axis, -1).argsort(kind="stable")[..., :count].swapaxes(axis, -1)
        )
    keys = _ordinals(_comparable(x)).swapaxes(axis, -1)
    keys, size = ~keys if descending else keys, x.shape[axis]
    if keys.itemsize == 8 or size > 2**32:
        return np.argsort(keys, kind="stable")[..., :count].swapaxes(axis, -1).copy()
    # With its position in its low half no key ties, so NumPy's fast, unstable sort will do.
    packed = keys.astype(np.int64, order="C")
    packed <<= 32
    packed |= np.arange(size)
    if 0 < count < size:
        packed.partition(count - 1)
    return (np.sort(packed[..., :count]) & 0xFFFFFFFF).swapaxes(axis, -1)


def _indices(x: Spec, axis: int, count: int = 1, **_: object) -> Spec:
    return Spec(replaced(x.dims, axis, count), dtypes.int64)


argsort = Primitive(  # the indices of the first `count` elements in sorted order
    "argsort",
    "x",
    rule=_indices,
    reference=_argsort_array,
    succeeds=always,
    has_template=True,
    exact=True,
)


def pick_along(x: Tensor, index: Tensor, axis: int) -> Tensor:
    """The elements at `index` along one axis, which counts from the front."""
    indices = [index if each == axis else prims.positions(x.dims, each) for each in range(x.ndim)]
    return prims.gather(x, *indices)


def _sort_array(x: np.ndarray, axis: int, descending: bool) -> np.ndarray:
    ordered = in_parts(lambda x: np.sort(x, axis), [_comparable(x)], axis, 4 * _PART)
    ordered = ordered.astype(x.dtype, copy=False)
    return np.flip(ordered, axis).copy() if descending else ordered


def _sort_gradient(g: Tensor, x: Tensor, axis: int, descending: bool) -> Tensor:
    order = argsort(x, axis=axis, descending=descending, count=x.dims[axis])
    indices = [order if each == axis else prims.positions(x.dims, each) for each in range(x.ndim)]
    return prims.scatter(prims.filled(x, 0), g, *indices)


sort = Primitive(
    "sort", "x", rule=same, reference=_sort_array, gradients=[_sort_gradient], succeeds=always
)
sort.borrows = "x"


def _extreme_index_array(x: np.ndarray, axis: int, largest: bool) -> np.ndarray:
    find = methodcaller("argmax" if largest else "argmin", axis, keepdims=True)
    return in_parts(find, [_comparable(x)], axis, 32 * _PART)


extreme_index = Primitive(
    "extreme_index", "x", rule=_indices, reference=_extreme_index_array, succeeds=always
)


def _mode_index_array(x: np.ndarray, axis: int) -> np.ndarray:
    rows = x.swapaxes(axis, -1)
    order = _argsort_array(rows, -1, False, rows.shape[-1])
    ordered, steps = np.take_along_axis(rows, order, -1), np.arange(rows.shape[-1])
    run_starts = np.maximum.accumulate(steps * (ordered != np.roll(ordered, 1, -1)), -1)
    end_of_longest = (steps - run_starts).argmax(-1, keepdims=True)
    return np.take_along_axis(order, end_of_longest, -1).swapaxes(axis, -1)


mode_index = Primitive(  # the last place of the smallest of the most frequent values
    "mode_index", "x", rule=_indices, reference=_mode_index_array
)


def _bisect_rows(ordered: np.ndarray, values: np.ndarray, right: bool) -> np.ndarray:
    """All rows at once, a bit of each answer at a time."""
    size, wanted, found = ordered.shape[-1], _ordinals(values), np.zeros(values.shape, np.int64)
    for bit in reversed(range(size.bit_length())):
        tried = np.minimum(found + (1 << bit), size)
        last = _ordinals(np.take_along_axis(ordered, tried - 1, -1))
        found = np.where(last <= wanted if right else last < wanted, tried, found)
    return found


def _count_rows(ordered: np.ndarray, values: np.ndarray, right: bool) -> np.ndarray:
    """The same by comparing all pairs, which for short rows takes fewer calls."""
    before = np.less_equal if right else np.less
    return before(_ordinals(ordered)[..., None, :], _ordinals(values)[..., None]).sum(-1, np.int64)


def _search_arrays(ordered: np.ndarray, values: np.ndarray, right: bool) -> np.ndarray:
    ordered, values = _comparable(ordered), _comparable(values)
    if math.prod(ordered.shape[:-1]) >= 64 and values.shape[-1] <= 16:  # a call for each is slow
        is_small = ordered.shape[-1] * values.size <= _PART
        return (_count_rows if is_small else _bisect_rows)(ordered, values, right)
    found = np.empty(values.shape, np.int64)
    for row in np.ndindex(ordered.shape[:-1]):
        found[row] = ordered[row].searchsorted(values[row], "right" if right else "left")
    return found


search_sorted = Primitive(  # `ordered` is one row, or has a row for each row of `values`
    "search_sorted",
    "ordered values",
    rule=lambda ordered, values, right: Spec(values.dims, dtypes.int64),
    reference=_search_arrays,
    succeeds=always,
)

is_member = Primitive(
    "is_member",
    "x pool",
    rule=lambda x, pool: Spec(x.dims, dtypes.bool),
    reference=lambda x, pool: np.isin(_comparable(x), _comparable(pool)),
)


def _groups(x: Spec, consecutive: bool) -> list[Spec]:
    each_group = Spec((unknown(),), dtypes.int64)
    return [each_group, Spec(x.dims[:1], dtypes.int64), each_group]


def _narrow_span(rows: np.ndarray) -> tuple[int, int] | None:
    """The least of some integers and the count of those up to the greatest, if a table is small."""
    if rows.shape[1] != 1 or rows.dtype.kind not in "iub" or len(rows) < 256:
        return None
    low, high = int(rows.min()), int(rows.max())
    return (low, high - low + 1) if high - low < 4 * len(rows) else None


def _groups_by_table(x: np.ndarray, low: int, span: int) -> tuple[np.ndarray, ...]:
    cells, first = x - low if low else x, np.empty(span, np.int64)
    first[cells[::-1]] = np.arange(len(x) - 1, -1, -1)
    counts = np.bincount(cells, minlength=span)
    present = counts > 0
    return first[present], (present.cumsum() - 1).take(cells), counts[present]


def _group_arrays(x: np.ndarray, consecutive: bool) -> tuple[np.ndarray, ...]:
    rows = _comparable(x).reshape(len(x), math.prod(x.shape[1:]))
    if not consecutive and (span := _narrow_span(rows)):
        return _groups_by_table(rows[:, 0].astype(np.int64, copy=False), *span)
    if consecutive or not rows.size:
        order = np.arange(len(rows))
    elif rows.shape[1] == 1 and rows.dtype.kind != "c":
        order = _argsort_array(rows[:, 0], 0, False, len(rows))
    else:
        order = np.lexsort(rows.T[::-1])
    rows, is_first, group = rows[order], np.ones(len(rows), bool), np.empty_like(order)
    is_first[1:] = (rows[1:] != rows[:-1]).any(1)
    group[order] = is_first.cumsum() - 1
    return order[is_first], group, np.bincount(group)


equal_rows = Primitive(  # groups them: each group's first row, each row's group, each group's size
    "equal_rows", "x", rule=_groups, reference=_group_arrays
)


def _distinct_array(x: np.ndarray) -> np.ndarray:
    if span := _narrow_span(x[:, None]):
        present, cells = np.zeros(span[1], bool), x.astype(np.int64, copy=False)
        present[cells - span[0] if span[0] else cells] = True
        return (np.flatnonzero(present) + span[0]).astype(x.dtype)
    ordered, is_first = np.sort(_comparable(x)), np.ones(len(x), bool)
    is_first[1:] = ordered[1:] != ordered[:-1]
    found = ordered.take(np.flatnonzero(is_first)).astype(x.dtype, copy=False)
    if x.dtype.kind not in "iub" and (zero := found == 0).any():  # with the first one's sign
        found[zero] = x[(x == 0).argmax()]
    return found


distinct = Primitive(  # of a real vector, the elements that `equal_rows` would find first
    "distinct", "x", rule=lambda x: Spec((unknown(),), x.dtype), reference=_distinct_array
)


def _bincount_array(x: np.ndarray, *weights: np.ndarray, minlength: int) -> np.ndarray:
    for extreme in (int(x.min()), int(x.max())) if x.size else ():
        if not 0 <= extreme < 2**59:  # beyond that, the result's size in bytes overflows
            raise ValueError(f"the elements must be in [0, 2^59), got {extreme}")
    totals = np.bincount(x, weights[0] if weights else None, minlength)
    return totals.astype((*weights, x)[0].dtype, copy=False)


bincount = Primitive(  # of int64 elements, with float64 weights or none
    "bincount",
    "x *weights",
    rule=lambda x, *weights, minlength: Spec((unknown(),), (*weights, x)[0].dtype),
    reference=_bincount_array,
    gradients=[None, lambda g, x: prims.gather(g, x)],
)
