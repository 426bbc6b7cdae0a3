"""Sets attributes for the length of a `with` block, and restores them even after Ctrl-C."""

from __future__ import annotations

from collections import defaultdict, deque
from collections.abc import Iterator
from functools import partial
from itertools import chain, islice, repeat
from typing import TYPE_CHECKING, Any


class _NativeExit:
    """Python raises KeyboardInterrupt on entering any Python function, so an `__exit__` that is
    one can be skipped whole. This one is made of built-ins."""

    def __get__(self, override: Override | None, owner: type) -> Any:
        if override is None:  # ExitStack asks the class
            return lambda override, *error: override.__exit__(*error)
        undo = chain.from_iterable(islice(iter(override._undos.pop, None), 1))
        # `format` ignores its extra arguments. Its lookup runs `undo`, and it returns "".
        return partial("{0[0]!s:.0}".format, defaultdict(partial(deque, undo, 0)))


class Override:
    def __init__(self, holder: Any, **values: Any) -> None:
        self._holder, self._values = holder, values
        self._undos: list[Iterator[None]] = []  # one for each block that is open

    def __enter__(self) -> None:
        holder, values = self._holder, self._values
        undo = map(setattr, repeat(holder), values, [getattr(holder, name) for name in values])
        try:
            for name, value in values.items():
                setattr(holder, name, value)
        except BaseException:
            deque(undo, 0)
            raise
        self._undos += (undo,)  # no call, after which Ctrl-C could come

    if TYPE_CHECKING:

        def __exit__(self, *error: object) -> None: ...

    else:
        __exit__ = _NativeExit()
