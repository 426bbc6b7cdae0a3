"""Random tensors. A seed repeats the same numbers, whatever the thread count."""

from __future__ import annotations

import math

from oars.engine import prims
from oars.engine.core import dtypes
from oars.engine.core.dtypes import DType, DTypeLike, as_dtype
from oars.engine.core.errors import unsupported_dtype
from oars.engine.core.places import PlaceLike
from oars.engine.core.shapes import Shape
from oars.engine.core.tensor import Tensor
from oars.engine.runtime.eager import fused
from oars.engine.runtime.ops import op, register
from oars.tensor.arguments import IntsLike, as_shape
from oars.tensor.creation import placed

_PRECISION = {dtypes.float16: 11, dtypes.bfloat16: 8, dtypes.float32: 24, dtypes.float64: 53}


@register()
def seed(seed: int) -> prims.Generator:
    """Start the random numbers afresh.

    >>> _ = oars.seed(7)
    >>> first = oars.rand([3])
    >>> _ = oars.seed(7)
    >>> oars.rand([3]).tolist() == first.tolist()
    True
    """
    return prims.default_generator.manual_seed(int(seed))


def fresh_keys(dims: Shape) -> Tensor:
    """A new key, broadcast to `dims`, from which `bits` and `unit_uniform` draw."""
    return prims.broadcast(prims.next_key(), dims=dims)


def bits(keys: Tensor) -> Tensor:
    """64 random bits for each element."""
    positions = prims.reshape(prims.iota(size=math.prod(keys.dims)), dims=keys.dims)
    return prims.random_bits(keys, positions)


@fused
def unit_uniform(keys: Tensor, dtype: DType) -> Tensor:
    """Multiples of the dtype's precision in [0, 1), so that none rounds up to 1."""
    if dtype not in _PRECISION:
        raise unsupported_dtype(dtype, dtypes.FLOATS, "the result")
    count = 1 << _PRECISION[dtype]
    whole = bits(keys) & (count - 1)
    return prims.cast(whole if count > 2**31 else prims.cast(whole, dtypes.int32), dtype) * (
        1 / count
    )


@op(gathers="shape")
def rand(
    shape: IntsLike,
    dtype: DTypeLike | None = None,
    name: str | None = None,
    *,
    device: PlaceLike | None = None,
    requires_grad: bool = False,
    pin_memory: bool = False,
) -> Tensor:
    """Uniform on [0, 1).

    >>> bool((oars.rand([100]) < 1).all())
    True
    """
    dims, dtype = as_shape(shape), as_dtype(dtype)
    parts = [unit_uniform(fresh_keys(dims), dtype.real) for _ in range(1 + dtype.is_complex)]
    drawn = prims.make_complex(*parts) if dtype.is_complex else parts[0]
    return placed(drawn, device, requires_grad, pin_memory)
