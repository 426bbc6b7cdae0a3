"""A Form is what the values that a variable may have on different paths have in common.

It turns any of them into the same kind of tensors, which a branch or loop can yield, and back.
"""

from __future__ import annotations

import copy
import dataclasses
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from types import SimpleNamespace
from typing import Any

import numpy as np

from _oars import ops
from _oars.engine.core.dim import Dim, is_known
from _oars.engine.core.dtypes import DType
from _oars.engine.core.tensor import Tensor
from _oars.rewriting import jumps
from _oars.rewriting.lists import ItemType, Run, item_type, packed
from _oars.rewriting.numbers import NUMBERS, kind_of, number_of, tensor_of, widest
from _oars.rewriting.session import Unusable

ANY: Any = object()  # on a path from which nothing can read the variable
ABSENT: Any = object()  # for a key or an attribute that is not there


@dataclass
class Form:
    """The same value on all paths. Forms are equal if they give the same kind of tensors."""

    value: Any = field(compare=False)

    def flatten(self, value: Any) -> list[Tensor]:
        return []

    def rebuild(self, tensors: Iterator[Tensor]) -> Any:
        return self.value


@dataclass
class _Conflict(Form):
    pass


@dataclass
class _Number(Form):
    kind: type

    def flatten(self, value: Any) -> list[Tensor]:
        return [tensor_of(0 if value is ANY else value, self.kind)]

    def rebuild(self, tensors: Iterator[Tensor]) -> Any:
        return number_of(next(tensors))


@dataclass
class _Tensor(Form):
    """`value` is the shape that a number takes."""

    dtype: DType
    rank: int

    def flatten(self, value: Any) -> list[Tensor]:
        if isinstance(value, Tensor):
            return [value]
        if value is ANY:
            return [ops.zeros(self.value, self.dtype)]
        return [tensor_of(value).astype(self.dtype).expand(self.value)]

    def rebuild(self, tensors: Iterator[Tensor]) -> Any:
        return next(tensors)


@dataclass
class _Jump(Form):
    possible: frozenset[jumps.Jump]

    def flatten(self, value: Any) -> list[Tensor]:
        return [jumps.code_of(jumps.Jump.NONE if value is ANY else value)]

    def rebuild(self, tensors: Iterator[Tensor]) -> Any:
        return jumps.one_of(self.possible, next(tensors))


@dataclass
class _Growing(Form):
    type: ItemType

    def flatten(self, value: Any) -> list[Tensor]:
        run = packed([] if value is ANY else value, self.type)
        return [run.elements, run.table]

    def rebuild(self, tensors: Iterator[Tensor]) -> Any:
        return type(self.value)([Run(self.type, next(tensors), next(tensors))])


@dataclass
class _Container(Form):
    """`value` is an example."""

    parts: dict[Any, Form]

    def flatten(self, value: Any) -> list[Tensor]:
        found = dict.fromkeys(self.parts, ANY) if value is ANY else _parts(value) or {}
        return [x for key, form in self.parts.items() for x in form.flatten(found[key])]

    def rebuild(self, tensors: Iterator[Tensor]) -> Any:
        parts, like = {key: form.rebuild(tensors) for key, form in self.parts.items()}, self.value
        if isinstance(like, slice) or hasattr(like, "_fields"):
            return type(like)(*parts.values())
        if isinstance(like, list | tuple):
            return type(like)(parts.values())
        made = copy.copy(like)
        for key, part in parts.items():
            (made if isinstance(made, dict) else vars(made))[key] = part
        return made


def _parts(value: Any) -> dict[Any, Any] | None:
    if isinstance(value, list | tuple):
        return dict(enumerate(value))
    if isinstance(value, slice):
        return {"start": value.start, "stop": value.stop, "step": value.step}
    if isinstance(value, dict):
        return dict(value)
    is_record = dataclasses.is_dataclass(type(value)) or isinstance(value, SimpleNamespace)
    return getattr(value, "__dict__", None) if is_record else None


def _are_same(a: Any, b: Any) -> bool:
    is_plain = isinstance(a, bool | int | float | str | bytes | range | np.generic)
    return a is b or (is_plain and type(a) is type(b) and repr(a) == repr(b))


def _described(value: Any) -> str:
    if isinstance(value, Tensor):
        return f"a {value.dtype.label} tensor of rank {value.ndim}"
    if isinstance(value, list | tuple | dict):
        return f"a {type(value).__name__} of {len(value)}"
    if value is None or isinstance(value, str):
        return repr(value)
    return "not set" if value is ABSENT else f"of type {type(value).__name__}"


def _of_tensors(values: Sequence[Any]) -> Form | None:
    tensors = [each for each in values if isinstance(each, Tensor)]
    kinds = [kind_of(each) for each in values]
    if not tensors:
        return _Number(None, widest(kinds))
    first = tensors[0]
    if len({(x.dtype, x.ndim) for x in tensors}) > 1 or widest(kinds) is not kind_of(first):
        return None
    return _Tensor([n if is_known(n) else 1 for n in first.dims], first.dtype, first.ndim)


def _of_containers(values: Sequence[Any], recurse: Callable[[list[Any]], Form]) -> Form | None:
    first, parts = values[0], list(map(_parts, values))
    kinds = {list if isinstance(each, list) else type(each) for each in values}
    if len(kinds) > 1 or parts[0] is None:
        return None
    items: list[Any] = [item for each in parts for item in (each or {}).values()]
    same_keys = all(each is not None and each.keys() == parts[0].keys() for each in parts)
    if same_keys and not any(isinstance(item, Run) for item in items):
        return _Container(first, {key: recurse([x[key] for x in parts if x]) for key in parts[0]})
    found = item_type(items) if kinds <= {list, tuple} else None
    return found and _Growing(first, found)


def form_of(values: Sequence[Any], is_old: Callable[[Any], bool], where: str) -> Form:
    """`is_old` tells the objects from outside the block, which need not be yielded."""
    values = [each for each in values if each is not ANY] or [ANY]
    first = values[0]
    if all(_are_same(first, each) for each in values):
        is_made = isinstance(first, Tensor | Dim | jumps.UnknownJump) or _parts(first) is not None
        if is_old(first) or not is_made:
            return Form(first)
    if unusable := [each for each in values if type(each) is Unusable]:
        may_be_absent = any(x is ABSENT for x in values) or any(x.may_be_absent for x in unusable)
        return _Conflict(Unusable(unusable[0].reason, may_be_absent))
    if all(isinstance(each, jumps.AnyJump) for each in values):
        return _Jump(None, frozenset().union(*map(jumps.possible_of, values)))
    if all(isinstance(each, Tensor | NUMBERS) for each in values):
        form = _of_tensors(values)
    else:
        form = _of_containers(values, lambda parts: form_of(parts, is_old, where))
    kinds = " or ".join(dict.fromkeys(map(_described, values)))
    reason = f"a value that depends on the path taken at {where} ({kinds})"
    return form or _Conflict(Unusable(reason, any(each is ABSENT for each in values)))
