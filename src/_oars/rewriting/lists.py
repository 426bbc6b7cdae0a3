"""Lists whose length only running can tell.

Such a list stays the Python list that it was, so every name for it sees it change. One of its
entries is a Run, which stands for any number of items.
"""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

from _oars import ops
from _oars.engine.core import dtypes
from _oars.engine.core.dim import is_known
from _oars.engine.core.dtypes import DType
from _oars.engine.core.errors import Untraceable
from _oars.engine.core.tensor import Tensor
from _oars.programs.control_flow import while_loop
from _oars.rewriting.assertions import require
from _oars.rewriting.numbers import DTYPES, NUMBERS, kind_of, number_of, tensor_of, widest
from _oars.rewriting.session import Unusable, session


class ItemType(NamedTuple):
    dtype: DType
    dims: tuple[int | None, ...]  # None where the items may differ
    is_number: bool


class Run(Unusable):
    """`elements` has the items end to end. `table` has each one's count of them, and shape."""

    def __init__(self, type: ItemType, elements: Tensor, table: Tensor) -> None:
        super().__init__("a list whose length only running can tell, where a model cannot")
        self.type, self.elements, self.table = type, elements, table
        session().has_traced = True

    def _start(self, position: Any) -> Any:
        if None not in self.type.dims:
            return position * math.prod(self.type.dims)  # type: ignore[arg-type]
        return number_of(self.table[:position, 0].sum())

    def _dims(self, position: Any) -> list[Any]:
        sizes = enumerate(self.type.dims, 1)
        return [number_of(self.table[position, a]) if n is None else n for a, n in sizes]

    def part(self, start: Any, stop: Any) -> Run:
        elements = self.elements[self._start(start) : self._start(stop)]
        elements = session().aliases.derived(elements.clone(), [self.elements])
        return Run(self.type, elements, self.table[start:stop])

    def item(self, position: Any) -> Any:
        elements = self.elements[self._start(position) : self._start(position + 1)]
        found = elements.reshape(self._dims(position)).clone()
        if self.type.is_number:
            return number_of(found)
        return session().aliases.derived(found, [self.elements])

    def stacked(self) -> Tensor:
        return self.elements.reshape([self.table.dims[0], *self._dims(0)])

    def concatenated(self, axis: int) -> Tensor:
        dims, count = self._dims(0), self.table.dims[0]
        axis = range(len(dims))[axis]
        dims[axis] = number_of(self.table[:, axis + 1].sum())
        if axis == 0:
            return self.elements.reshape(dims)
        if self.type.dims[axis] is not None:
            return self.stacked().moveaxis(0, axis).reshape(dims)

        def extended(n: Tensor, joined: Tensor) -> list[Tensor]:
            return [n + 1, ops.concat([joined, self.item(number_of(n))], axis)]

        start = [tensor_of(1), self.item(0)]
        return while_loop(lambda n, _: n < tensor_of(count), extended, start)[1].reshape(dims)


def is_growing(value: Any) -> bool:
    if not isinstance(value, list | tuple) or not Unusable.exists:
        return False
    return not {Run, Unusable}.isdisjoint(map(type, value))


def check_keys(value: Any) -> Any:
    """Refuses a dict that has some key on one path only."""
    for entry in value.values() if Unusable.exists and isinstance(value, dict) else ():
        if isinstance(entry, Unusable) and entry.may_be_absent:
            entry.refuse()
    return value


def counted(value: Any) -> Any:
    """For where Python goes through all the items by itself."""
    for item in value if is_growing(value) else ():
        if isinstance(item, Unusable):
            item.refuse()
    return check_keys(value)


def item_type(items: Sequence[Any]) -> ItemType | None:
    """None unless all are numbers, or all are tensors of one dtype and rank."""
    types = []
    for item in items:
        if isinstance(item, Tensor):
            dims = tuple(n if is_known(n) else None for n in item.dims)
            types.append(ItemType(item.dtype, dims, False))
        elif isinstance(item, NUMBERS):
            types.append(ItemType(DTYPES[kind_of(item)], (), True))
        elif isinstance(item, Run):
            types.append(item.type)
        else:
            return None
    if types and all(each.is_number for each in types):
        kinds = [kind for kind, dtype in DTYPES.items() if any(x.dtype is dtype for x in types)]
        return ItemType(DTYPES[widest(kinds)], (), True)
    if len({(each.dtype, len(each.dims), each.is_number) for each in types}) != 1:
        return None
    sizes = zip(*(each.dims for each in types))
    return types[0]._replace(dims=tuple(n[0] if len(set(n)) == 1 else None for n in sizes))


def packed(items: Sequence[Any], type: ItemType | None = None) -> Run:
    """The items, and those of the Runs among them, as one Run."""
    if (type := type or _checked_type(items)) and not items:
        table = ops.zeros([0, 1 + len(type.dims)], dtypes.int64)
        return Run(type, ops.zeros([0], type.dtype), table)
    sources, rows = [], []
    for item in items:
        if isinstance(item, Run):
            sources.append(item.elements)
            rows.append(item.table)
        else:
            sources.append(x := item if isinstance(item, Tensor) else tensor_of(item))
            rows.append(ops.to_tensor([[math.prod(x.dims), *x.dims]], dtypes.int64))
    elements = ops.concat([each.reshape([-1]).astype(type.dtype) for each in sources])
    return Run(type, session().aliases.derived(elements, sources), ops.concat(rows))


def _checked_type(items: Sequence[Any]) -> ItemType:
    for item in items:
        if type(item) is Unusable:
            item.refuse()
        if isinstance(item, Run | Tensor):
            session().aliases.check(item.elements if isinstance(item, Run) else item)
    if (found := item_type(items)) is None:
        raise Untraceable(
            "it uses a list by an index or a length that only running can tell, so the items must "
            "all be numbers, or tensors of one dtype and rank"
        )
    return found


def length(items: Sequence[Any]) -> Any:
    for item in items:
        if type(item) is Unusable:
            item.refuse()
    return sum(item.table.dims[0] if isinstance(item, Run) else 1 for item in items)


def position_of(index: Any, count: Any) -> Any:
    """Counted from the front. The model checks its range."""
    index = number_of(index)
    if kind_of(index) is float:
        raise TypeError("list indices must be integers or slices, not float")
    require(index >= -count, IndexError("list index out of range"))
    require(index < count, IndexError("list index out of range"))
    return index + count * number_of(index < 0, int)
