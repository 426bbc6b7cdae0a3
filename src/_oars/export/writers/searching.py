"""Selecting and counting elements, as Paddle's operators."""

import functools
from types import SimpleNamespace as Arguments
from typing import Any

from _oars import ops
from _oars.engine import prims
from _oars.engine.core import dtypes
from _oars.engine.core.dim import unknown
from _oars.engine.core.primitive import Spec
from _oars.export import primitives
from _oars.export.emitter import Emitter, Term
from _oars.export.writers.table import (
    alike,
    number,
    plain,
    require,
    settings,
    writes,
)
from _oars.ops.arguments import as_axis
from _oars.ops.nn.viterbi import viterbi_decode


def _axis(a: Arguments, default: int = -1) -> int:
    require(a.x.dtype in (dtypes.int32, dtypes.int64) or alike(a.x), a.x.dims, plain(a.axis))
    return as_axis(default if a.axis is None else a.axis, a.x.ndim)


@writes(ops.topk)
def _topk(e: Emitter, like: list[Spec], a: Arguments) -> list[Term]:
    options = {"axis": _axis(a), "largest": bool(a.largest), "sorted": True}
    return e.several("topk", [a.x, e.scalar(number(a.k), dtypes.int32)], like, **options)


@writes(ops.mode)
def _mode(e: Emitter, like: list[Spec], a: Arguments) -> list[Term]:
    return e.several("mode", [a.x], like, axis=_axis(a), keepdim=bool(a.keepdim))


def _running(name: str, e: Emitter, like: list[Spec], a: Arguments) -> list[Term]:
    axis, x = _axis(a, 0), e.reshape(a.x, like[0].dims) if a.axis is None else a.x
    return e.several(name, [x], like, axis=axis, dtype=like[1].dtype)


for running in (ops.cummax, ops.cummin):
    writes(running)(functools.partial(_running, running.__name__))


def _distinct(name: str, e: Emitter, like: Any, a: Arguments) -> list[Term]:
    """The operator is asked for all its results, so that each has a type."""
    axes = [_axis(a)][: a.axis is not None]
    flags = [x for x in ("return_index", "return_inverse", "return_counts") if hasattr(a, x)]
    values, *extras = like if isinstance(like, list) else [like]
    counting = extras[0].dtype if extras else dtypes.int64
    options: dict[str, Any] = dict.fromkeys(flags, True) | {"axis": axes, "dtype": counting}
    options |= {"is_sorted": True} if name == "unique" else {}
    specs = [values, *(Spec((unknown(),), counting) for _ in flags)]
    first, *others = e.several(name, [a.x], specs, **options)
    return [first, *(x for x, flag in zip(others, flags) if getattr(a, flag))]


for distinct in (ops.unique, ops.unique_consecutive):
    writes(distinct)(functools.partial(_distinct, distinct.__name__))


@primitives.writes(prims.bincount)
def _bincount(
    e: Emitter, like: Spec, x: Term, weights: Term | None = None, *, minlength: int
) -> Term:
    return e.op("bincount", [x, weights, e.scalar(minlength, dtypes.int32)], like)


@writes(viterbi_decode)
def _viterbi_decode(e: Emitter, like: list[Spec], a: Arguments) -> list[Term]:
    require(alike(a.potentials, a.transition_params))
    inputs = [a.potentials, a.transition_params, e.cast(a.lengths, dtypes.int64)]
    return e.several("viterbi_decode", inputs, like, **settings(a, include_bos_eos_tag=bool))
