"""Moving a tensor to another place."""

from typing import Any

import numpy as np

from _oars.engine.core.context import local
from _oars.engine.core.devices import REAL, Device, DeviceArray, device_among
from _oars.engine.core.errors import Untraceable
from _oars.engine.core.primitive import Primitive
from _oars.engine.core.tensor import Tensor, wrap
from _oars.engine.prims.families import same


class _Transfer(Primitive):
    def __call__(self, x: Tensor, /, **params: Any) -> Tensor:  # type: ignore[override]
        host, target = np.array(x.array, order="C"), params["target"]
        out = wrap(host if target is None else target.upload(host), x.dtype)
        if local.context.grad_enabled:
            self.record((x,), params, out)
        return out


transfer = _Transfer(
    "transfer",
    "x",
    rule=same,
    reference=lambda x, **_: x,
    gradients=[lambda g, source: moved(g, source)],
)


def moved(x: Tensor, device: Device | None) -> Tensor:
    """`x` itself if it is there already. A device of None is the host."""
    context = local.context
    if context.interpreter is not None or type(x.array) not in REAL:
        if context.interpreter and context.interpreter.knows_sizes and device is not context.device:
            raise Untraceable("it moves a tensor to another place")
        return x
    source = x.array.device if type(x.array) is DeviceArray else None
    return x if source is device else transfer(x, source=source, target=device)


def beside(x: Tensor, other: Tensor) -> Tensor:
    if other._is_deferred:  # asking for its array would make it
        return moved(x, other.place.device)
    return moved(x, device_among([other])) if type(other.array) in REAL else x
