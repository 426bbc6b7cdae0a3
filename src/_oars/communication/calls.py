"""One rank's part in a call of Paddle's: from its tensors to arrays, and back."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from _oars.communication.channel import Channel, described
from _oars.communication.groups import Group, whole_job
from _oars.communication.reductions import ReduceOp, combined
from _oars.engine import prims
from _oars.engine.autograd.writes import overwrite
from _oars.engine.core.context import switched
from _oars.engine.core.dtypes import BY_NUMPY
from _oars.engine.core.errors import not_while_tracing
from _oars.engine.core.tensor import Tensor, wrap
from _oars.ops.arguments import real_memory

Parts = Tensor | Sequence[Tensor]


class Task:
    """What a call returns. An unfinished one goes on when it is asked or waited for."""

    def __init__(
        self,
        is_done: Callable[[], bool] | None = None,
        wait: Callable[[Callable[[], bool]], None] | None = None,
        then: Callable[[], None] = lambda: None,
    ) -> None:
        self._is_done, self._wait, self._then = is_done, wait, then

    def is_completed(self) -> bool:
        if self._is_done is not None and self._is_done():
            self._is_done = None
            self._then()
        return self._is_done is None

    def wait(self) -> bool:
        if self._wait is not None:
            self._wait(self.is_completed)
        return True


class Call:
    def __init__(self, name: str, group: Group | None) -> None:
        not_while_tracing(f"it calls distributed.{name}")
        self.name, self.group = name, group or whole_job(name)
        self.rank, self.size = self.group.rank, len(self.group.ranks)

    def place_of(self, rank: int | None) -> int:
        if rank is None or rank not in self.group.ranks:
            raise ValueError(f"{self.name}: rank {rank} is not among {self.group.ranks}")
        return self.group.get_group_rank(rank)

    def array(self, x: Any) -> np.ndarray:
        if not isinstance(x, Tensor):
            raise TypeError(f"{self.name}: expected a Tensor, got {type(x).__name__}")
        return np.asarray(real_memory(x, f"distributed.{self.name}"), order="C")

    def one_each(self, items: Sequence[Any] | None) -> Sequence[Any]:
        if items is None or len(items) != self.size:
            found = None if items is None else len(items)
            raise ValueError(
                f"{self.name}: expected {self.size} items, one for each rank; got {found}"
            )
        return items

    def parts(self, given: Any) -> Any:
        """A tensor stands for its equal parts along the first axis, as views."""
        if not isinstance(given, Tensor):
            return given
        if not given.ndim or given.dims[0] % self.size:
            shape = list(given.dims)
            raise ValueError(f"{self.name}: shape {shape} has no {self.size} equal parts")
        whole, rows = given.detach(), given.dims[0] // self.size
        return [whole[n * rows : (n + 1) * rows] for n in range(self.size)]

    def arrays(self, tensors: Parts | None) -> list[np.ndarray]:
        return [self.array(x) for x in self.one_each(self.parts(tensors))]

    def meet(self, *details: Any) -> Channel | None:
        if channel := self.group.channel:
            channel.meet(f"{self.name}({', '.join(map(str, details))})")
        return channel

    def exchange(self, items: Sequence[Any], *details: Any) -> list[Any]:
        channel = self.meet(*details)
        return channel.exchange(items) if channel else list(items)

    def from_root(self, items: Sequence[Any] | None, root: int) -> Any:
        """`items` matter at the root alone."""
        place = self.place_of(root)
        sent = self.one_each(items) if self.rank == place else [None] * self.size
        return self.exchange(sent, f"from rank {root}")[place]

    def reduced(self, array: np.ndarray, op: int, *details: Any) -> np.ndarray:
        channel = self.meet(described(array), ReduceOp(op).name, *details)
        return combined(channel, array, ReduceOp(op)) if channel else array

    def store(self, target: Tensor, array: np.ndarray) -> None:
        if (target.dims, target.dtype.numpy) != (array.shape, array.dtype):
            own = f"{target.dtype.label}{list(target.dims)}"
            raise ValueError(f"{self.name}: cannot put {described(array)} in a tensor of {own}")
        with switched(grad_enabled=False):
            overwrite(target, wrap(array, target.dtype))

    def fill(self, tensors: Any, arrays: Sequence[np.ndarray], like: Tensor) -> None:
        """An empty list gets new tensors, and a full one has its own written to."""
        if tensors := self.parts(tensors):
            for target, array in zip(self.one_each(tensors), arrays):
                self.store(target, array)
        else:
            tensors += [prims.beside(wrap(x.copy(), BY_NUMPY[x.dtype]), like) for x in arrays]
