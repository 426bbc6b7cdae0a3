"""Reads the arguments that many ops share: axes, shapes, numbers and pairs of operands."""

from __future__ import annotations

import operator
from collections.abc import Iterator, Sequence
from typing import Any, TypeAlias

import numpy as np

from _oars.engine import prims
from _oars.engine.core import dtypes
from _oars.engine.core.context import local, sizes_are_known
from _oars.engine.core.devices import REAL, DeviceArray
from _oars.engine.core.dim import Dim, is_known
from _oars.engine.core.dtypes import DType
from _oars.engine.core.errors import IndexOutOfRange, not_while_tracing, unsupported_dtype
from _oars.engine.core.promotion import promote, promote_scalar
from _oars.engine.core.shapes import Shape
from _oars.engine.core.symbols import Symbol
from _oars.engine.core.tensor import Tensor

Operand: TypeAlias = Tensor | complex
IntLike: TypeAlias = int | Tensor
IntsLike: TypeAlias = int | Tensor | Sequence[int | Tensor]
NUMBERS = (int, float, complex, np.number, np.bool_, Dim)
_REAL_CATEGORIES = (dtypes.INTEGER, dtypes.FLOATING)


def require(x: Tensor, allowed: frozenset[DType], what: str = "x") -> Tensor:
    if x.dtype not in allowed:
        raise unsupported_dtype(x.dtype, allowed, what)
    return x


def as_inexact(x: Tensor) -> Tensor:
    """Integers and booleans become float32, as they do for Paddle's maths functions."""
    return x if x.dtype.is_inexact else prims.cast(require(x, dtypes.ALL), dtypes.float32)


def as_working(x: Tensor) -> Tensor:
    """Half types become float32, for a formula of several steps that should round once."""
    return prims.cast(x, dtypes.float32) if x.dtype.is_half else as_inexact(x)


def _is_unknown(value: Any) -> bool:
    return (
        isinstance(value, Tensor)
        and not sizes_are_known()
        and getattr(value.array, "value", value) is None
    )


def _are_traced_integers(value: Any) -> bool:
    return isinstance(value, Tensor) and value.dtype.is_integer and hasattr(value.array, "integers")


def _element(x: Any, position: int) -> Any:
    assert local.context.interpreter is not None
    return local.context.interpreter.element(x, position)


def as_number(value: Any, what: str = "the value") -> Any:
    """A Python number. A static tensor's is a Dim, since only running can tell it."""
    if isinstance(value, Tensor | np.ndarray):
        size = value.array.size if isinstance(value, Tensor) else value.size
        if size != 1:
            raise ValueError(f"{what} must have one element, got shape {list(value.shape)}")
        if _is_unknown(value):
            return _element(value, 0)
        if _are_traced_integers(value):
            return as_ints(value)[0]
        value = np.asarray(value.array if isinstance(value, Tensor) else value)
        return float(value.flat[0]) if value.dtype == dtypes.bfloat16.numpy else value.item()
    if not isinstance(value, NUMBERS):
        raise TypeError(f"{what} must be a number or a Tensor, got {type(value).__name__}")
    return value.item() if isinstance(value, np.generic) else value


def as_int(value: Any, what: str = "the value") -> int:
    if type(value) is int:
        return value
    number = as_number(value, what)
    if type(number) is Symbol and isinstance(number, int):
        return number
    if isinstance(value, Tensor) and isinstance(number, float) and number.is_integer():
        return int(number)
    if isinstance(number, float | complex):
        raise TypeError(f"{what} must be an integer, got {number!r}")
    return number if isinstance(number, Dim) else operator.index(number)  # type: ignore[return-value]


def truncated(value: Any) -> Any:
    """For the few integer arguments in which Paddle takes floats, such as a size of `h / 2`."""
    if isinstance(value, np.ndarray):
        return value.astype(np.int64)
    if isinstance(value, (list, tuple)):
        return [truncated(each) for each in value]
    return int(value) if isinstance(value, (float, np.floating)) else value


def as_ints(values: Any, what: str = "the value") -> Shape:
    """From an int, a sequence of ints and tensors, or a tensor."""
    if isinstance(values, Tensor):
        if not (values.dtype.category == dtypes.FLOATING and sizes_are_known()):
            require(values, dtypes.INTEGERS, what)
        if _is_unknown(values):
            return tuple(_element(values, n) for n in range(values.array.size))
        if _are_traced_integers(values):
            return tuple(values.array.integers())
        values = np.asarray(values.array)
        values = values if values.dtype.kind in "iu" else values.astype(np.int64)
    if isinstance(values, np.ndarray):
        values = values.ravel().tolist()
    if not isinstance(values, (list, tuple, range, Iterator)):
        values = [values]
    return tuple([as_int(value, what) for value in values])


def as_shape(shape: Any) -> Shape:
    dims = as_ints(shape, "shape")
    if any(size < 0 for size in dims):
        raise ValueError(f"sizes must not be negative, got shape {list(dims)}")
    return dims


def as_axis(axis: Any, rank: int, guess: int = 0) -> int:
    """An axis counted from the front. A zero-dim tensor takes 0 and -1, as if it had one axis.

    For an axis that a Program learns only by running, `guess` is used, and the sizes of the op's
    results are marked unknown.
    """
    axis, count = as_int(axis, "axis"), max(rank, 1)
    if not is_known(axis):
        assert local.context.interpreter is not None
        axis = local.context.interpreter.guess(guess)
    if not -count <= axis < count:
        raise IndexOutOfRange(f"axis {axis} is out of range for a tensor of {rank} dimensions")
    return operator.index(axis) % count  # never a Symbol, which a dict of ints would not find


def as_axes(axis: Any, rank: int) -> Shape:
    """Distinct axes in ascending order. None and an empty list mean all of them."""
    if axis is None:
        return tuple(range(rank))
    if type(axis) is int and -rank <= axis < rank:
        return (axis % rank,)
    given = as_ints(axis, "axis")
    axes = sorted(as_axis(each, rank, guess=n) for n, each in enumerate(given))
    if len(set(axes)) != len(axes):
        raise ValueError(f"axis {list(given)} names an axis twice")
    return tuple(axes) if axes and rank else tuple(range(rank))


def as_scalar(value: Any, dtype: DType, what: str = "the value") -> Tensor:
    """A number or a one-element tensor, as a zero-dim tensor. A tensor keeps its gradient."""
    if not isinstance(value, Tensor):
        number = as_number(value, what)
        if isinstance(number, complex) and number.imag and dtype.category in _REAL_CATEGORIES:
            raise TypeError(f"{what} is {number}, which {dtype.label} cannot hold")
        return prims.constant(number, dtype)
    if value.array.size != 1:
        raise ValueError(f"{what} must have one element, got shape {list(value.dims)}")
    return prims.cast(prims.reshape(value, dims=()) if value.ndim else value, dtype)


def without_gradient(value: Any) -> Any:
    """An argument that Paddle takes as a constant. Models rely on that to hold targets still."""
    return prims.detach(value) if isinstance(value, Tensor) and value.history else value


def common_dtype(x: Any, y: Any) -> DType:
    """The dtype in which two tensors, or a tensor and a number, meet."""
    if isinstance(x, Tensor) and isinstance(y, Tensor):
        return x.dtype if x.dtype is y.dtype else promote(x.dtype, x.ndim, y.dtype, y.ndim)
    tensor, other = (x, y) if isinstance(x, Tensor) else (y, x)
    if not (isinstance(tensor, Tensor) and isinstance(other, NUMBERS)):
        kinds = f"{type(x).__name__} and {type(y).__name__}"
        raise ValueError(f"the operands must be Tensors, or a Tensor and a number, got {kinds}")
    return promote_scalar(tensor.dtype, as_number(other))


def as_operand(value: Any, dtype: DType) -> Tensor:
    return prims.cast(value, dtype) if isinstance(value, Tensor) else as_scalar(value, dtype)


def operands(x: Any, y: Any, allowed: frozenset[DType] = dtypes.ALL) -> tuple[Tensor, Tensor]:
    """Both as tensors of their common dtype, which must be `allowed`."""
    dtype = common_dtype(x, y)
    if dtype not in allowed:
        raise unsupported_dtype(dtype, allowed, "the result")
    return as_operand(x, dtype), as_operand(y, dtype)


def would_lose(value: Any, dtype: DType) -> bool:
    """Whether a number would wrap in an integer type, or be rounded by a half type."""
    if isinstance(value, Tensor | Dim):
        return False
    if dtype.is_half:
        return not (abs(value) < 6e4 and float(dtype.numpy.type(value)) == value)
    return dtype.is_integer and not dtypes.holds(
        dtype, value if isinstance(value, int) else int(value)
    )


def drop_axes(x: Tensor, axes: Shape, keepdim: bool = False) -> Tensor:
    """Remove the axes that a reduction has just left at size 1, unless `keepdim`."""
    if keepdim or not axes:
        return x
    dims = tuple([size for axis, size in enumerate(x.array.shape) if axis not in axes])
    return prims.reshape.apply(x, {"dims": dims}, temporary=True)


def tensor_list(tensors: Any, what: str = "x") -> list[Tensor]:
    """A list or tuple of one or more tensors."""
    if not isinstance(tensors, list | tuple):
        raise TypeError(f"{what} must be a list or tuple of Tensors, got {type(tensors).__name__}")
    if not tensors or not all(isinstance(each, Tensor) for each in tensors):
        kinds = [type(each).__name__ for each in tensors]
        raise ValueError(f"{what} must hold one or more Tensors and nothing else, got {kinds}")
    return list(tensors)


def real_memory(x: Tensor, user: str) -> Any:
    not_while_tracing(f"it uses a tensor's memory through {user}")
    if type(x.array) not in REAL:
        raise TypeError(f"{user} needs a tensor's memory, and a static value has none")
    x.storage.settle()
    return x.array


def host_memory(x: Tensor, user: str) -> np.ndarray:
    if type(array := real_memory(x, user)) is DeviceArray:
        raise TypeError(f"{user} needs memory on the host, but the tensor is on {x.place}")
    return array
