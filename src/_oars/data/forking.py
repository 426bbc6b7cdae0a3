"""A forked worker cannot use a device, so it is given copies of its dataset's tensors there."""

import gc
from collections.abc import Sequence
from types import FrameType, FunctionType, ModuleType
from typing import Any

import numpy as np

from _oars.engine.core.devices import DeviceArray, Devices
from _oars.engine.core.tensor import Tensor

HostCopies = Sequence[tuple[Tensor, np.ndarray]]


def _held_by(thing: Any) -> list[Any]:
    if isinstance(thing, FunctionType):  # its closure and the globals that it names
        named = map(thing.__globals__.get, thing.__code__.co_names)
        return [thing.__closure__, thing.__defaults__, *named]
    return [] if isinstance(thing, type | ModuleType | FrameType) else gc.get_referents(thing)


def host_copies(*roots: Any) -> HostCopies:
    """Of each tensor on a device that the `roots` lead to."""
    copies, seen, pending = [], set(), list(roots) if Devices.in_use else []
    while pending:
        thing = pending.pop()
        if id(thing) in seen or not gc.is_tracked(thing):
            continue
        seen.add(id(thing))
        if not isinstance(thing, Tensor):
            pending += _held_by(thing)
        elif type(thing.array) is DeviceArray:
            copies.append((thing, np.array(thing.array, order="C")))
    return copies


def leave_devices(copies: HostCopies) -> None:
    """In the worker."""
    Devices.default = None
    for tensor, array in copies:
        tensor.array = array
        tensor._node = tensor._link = tensor._storage = tensor._signatures = None
