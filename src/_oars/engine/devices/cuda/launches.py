"""Launches kernels in order. A run of them that comes again, on the same memory, is one graph."""

from collections import OrderedDict, defaultdict
from typing import Any, TypeAlias

import numpy as np

from _oars.engine.compiler.grid import WARP, WARPS

Launch: TypeAlias = tuple[Any, tuple[int, int], bytes]  # a function, its blocks and its table

_SHORTEST_GRAPH = 4  # kernels; fewer are launched as fast one by one
_REMEMBERED = 256  # runs
_MOST_KEPT = 1 << 28  # bytes


class Launches:
    """A launch that waits has only addresses. So memory that is dropped meanwhile is kept from
    CuPy's pool, which hands its idle blocks back to the driver whenever an allocation fails."""

    def __init__(self, cupy: Any) -> None:
        self.pending: list[Launch] = []
        self._kept: defaultdict[int | None, list[Any]] = defaultdict(list)  # by size
        self._kept_bytes = 0
        self._capturing = cupy.cuda.Stream(non_blocking=True)  # the default one cannot capture
        self._graphs: OrderedDict[tuple[Launch, ...], Any] = OrderedDict()

    def keep(self, held: Any, is_reusable: bool) -> None:
        self._kept[held.size if is_reusable else None].append(held)
        self._kept_bytes += held.size

    def reusable(self, size: int) -> Any:
        """Kept memory of that size, which is free for a later launch; or None."""
        if self._kept.get(size):
            self._kept_bytes -= size
            return self._kept[size].pop()
        if self._kept_bytes > _MOST_KEPT:
            self.flush()
        return None

    def flush(self) -> None:
        try:
            self._start(tuple(self.pending))
        finally:
            self.pending, self._kept_bytes = [], 0
            self._kept.clear()

    def _start(self, run: tuple[Launch, ...]) -> None:
        if len(run) < _SHORTEST_GRAPH:
            return _issue(run)
        if run not in self._graphs:
            self._graphs[run] = None
            if len(self._graphs) > _REMEMBERED:
                self._graphs.popitem(last=False)
            return _issue(run)
        self._graphs.move_to_end(run)
        if self._graphs[run] is None:
            self._capturing.begin_capture()
            _issue(run, self._capturing)
            self._graphs[run] = self._capturing.end_capture()
        self._graphs[run].launch()


def _issue(run: tuple[Launch, ...], stream: Any = None) -> None:
    for function, blocks, table in run:
        by_value = np.frombuffer(table, f"V{len(table)}")  # as CuPy passes an array of one element
        function(blocks, (WARP * WARPS,), (by_value,), stream=stream)
