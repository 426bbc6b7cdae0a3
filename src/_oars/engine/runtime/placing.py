"""Chooses the device for a call that a user makes, and refuses one that mixes devices.

Within the call, primitives fetch whatever is on the host.
"""

from collections.abc import Callable, Iterable
from typing import Any

from _oars.engine import prims
from _oars.engine.core.context import local, switched
from _oars.engine.core.devices import REAL, Device, DeviceArray, Devices
from _oars.engine.core.places import PlaceLike, as_place, place_of
from _oars.engine.core.tensor import Tensor
from _oars.engine.runtime.trees import leaves, map_leaves


def common_device(tensors: Iterable[Any]) -> Device | None:
    """As in Paddle, a tensor on the host goes with those on a device."""
    real = [x for x in tensors if isinstance(x, Tensor) and type(x.array) in REAL]
    found = {x.array.device: 0 for x in real if type(x.array) is DeviceArray}
    if len(found) > 1:
        places = " and ".join(str(place_of(each)) for each in found)
        raise ValueError(f"the tensors must be on one place, got {places}; move one with .to()")
    return next(iter(found), None) if real else Devices.default


def on_device(device: Device | None) -> Any:
    return switched(device=device, is_placed=True)


def placed_call(call: Callable[[], Any], arguments: Any, place: PlaceLike | None = None) -> Any:
    """The results go to `place`, or else to that of the arguments, or else to the default one."""
    context = local.context
    if place is None and (context.is_placed or context.interpreter is not None):
        return call()
    device = common_device(leaves(arguments)) if place is None else as_place(place).device
    with on_device(device if context.interpreter is None else context.device):
        return map_leaves(lambda x: prims.moved(x, device) if isinstance(x, Tensor) else x, call())
