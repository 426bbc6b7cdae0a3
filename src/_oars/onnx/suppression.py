"""Non-maximum suppression, group by group."""

import math
from collections.abc import Callable

from _oars.engine import prims
from _oars.engine.core import dtypes
from _oars.engine.core.dim import is_known, surely, unknown
from _oars.engine.core.dtypes import DType
from _oars.engine.core.primitive import Spec
from _oars.onnx.emitter import Emitter
from _oars.onnx.indexing import found, scattered
from _oars.onnx.reductions import anywhere, reduced
from _oars.onnx.shaping import along, concat, expand, flatten, iota, narrow, reshape, take
from _oars.onnx.sorting import run_starts
from _oars.onnx.tables import plain, writes
from _oars.onnx.terms import Term, Unexportable


def _by_group(boxes: Term, groups: Term, dtype: DType, function: Callable[[Term], Term]) -> Term:
    """A number for each box, from a function of the boxes of each run of equal `groups`."""
    e, starts, is_box = boxes.e, found(run_starts(groups)), boxes.dims[1] == 4
    if not is_known(is_box):
        e.check(e.number(is_box), "boxes_have_4_coordinates")
    elif not is_box:
        raise Unexportable("a box must have 4 coordinates")
    edges, count = concat([starts, e.integers(groups.dims)], 0), starts.dims[0]

    def step(group: Term, results: Term) -> list[Term]:
        bounds = [e.integers([take(edges, each)]) for each in (group, group + 1)]
        members = e.op("Slice", boxes, *bounds, e.integers([0]), dims=(unknown(), 4))
        return [group + 1 < count, group + 1, concat([results, function(members)], 0)]

    state = [e.number(0), expand(e.number(0, dtype), (0,))]
    inside, after = ([state[0], Spec(dims, dtype)] for dims in ((unknown(),), groups.dims))
    return e.loop(e.number(count) > 0, state, step, inside, after)[1]


def _halves(boxes: Term) -> tuple[Term, Term]:
    return narrow(boxes, boxes.ndim - 1, 0, 2), narrow(boxes, boxes.ndim - 1, 2, 2)


def _iou(first: Term, second: Term, offset: int) -> Term:
    """Of boxes that broadcast. It is 0 if they are apart, and NaN if two with no area touch."""

    def area(sides: Term) -> Term:
        return reduced("Prod", sides + offset, sides.ndim - 1)

    (low, high), (other_low, other_high) = _halves(first), _halves(second)
    sides = high.at_most(other_high) - low.at_least(other_low)
    common, is_apart = area(sides), reduced("Min", sides, sides.ndim - 1) < 0
    union = (area(high - low) + area(other_high - other_low) - common).at_least(0)
    return reshape(is_apart.choose(0, common / union), sides.dims[:-1])


def _greedy(
    boxes: Term, threshold: float, eta: float, offset: int, drop_undefined: bool, limit: int
) -> Term:
    """A turn for each survivor. Each box keeps its worst overlap, since the bound may fall."""
    e, positions = boxes.e, iota(boxes.e, boxes.dims[0])

    def step(kept: Term, best: Term, worst: Term, bound: Term, count: Term) -> list[Term]:
        iou = _iou(boxes, take(boxes, best), offset)
        worst = worst.at_least(iou.is_nan().choose(math.inf if drop_undefined else -math.inf, iou))
        bound = (bound > 0.5).choose(bound * eta, bound) if eta < 1 else bound
        left = ((positions > best) & (worst <= bound)).choose(positions, boxes.dims[0])
        following = reshape(reduced("Min", left, 0), ())
        goes_on = (following < boxes.dims[0]) & ~(count + 1).equals(limit)
        return [goes_on, kept | positions.equals(best), following, worst, bound, count + 1]

    none, worst = (expand(x, positions.dims) for x in (e.number(False), boxes.like(-math.inf)))
    state = [none, e.number(0), worst, boxes.like(threshold), e.number(0)]
    return e.loop(e.number(limit != 0), state, step)[0]


def _by_operator(boxes: Term, threshold: float, limit: int) -> Term:
    e, count = boxes.e, boxes.dims[0]
    ranks = reshape(-iota(e, count).cast(dtypes.float32), (1, 1, count))
    limits = e.integers([count if limit < 0 else limit]), reshape(boxes.like(threshold), (1,))
    inputs = reshape(boxes, (1, *boxes.dims)), ranks, *limits
    rows = e.op("NonMaxSuppression", *inputs, dims=(unknown(), 3), dtype=dtypes.int64)
    kept = take(rows, e.number(2), 1)
    return scattered(expand(e.number(False), (count,)), expand(e.number(True), kept.dims), kept)


@writes(prims.survives)
def _survives(
    e: Emitter,
    like: Spec,
    boxes: Term,
    groups: Term,
    threshold: float,
    eta: float,
    offset: int,
    drop_undefined: bool,
    limit: int,
) -> Term:
    """NonMaxSuppression agrees with Paddle only for plain boxes that each have an area."""
    if not plain(eta, limit):
        raise Unexportable("its settings must be numbers")
    is_plain = boxes.dtype is dtypes.float32 and not offset and eta >= 1
    is_plain = is_plain and surely(threshold >= 0) and surely(threshold <= 1)

    def survivors(members: Term) -> Term:
        def exact() -> list[Term]:
            return [_greedy(members, threshold, eta, offset, drop_undefined, limit)]

        if not is_plain:
            return exact()[0]
        low, high = _halves(members)
        arms = exact, lambda: [_by_operator(members, threshold, limit)]
        return e.branch(anywhere(~(low < high)), arms, [Spec(members.dims[:1], dtypes.bool)])[0]

    return _by_group(boxes, groups, dtypes.bool, survivors)


@writes(prims.score_decay)
def _score_decay(
    e: Emitter, like: Spec, boxes: Term, groups: Term, offset: int, sigma: float | None
) -> Term:
    def factors(members: Term) -> Term:
        positions = iota(e, members.dims[0])
        iou = _iou(reshape(members, (members.dims[0], 1, 4)), members, offset)
        counts = (positions < along(positions, 0, 2)) & ~iou.is_nan()
        worst = flatten(reduced("Max", counts.choose(iou, 0), 1))
        if sigma is None:
            decay = (1 - iou) / (1 - worst)
        else:
            decay = ((worst * worst - iou * iou) * sigma).apply("Exp")
        return flatten(reduced("Min", (counts & ~decay.is_nan()).choose(decay, 1), 1))

    return _by_group(boxes, groups, boxes.dtype, factors)
