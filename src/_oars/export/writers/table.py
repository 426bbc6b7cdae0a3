"""The table of writers, and the conditions that they share.

A writer gets an Emitter, the Spec of the result and the op's arguments, with Terms for tensors.
Where it raises Unexportable, the op is exported as the primitives that it is made of.
"""

import math
from collections.abc import Callable
from itertools import starmap
from types import SimpleNamespace as Arguments
from typing import Any

import numpy as np

from _oars.engine.core import dtypes
from _oars.engine.core.dim import ANY, Dim, is_known
from _oars.engine.core.primitive import Spec
from _oars.engine.graph.unknown_sizes import element_of
from _oars.export.emitter import Emitter, Term, Unexportable

Writer = Callable[[Emitter, Any, Arguments], Any]
WRITERS: dict[Callable[..., Any], Writer] = {}


def writes(*ops: Any) -> Callable[[Writer], Writer]:
    def add(writer: Writer) -> Writer:
        WRITERS.update(dict.fromkeys(ops, writer))
        return writer

    return add


def require(*conditions: Any) -> None:
    if not all(conditions):
        raise Unexportable


def plain(*values: Any) -> bool:
    """Whether they are numbers that are known now, as an attribute must be."""
    lists = [each for each in values if isinstance(each, list | tuple)]
    return not any(isinstance(each, Term | Dim) for each in values) and all(starmap(plain, lists))


def alike(x: Term, *others: Term | None) -> bool:
    is_native = x.dtype in (dtypes.float32, dtypes.float64)
    return is_native and all(each is None or each.dtype is x.dtype for each in others)


def number(value: Any, position: int = 0) -> Any:
    if not isinstance(value, Term):
        return value
    if value.value is not None:
        return value.value.flat[position].item()
    return Dim(element_of, (value, position), ANY, not value.dtype.is_inexact)


def numbers(given: Any, count: int | None = None) -> list[Any]:
    """From a tensor, a list or a number. They are repeated as far as `count`."""
    if isinstance(given, Term):
        require(is_known(*given.dims))
        found = [number(given, n) for n in range(math.prod(given.dims))]
    else:
        listed = np.ravel(given).tolist() if plain(given) else given
        found = list(map(number, listed if isinstance(listed, list | tuple) else [listed]))
    return found if count is None else (found * count)[:count]


def settings(a: Arguments, **kinds: Callable[[Any], Any]) -> dict[str, Any]:
    """The arguments that are attributes of the same name."""
    require(plain(*(getattr(a, name) for name in kinds)))
    return {name: kind(getattr(a, name)) for name, kind in kinds.items()}


def floats(x: Term, **attributes: Any) -> dict[str, float]:
    """Attributes in single precision, which must not round what a float64 `x` is computed with."""
    require(plain(*attributes.values()))
    found = {name: float(value) for name, value in attributes.items()}
    require(x.dtype is dtypes.float32 or all(float(np.float32(n)) == n for n in found.values()))
    return found


def direct(op: Any, name: str, attributes: Callable[[Arguments], dict] = lambda a: {}) -> None:
    """For an operator whose one input is the floats `x`."""

    @writes(op)
    def write(e: Emitter, like: Spec, a: Arguments) -> Term:
        require(alike(a.x, like), a.x.dims)  # type: ignore[arg-type]
        return e.op(name, [a.x], like, **attributes(a))
