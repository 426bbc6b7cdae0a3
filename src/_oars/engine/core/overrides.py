"""Sets attributes for the length of a `with` block, and restores them even after Ctrl-C.

Python may raise KeyboardInterrupt on entering any Python function, so an `__exit__` that is one can
be skipped whole. These are made of built-ins.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Iterator
from functools import partial, wraps
from itertools import chain, islice, repeat
from typing import TYPE_CHECKING, Any, ParamSpec

P = ParamSpec("P")

_LOOK_UP = "{0[0]!s:.0}".format  # it ignores any further arguments, and returns ""


def _native_exit(undo: Iterator[None]) -> Callable[..., Any]:
    return partial(_LOOK_UP, defaultdict(partial(any, undo)))


class Override:
    """For one `with` statement, in which it must be made."""

    __slots__ = ("__exit__", "_holder", "_values", "undo")
    __exit__: Callable[..., None]

    def __init__(self, holder: Any, **values: Any) -> None:
        self._holder, self._values = holder, values
        holders = repeat(holder)
        self.undo = map(setattr, holders, values, list(map(getattr, holders, values)))
        self.__exit__ = _native_exit(self.undo)

    def __enter__(self) -> None:
        try:
            for name, value in self._values.items():
                setattr(self._holder, name, value)
        except BaseException:
            any(self.undo)
            raise


class _LatestExit:
    def __get__(self, guard: Reusable | None, owner: type) -> Any:
        if guard is None:  # ExitStack asks the class
            return lambda guard, *error: guard.__exit__(*error)
        return _native_exit(chain.from_iterable(islice(iter(guard.undos.pop, None), 1)))


class Reusable:
    """A context manager for users, who may keep it, nest it, or enter it by hand."""

    def __init__(self, override: Callable[[], Override]) -> None:
        self._override = override
        self.undos: list[Iterator[None]] = []  # one for each block that is open

    def __enter__(self) -> None:
        override = self._override()
        override.__enter__()
        self.undos += (override.undo,)  # no call, after which Ctrl-C could come

    if TYPE_CHECKING:

        def __exit__(self, *error: object) -> None: ...

    else:
        __exit__ = _LatestExit()


class Block(Reusable):
    """Runs a generator up to its `yield` on entry, and the rest on exit, even after an error."""

    def __init__(self, start: Callable[[], Iterator[None]]) -> None:
        self._start, self.undos = start, []

    def __enter__(self) -> None:
        steps = self._start()
        try:
            next(steps)
        except BaseException:
            any(steps)
            raise
        self.undos += (steps,)

    def __call__(self, function: Callable[..., Any]) -> Any:
        @wraps(function)
        def call(*args: Any, **kwargs: Any) -> Any:
            with Block(self._start):
                return function(*args, **kwargs)

        return call


def restoring(generator: Callable[P, Iterator[None]]) -> Callable[P, Block]:
    """`contextmanager`, for a generator that only restores what it set."""

    @wraps(generator)
    def block(*args: P.args, **kwargs: P.kwargs) -> Block:
        return Block(partial(generator, *args, **kwargs))

    return block
