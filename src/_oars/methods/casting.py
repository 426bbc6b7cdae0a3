"""Tensor's methods that ask for a dtype or a device. Each gives the tensor itself if it can."""

from __future__ import annotations

from typing import Any

from _oars.engine import prims
from _oars.engine.core import dtypes
from _oars.engine.core.dtypes import DType, as_dtype
from _oars.engine.core.places import CUDAPinnedPlace, Place, as_place, gpu_place
from _oars.engine.core.tensor import Tensor
from _oars.engine.runtime.ops import OPS, Op, members
from _oars.ops.creation.conversion import astype, cast
from _oars.utils.spellings import spelled

_NICKNAMES = {
    "byte": "uint8",
    "char": "int8",
    "short": "int16",
    "int": "int32",
    "long": "int64",
    "half": "float16",
    "float": "float32",
    "double": "float64",
    "cfloat": "complex64",
    "cdouble": "complex128",
}
_BY_NAME = {dtype.label: dtype for dtype in dtypes.ALL}
_BY_NAME |= {name: _BY_NAME[label] for name, label in _NICKNAMES.items()}
_SPELLINGS = _BY_NAME | {dtype.label: as_dtype(dtype.label) for dtype in dtypes.STORAGE}


def _method(name: str, dtype: DType) -> Op:
    def convert(self: Tensor) -> Tensor:
        return astype(self, dtype)

    convert.__name__, convert.__doc__ = name, f'`astype("{dtype.label}")`.'
    return Op(name, convert, public=False, method=True)


OPS.extend(_method(name, dtype) for name, dtype in _BY_NAME.items())


def _is_device(value: Any) -> bool:
    is_name = isinstance(value, str) and value.lower() not in _SPELLINGS
    return is_name or isinstance(value, Place)


@members
class Moving(Tensor):
    def to(
        self,
        *args: Any,
        device: Any = None,
        dtype: Any = None,
        other: Tensor | None = None,
        blocking: bool | None = None,
        non_blocking: bool | None = None,
        copy: bool = False,
    ) -> Tensor:
        """This tensor on a `device`, in a `dtype`, or like `other`, given in any order.

        Args:
            blocking, non_blocking: The result is ready for its next use, whatever they say.
            copy: Whether to copy even if nothing changes.

        >>> oars.ones([1]).to("cpu", "int8").dtype
        paddle.int8
        """
        targets: list[Any] = [
            x for x in (*args, device, dtype, other) if not isinstance(x, bool | None)
        ]
        flags = [x for x in args if isinstance(x, bool)]  # blocking, then copy
        wanted, place = self.dtype, None
        for target in targets:
            if _is_device(target):
                place = as_place(target)
            elif isinstance(target, str):
                wanted, copy = _SPELLINGS[target.lower()], True  # Paddle always casts for a name
            elif isinstance(target, Tensor):
                wanted, place = target.dtype, target.place
            else:
                wanted = as_dtype(target)
        moved = self if place is None else prims.moved(self, place.device)
        return (cast if copy or any(flags[1:]) else astype)(moved, wanted)

    _to = spelled(copy_tensor="copy")(to)

    def type_as(self, other: Tensor) -> Tensor:
        """This tensor in the dtype of `other`."""
        return astype(self, other.dtype)

    def cpu(self) -> Tensor:
        """This tensor on the CPU."""
        return prims.moved(self, None)

    def _copy_to(self, place: Any, blocking: bool) -> Tensor:
        """A copy on that place, with no history."""
        return prims.detach(self).to(place, copy=True)

    def cuda(self, device_id: int | None = None, blocking: bool = True) -> Tensor:
        """This tensor on GPU number `device_id`; by default the current GPU, or the rank's own.

        It is ready for its next use, whatever `blocking` says.
        """
        return self.to(gpu_place(device_id))

    def pin_memory(self, blocking: bool = True) -> Tensor:
        """Raises, with or without `blocking`, since oars has no pinned memory."""
        return self.to(CUDAPinnedPlace())
