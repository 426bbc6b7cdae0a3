"""The ops that take or give a list, where only running can tell its length."""

from __future__ import annotations

import inspect
from collections.abc import Callable
from typing import Any

from _oars import ops
from _oars.engine.core.dim import is_known
from _oars.engine.core.tensor import Tensor
from _oars.rewriting.assertions import require
from _oars.rewriting.control import comprehension
from _oars.rewriting.lists import is_growing, packed


def _concat(x: Any, axis: int = 0, **_: Any) -> Any:
    return packed(x).concatenated(axis).clone() if is_growing(x) else None


def _stack(x: Any, axis: int = 0, **_: Any) -> Any:
    return packed(x).stacked().moveaxis(0, axis).clone() if is_growing(x) else None


def _add_n(inputs: Any, **_: Any) -> Any:
    return packed(inputs).stacked().sum(0) if is_growing(inputs) else None


def _to_tensor(data: Any, dtype: Any = None, **_: Any) -> Any:
    if not is_growing(data):
        return None
    whole = (run := packed(data)).stacked()
    is_float = run.type.is_number and whole.dtype.is_inexact
    return whole.cast(dtype or (ops.to_tensor(0.0) if is_float else whole).dtype)


def _split(x: Tensor, num_or_sections: Any, axis: int = 0, **_: Any) -> Any:
    if not is_growing(num_or_sections):
        return None
    start, rows = 0, x.moveaxis(axis, 0)

    def pieces(sizes: list[Any]) -> list[Tensor]:
        nonlocal start
        require(sizes[0] >= 0, ValueError("split: the sizes must not be negative"))
        piece, start = rows[start : start + sizes[0]], start + sizes[0]
        return [piece.moveaxis(0, axis)]

    result = comprehension(num_or_sections, pieces)
    require(start == rows.dims[0], ValueError("split: the sizes must add up to that of the axis"))
    return result


def _unbind(*, axis: int = 0, **given: Any) -> Any:
    x = given.get("x", given.get("input"))
    if not isinstance(x, Tensor) or not -x.ndim <= axis < x.ndim or is_known(x.dims[axis]):
        return None
    return comprehension(x.moveaxis(axis, 0), list)


_OPS: dict[Any, Callable[..., Any]] = {
    ops.add_n: _add_n,
    ops.concat: _concat,
    ops.split: _split,
    ops.stack: _stack,
    ops.to_tensor: _to_tensor,
    ops.unbind: _unbind,
    ops.unstack: _unbind,
}


def on_unknown_count(op: Any, args: tuple, kwargs: dict[str, Any]) -> Any:
    """The result, or None if the op itself can take the call."""
    if op not in _OPS:
        return None
    try:
        given = inspect.signature(op).bind(*args, **kwargs).arguments
    except TypeError:  # another spelling of a keyword
        return None
    is_plain = type(given.get("axis", 0)) is int and "out" not in given and not given.get("num")
    return _OPS[op](**given) if is_plain else None
