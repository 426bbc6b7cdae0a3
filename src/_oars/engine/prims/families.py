"""Factories that supply what the primitives of a family share."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from _oars.engine.core.dim import is_known
from _oars.engine.core.dtypes import BY_NUMPY, DType
from _oars.engine.core.primitive import Binary, Kind, Primitive, Spec
from _oars.engine.core.shapes import broadcast_shapes


def elementwise(
    name: str,
    inputs: str,
    reference: Callable[..., Any],
    gradients: Sequence[Callable[..., Any] | None] = (),
    *,
    dtype: Callable[[DType], DType] | None = None,
    **lowering: Any,
) -> Any:
    """The inputs broadcast. The result has the last one's dtype, or what `dtype` makes of that."""

    def rule(*specs: Spec) -> Spec:
        dims, last = specs[0].dims, specs[-1].dtype
        for other in specs[1:]:
            if other.dims is dims or not other.dims:
                continue
            is_open = not is_known(*dims, *other.dims)
            if is_open or (other.dims != dims and (other.dims != (1,) or not dims)):
                dims = broadcast_shapes(*[x.dims for x in specs])
                break
        return Spec(dims, dtype(last) if dtype else last)

    record = Binary if len(inputs.split()) == 2 else Primitive
    return record(
        name,
        inputs,
        Kind.ELEMENTWISE,
        rule=rule,
        reference=reference,
        gradients=gradients,
        **lowering,
    )


def widened(function: Callable[..., Any]) -> Callable[..., Any]:
    """Compute in double precision: NumPy's float32 functions and sums can be several ULP off."""

    def reference(*arrays: np.ndarray, **params: Any) -> Any:
        dtype = BY_NUMPY[arrays[0].dtype]
        if dtype.wide is dtype:
            return function(*arrays, **params)
        result = function(*[each.astype(dtype.wide.numpy, copy=False) for each in arrays], **params)
        return result.astype((dtype if result.dtype.kind == "c" else dtype.real).numpy, copy=False)

    return reference


def same(x: Spec, *_: Spec, **__: Any) -> Spec:
    """The rule of a primitive whose result is like its first input."""
    return Spec(x.dims, x.dtype)
