"""Extremes, among which ONNX leaves NaN's place open, and products of matrices."""

import functools
import math
from typing import Any

from _oars.engine import prims
from _oars.engine.core import dtypes
from _oars.engine.core.primitive import Spec
from _oars.engine.core.shapes import Shape, replaced
from _oars.onnx.emitter import Emitter
from _oars.onnx.shaping import reshape
from _oars.onnx.tables import writes
from _oars.onnx.terms import Term


def reduced(name: str, x: Term, *axes: int) -> Term:
    dims = tuple(1 if axis in axes else size for axis, size in enumerate(x.dims))
    return x.e.op(f"Reduce{name}", x, dims=dims, axes=list(axes), keepdims=1) if axes else x


def any_along(mask: Term, *axes: int) -> Term:
    return reduced("Sum", mask.cast(dtypes.int64), *axes) > 0


def anywhere(mask: Term) -> Term:
    return reshape(any_along(mask, *range(mask.ndim)), ())


def _extreme(name: str, e: Emitter, like: Spec, x: Term, axes: Shape, share: bool) -> Term:
    if x.dtype is dtypes.bool:
        return any_along(x, *axes) if name == "Max" else ~any_along(~x, *axes)
    found = reduced(name, x, *axes)
    return any_along(x.is_nan(), *axes).choose(math.nan, found) if x.dtype.is_inexact else found


@writes(prims.extreme_index)
def _extreme_index(e: Emitter, like: Spec, x: Term, axis: int, largest: bool) -> Term:
    options: dict[str, Any] = {"dims": replaced(x.dims, axis, 1), "axis": axis, "keepdims": 1}
    found = e.op("ArgMax" if largest else "ArgMin", x, dtype=dtypes.int64, **options)
    if not x.dtype.is_inexact:
        return found
    is_nan = x.is_nan()
    return any_along(is_nan, axis).choose(
        e.op("ArgMax", is_nan, dtype=dtypes.int64, **options), found
    )


writes(prims.reduce_max)(functools.partial(_extreme, "Max"))
writes(prims.reduce_min)(functools.partial(_extreme, "Min"))
writes(prims.matmul)(lambda e, like, x, y: e.op("MatMul", x, y, dims=like.dims))
