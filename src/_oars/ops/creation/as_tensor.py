"""Other spellings of `to_tensor`, which Paddle took from PyTorch and from the array API."""

from __future__ import annotations

from typing import Any

import numpy as np

from _oars.engine import prims
from _oars.engine.core import dtypes
from _oars.engine.core.dtypes import DTypeLike, as_dtype
from _oars.engine.core.places import PlaceLike, as_place
from _oars.engine.core.tensor import Tensor
from _oars.engine.runtime.ops import OPS, Op, register
from _oars.ops.creation.conversion import are_sizes, to_tensor
from _oars.ops.creation.dlpack import sharing
from _oars.ops.creation.filled import placed, zeros
from _oars.utils.docstrings import arguments_of


@register()
def as_tensor(
    data: Any,
    dtype: DTypeLike | None = None,
    device: PlaceLike | None = None,
    requires_grad: bool = False,
    pin_memory: bool = False,
) -> Tensor:
    """A new tensor with a copy of `data`. Calling the module `oars.tensor` does the same.

    Args:
        dtype: The result's; by default, as `to_tensor` infers it.

    >>> oars.tensor([1.0], requires_grad=True).stop_gradient
    False
    """
    return placed(to_tensor(data, dtype, device), device, requires_grad, pin_memory)


@arguments_of(as_tensor)
@register()
def asarray(
    obj: Any,
    *,
    dtype: DTypeLike | None = None,
    device: PlaceLike | None = None,
    copy: bool | None = None,
    requires_grad: bool = False,
) -> Tensor:
    """A tensor from `obj`, which is any data that `to_tensor` takes.

    Args:
        copy: False shares the memory of a tensor or a NumPy array, and raises if it cannot.
            Otherwise the data is copied.

    >>> array = np.zeros(2)
    >>> oars.asarray(array, copy=False)[0] = 1
    >>> array.tolist()
    [1.0, 0.0]
    """
    if copy is None or copy or not isinstance(obj, Tensor | np.ndarray):
        return as_tensor(obj, dtype, device, requires_grad)
    if isinstance(obj, np.ndarray) and obj.dtype == np.uint16 and dtype is not dtypes.uint16:
        obj = obj.view(dtypes.bfloat16.numpy)
    shared = prims.detach(obj) if isinstance(obj, Tensor) else sharing(obj, "asarray")
    if as_dtype(dtype, shared.dtype) is not shared.dtype:
        raise ValueError(f"asarray: copy=False cannot convert {shared.dtype.label} to {dtype}")
    if device is not None and as_place(device) != shared.place:
        raise ValueError(f"asarray: copy=False cannot move from {shared.place} to {device}")
    return placed(shared, device, requires_grad)


@register()
def from_numpy(ndarray: np.ndarray) -> Tensor:
    """A tensor with a copy of `ndarray`; `from_dlpack` would share its memory.

    >>> oars.from_numpy(np.arange(2)).tolist()
    [0, 1]
    """
    if not isinstance(ndarray, np.ndarray):
        raise TypeError(f"from_numpy: expected a NumPy array, got {type(ndarray).__name__}")
    return to_tensor(ndarray)


@register(method=True, public=False)
def create_tensor(dtype: DTypeLike, name: str | None = None, persistable: bool = False) -> Tensor:
    """A tensor of `dtype` with no elements, for `assign` to write to.

    Args:
        name: The tensor's name.
        persistable: Whether it counts as part of a model's state.
    """
    tensor = zeros([0], dtype)
    tensor.persistable = persistable
    if name is not None:
        tensor.name = name
    return tensor


def _typed(name: str, dtype: str) -> Op:
    def construct(cls: type, /, *args: Any, device: PlaceLike | None = None) -> Tensor:
        if args and not are_sizes(args):
            return as_tensor(args[0] if len(args) == 1 else list(args), dtype, device)
        return zeros(list(args or [0]), dtype, device=device)

    # A class, since annotations join it with `|`.
    doc = f"A {dtype} tensor from data, or of zeros if it is given sizes."
    return Op(
        name, type(name, (), {"__new__": construct, "__doc__": doc}), public=True, method=False
    )


_TYPED = {
    "Bool": "bool",
    "Byte": "uint8",
    "Char": "int8",
    "Short": "int16",
    "Int": "int32",
    "Long": "int64",
    "Half": "float16",
    "BFloat16": "bfloat16",
    "Float": "float32",
    "Double": "float64",
}
OPS.extend(_typed(f"{word}Tensor", dtype) for word, dtype in _TYPED.items())
