"""Ranges, reductions and products as Paddle's operators."""

import re
from types import SimpleNamespace as Arguments

from _oars import ops
from _oars.engine.core import dtypes
from _oars.engine.core.primitive import Spec
from _oars.engine.core.shapes import Shape
from _oars.export.emitter import Emitter, Term
from _oars.export.writers.table import alike, number, plain, require, writes
from _oars.formats.pir import ANYWHERE
from _oars.ops.arguments import as_axes


@writes(ops.arange)
def _arange(e: Emitter, like: Spec, a: Arguments) -> Term:
    limits = (0, a.start, a.step) if a.end is None else (a.start, a.end, a.step)
    require(
        not plain(limits),
        like.dtype in (dtypes.int32, dtypes.int64, dtypes.float32, dtypes.float64),
    )
    inputs = [e.scalar(number(each), like.dtype) for each in limits]
    return e.op("arange", inputs, like, dtype=like.dtype, place=ANYWHERE)


def _axes(a: Arguments) -> Shape:
    require(alike(a.x), plain(a.axis))
    axes = as_axes(a.axis, a.x.ndim)
    require(axes)  # to Paddle's operators, none means all
    return axes


@writes(ops.mean)
def _mean(e: Emitter, like: Spec, a: Arguments) -> Term:
    require(like.dtype is a.x.dtype)
    inputs = [a.x, e.integers(_axes(a))]
    if like.dims:
        return e.op("mean", inputs, like, keepdim=bool(a.keepdim))
    # paddle2onnx would leave one axis.
    return e.reshape(e.op("mean", inputs, Spec((1,) * a.x.ndim, like.dtype), keepdim=True), ())


@writes(ops.logsumexp)
def _logsumexp(e: Emitter, like: Spec, a: Arguments) -> Term:
    require(a.x.ndim <= 4)
    axes = list(_axes(a))
    options = {"keepdim": bool(a.keepdim), "reduce_all": len(axes) == a.x.ndim}
    return e.op("logsumexp", [a.x], like, axis=axes, **options)


@writes(ops.einsum)
def _einsum(e: Emitter, like: Spec, a: Arguments) -> Term:
    """Paddle's operator takes two operands, with a letter for each axis and an explicit result."""
    operands = list(a.operands if isinstance(a.operands[0], Term) else a.operands[0])
    equation = a.equation.replace(" ", "")
    require(len(operands) == 2, re.fullmatch("[a-z]+,[a-z]+->[a-z]+", equation))
    words = re.findall("[a-z]+", equation)
    require(alike(*operands), all(len(set(word)) == len(word) for word in words))
    return e.several("einsum", [operands], [like, operands, operands], equation=equation)[0]
