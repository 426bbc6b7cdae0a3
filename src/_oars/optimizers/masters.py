"""Keeps master weights up with what a program writes to their parameters, as by loading them.

A master from before such a write would undo it at the next step.
"""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from typing import Any

from _oars.engine import prims
from _oars.engine.autograd.writes import overwrite
from _oars.engine.core.context import switched
from _oars.engine.core.tensor import Tensor


def _writes_to(parameter: Tensor) -> tuple[int, int]:
    return id(storage := parameter.storage), storage.writes


class MasterKeeper:
    def __init__(self) -> None:
        self._seen: dict[Tensor, tuple[int, int]] = {}

    def note(self, masters: Mapping[str, Tensor], parameters: Iterable[Any]) -> None:
        """The masters, which are by name, are right for the parameters as they are now."""
        if masters:
            self._seen |= {x: _writes_to(x) for x in parameters if x.name in masters}

    def refresh(self, masters: Mapping[str, Tensor]) -> None:
        """An element that still rounds to its parameter's keeps its digits."""
        for parameter, seen in self._seen.items():
            if seen == _writes_to(parameter):
                continue
            master = masters.get(parameter.name)
            if master is not None and master.dims == parameter.dims:
                with switched(recording=False, grad_enabled=False, autocast=None):
                    value = prims.beside(prims.detach(parameter), master)
                    is_same = prims.cast(master, value.dtype) == value
                    value = prims.select(is_same, master, prims.cast(value, master.dtype))
                    overwrite(master, value)
            self._seen[parameter] = _writes_to(parameter)
