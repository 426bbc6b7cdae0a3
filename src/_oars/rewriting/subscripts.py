"""Python's subscripts and methods on a list, where its length or the index is unknown."""

from __future__ import annotations

from typing import Any

from _oars.engine.core.dim import is_known, largest, smallest
from _oars.engine.core.errors import Untraceable
from _oars.engine.runtime.trees import leaves
from _oars.rewriting.lists import Run, is_growing, length, packed, position_of
from _oars.rewriting.numbers import is_unknown, number_of
from _oars.rewriting.session import Unusable


def _clamped(bound: Any, default: Any, count: Any) -> Any:
    if bound is None:
        return default
    bound = number_of(bound)
    from_front = bound + count * number_of(bound < 0, int)
    return smallest(largest(from_front, 0), count)


class Subscripts:
    def __init__(self, items: Any) -> None:
        self.items = items

    def _is_plain(self, index: Any) -> bool:
        """Python's own way will do if no Run lies between the item and its end of the list."""
        if any(map(is_unknown, leaves(index))):
            return False
        if type(index) is not int or not Unusable.exists:
            return not is_growing(self.items)
        passed = self.items[index:] if index < 0 else self.items[: index + 1]
        return not is_growing(passed)

    def _span(self, index: Any) -> tuple[Run, Any, Any]:
        run, count = packed(self.items), length(self.items)
        if not isinstance(index, slice):
            start = position_of(index, count)
            return run, start, start + 1
        if not is_known(index.step) or index.step not in (None, 1):
            raise Untraceable("it takes steps through a list whose length only running can tell")
        start = _clamped(index.start, 0, count)
        return run, start, largest(start, _clamped(index.stop, count, count))

    def __getitem__(self, index: Any) -> Any:
        if self._is_plain(index):
            return self.items[index]
        run, start, stop = self._span(index)
        if isinstance(index, slice):
            return type(self.items)([run.part(start, stop)])
        return run.item(start)

    def _splice(self, index: Any, new: list[Any]) -> None:
        count, fixed = length(self.items), not is_growing(self.items)
        run, start, stop = self._span(index)
        whole = packed([run.part(0, start), *new, run.part(stop, count)])
        keeps_length = fixed and new and not isinstance(index, slice)
        self.items[:] = [whole.item(n) for n in range(count)] if keeps_length else [whole]

    def __setitem__(self, index: Any, value: Any) -> None:
        if self._is_plain(index):
            self.items[index] = value
        else:
            self._splice(index, list(value) if isinstance(index, slice) else [value])

    def __delitem__(self, index: Any) -> None:
        if self._is_plain(index):
            del self.items[index]
        else:
            self._splice(index, [])

    def pop(self, index: Any = -1, /) -> Any:
        if self._is_plain(index):
            return self.items.pop(index)
        item = self[index]
        del self[index]
        return item

    def insert(self, index: Any, item: Any, /) -> None:
        if type(index) is int and index == 0:
            self.items.insert(0, item)
        else:
            self[index:index] = [item]
