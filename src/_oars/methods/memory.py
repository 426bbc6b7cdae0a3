"""Tensor's members that concern its memory: where it is, how it is laid out, and replacing it."""

from __future__ import annotations

import enum
from collections.abc import Callable
from typing import Any

import numpy as np

from _oars.engine import prims
from _oars.engine.core.context import switched
from _oars.engine.core.devices import DeviceArray
from _oars.engine.core.errors import not_while_tracing
from _oars.engine.core.numpy_versions import byte_bounds
from _oars.engine.core.places import Device, PlaceLike, as_place
from _oars.engine.core.shapes import differ
from _oars.engine.core.storage import unversioned
from _oars.engine.core.tensor import Tensor, from_array
from _oars.engine.runtime.mutation import assign_to
from _oars.engine.runtime.ops import members, op
from _oars.engine.runtime.program import Value, deferrable
from _oars.ops.arguments import as_axis, real_memory
from _oars.ops.creation.conversion import as_tensor
from _oars.utils.spellings import spelled


def _require_tensor(value: Any, caller: str) -> Tensor:
    if not isinstance(value, Tensor):
        raise TypeError(f"{caller}: expected a Tensor, got {type(value).__name__}")
    return value


def _take_memory(x: Tensor, source: Tensor, caller: str) -> None:
    """`x` keeps its history and gradient if they still fit, and otherwise starts anew."""
    if not x._is_deferred:
        real_memory(x, caller)
    array = real_memory(_require_tensor(source, caller), caller)
    stop, fits = x.stop_gradient, (x.dims, x.dtype) == (source.dims, source.dtype)
    x.array, x.dtype, x._storage = array, source.dtype, source.storage
    x._link = x._signatures = None
    if not fits:
        x._node = x._paused = x._grad = None
        x._grad_is_zero = False
        x.stop_gradient = stop


@op(public=False)
def dense(x: Tensor) -> Tensor:
    """What `contiguous` records: `x`, or a copy if its elements are not side by side.

    >>> oars.ones([2, 3]).transpose([1, 0]).contiguous().strides
    [2, 1]
    """
    return x if x.is_row_major else prims.copy(x)


class VarType(enum.Enum):
    """The kinds of tensor. Paddle has sparse ones too."""

    DENSE_TENSOR = 7


class DenseTensor:
    """What `get_tensor` gives: Paddle's older handle on a tensor's memory.

    With no `tensor` it has no elements, until `set` gives it some.
    """

    def __init__(self, tensor: Tensor | None = None) -> None:
        self._tensor = from_array(np.empty(0, np.float32)) if tensor is None else tensor

    def _is_initialized(self) -> bool:
        return self._tensor.array.size > 0

    def shape(self) -> list[int]:
        return list(self._tensor.shape)

    _get_dims = shape

    def _dtype(self) -> Any:
        return self._tensor.dtype

    def _place(self) -> Any:
        return self._tensor.place

    def _numel(self) -> int:
        return self._tensor.array.size

    def set(self, array: np.ndarray, place: PlaceLike | None = None) -> None:
        """Give the tensor a copy of `array`, whatever its shape and dtype."""
        as_place(place)
        not_while_tracing("it uses get_tensor().set")
        with switched(grad_enabled=False, recording=False), unversioned([self._tensor]):
            assign_to(self._tensor, as_tensor(array))

    def _share_data_with(self, source: DenseTensor) -> DenseTensor:
        _take_memory(self._tensor, source._tensor, "_share_data_with")
        return self

    def _clear(self) -> None:
        """Let go of the memory, and keep no elements."""
        x = self._tensor
        nothing = from_array(np.empty(0, x.dtype.numpy))
        _take_memory(x, prims.moved(nothing, x.place.device), "_clear")

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> np.ndarray:
        return self._tensor.__array__(dtype, copy)

    def __repr__(self) -> str:
        return f"DenseTensor({self._tensor!r})"


@members
class Layout(Tensor):
    @property
    def device(self) -> Any:
        return Device(self.place)

    @property
    def is_cuda(self) -> bool:
        return self.place.is_gpu_place()

    def get_device(self) -> int:
        """The GPU's number, which is -1 for the CPU."""
        return -1 if self.place.is_cpu_place() else self.place.get_device_id()

    @property
    def type(self) -> Any:
        return VarType.DENSE_TENSOR

    @property
    def layout(self) -> str:
        return "NCHW"

    def is_sparse(self) -> bool:
        """Every tensor here is dense, and whole in this process."""
        return False

    def is_dense(self) -> bool:
        """Whether every element is stored."""
        return True

    is_sparse_coo = is_sparse_csr = is_selected_rows = is_dist = is_sparse

    @property
    def process_mesh(self) -> None:
        """None, as for any tensor that is not distributed."""
        return None

    placements = num_shard = process_mesh

    @property
    def itemsize(self) -> int:
        return self.dtype.itemsize

    def element_size(self) -> int:
        """The bytes that one element takes."""
        return self.dtype.itemsize

    def get_strides(self) -> list[int]:
        """The step along each axis, in elements."""
        return self.strides

    def stride(self, dim: int | None = None) -> Any:
        """The step along the axis `dim`, or a list of them along each, in elements."""
        return self.strides if dim is None else (self.strides or [1])[as_axis(dim, self.ndim)]

    def contiguous(self) -> Tensor:
        """This tensor if its elements are side by side in row-major order, and else a copy."""
        return dense(self)

    def data_ptr(self) -> int:
        """The address of the first element."""
        array = real_memory(self, "data_ptr")
        self.storage.expose()
        return array.device.address(array) if type(array) is DeviceArray else array.ctypes.data

    @property
    def offset(self) -> int:
        """How many bytes into the memory that it shares this tensor starts."""
        if type(array := real_memory(self, "offset")) is DeviceArray:
            return array.offset
        return array.ctypes.data - byte_bounds(self.storage.root)[0]

    @property
    def inplace_version(self) -> int:
        """How often this memory has been written to."""
        not_while_tracing("it reads inplace_version")
        return self.storage.version

    def value(self) -> Tensor:
        """This tensor itself, as in `x.value().get_tensor()`."""
        return self

    def get_tensor(self) -> Any:
        """Paddle's older handle on this tensor's memory, whose `set` replaces it."""
        return DenseTensor(self)


@members
class Replacement(Tensor):
    @property
    def data(self) -> Tensor:
        """The same memory with no history. Assigning a tensor makes this one share its memory."""
        return self.detach()

    @data.setter
    def data(self, source: Tensor) -> None:
        _take_memory(self, source, "data")

    def reconstruct_from_(self, other: Tensor) -> None:
        """Become `other` in all but name: its memory, its history and its stop_gradient."""
        _take_memory(self, other, "reconstruct_from_")
        self.become(other)

    def set_tensor(self, value: Tensor) -> None:
        """Take a copy of `value`, off the tape, whatever its shape and dtype."""
        _take_memory(self, prims.copy(_require_tensor(value, "set_tensor").detach()), "set_tensor")

    @spelled(other="src")
    @deferrable
    def copy_(self, src: Tensor, blocking: bool = True, *, non_blocking: bool = False) -> Tensor:
        """Take a copy of `src`, off the tape. It must have this dtype, but may have any shape.

        The copy is ready for its next use, whatever `blocking` and `non_blocking` say.
        """
        if _require_tensor(src, "copy_").dtype is not self.dtype:
            raise RuntimeError(f"copy_: expected {self.dtype.label}, got {src.dtype.label}")
        with switched(grad_enabled=False), unversioned([self]):
            return assign_to(self, src.detach() if isinstance(src, Value) else src)

    def apply(self, func: Callable[[Tensor], Tensor]) -> Tensor:
        """`func` of this tensor, which must have stop_gradient=True."""
        if not self.stop_gradient:
            raise RuntimeError("apply: the tensor has stop_gradient=False; detach it first")
        return _require_tensor(func(self), "apply")

    def apply_(self, func: Callable[[Tensor], Tensor]) -> Tensor:
        """Write `func` of this tensor, which must have stop_gradient=True, into it."""
        return assign_to(self, self.apply(func))

    def is_same_shape(self, y: Tensor, /) -> bool:
        """Whether `y` has this tensor's shape."""
        return not differ(self.dims, _require_tensor(y, "is_same_shape").dims)
