"""Tensors that leave oars and come back: through DLPack, pickle and the copy module."""

from __future__ import annotations

import copy as copying
import itertools
from typing import Any

import numpy as np

from _oars.engine.core import dtypes
from _oars.engine.core.devices import Devices
from _oars.engine.core.tensor import Tensor
from _oars.engine.runtime.ops import members
from _oars.ops.arguments import real_memory
from _oars.ops.creation.conversion import as_array
from _oars.ops.creation.dlpack import capsule_of, device_of

_copy_numbers = itertools.count()


def restore(
    kind: type[Tensor], elements: np.ndarray, stop_gradient: bool, dtype: dtypes.DType | None = None
) -> Tensor:
    """`dtype` is given where that of `elements` does not tell it."""
    tensor = object.__new__(kind)
    array, device = (
        as_array(elements.view(dtype.numpy) if dtype else elements, dtype),
        Devices.default,
    )
    tensor.array = array if device is None else device.upload(array)
    tensor.dtype = dtypes.BY_NUMPY[tensor.array.dtype]
    tensor._node = tensor._link = tensor._storage = tensor._signatures = None
    Tensor.stop_gradient.fset(tensor, stop_gradient)  # type: ignore[attr-defined]
    return tensor


restore.__module__ = "oars.tensor.exchange"  # the name that pickles hold

_TRANSIENT = ("_grad", "_paused", "_backward_hooks")


@members
class Exchange(Tensor):
    def __dlpack__(
        self,
        *,
        stream: Any = None,
        max_version: tuple[int, int] | None = None,
        dl_device: tuple[int, int] | None = None,
        copy: bool | None = None,
    ) -> Any:
        """A capsule of this memory. A reversed view is copied, unless `copy` is False."""
        if not self.stop_gradient:
            raise BufferError("__dlpack__: the tensor has stop_gradient=False; detach it first")
        return capsule_of(self, copy, stream=stream, max_version=max_version, dl_device=dl_device)

    def __dlpack_device__(self) -> tuple[int, int]:
        return device_of(self)

    def __reduce_ex__(self, protocol: Any) -> tuple[Any, ...]:
        """The elements, class, attributes and stop_gradient; neither history nor gradient."""
        real_memory(self, "pickle or copy")
        state = {key: value for key, value in vars(self).items() if key not in _TRANSIENT}
        arguments = type(self), self.numpy(), self.stop_gradient
        return restore, (*arguments, self.dtype) if self.dtype.is_storage else arguments, state

    def __deepcopy__(self, memo: dict[int, Any]) -> Tensor:
        _, arguments, state = self.__reduce_ex__(None)
        twin = memo[id(self)] = restore(*arguments)
        if twin.place != self.place:
            twin.array = self.array.copy()
        vars(twin).update(copying.deepcopy(state, memo))
        if "name" in state:  # optimizers keep their state by name
            twin.name = f"{self.name}_deepcopy_{next(_copy_numbers)}"
        return twin
