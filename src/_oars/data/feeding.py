"""Paddle's older ways of turning samples into a Program's feed."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from typing import Any, Self

import numpy as np

from _oars.engine.core.dim import is_known
from _oars.engine.core.tensor import Tensor
from _oars.engine.runtime.program import Mode, Program
from _oars.utils.readers import Reader, batch


class DataFeeder:
    """Stacks samples into a feed for `feed_list`, which has inputs of `program` or their names.

    The Executor moves the arrays to its own `place`.
    """

    def __init__(
        self, feed_list: Sequence[Tensor | str], place: Any, program: Program | None = None
    ) -> None:
        named = {each.name: each for each in (program or Mode.main).feeds}
        if absent := [x for x in feed_list if isinstance(x, str) and x not in named]:
            raise ValueError(f"DataFeeder: the Program has no input named {absent[0]!r}")
        self._inputs = [named[x] if isinstance(x, str) else x.array for x in feed_list]
        self.feed_names, self.place = [each.name for each in self._inputs], place

    def feed(self, iterable: Iterable[Sequence[Any]]) -> dict[str, np.ndarray]:
        """Each sample of `iterable` has an item for each input, and that is given its shape."""
        samples, feed = list(iterable), {}
        if any(len(sample) != len(self._inputs) for sample in samples):
            raise AssertionError(f"feed: a sample must have an item for each of {self.feed_names}")
        for n, each in enumerate(self._inputs):
            array, dims = np.array([sample[n] for sample in samples], each.dtype), each.shape[1:]
            feed[each.name] = array.reshape(len(samples), *dims) if is_known(*dims) else array
        return feed


class GeneratorLoader:
    """Yields feeds from a reader, which is a function that returns an iterable."""

    def __init__(self, feed_list: Sequence[Tensor], return_list: bool) -> None:
        self._feeder, self._return_list = DataFeeder(feed_list, None), return_list
        self._reader: Reader | None = None

    @classmethod
    def from_generator(
        cls,
        feed_list: Sequence[Tensor] | None = None,
        capacity: int | None = None,
        use_double_buffer: bool = True,
        iterable: bool = True,
        return_list: bool = False,
        use_multiprocess: bool = False,
        drop_last: bool = True,
    ) -> Self:
        """A loader for the inputs `feed_list`. It reads each batch when that is asked for."""
        if not feed_list:
            raise ValueError("from_generator: needs a feed_list; in eager mode, use io.DataLoader")
        if not iterable:
            raise NotImplementedError("from_generator: a Program reads no queue; use iterable=True")
        return cls(feed_list, return_list)

    def set_batch_generator(self, reader: Reader, places: Any = None) -> Self:
        """`reader` gives an array for each input at a time."""
        self._reader = reader
        return self

    def set_sample_list_generator(self, reader: Reader, places: Any = None) -> Self:
        """`reader` gives a list of samples at a time."""
        return self.set_batch_generator(lambda: (self._feeder.feed(x).values() for x in reader()))

    def set_sample_generator(
        self, reader: Reader, batch_size: int, drop_last: bool = True, places: Any = None
    ) -> Self:
        """`reader` gives one sample at a time."""
        return self.set_sample_list_generator(batch(reader, batch_size, drop_last))

    def __iter__(self) -> Iterator[list[Any]]:
        """Each batch comes in a list, which in Paddle has one for each place."""
        if self._reader is None:
            raise AssertionError("DataLoader: it has no reader; call set_batch_generator first")
        for arrays in self._reader():
            yield [
                list(arrays) if self._return_list else dict(zip(self._feeder.feed_names, arrays))
            ]

    __call__ = __iter__
