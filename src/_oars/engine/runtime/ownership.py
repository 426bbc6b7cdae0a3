"""Tells, by counting references, whether a tensor alone can reach its memory."""

from sys import getrefcount
from typing import Any

import numpy as np

from _oars.engine.core.tensor import EagerTensor, Tensor
from _oars.engine.devices.cpu.memory import _Block

_ALONE = 2  # references: the holder's, and that of getrefcount's argument


def is_private(x: Tensor) -> bool:
    """Whether `x` is plain data in a whole buffer of the host, which no other tensor shows."""
    if type(x) is not EagerTensor or type(x.array) is not np.ndarray or not x.array.flags.carray:
        return False
    if x._storage is None or x.history is not None:
        return x.history is None
    if x._storage.is_exposed or x._storage.writes or x._storage.root.nbytes != x.array.nbytes:
        return False
    return getrefcount(x._storage) == _ALONE + (x._link is not None)  # its Origin has one too


def is_held_elsewhere(x: Tensor) -> bool:
    """Whether anything else holds its array, or what that is a view of."""
    holder: Any = x
    name = "array"
    while type(getattr(holder, name, None)) not in (type(None), _Block):
        if getrefcount(getattr(holder, name)) > _ALONE:
            return True
        holder, name = getattr(holder, name), "base"
    return type(holder) not in (np.ndarray, bytes)
