"""What can be asked about a tensor or a dtype without reading any elements."""

from __future__ import annotations

import math
from typing import Any

import ml_dtypes
import numpy as np

from _oars.engine import prims
from _oars.engine.core import dtypes
from _oars.engine.core.dim import is_known
from _oars.engine.core.dtypes import DType, DTypeLike, as_dtype
from _oars.engine.core.symbols import is_symbolic
from _oars.engine.core.tensor import Tensor, from_array
from _oars.engine.runtime.ops import op, register
from _oars.engine.runtime.program import is_recording
from _oars.ops.creation.conversion import as_tensor
from _oars.utils.spellings import spelled


@op()
def shape(input: Tensor) -> Tensor:
    """The sizes of `input` as an int64 tensor.

    In a Program it has the real ones, where `.shape` shows -1.

    >>> oars.shape(oars.ones([2, 3])).tolist()
    [2, 3]
    """
    dims = input.dims
    if is_symbolic(dims):
        sizes = (prims.reshape(prims.constant(size, dtypes.int64), dims=(1,)) for size in dims)
        return prims.concatenate(*sizes, axis=0)
    return from_array(np.array(dims, np.int64)) if is_known(*dims) else as_tensor(dims)


@op(method=True)
def numel(x: Tensor, name: str | None = None) -> Tensor:
    """The number of elements in `x`, as a zero-dim int64 tensor.

    >>> oars.numel(oars.ones([2, 3])).item()
    6
    """
    return prims.constant(math.prod(x.dims), dtypes.int64)


@op(method=True)
def rank(input: Tensor) -> Tensor:
    """The number of axes of `input`, as a zero-dim int32 tensor.

    >>> oars.rank(oars.ones([2, 3])).item()
    2
    """
    return prims.constant(input.ndim, dtypes.int32)


@op(method=True)
def is_empty(x: Tensor, name: str | None = None) -> Tensor:
    """Whether `x` has no elements, as a zero-dim tensor.

    >>> oars.is_empty(oars.ones([2, 0])).item()
    True
    """
    return prims.constant(math.prod(x.dims) == 0, dtypes.bool)


@register(method=True)
@spelled(obj="x")
def is_tensor(x: Any) -> bool:
    """Whether `x` is a Tensor.

    >>> oars.is_tensor(oars.ones([1])), oars.is_tensor([1.0])
    (True, False)
    """
    return isinstance(x, Tensor)


def _dtype_of(caller: str, x: Any) -> DType:
    if not isinstance(x, Tensor):
        raise TypeError(f"{caller}: x must be a Tensor, got {type(x).__name__}")
    return x.dtype


@register(method=True)
@spelled(input="x")
def is_complex(x: Tensor) -> bool:
    """Whether `x` has a complex dtype.

    >>> oars.is_complex(oars.to_tensor(1j))
    True
    """
    return _dtype_of("is_complex", x).is_complex


@register(method=True)
@spelled(input="x")
def is_floating_point(x: Tensor) -> bool:
    """Whether `x` has a real floating-point dtype.

    >>> oars.is_floating_point(oars.to_tensor(1j))
    False
    """
    return _dtype_of("is_floating_point", x).is_floating_point


@register(method=True)
def is_integer(x: Tensor) -> bool:
    """Whether `x` has an integer dtype; bool is none.

    >>> oars.is_integer(oars.to_tensor(1))
    True
    """
    return _dtype_of("is_integer", x).is_integer


@register()
def tolist(x: Tensor) -> Any:
    """The elements of `x` as nested lists of Python numbers.

    >>> oars.tolist(oars.arange(2))
    [0, 1]
    """
    _dtype_of("tolist", x)
    return x.tolist()


class _Limits:
    def __init__(self, kind: str, **limits: Any) -> None:
        self._kind = kind
        vars(self).update(limits)

    def __repr__(self) -> str:
        limits = [(name, value) for name, value in vars(self).items() if name != "_kind"]
        shown = (f"{k}={v:g}" if isinstance(v, float) else f"{k}={v}" for k, v in limits)
        return f"paddle.{self._kind}({', '.join(shown)})"


@register()
def iinfo(dtype: DTypeLike) -> Any:
    """The range of an integer `dtype`.

    >>> oars.iinfo("int8")
    paddle.iinfo(min=-128, max=127, bits=8, dtype=int8)
    """
    dtype = as_dtype(dtype)
    if dtype.category != dtypes.INTEGER:
        raise ValueError(f"iinfo: expected an integer dtype, got {dtype.label}")
    info = np.iinfo(dtype.numpy)
    return _Limits("iinfo", min=info.min, max=info.max, bits=info.bits, dtype=dtype.label)


@register()
@spelled(type="dtype")
def finfo(dtype: DTypeLike) -> Any:
    """The range and precision of a floating-point `dtype`, or of a complex one's parts.

    >>> oars.finfo("bfloat16").eps
    0.0078125
    """
    dtype = as_dtype(dtype).real
    if dtype.category != dtypes.FLOATING:
        raise ValueError(f"finfo: expected a floating-point or complex dtype, got {dtype.label}")
    info = ml_dtypes.finfo(dtype.numpy)
    return _Limits(
        "finfo",
        **{name: float(getattr(info, name)) for name in ("min", "max", "eps")},
        resolution=10.0**-info.precision,
        **dict.fromkeys(("smallest_normal", "tiny"), float(info.smallest_normal)),
        bits=info.bits,
        dtype=dtype.label,
    )


@register()
def check_shape(
    shape: Any,
    op_name: str,
    expected_shape_type: tuple[type, ...] = (list, tuple, Tensor),
    expected_element_type: tuple[type, ...] = (int, Tensor),
    expected_tensor_dtype: tuple[str, ...] = ("int32", "int64"),
) -> None:
    """Raise TypeError unless `shape` is sizes. As in Paddle, only static mode checks.

    Args:
        op_name: The function that the error names.
        expected_shape_type: The types that `shape` may have.
        expected_element_type: The types that its items may have.
        expected_tensor_dtype: The names of the dtypes that a tensor among them may have.
    """
    if not is_recording():
        return
    sizes = shape if isinstance(shape, list | tuple) else []
    if not isinstance(shape, expected_shape_type) or not all(
        isinstance(size, expected_element_type) for size in sizes
    ):
        raise TypeError(f"{op_name}: shape must be a list of sizes or a Tensor, got {shape!r}")
    for part in (shape, *sizes):
        if isinstance(part, Tensor) and part.dtype.label not in expected_tensor_dtype:
            allowed = ", ".join(expected_tensor_dtype)
            raise TypeError(f"{op_name}: shape must be one of {allowed}, got {part.dtype.label}")
