"""A cache that forgets what was used least recently."""

from collections.abc import Callable, Hashable
from typing import Generic, TypeVar

T = TypeVar("T")


class BoundedCache(Generic[T]):
    """Unlike lru_cache, it keeps no arguments alive: a plan must not hold on to tensors."""

    def __init__(self, limit: int) -> None:
        self._limit = limit
        self._entries: dict[Hashable, T] = {}

    def get(self, key: Hashable, make: Callable[[], T]) -> T:
        entry = self._entries.pop(key, None)
        if entry is None:
            entry = make()
            for oldest in (
                list(self._entries)[: self._limit // 8] if len(self) >= self._limit else ()
            ):
                self._entries.pop(oldest, None)
        self._entries[key] = entry
        return entry

    def __len__(self) -> int:
        return len(self._entries)

    def clear(self) -> None:
        self._entries.clear()
