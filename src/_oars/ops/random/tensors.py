"""Random tensors. A seed repeats the same numbers, whatever the thread count."""

from __future__ import annotations

import math

from _oars.engine import prims
from _oars.engine.core import dtypes
from _oars.engine.core.dtypes import DType, DTypeLike, as_dtype
from _oars.engine.core.errors import unsupported_dtype
from _oars.engine.core.places import PlaceLike
from _oars.engine.core.shapes import Shape, broadcast_shapes
from _oars.engine.core.tensor import Tensor
from _oars.engine.runtime.dispatch import dispatched
from _oars.engine.runtime.ops import op
from _oars.ops.arguments import (
    IntsLike,
    Operand,
    as_int,
    as_operand,
    as_scalar,
    as_shape,
    require,
    would_lose,
)
from _oars.ops.creation.filled import placed, zeros
from _oars.utils.docstrings import arguments_of

PRECISION = {dtypes.float16: 11, dtypes.bfloat16: 8, dtypes.float32: 24, dtypes.float64: 53}


def fresh_keys(dims: Shape) -> Tensor:
    """A new key, broadcast to `dims`, from which `bits` and `unit_uniform` draw."""
    return prims.broadcast(prims.next_key(), dims=dims)


def seeded_keys(seeds: Tensor, dims: Shape) -> Tensor:
    """Keys that depend on int64 `seeds` alone, and leave the global generator as it is."""
    return prims.broadcast(prims.random_bits(seeds, prims.constant(1, dtypes.int64)), dims=dims)


def bits(keys: Tensor) -> Tensor:
    """64 random bits for each element."""
    positions = prims.reshape(prims.iota(size=math.prod(keys.dims)), dims=keys.dims)
    return prims.random_bits(keys, positions)


@dispatched
def unit_uniform(keys: Tensor, dtype: DType) -> Tensor:
    """Multiples of the dtype's precision in [0, 1), so that none rounds up to 1."""
    if dtype not in PRECISION:
        raise unsupported_dtype(dtype, dtypes.FLOATS, "the result")
    count = 1 << PRECISION[dtype]
    whole = bits(keys) & (count - 1)
    return prims.cast(whole if count > 2**31 else prims.cast(whole, dtypes.int32), dtype) * (
        1 / count
    )


def working_dtype(dtype: DType) -> DType:
    """The real type in which to draw numbers of `dtype`."""
    if not dtype.is_inexact:
        raise unsupported_dtype(dtype, dtypes.INEXACT, "the result")
    return dtypes.float32 if dtype.is_half else dtype.real


@dispatched
def _box_muller(radius_keys: Tensor, angle_keys: Tensor, dtype: DType) -> Tensor:
    working = working_dtype(dtype)
    radius = prims.sqrt(prims.log1p(-unit_uniform(radius_keys, working)) * -2)
    angle = unit_uniform(angle_keys, working) * math.tau
    if dtype.is_complex:
        radius = radius * math.sqrt(0.5)
        return prims.make_complex(radius * prims.cos(angle), radius * prims.sin(angle))
    return prims.cast(radius * prims.cos(angle), dtype)


def gaussian(dims: Shape, dtype: DType) -> Tensor:
    """Normal numbers with mean 0 and variance 1, which the parts of a complex number share."""
    return _box_muller(fresh_keys(dims), fresh_keys(dims), dtype)


@dispatched
def _uniform_between(keys: Tensor, low: Tensor, high: Tensor, dtype: DType) -> Tensor:
    unit = unit_uniform(keys, low.dtype)
    half_way = unit * (high * 0.5 - low * 0.5)  # high - low may overflow
    drawn = prims.cast(low + half_way + half_way, dtype)
    # Rounding may reach the end that is excluded.
    return prims.where(drawn == prims.cast(high, dtype), prims.cast(low, dtype), drawn)


@dispatched
def _integers_between(keys: Tensor, low: Tensor, last: Tensor, dtype: DType) -> Tensor:
    drawn, span = bits(keys), last - low + 1
    # A span of 2^63 or more wraps. It covers half of int64, so a miss is one span from a hit.
    vast = prims.select(drawn < low, drawn + span, prims.select(drawn > last, drawn - span, drawn))
    usual = low + prims.remainder(drawn, prims.select(span > 0, span, 1))
    return prims.cast(prims.where(span > 0, usual, vast), dtype)


@arguments_of(zeros)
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
    """Random numbers, uniform on [0, 1).

    >>> bool((oars.rand([100]) < 1).all())
    True
    """
    dims, dtype = as_shape(shape), as_dtype(dtype)
    parts = [unit_uniform(fresh_keys(dims), dtype.real) for _ in range(1 + dtype.is_complex)]
    drawn = prims.make_complex(*parts) if dtype.is_complex else parts[0]
    return placed(drawn, device, requires_grad, pin_memory)


@arguments_of(zeros)
@op()
def uniform(
    shape: IntsLike,
    dtype: DTypeLike | None = None,
    min: float | Tensor = 0,
    max: float | Tensor = 1.0,
    seed: int = 0,
    name: str | None = None,
    *,
    device: PlaceLike | None = None,
    requires_grad: bool = False,
) -> Tensor:
    """Random numbers, uniform from `min` up to but not including `max`.

    Args:
        shape: The sizes: a list of ints and one-element tensors, or a tensor.
        seed: One other than 0 gives the same numbers on every call.

    >>> bool((oars.uniform([100], min=2, max=3) >= 2).all())
    True
    """
    dims, dtype = as_shape(shape), as_dtype(dtype)
    low, high = (prims.detach(as_scalar(end, working_dtype(dtype))) for end in (min, max))

    def part(offset: int) -> Tensor:
        keys = seeded_keys(as_scalar(seed, dtypes.int64) ^ offset, dims) if seed else None
        return _uniform_between(fresh_keys(dims) if keys is None else keys, low, high, dtype.real)

    drawn = prims.make_complex(part(0), part(-1)) if dtype.is_complex else part(0)
    return placed(drawn, device, requires_grad)


@arguments_of(zeros)
@op(gathers="shape")
def randn(
    shape: IntsLike,
    dtype: DTypeLike | None = None,
    name: str | None = None,
    *,
    device: PlaceLike | None = None,
    requires_grad: bool = False,
    pin_memory: bool = False,
) -> Tensor:
    """Normal numbers, with mean 0 and variance 1, which the parts of a complex number share.

    >>> oars.randn([2, 3]).shape
    paddle.Size([2, 3])
    """
    return placed(gaussian(as_shape(shape), as_dtype(dtype)), device, requires_grad, pin_memory)


@arguments_of(uniform)
@op()
def standard_normal(
    shape: IntsLike,
    dtype: DTypeLike | None = None,
    name: str | None = None,
    *,
    device: PlaceLike | None = None,
    requires_grad: bool = False,
) -> Tensor:
    """Normal numbers, with mean 0 and variance 1, as from `randn`.

    >>> oars.standard_normal([2], "float64").dtype
    paddle.float64
    """
    return randn(shape, dtype, device=device, requires_grad=requires_grad)


@op()
def normal(
    mean: Operand = 0.0, std: Operand = 1.0, shape: IntsLike | None = None, name: str | None = None
) -> Tensor:
    """Normal numbers with that `mean` and standard deviation `std`.

    If both are numbers, the result has `shape`; else it has the shape of the tensors among them.

    >>> oars.normal(oars.to_tensor([1.0, 2.0]), 0.0).tolist()
    [1.0, 2.0]
    """
    if isinstance(mean, Tensor) and isinstance(std, Tensor) and mean.array.size == std.array.size:
        std = prims.reshape(std, dims=mean.dims)  # Paddle pairs them off, whatever their shapes
    given = [each for each in (mean, std) if isinstance(each, Tensor)]
    if given:
        dims = broadcast_shapes(*[each.dims for each in given])
        dtype = require(given[0], dtypes.INEXACT, "mean and std").dtype
    elif shape is None:
        raise ValueError("shape is needed when neither mean nor std is a Tensor")
    else:
        dims, dtype = as_shape(shape), as_dtype(None)
    dtype = dtype.complex if isinstance(mean, complex) else dtype
    working = dtypes.float32 if dtype.is_half else dtype
    drawn = gaussian(dims, working) * as_operand(std, working) + as_operand(mean, working)
    return prims.cast(drawn, dtype)


@op()
def log_normal(
    mean: Operand = 1.0, std: Operand = 2.0, shape: IntsLike | None = None, name: str | None = None
) -> Tensor:
    """Numbers whose logarithm is `normal`, with that `mean`, `std` and `shape`.

    >>> oars.log_normal(0.0, 0.0, [2]).tolist()
    [1.0, 1.0]
    """
    return prims.exp(normal(mean, std, shape))


@arguments_of(uniform)
@op()
def randint(
    low: int = 0,
    high: int | None = None,
    shape: IntsLike = [1],  # noqa: B006 (Paddle's default; never changed)
    dtype: DTypeLike | None = None,
    name: str | None = None,
) -> Tensor:
    """Integers from `low` up to but not including `high`. With one bound, from 0 up to that.

    Args:
        dtype: The result's; None means int64.

    >>> oars.randint(4, 5, [3]).tolist()
    [4, 4, 4]
    """
    first, end = (0, as_int(low)) if high is None else (as_int(low), as_int(high))
    dtype = as_dtype(dtype, dtypes.int64)
    if first >= end:
        raise ValueError(f"low must be less than high, got {first} and {end}")
    if any(would_lose(each, dtype) for each in (first, end - 1) if dtype.is_integer):
        raise ValueError(f"{dtype.label} does not hold the integers in [{first}, {end})")
    low_end, last = (prims.constant(each, dtypes.int64) for each in (first, end - 1))
    return _integers_between(fresh_keys(as_shape(shape)), low_end, last, dtype)


@op()
def randperm(
    n: int,
    dtype: DTypeLike = "int64",
    name: str | None = None,
    *,
    device: PlaceLike | None = None,
    requires_grad: bool = False,
    pin_memory: bool = False,
) -> Tensor:
    """The integers below `n`, from 0, in a random order and in that `dtype`.

    >>> sorted(oars.randperm(4).tolist())
    [0, 1, 2, 3]
    """
    (size,), dtype = as_shape([n]), as_dtype(dtype, dtypes.int64)
    if dtype.is_integer and size > 0 and would_lose(size - 1, dtype):
        raise ValueError(f"{dtype.label} does not hold the integers up to {size - 1}")
    order = prims.permutation(prims.next_key(), size=size)
    return placed(prims.cast(order, dtype), device, requires_grad, pin_memory)


@op()
def rand_like(
    input: Tensor,
    name: str | None = None,
    *,
    dtype: DTypeLike | None = None,
    device: PlaceLike | None = None,
    requires_grad: bool = False,
) -> Tensor:
    """`rand` in the shape, and by default the `dtype`, of `input`.

    >>> oars.rand_like(oars.ones([2, 3])).shape
    paddle.Size([2, 3])
    """
    return rand(input.dims, dtype or input.dtype, device=device, requires_grad=requires_grad)


@op()
def randn_like(
    x: Tensor,
    dtype: DTypeLike | None = None,
    name: str | None = None,
    *,
    device: PlaceLike | None = None,
    requires_grad: bool = False,
) -> Tensor:
    """`randn` in the shape, and by default the `dtype`, of `x`.

    >>> oars.randn_like(oars.ones([2, 3])).shape
    paddle.Size([2, 3])
    """
    return randn(x.dims, dtype or x.dtype, device=device, requires_grad=requires_grad)


@op()
def randint_like(
    x: Tensor,
    low: int = 0,
    high: int | None = None,
    dtype: DTypeLike | None = None,
    name: str | None = None,
) -> Tensor:
    """`randint` from `low` up to `high`, in the shape, and by default the `dtype`, of `x`.

    >>> oars.randint_like(oars.ones([2]), 4, 5).tolist()
    [4.0, 4.0]
    """
    return randint(low, high, x.dims, dtype or x.dtype)
