"""`arange`, whose primitives do not say how long it is unless its numbers are whole."""

from types import SimpleNamespace as Arguments

from _oars import ops
from _oars.engine.core import dtypes
from _oars.engine.core.primitive import Spec
from _oars.onnx.emitter import Emitter, working_dtype
from _oars.onnx.indexing import element
from _oars.onnx.shaping import iota, reshape
from _oars.onnx.tables import plain, require, writes
from _oars.onnx.terms import Term


@writes(ops.arange)
def _arange(e: Emitter, like: Spec, a: Arguments) -> Term:
    given = (0, a.start, a.step) if a.end is None else (a.start, a.end, a.step)
    require(not plain(given))
    limits = [reshape(x, ()) if isinstance(x, Term) else e.number(x) for x in given]
    if not (like.dtype.is_inexact and any(each.dtype.is_inexact for each in limits)):
        whole = [each.cast(dtypes.int64) for each in limits]
        return e.op("Range", *whole, dims=like.dims).cast(like.dtype)
    # Range would add up its steps, and their rounding errors.
    start, end, step = (each.cast(working_dtype(like.dtype)) for each in limits)
    count = ((end - start) / step).apply("Ceil").cast(dtypes.int64).at_least(0)
    start, _, step = (each.cast(dtypes.float64) for each in limits)
    return (iota(e, element(count)).cast(dtypes.float64) * step + start).cast(like.dtype)
