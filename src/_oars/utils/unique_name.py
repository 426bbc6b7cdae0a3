"""Numbered names, such as `linear_0`, for layers, parameters and variables."""

from __future__ import annotations

import itertools
from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import contextmanager


class UniqueNameGenerator:
    """Counts from 0 for each key."""

    def __init__(self, prefix: str | None = None) -> None:
        self.prefix = prefix or ""
        self._counts: defaultdict[str, Iterator[int]] = defaultdict(itertools.count)

    def __call__(self, key: str) -> str:
        return f"{self.prefix}{key}_{next(self._counts[key])}"


generator: Callable[[str], str] = UniqueNameGenerator()


def generate(key: str) -> str:
    """The next name for `key`.

    >>> with oars.utils.unique_name.guard():
    ...     [oars.utils.unique_name.generate(key) for key in ("fc", "fc", "conv")]
    ['fc_0', 'fc_1', 'conv_0']
    """
    return generator(key)


def switch(
    new_generator: Callable[[str], str] | None = None, new_para_name_checker: None = None
) -> tuple[Callable[[str], str], None]:
    """Use another generator, by default a new one. `switch(*result)` goes back."""
    global generator
    before, generator = generator, new_generator or UniqueNameGenerator()
    return before, new_para_name_checker


@contextmanager
def guard(new_generator: Callable[[str], str] | str | bytes | None = None) -> Iterator[None]:
    """Count anew for a while. A string is put before each name."""
    chosen = new_generator.decode() if isinstance(new_generator, bytes) else new_generator
    before = switch(UniqueNameGenerator(chosen) if isinstance(chosen, str) else chosen)
    try:
        yield
    finally:
        switch(*before)
