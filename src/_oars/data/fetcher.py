"""Reading one batch, in whichever process does the work."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

from _oars.data.batch_sampler import batched
from _oars.data.dataset import IterableDataset
from _oars.engine.core.context import switched


class Exhausted:
    """Stands for the batch after a stream's last. The class itself is the mark, and pickles."""


@dataclass
class Fetcher:
    dataset: Any
    collate: Callable[[Any], Any]
    batch_size: int | None  # None if samples pass one at a time
    drop_last: bool
    stream: Iterator[Any] | None = None

    def rewind(self) -> None:
        self.stream = None

    def fetch(self, indices: Any) -> Any:
        """The batch at `indices`, or a stream's next one."""
        try:
            with switched(recording=False):
                samples = self._samples(indices)
                return samples if samples is Exhausted else self.collate(samples)
        except StopIteration as error:  # it would end the epoch in silence
            raise RuntimeError("the dataset or collate_fn raised StopIteration") from error

    def _samples(self, indices: Any) -> Any:
        dataset, size = self.dataset, self.batch_size
        if not isinstance(dataset, IterableDataset):
            return dataset[indices] if size is None else [dataset[each] for each in indices]
        if self.stream is None:
            self.stream = iter(dataset) if size is None else batched(dataset, size, self.drop_last)
        return next(self.stream, Exhausted)
