"""Writers of the text format in which a sample is a line of slots: a count, and so many values."""

from __future__ import annotations

import itertools
import numbers
import sys
from collections.abc import Callable, Iterable, Sequence
from typing import Any

Slots = Sequence[tuple[str, Sequence[Any]]]


class DataGenerator:
    """A subclass defines `generate_sample`, and may define `generate_batch`."""

    batch_size_ = 32

    def set_batch(self, batch_size: int) -> None:
        """How many samples `generate_batch` gets at a time."""
        self.batch_size_ = batch_size

    def generate_sample(self, line: str | None) -> Callable[[], Iterable[Any]]:
        """A function that yields the samples of a line, each as `[(name, [value, ...]), ...]`."""
        raise NotImplementedError(f"{type(self).__name__} must define generate_sample")

    def generate_batch(self, samples: list[Any]) -> Callable[[], Iterable[Any]]:
        """A function that yields what is to be written of some samples; by default, themselves."""
        return lambda: samples

    def run_from_stdin(self) -> None:
        """Write the samples of each line of the standard input to the standard output."""
        self._run(sys.stdin)

    def run_from_memory(self) -> None:
        """Write the samples of `generate_sample(None)` to the standard output."""
        self._run([None])

    def _run(self, lines: Iterable[str | None]) -> None:
        samples = (x for line in lines for x in self.generate_sample(line)() if x is not None)
        while batch := list(itertools.islice(samples, self.batch_size_)):
            sys.stdout.writelines(map(self._gen_str, self.generate_batch(batch)()))

    def _gen_str(self, line: Any) -> str:
        if not isinstance(line, list | tuple | zip):
            kind = type(line).__name__
            raise ValueError(f"{type(self).__name__}: a sample is a list of slots, not a {kind}")
        self._check(slots := list(line))
        return " ".join(str(x) for _, values in slots for x in (len(values), *values)) + "\n"

    def _check(self, slots: Slots) -> None:
        """Raise unless the sample may be written."""


class MultiSlotStringDataGenerator(DataGenerator):
    """Writes samples whose values are strings already, with no check of their slots.

    A subclass defines `generate_sample`.
    """


class MultiSlotDataGenerator(DataGenerator):
    """Writes samples whose values are numbers. All must have the same slots, and none empty.

    >>> class Words(oars.distributed.fleet.MultiSlotDataGenerator):
    ...     def generate_sample(self, line):
    ...         return lambda: [[("words", [7, 8]), ("label", [0.5])]]
    >>> Words().run_from_memory()
    2 7 8 1 0.5
    """

    _names: list[str] | None = None

    def _check(self, slots: Slots) -> None:
        kind, names = type(self).__name__, [name for name, _ in slots]
        self._names = self._names or names
        if names != self._names:
            raise ValueError(f"{kind}: a sample has the slots {names}, and the first {self._names}")
        for name, values in slots:
            is_list = isinstance(name, str) and isinstance(values, list | tuple) and values
            if not (is_list and all(isinstance(x, numbers.Real) for x in values)):
                raise ValueError(f"{kind}: a slot is a name and numbers, got {name!r}, {values!r}")
