"""Running sums, products and extremes along an axis, and the totals that they come to."""

import functools
import operator
from collections.abc import Callable

from _oars.engine import prims
from _oars.engine.core.primitive import Spec
from _oars.engine.core.shapes import Shape, replaced
from _oars.onnx.elementwise import logaddexp
from _oars.onnx.emitter import Emitter
from _oars.onnx.reductions import reduced
from _oars.onnx.shaping import along, iota, narrow, pad, take
from _oars.onnx.tables import writes
from _oars.onnx.terms import Term


def running_sum(x: Term, axis: int = 0) -> Term:
    """In double precision, as in oars: a long sum of floats would drift."""
    return x.e.op("CumSum", x.cast(x.dtype.wide), x.e.number(axis)).cast(x.dtype)


def running(combine: Callable[[Term, Term], Term], x: Term, axis: int) -> Term:
    """By doubling: each turn combines an element with the one that is twice as far back."""
    e, size = x.e, x.dims[axis]
    positions = iota(e, size)

    def step(total: Term, distance: Term) -> list[Term]:
        earlier = take(total, (positions - distance).at_least(0), axis)
        is_early = along(positions < distance, axis, x.ndim)
        return [distance * 2 < size, is_early.choose(total, combine(earlier, total)), distance * 2]

    return e.loop(e.number(size) > 1, [x.cast(x.dtype.wide), e.number(1)], step)[0].cast(x.dtype)


@writes(prims.running_leader)
def _running_leader(e: Emitter, like: Spec, x: Term, axis: int, largest: bool) -> Term:
    leads = x.equals(running(Term.at_least if largest else Term.at_most, x, axis)) | x.is_nan()
    return running(Term.at_least, leads.choose(along(iota(e, x.dims[axis]), axis, x.ndim), 0), axis)


def _total(name: str, e: Emitter, like: Spec, x: Term, axes: Shape) -> Term:
    """ONNX Runtime reduces integers in float64, which loses digits and does not wrap."""
    if not x.dtype.is_integer:
        return reduced(name, x, *axes)
    zeros = (0,) * x.ndim
    for axis in axes:
        size, x = x.dims[axis], pad(x, replaced(zeros, axis, 1), zeros, name == "Prod")
        x = running(operator.mul, x, axis) if name == "Prod" else running_sum(x, axis)
        x = narrow(x, axis, size, 1)
    return x


writes(prims.reduce_sum)(functools.partial(_total, "Sum"))
writes(prims.reduce_product)(functools.partial(_total, "Prod"))
writes(prims.cumulative_sum)(lambda e, like, x, axis: running_sum(x, axis))
writes(prims.cumulative_product)(lambda e, like, x, axis: running(operator.mul, x, axis))
writes(prims.cumulative_logsumexp)(lambda e, like, x, axis: running(logaddexp, x, axis))
