"""What a thread knows while it runs rewritten code."""

from __future__ import annotations

import threading
import traceback
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from types import FrameType
from typing import Any, NoReturn

from _oars.engine.core.devices import REAL
from _oars.engine.core.errors import Untraceable
from _oars.engine.core.tensor import Tensor
from _oars.engine.runtime.program import current_exporter

_PACKAGE = str(Path(__file__).parents[1])


def users_line(frames: Iterable[tuple[FrameType, int]]) -> str:
    """The first of these that is not ours."""
    lines = (f"{frame.f_code.co_filename}:{line}" for frame, line in frames)
    return next((each for each in lines if not each.startswith(_PACKAGE)), "its end")


class Unusable:
    """Stands for a value that no model can hold. That matters only if something uses it."""

    exists = False  # until one has been made, no list needs to be searched for them

    def __init__(self, reason: str, may_be_absent: bool = False) -> None:
        self.reason, self.may_be_absent = reason, may_be_absent
        Unusable.exists = True

    def refuse(self, *_: Any) -> NoReturn:
        raise Untraceable(f"it uses {self.reason}")

    __bool__ = __iter__ = __add__ = __radd__ = __eq__ = __ne__ = __array__ = refuse
    __hash__ = object.__hash__


def usable(value: Any) -> Any:
    return value.refuse() if isinstance(value, Unusable) else value


def memory_of(x: Tensor) -> Any:
    """The same object for a tensor and its views."""
    return x.storage if type(x.array) in REAL else getattr(x.array, "memory", x.array)


class Aliases:
    """In Python, `y = a if c else b` is one of those two. In a model it is a copy.

    So a write in place to any of them makes the others stale, and reading one is then refused.
    """

    def __init__(self) -> None:
        self._identities: dict[Any, Any] = {}
        self._sources: dict[Any, set[Any]] = {}
        self.stale: set[Any] = set()
        self.writes = 0

    def identity(self, x: Tensor) -> Any:
        return self._identities.get(memory := memory_of(x), memory)

    def identify(self, x: Tensor, identity: Any) -> None:
        self._identities[memory_of(x)] = identity

    def may_be(self, identity: Any, others: Iterable[Any]) -> None:
        sources = self._sources.setdefault(identity, {identity})
        for other in others:
            sources |= self._sources.get(other, {other})
            if other in self.stale:
                self.stale.add(identity)

    def derived(self, x: Tensor, sources: Iterable[Tensor]) -> Tensor:
        self.may_be(self.identity(x), map(self.identity, sources))
        return x

    def write(self, x: Tensor) -> None:
        sources = self._sources.get(identity := self.identity(x), {identity})
        others = {each for each, theirs in self._sources.items() if theirs & sources}
        self.stale |= (others | sources) - {identity}
        self.writes += 1

    def check(self, x: Tensor) -> None:
        if self.stale and self.identity(x) in self.stale:
            raise Untraceable(
                "it uses a tensor that may or may not have been written to in place, by way of "
                "another that a branch or loop chose; clone that one before writing to it"
            )


class Session:
    def __init__(self) -> None:
        self.aliases = Aliases()
        self.blocks: list[Any] = []  # those being traced, outermost first
        self.handlers: tuple[Callable[[], Any], ...] = ()  # each gives what a running `try` catches
        self.has_traced = False  # until then, all is plain
        self.can_unroll = False  # within a loop that Python could run instead


class _Local(threading.local):
    session: Session | None = None


local = _Local()


def session() -> Session:
    """Outside rewritten code, one that nothing keeps."""
    return local.session or Session()


@contextmanager
def explained(caller: str) -> Iterator[None]:
    """A refusal becomes an error with the user's line, unless an outer call will see to that."""
    try:
        yield
    except Untraceable as reason:
        if local.session or current_exporter():
            raise
        line = users_line(reversed(list(traceback.walk_tb(reason.__traceback__))))
        raise ValueError(f"{caller}: it cannot be a Program, since at {line} {reason}") from None
