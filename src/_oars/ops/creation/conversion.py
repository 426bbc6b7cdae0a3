"""Tensors from Python data and from other tensors."""

from __future__ import annotations

import functools
from typing import Any

import numpy as np

from _oars.engine import prims
from _oars.engine.core import dtypes
from _oars.engine.core.context import local, switched
from _oars.engine.core.devices import Device
from _oars.engine.core.dim import Condition, Dim
from _oars.engine.core.dtypes import DType, DTypeLike, as_dtype
from _oars.engine.core.places import PlaceLike
from _oars.engine.core.promotion import join
from _oars.engine.core.tensor import Tensor, from_array
from _oars.engine.runtime.dispatch import dispatched
from _oars.engine.runtime.mutation import into
from _oars.engine.runtime.ops import op, register
from _oars.engine.runtime.program import deferrable
from _oars.engine.runtime.trees import leaves
from _oars.ops.shaping.stack import stack

_USUAL = frozenset(each.numpy for each in dtypes.ALL)


def as_array(data: Any, dtype: DType | None = None) -> np.ndarray:
    """A new dense array from Python or NumPy data. uint16 is read as the bits of bfloat16."""
    if type(data) is np.ndarray and dtype is None and data.dtype in _USUAL:
        return data.copy()
    from_python = not isinstance(data, np.ndarray | np.generic)
    array = np.asarray(data)
    if dtype is dtypes.uint64 and from_python and array.dtype.kind == "f":
        array = np.array(data, np.uint64)  # NumPy reads large and small ints together as floats
    if array.dtype.kind == "u" and array.itemsize == 2 and dtype in (None, dtypes.bfloat16):
        array = array.astype(np.uint16).view(dtypes.bfloat16.numpy)
    if array.dtype.kind == "O" and all(isinstance(leaf, int | float) for leaf in leaves(data)):
        if dtype is None or dtype.category < dtypes.FLOATING:
            raise ValueError("an integer does not fit in int64")
        array = array.astype(np.float64)
    if array.dtype.kind not in "biufc" and array.dtype not in dtypes.BY_NUMPY:
        found = f"{type(data).__name__} with NumPy dtype {array.dtype}"
        raise TypeError(f"data must be numbers, a NumPy array or a Tensor, got {found}")
    if dtype is None:
        dtype = _inferred(
            array.dtype.newbyteorder("=") if array.dtype.kind != "V" else array.dtype, from_python
        )
    return prims.convert.run_reference([array], {"dtype": dtype})


def _inferred(found: np.dtype, from_python: bool) -> DType:
    if found not in dtypes.BY_NUMPY:
        raise ValueError(f"dtype {found} is not supported; give a dtype to convert to")
    dtype = dtypes.BY_NUMPY[found]
    if from_python and dtype is dtypes.uint64:
        raise ValueError("an integer does not fit in int64; give a dtype to convert to")
    if not from_python or dtype.is_storage:
        return dtype
    if dtype.is_inexact:
        return as_dtype(None).complex if dtype.is_complex else as_dtype(None)
    return dtypes.int64 if dtype is dtypes.int32 else dtype  # a list of uint8 images stays uint8


def as_tensor(data: Any, dtype: DType | None = None) -> Tensor:
    """`data` itself if it is a tensor of that dtype. Tensors within lists keep their history."""
    if isinstance(data, Tensor):
        return prims.cast(data, dtype or data.dtype)
    if isinstance(data, Dim):
        own = dtypes.bool if isinstance(data, Condition) else dtypes.int64
        return prims.constant(data, dtype or (own if data.whole else as_dtype(None)))
    if isinstance(data, list | tuple) and _holds_tensors(data):
        rows = [as_tensor(item, dtype) for item in data]
        common = functools.reduce(join, [row.dtype for row in rows])
        return stack([prims.cast(row, common) for row in rows])
    return from_array(as_array(data, dtype))


def as_elements_for(data: Any, dtype: DType) -> Any:
    """`data` as a tensor of a storage dtype if it holds the bits of one, and else as it is.

    Such bits are what `numpy()` gives, and what Paddle's files hold.
    """
    if not dtype.is_storage:
        return data
    x = as_tensor(data)
    is_bits = x.dtype is as_dtype(dtypes.BITS.get(dtype, dtype.numpy))
    return x.view(dtype) if is_bits else data


def tensor_if_numeric(array: np.ndarray, device: Device | None) -> Any:
    """A tensor with a copy of `array`, or `array` itself if tensors cannot compute in its dtype."""
    dtype = array.dtype if array.dtype.isnative else array.dtype.newbyteorder()
    is_numeric = dtypes.BY_NUMPY.get(dtype) in dtypes.ALL or dtype == np.uint16
    return prims.moved(from_array(as_array(array)), device) if is_numeric else array


def are_sizes(args: tuple) -> bool:
    """Whether a constructor's arguments are a shape, as in `Tensor(2, 3)`, and not data."""
    return bool(args) and all(type(each) is int or isinstance(each, np.integer) for each in args)


def _holds_tensors(data: list | tuple) -> bool:
    kinds = set(map(type, data))
    if any(issubclass(kind, Tensor | Dim) for kind in kinds):
        return True
    nested = any(issubclass(kind, list | tuple) for kind in kinds)
    return nested and any(isinstance(row, list | tuple) and _holds_tensors(row) for row in data)


@dispatched
def _detached_copy(x: Tensor, dtype: DType) -> Tensor:
    return prims.copy(prims.detach(x)) if dtype is x.dtype else prims.cast(prims.detach(x), dtype)


@op(fuse=False, spellings={"device": "place"})
def to_tensor(
    data: Any,
    dtype: DTypeLike | None = None,
    place: PlaceLike | None = None,
    stop_gradient: bool = True,
) -> Tensor:
    """A new tensor with a copy of `data` and no history.

    Args:
        data: A number, nested lists of numbers or tensors, a NumPy array or a tensor.
        dtype: By default, Python floats get the default dtype and Python ints int64; arrays and
            tensors keep their own.
        place: Where to make it; by default, on the current device.
        stop_gradient: False makes it a leaf that receives a gradient.

    >>> oars.to_tensor([[1, 2]], dtype="float32")
    Tensor(shape=[1, 2], dtype=float32, place=Place(cpu), stop_gradient=True,
           [[1., 2.]])
    """
    wanted = None if dtype is None else as_dtype(dtype)
    if (
        isinstance(data, np.ndarray)
        or type(data) in (int, float)
        or (type(data) is list and not _holds_tensors(data))
    ):
        tensor = from_array(as_array(data, wanted))
    elif isinstance(data, Tensor):
        tensor = _detached_copy(data, wanted or data.dtype)
    else:
        with switched(grad_enabled=False):
            tensor = as_tensor(data, wanted)
    return tensor if stop_gradient else as_leaf(tensor)


def as_leaf(x: Tensor) -> Tensor:
    """A new tensor, set to get a gradient. It moves to its place first, or it would be no leaf."""
    if local.context.is_placed:
        x = prims.moved(x, local.context.device)
    x.stop_gradient = False
    return x


@op(method=True, inplace=True)
def cast(x: Tensor, dtype: DTypeLike) -> Tensor:
    """A copy of `x` in `dtype`. Floats truncate to integers; complex keeps its real part.

    >>> oars.cast(oars.to_tensor([1.9, -1.9]), "int32").tolist()
    [1, -1]
    """
    dtype = as_dtype(dtype)
    return prims.copy(x) if dtype is x.dtype else prims.cast(x, dtype)


@op(method=True, public=False)
def astype(x: Tensor, dtype: DTypeLike) -> Tensor:
    """`cast` to `dtype`, but `x` itself if it has that already.

    >>> oars.to_tensor([2, 0]).astype("bool").tolist()
    [True, False]
    """
    return prims.cast(x, as_dtype(dtype))


@op(method=True)
def clone(x: Tensor, name: str | None = None) -> Tensor:
    """A copy of `x` through which gradients flow.

    >>> oars.clone(oars.to_tensor([1, 2])).tolist()
    [1, 2]
    """
    return prims.copy(x)


@op(method=True, public=False)
def detach(x: Tensor) -> Tensor:
    """A tensor on the memory of `x`, with no history.

    >>> oars.to_tensor([1.0], stop_gradient=False).detach().stop_gradient
    True
    """
    return prims.detach(x)


@op(public=False)
def copy_of(x: Any) -> Tensor:
    """What `assign` records: a copy of a tensor, with its history, or of Python data.

    >>> copy_of([1.5]).tolist()
    [1.5]
    """
    if isinstance(x, Tensor):
        return prims.copy(x)
    data = [x] if np.isscalar(x) else x
    is_plain = isinstance(data, list | tuple) and not _holds_tensors(data)
    return as_tensor(np.asarray(data) if is_plain else data)


@register()
@deferrable
def assign(x: Any, output: Tensor | None = None) -> Tensor:
    """A copy of `x`, a tensor or Python data, written to `output` if that is given.

    Python data gets NumPy's dtype for it, and a number becomes a vector of one element.

    >>> oars.assign([1, 2], oars.zeros([2], "int64")).tolist()
    [1, 2]
    """
    if isinstance(output, Tensor) and output._is_deferred:  # an op would read it, and so draw it
        return into(output, copy_of, (x,), {})
    return copy_of(x, out=output)  # type: ignore[call-arg]
