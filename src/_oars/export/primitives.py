"""Primitives as PIR operators. Any op that is made of these can be exported."""

import functools
import math
from collections.abc import Callable, Sequence
from typing import Any

from _oars.engine import prims
from _oars.engine.core import dtypes
from _oars.engine.core.dim import is_known, surely
from _oars.engine.core.primitive import Primitive, Spec
from _oars.engine.core.shapes import Shape, broadcast_shapes, replaced
from _oars.export.emitter import EXACT, Emitter, Term, Unexportable
from _oars.formats.pir import ANYWHERE, Tagged

Writer = Callable[..., Any]  # of an Emitter, the result's Spec, the inputs and the params
WRITERS: dict[str, Writer] = {}

_SAME_NAME = """add subtract multiply divide floor_divide remainder maximum minimum square sign
    floor ceil exp expm1 log log1p log2 log10 sqrt rsqrt sin cos tan asin acos atan sinh cosh
    tanh asinh acosh atanh sigmoid erf erfinv i0 i1 i0e i1e equal not_equal less_equal
    bitwise_and bitwise_or bitwise_xor bitwise_not copysign"""
_OTHER_NAME = """power=elementwise_pow absolute=abs truncate=trunc less=less_than is_finite=isfinite
    log_gamma=lgamma digamma=digamma
    conjugate=conj real_part=real imag_part=imag make_complex=complex
    next_after=nextafter"""


def _plain(name: str, e: Emitter, like: Spec, *inputs: Term, **attributes: Any) -> Term:
    return e.op(name, inputs, like, **attributes)


for word in (*_SAME_NAME.split(), *_OTHER_NAME.split()):
    WRITERS[word.partition("=")[0]] = functools.partial(_plain, word.rpartition("=")[2])
WRITERS["round_even"] = functools.partial(_plain, "round", decimals=0)
WRITERS["matmul"] = functools.partial(_plain, "matmul", transpose_x=False, transpose_y=False)
WRITERS["shift_left"] = functools.partial(_plain, "bitwise_left_shift", is_arithmetic=False)
WRITERS["shift_right"] = functools.partial(_plain, "bitwise_right_shift", is_arithmetic=False)
WRITERS["shift_right_signed"] = functools.partial(_plain, "bitwise_right_shift", is_arithmetic=True)
WRITERS["transpose"] = functools.partial(_plain, "transpose")


def writes(*primitives: Primitive) -> Callable[[Writer], Writer]:
    def add(writer: Writer) -> Writer:
        WRITERS.update(dict.fromkeys((each.name for each in primitives), writer))
        return writer

    return add


@writes(prims.copy, prims.detach, prims.graft, prims.ensure)
def _itself(e: Emitter, like: Spec, x: Term, *_: Term, **__: Any) -> Term:
    return x


writes(prims.below)(lambda e, like, limit, x: x)


@writes(prims.assertion)
def _assertion(e: Emitter, like: Spec, valid: Term, *data: Term, shown: int) -> Term:
    whole = _reduced(
        "min", e, Spec((1,) * valid.ndim, valid.dtype), valid, tuple(range(valid.ndim))
    )
    inputs = [e.reshape(whole, (1,)), list(data or [valid])]
    e.several("assert", inputs, [], summarize=Tagged("i64", shown))
    return valid


@writes(prims.unknown_number)
def _number(e: Emitter, like: Spec, value: Any, dtype: Any) -> Term:
    return e.cast(e.number(value), dtype)


@writes(prims.convert)
def _convert(e: Emitter, like: Spec, x: Term, dtype: Any) -> Term:
    return e.cast(x, dtype)


def _scaled(e: Emitter, x: Term, factor: float, bias: float = 0.0) -> Term:
    return e.op("scale", [x, e.scalar(factor, dtypes.float32)], x, bias=bias, bias_after_scale=True)


@writes(prims.negative)
def _negative(e: Emitter, like: Spec, x: Term) -> Term:
    return _scaled(e, x, -1, -0.0)


@writes(prims.relu)
def _relu(e: Emitter, like: Spec, x: Term) -> Term:
    if x.dtype.is_inexact:
        return e.op("relu", [x], like)
    return e.op("maximum", [x, e.cast(e.number(0), x.dtype)], like)


@writes(prims.erfc)
def _erfc(e: Emitter, like: Spec, x: Term) -> Term:
    """In double precision, where the subtraction leaves enough digits."""
    wide = e.cast(x, dtypes.float64)
    return e.cast(_scaled(e, e.op("erf", [wide], wide), -1, 1.0), x.dtype)


_CLIPPED = (dtypes.int32, dtypes.int64, dtypes.float32, dtypes.float64)


def _bound(x: Term) -> float:
    """Its value if an attribute can hold that, and else NaN."""
    value = math.nan if x.value is None or x.ndim else x.value.item()
    return value if x.dtype.is_inexact or abs(value) < EXACT else math.nan


@writes(prims.clip)
def _clip(e: Emitter, like: Spec, x: Term, low: Term, high: Term) -> Term:
    if x.dtype in _CLIPPED and _bound(low) <= _bound(high):
        return e.op("clip", [x, e.reshape(low, (1,)), e.reshape(high, (1,))], like)
    return e.op("minimum", [e.op("maximum", [x, low], like), high], like)


@writes(prims.broadcast)
def expanded(e: Emitter, like: Any, x: Term, **_: Any) -> Term:
    if len(x.dims) == len(like.dims) and all(surely(a == b) for a, b in zip(x.dims, like.dims)):
        return x
    return e.op("expand", [x, e.integers(like.dims)], Spec(like.dims, x.dtype))


@writes(prims.where, prims.atan2)
def _of_one_shape(e: Emitter, like: Spec, *inputs: Term) -> Term:
    name = "where" if len(inputs) == 3 else "atan2"
    if like.dtype is not dtypes.bool:
        return e.op(name, [expanded(e, like, each) for each in inputs], like)
    narrow = [inputs[0], *(e.cast(each, dtypes.int32) for each in inputs[1:])]
    return e.cast(_of_one_shape(e, Spec(like.dims, dtypes.int32), *narrow), dtypes.bool)


@writes(prims.reshape)
def _reshape(e: Emitter, like: Spec, x: Term, dims: Shape) -> Term:
    return e.reshape(x, dims)


@writes(prims.window)
def window(e: Emitter, like: Spec, x: Term, starts: Shape, dims: Shape, steps: Shape) -> Term:
    axes, bounds = _bounds(e, x, starts, dims, steps)
    if not axes:
        return x
    if any(step != 1 for step in steps):
        return e.op("strided_slice", [x, *bounds], like, axes=axes)
    wide, flags = Tagged("i64", axes), Tagged("i64", [1] * len(axes))
    return e.op("slice", [x, *bounds[:2]], like, axes=wide, infer_flags=flags, decrease_axis=[])


def _bounds(e: Emitter, x: Term, starts: Shape, dims: Shape, steps: Shape) -> tuple[list, list]:
    """The axes that a window cuts, and its starts, ends and steps along them."""
    if not is_known(*steps):
        raise Unexportable
    cuts = []
    for axis, (size, start, count, step) in enumerate(zip(x.dims, starts, dims, steps)):
        if not (surely(start == 0) and step == 1 and surely(count == size)):
            # Going backwards, a bound may lie before the first element: so count from the end.
            start = start if step > 0 else start - size
            cuts.append((axis, start, start + (count if step == 1 else count * step), step))
    axes, *bounds = zip(*cuts) if cuts else ((),)
    return list(axes), list(map(e.integers, bounds))


@writes(prims.row)
def _row(e: Emitter, like: Spec, x: Term, index: int) -> Term:
    return e.reshape(narrowed(e, x, 0, index, 1), like.dims)


def narrowed(e: Emitter, x: Term, axis: int, start: int, size: int) -> Term:
    dims, rank = replaced(x.dims, axis, size), len(x.dims)
    return window(e, Spec(dims, x.dtype), x, replaced((0,) * rank, axis, start), dims, (1,) * rank)


def reversed_along(e: Emitter, x: Term, axis: int) -> Term:
    """As a slice, since paddle2onnx's `flip` needs to know the size."""
    starts, steps = (
        replaced((0,) * x.ndim, axis, x.dims[axis] - 1),
        replaced((1,) * x.ndim, axis, -1),
    )
    return window(e, Spec(x.dims, x.dtype), x, starts, x.dims, steps)


@writes(prims.sliding)
def _sliding(e: Emitter, like: Spec, x: Term, size: int, step: int) -> Term:
    count, grid = like.dims[0], Spec(like.dims[:2], dtypes.int64)
    starts, offsets = (_iota(e, Spec((n,), grid.dtype), n) for n in grid.dims)
    starts = e.op("multiply", [starts, e.number(step)], starts)
    return _gather(e, like, x, e.op("add", [e.reshape(starts, (count, 1)), offsets], grid))


@writes(prims.place, prims.place_spaced)
def _place(e: Emitter, like: Spec, x: Term, value: Term, starts: Shape, steps: Shape = ()) -> Term:
    axes, bounds = _bounds(e, x, starts, value.dims, steps or (1,) * len(starts))
    if not axes or any(surely(size == 0) for size in value.dims):
        return x if axes else value
    attributes = {"axes": Tagged("i64", axes), "decrease_axes": [], "none_axes": []}
    return e.op("set_value_with_tensor", [x, value, *bounds], like, **attributes)


@writes(prims.concatenate)
def _concatenate(e: Emitter, like: Spec, *parts: Term, axis: int) -> Term:
    return e.op("concat", [list(parts), e.scalar(axis, dtypes.int32)], like)


@writes(prims.iota)
def _iota(e: Emitter, like: Spec, size: int) -> Term:
    limits = [e.scalar(each, dtypes.int64) for each in (0, size, 1)]
    return e.op("arange", limits, like, dtype=dtypes.int64, place=ANYWHERE)


def _stacked(e: Emitter, indices: Sequence[Term]) -> Term:
    like = Spec(broadcast_shapes(*[each.dims for each in indices]), dtypes.int64)
    parts = [expanded(e, like, each) for each in indices]
    return e.op("stack", [parts], Spec((*like.dims, len(parts)), like.dtype), axis=-1)


@writes(prims.gather)
def _gather(e: Emitter, like: Spec, x: Term, *indices: Term, **_: Any) -> Term:
    return e.op("gather_nd", [x, _stacked(e, indices)], like)


@writes(prims.scatter_add)
def _scatter_add(e: Emitter, like: Spec, x: Term, updates: Term, *indices: Term) -> Term:
    if not like.dtype.is_complex:
        return e.op("scatter_nd_add", [x, _stacked(e, indices), updates], like)
    parts = []  # Paddle has no complex kernel for it
    for name in ("real", "imag"):
        base, added = (e.op(name, [z], Spec(z.dims, z.dtype.real)) for z in (x, updates))
        parts.append(_scatter_add(e, Spec(like.dims, base.dtype), base, added, *indices))
    return e.op("complex", parts, like)


@writes(prims.scatter)
def _scatter(e: Emitter, like: Spec, x: Term, updates: Term, *indices: Term) -> Term:
    """By rows. Paddle's `index_put` would keep the last run's elements in a Predictor."""
    picks, rest = (
        Spec(updates.dims[: updates.ndim - x.ndim + len(indices)], dtypes.int64),
        x.dims[len(indices) :],
    )
    rows = e.number(0)
    for index, size in zip(indices, map(e.number, x.dims)):
        within = expanded(e, picks, e.op("remainder", [index, size], index))
        rows = e.op("add", [e.op("multiply", [rows, size], rows), within], picks)
    table, count = e.reshape(x, (math.prod(x.dims[: len(indices)]), *rest)), math.prod(picks.dims)
    inputs = [table, e.reshape(rows, (count,)), e.reshape(updates, (count, *rest))]
    return e.reshape(e.op("scatter", inputs, table, overwrite=True), x.dims)


@writes(prims.nonzero)
def _nonzero(e: Emitter, like: Spec, x: Term) -> Term:
    rows = e.op("nonzero", [x], Spec(like.dims[::-1], like.dtype))
    return e.op("transpose", [rows], Spec(rows.dims[::-1], like.dtype), perm=[1, 0])


def _reduced(name: str, e: Emitter, like: Spec, x: Term, axes: Shape, **_: Any) -> Term:
    if not axes:
        return x
    if x.dtype is dtypes.bool and name in ("max", "min"):
        name = "any" if name == "max" else "all"
        return e.op(name, [x], like, axis=Tagged("i64", axes), keepdim=True)
    more: Any = {"sum": {"dtype": x.dtype}, "prod": {"reduce_all": False}}.get(name, {})
    return e.op(name, [x, e.integers(axes)], like, keepdim=True, **more)


for word in ("sum", "max", "min", "product"):
    WRITERS[f"reduce_{word}"] = functools.partial(_reduced, word[:4])


@writes(prims.cumulative_sum)
def _cumulative_sum(e: Emitter, like: Spec, x: Term, axis: int) -> Term:
    inputs = [x, e.scalar(axis, dtypes.int32)]
    return e.op("cumsum", inputs, like, flatten=False, exclusive=False, reverse=False)


@writes(prims.cumulative_logsumexp)
def _cumulative_logsumexp(e: Emitter, like: Spec, x: Term, axis: int) -> Term:
    return e.op("logcumsumexp", [x], like, axis=axis, flatten=False, exclusive=False, reverse=False)


@writes(prims.cumulative_product)
def _cumulative_product(e: Emitter, like: Spec, x: Term, axis: int) -> Term:
    return e.op("cumprod", [x], like, dim=axis, exclusive=False, reverse=False)


@writes(prims.extreme_index)
def _extreme_index(e: Emitter, like: Spec, x: Term, axis: int, largest: bool) -> Term:
    name, inputs = "argmax" if largest else "argmin", [x, e.scalar(axis, dtypes.int64)]
    return e.op(name, inputs, like, keepdims=True, flatten=False, dtype=dtypes.int64)


@writes(prims.sort, prims.argsort)
def _sort(e: Emitter, like: Spec, x: Term, axis: int, descending: bool, count: Any = None) -> Term:
    specs = x, Spec(x.dims, dtypes.int64)
    values, order = e.several("argsort", [x], specs, axis=axis, descending=descending, stable=True)
    return values if count is None else narrowed(e, order, axis, 0, count)


@writes(prims.search_sorted)
def _search_sorted(e: Emitter, like: Spec, ordered: Term, values: Term, right: bool) -> Term:
    return e.op("searchsorted", [ordered, values], like, out_int32=False, right=right)


@writes(prims.logaddexp)
def _logaddexp(e: Emitter, like: Spec, x: Term, y: Term) -> Term:
    gap = e.op("abs", [e.op("subtract", [x, y], like)], like)
    tail = e.op("log1p", [e.op("exp", [_scaled(e, gap, -1)], like)], like)
    return e.op("add", [e.op("maximum", [x, y], like), tail], like)


@writes(prims.hypot)
def _hypot(e: Emitter, like: Spec, x: Term, y: Term) -> Term:
    if like.dtype is dtypes.float64:  # there is no wider type for the squares
        raise Unexportable
    wide, legs = Spec(like.dims, dtypes.float64), [e.cast(each, dtypes.float64) for each in (x, y)]
    total = e.op("add", [e.op("square", [each], each) for each in legs], wide)
    return e.cast(e.op("sqrt", [total], wide), like.dtype)


@writes(prims.polygamma)
def _polygamma(e: Emitter, like: Spec, x: Term, n: int) -> Term:
    return e.op("polygamma", [x], like, n=n)


@writes(prims.diagonal)
def _diagonal(e: Emitter, like: Spec, x: Term) -> Term:
    return e.op("diagonal", [x], like, offset=0, axis1=x.ndim - 2, axis2=x.ndim - 1)


@writes(prims.logit)
def _logit(e: Emitter, like: Spec, x: Term) -> Term:
    return e.op("log", [e.op("divide", [x, _scaled(e, x, -1, 1.0)], like)], like)
