"""A cache that forgets what was used least recently."""

from collections import deque
from collections.abc import Callable, Hashable
from typing import Generic, TypeVar

T = TypeVar("T")


class BoundedCache(Generic[T]):
    """Unlike lru_cache, it keeps no arguments alive: a plan must not hold on to tensors."""

    def __init__(self, limit: int, on_trial: int = 0) -> None:
        """With `on_trial`, an entry that is made for the first time lasts only until so many more
        are. It stays when it is made again, so shapes that never recur cannot fill the cache."""
        self._limit, self._on_trial = limit, on_trial
        self._entries: dict[Hashable, T] = {}
        self._newcomers: deque[Hashable] = deque()
        self._dropped: dict[Hashable, None] = {}  # hashes, the oldest first

    def get(self, key: Hashable, make: Callable[[], T]) -> T:
        entry = self._entries.pop(key, None)
        if entry is None:
            entry = make()
            self._make_room(key)
        self._entries[key] = entry
        return entry

    def _make_room(self, key: Hashable) -> None:
        if self._on_trial and hash(key) not in self._dropped:
            self._newcomers.append(key)
            if len(self._newcomers) > self._on_trial:
                self._entries.pop(oldest := self._newcomers.popleft(), None)
                self._dropped[hash(oldest)] = None
        for held in self._entries, self._dropped:
            if len(held) >= self._limit:
                for oldest in list(held)[: self._limit // 8]:
                    held.pop(oldest, None)

    def latest(self) -> T | None:
        return [None, *self._entries.values()][-1]

    def __len__(self) -> int:
        return len(self._entries)

    def clear(self) -> None:
        self._entries.clear()
