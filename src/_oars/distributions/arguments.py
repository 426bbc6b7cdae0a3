"""Reads a distribution's parameters, and the values at which it is asked about."""

from __future__ import annotations

import functools
from collections.abc import Sequence
from typing import Any, TypeAlias, TypeVar

import numpy as np

from _oars import ops
from _oars.engine import prims
from _oars.engine.core import dtypes
from _oars.engine.core.dim import surely
from _oars.engine.core.dtypes import DType, as_dtype
from _oars.engine.core.errors import name_op
from _oars.engine.core.promotion import join
from _oars.engine.core.shapes import Shape, broadcast_shapes
from _oars.engine.core.tensor import Tensor
from _oars.engine.runtime.ops import op

T = TypeVar("T")
Real: TypeAlias = float | Sequence[float] | np.ndarray | Tensor


def expect(value: Any, kind: type[T], what: str = "other") -> T:
    if not isinstance(value, kind):
        raise TypeError(f"{what} must be of type {kind.__name__}, got {type(value).__name__}")
    return value


def in_dtype(value: Any, dtype: DType) -> Tensor:
    if not isinstance(value, Tensor):
        return ops.to_tensor(value, dtype)
    return value if value.dtype is dtype else value.astype(dtype)


def _float_dtypes(values: Sequence[Any]) -> list[DType]:
    return [x.dtype for x in values if isinstance(x, Tensor) and x.dtype.is_floating_point]


def real_parameters(caller: str, *values: Any, dtype: DType | None = None) -> list[Tensor]:
    """Tensors of one dtype: that of the first tensor of floats, or `dtype`, or the default."""
    for x in values:
        if not (x.dtype in dtypes.REALS if isinstance(x, Tensor) else _holds_reals(x)):
            raise TypeError(f"{caller}: the parameters must be real numbers, got {x!r:.60}")
    common = next(iter(_float_dtypes(values)), as_dtype(dtype))
    return [in_dtype(x, common) for x in values]


def _holds_reals(value: Any) -> bool:
    if isinstance(value, list | tuple):
        return all(isinstance(each, Tensor) or _holds_reals(each) for each in value)
    return np.asarray(value).dtype.kind in "biuf"


def typed_parameters(caller: str, *values: Any) -> list[Tensor]:
    """As Paddle's oldest distributions read them: arrays keep their dtype, and numbers are float32.

    Tensors are kept as they are, so a distribution follows a parameter that is being trained.
    """
    typed = [ops.to_tensor(x) if isinstance(x, np.ndarray) else x for x in values]
    tensors = real_parameters(caller, *typed, dtype=dtypes.float32)
    return tensors if any(isinstance(x, Tensor) for x in values) else broadcast(caller, *tensors)


def common_dims(caller: str, *shapes: Shape) -> Shape:
    try:
        return broadcast_shapes(*shapes)
    except ValueError as error:
        name_op(error, caller)
        raise


def expanded(x: Tensor, dims: Sequence[int]) -> Tensor:
    """`x` itself if it has these sizes already."""
    fits = x.ndim == len(dims) and all(surely(a == b) for a, b in zip(x.dims, dims))
    return x if fits else x.expand(list(dims))


def broadcast(caller: str, *tensors: Tensor) -> list[Tensor]:
    dims = common_dims(caller, *[x.dims for x in tensors])
    return [expanded(x, dims) for x in tensors]


def in_double(*values: Any) -> list[Tensor]:
    """For formulas whose terms are far larger than their sum."""
    return [in_dtype(x, dtypes.float64) for x in values]


def rounded(result: Tensor, *operands: Any) -> Tensor:
    """Back from double precision, to the dtype in which the operands meet."""
    return in_dtype(result, functools.reduce(join, _float_dtypes(operands)))


@op(public=False)
def ensured(x: Tensor, valid: Tensor, rule: str) -> Tensor:
    """`x`, provided that `valid` holds everywhere. As an op, it checks in Programs too.

    >>> ensured(oars.ones([1]), oars.to_tensor([True]), "x must be valid").tolist()
    [1.0]
    """
    return prims.ensure(x, valid, rule=rule, error=ValueError)


def checked(caller: str, x: Tensor, valid: Tensor, rule: str) -> Tensor:
    try:
        return ensured(x, valid, rule)
    except ValueError as error:
        name_op(error, caller)
        raise
