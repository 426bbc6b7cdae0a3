"""Launches kernels in order. A run of them that comes again, on the same memory, is one graph."""

from collections import OrderedDict
from typing import Any, TypeAlias

import numpy as np

from _oars.engine.compiler.grid import WARP, WARPS

Launch: TypeAlias = tuple[Any, tuple[int, int], bytes]  # a function, its blocks and its table

_SHORTEST_GRAPH = 4  # kernels; fewer are launched as fast one by one
_REMEMBERED = 256  # runs


class Launches:
    def __init__(self, cupy: Any) -> None:
        self.pending: list[Launch] = []
        self._capturing = cupy.cuda.Stream(non_blocking=True)  # the default one cannot capture
        self._graphs: OrderedDict[tuple[Launch, ...], Any] = OrderedDict()

    def flush(self) -> None:
        run, self.pending = tuple(self.pending), []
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
