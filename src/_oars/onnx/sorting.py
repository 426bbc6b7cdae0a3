"""Sorting, searching and counting. NaN comes after every number, and equals keep their order."""

import math
import sys

from _oars.engine import prims
from _oars.engine.core import dtypes
from _oars.engine.core.dim import is_known, smallest, surely
from _oars.engine.core.primitive import Spec
from _oars.engine.core.shapes import replaced
from _oars.onnx.emitter import Emitter, working_dtype
from _oars.onnx.indexing import element, found, pick_along, scattered
from _oars.onnx.reductions import any_along, reduced
from _oars.onnx.scans import running_sum
from _oars.onnx.shaping import concat, expand, flatten, iota, narrow, pad, reshape, take
from _oars.onnx.tables import require, writes
from _oars.onnx.terms import Term


def _keys(x: Term) -> Term:
    """Numbers in the same order. NaN becomes infinity, which moves down to make room."""
    if not x.dtype.is_inexact:
        return x.cast(working_dtype(x.dtype))
    return x.is_nan().choose(math.inf, x.cast(dtypes.float64).at_most(sys.float_info.max))


def order_of(x: Term, axis: int = 0, descending: bool = False, count: int | None = None) -> Term:
    keys, count = _keys(x), x.dims[axis] if count is None else count
    if surely(count == 0):  # which TopK's schema forbids
        return expand(x.e.number(0), replaced(x.dims, axis, 0))
    specs = [Spec(replaced(x.dims, axis, count), each) for each in (keys.dtype, dtypes.int64)]
    inputs = [keys, x.e.integers([count])]
    return x.e.several("TopK", inputs, specs, axis=axis, largest=int(descending), sorted=1)[1]


def search_sorted(ordered: Term, values: Term, right: bool) -> Term:
    """A binary search, of all the values at once."""
    e, size, ordered, values = ordered.e, ordered.dims[-1], _keys(ordered), _keys(values)

    def step(start: Term, left: Term) -> list[Term]:
        half = (left + 1) / 2
        at = start + (half - 1)
        probe = take(ordered, at) if ordered.ndim == 1 else pick_along(ordered, at, at.ndim - 1)
        is_past = probe <= values if right else probe < values
        # The lower half takes in the probe if need be, so one length serves for all the values.
        return [left > 1, is_past.choose(start + half, start), left / 2]

    state = [expand(e.number(0), values.dims), e.number(size)]
    return e.loop(state[1] > 0, state, step)[0]


@writes(prims.is_member)
def _is_member(e: Emitter, like: Spec, x: Term, pool: Term) -> Term:
    pool = take(pool := flatten(pool), order_of(pool))
    return (search_sorted(pool, x, False) < search_sorted(pool, x, True)) & ~x.is_nan()


@writes(prims.repeated_positions)
def _repeated_positions(e: Emitter, like: Spec, counts: Term) -> Term:
    return search_sorted(running_sum(counts), iota(e, element(reduced("Sum", counts, 0))), True)


@writes(prims.bincount)
def _bincount(e: Emitter, like: Spec, x: Term, *weights: Term, minlength: int) -> Term:
    size = element(reduced("Max", concat([x + 1, e.integers([minlength])], 0), 0))
    updates = weights[0] if weights else expand(x.like(1), x.dims)
    return scattered(expand(updates.like(0), (size,)), updates, x, "add")


def run_starts(rows: Term) -> Term:
    """Whether each row differs from the one before it, as the first does."""
    first = smallest(rows.dims[0], 1)
    later, earlier = (narrow(rows, 0, start, rows.dims[0] - first) for start in (first, 0))
    differs = flatten(any_along(~later.equals(earlier), *range(1, rows.ndim)))
    return pad(differs, [first], [0], True)


@writes(prims.equal_rows)
def _equal_rows(e: Emitter, like: list[Spec], x: Term, consecutive: bool) -> list[Term]:
    count, width = x.dims[0], math.prod(x.dims[1:])
    rows, order = reshape(x, (count, width)), iota(e, count)
    if not consecutive:
        require(is_known(width))
        for column in reversed(range(width)):
            order = take(order, order_of(take(take(rows, e.number(column), 1), order)))
    is_first = run_starts(take(rows, order))
    starts = found(is_first)
    groups = scattered(order, running_sum(is_first.cast(dtypes.int64)) - 1, order)
    ends = narrow(concat([starts, e.integers([count])], 0), 0, 1, starts.dims[0])
    return [take(order, starts), groups, ends - starts]


writes(prims.argsort)(lambda e, like, x, **params: order_of(x, **params))
writes(prims.sort)(
    lambda e, like, x, axis, descending: pick_along(x, order_of(x, axis, descending), axis)
)
writes(prims.search_sorted)(
    lambda e, like, ordered, values, right: search_sorted(ordered, values, right)
)
