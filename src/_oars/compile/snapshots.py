"""Snapshots of mutable Python things, which can tell if those have changed."""

from __future__ import annotations

import operator
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import chain, repeat
from typing import Any

PLAIN = (int, float, complex, str, bytes, bool, type(None))
ABSENT = object()
_node = operator.attrgetter("_node")


def _same(a: Any, b: Any) -> bool:
    return a is b or (type(a) is type(b) and type(a) in PLAIN and repr(a) == repr(b))


def _all_same(now: list[Any], before: list[Any]) -> bool:
    return len(now) == len(before) and (
        all(map(operator.is_, now, before)) or all(map(_same, now, before))
    )


class Snapshot:
    """A mutable thing, and what it held."""

    def __init__(self, holder: Any) -> None:
        self.holder = holder
        self.held = self.read()

    def read(self) -> list[Any]:
        """A list, deque or set."""
        return list(self.holder)

    def unchanged(self) -> bool:
        return _all_same(self.read(), self.held)

    def remainder(self) -> Snapshot | None:
        """A snapshot of as much of it as has not changed."""
        return None


class DictSnapshot(Snapshot):
    def read(self) -> list[Any]:
        return [*self.holder, *self.holder.values()]

    def _items(self) -> Iterator[tuple[Any, Any]]:
        return zip(self.held, self.held[len(self.held) // 2 :])

    def remainder(self) -> Snapshot:
        return KeysSnapshot(
            self.holder, [k for k, v in self._items() if _same(self.holder.get(k), v)]
        )


class KeysSnapshot(Snapshot):
    """Some entries of a namespace, which may be absent."""

    def __init__(self, holder: Mapping[str, Any], keys: Iterable[str]) -> None:
        self.keys = list(keys)
        super().__init__(holder)

    def read(self) -> list[Any]:
        return [self.holder.get(key, ABSENT) for key in self.keys]

    def remainder(self) -> Snapshot:
        kept = [key for key, now, was in zip(self.keys, self.read(), self.held) if _same(now, was)]
        return KeysSnapshot(self.holder, kept)


class Slots(Mapping[str, Any]):
    """The attributes of a cell, or of an object with `__slots__`, as a namespace."""

    def __init__(self, owner: Any, names: list[str]) -> None:
        self._owner, self._names = owner, names

    def __getitem__(self, name: str) -> Any:
        try:
            return getattr(self._owner, name)
        except (AttributeError, ValueError):  # an empty cell raises the latter
            raise KeyError(name) from None

    def __iter__(self) -> Iterator[str]:
        return iter(self._names)

    def __len__(self) -> int:
        return len(self._names)


class ArraySnapshot(Snapshot):
    def read(self) -> list[Any]:
        return [self.holder.tobytes()]

    def unchanged(self) -> bool:
        return self.read() == self.held


class FlagSnapshot(Snapshot):
    def read(self) -> list[Any]:
        return [self.holder.stop_gradient]


class LengthSnapshot(Snapshot):
    def read(self) -> list[Any]:
        return [len(self.holder)]


class IdentityCheck:
    """Tells that the snapshots hold the very same objects, with no Python call for each."""

    def __init__(self, snapshots: Sequence[Snapshot]) -> None:
        named = [
            (each.holder.get, key)
            for each in snapshots
            if type(each) is KeysSnapshot
            for key in each.keys
        ]
        self._getters, self._keys = [get for get, _ in named], [key for _, key in named]
        self._sized = [
            each.holder
            for each in snapshots
            if type(each) in (Snapshot, DictSnapshot, LengthSnapshot)
        ]
        dicts = [each.holder for each in snapshots if type(each) is DictSnapshot and each.holder]
        # Names are compared by value, which is several times quicker.
        self._named = [each for each in dicts if all(type(key) is str for key in each)]
        self._names = list(chain.from_iterable(self._named))
        self._listed = [each.holder for each in snapshots if type(each) is Snapshot and each.holder]
        self._listed += [each for each in dicts if not all(type(key) is str for key in each)]
        self._listed += [each.values() for each in dicts]
        self._arrays = [each for each in snapshots if type(each) is ArraySnapshot]
        self._tensors = [each.holder for each in snapshots if type(each) is FlagSnapshot]
        self._flags = list(map(operator.not_, map(_node, self._tensors)))
        self._sizes, self._held = list(map(len, self._sized)), list(self._contents())

    def _contents(self) -> Iterator[Any]:
        return chain(map(operator.call, self._getters, self._keys, repeat(ABSENT)), *self._listed)

    def unchanged(self) -> bool:
        return (
            list(map(len, self._sized)) == self._sizes
            and list(chain.from_iterable(self._named)) == self._names
            and all(map(operator.is_, self._contents(), self._held))
            and list(map(operator.not_, map(_node, self._tensors))) == self._flags
            and all(map(ArraySnapshot.unchanged, self._arrays))
        )
