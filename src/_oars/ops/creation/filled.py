"""New tensors that are filled with a value or a progression."""

from __future__ import annotations

from _oars.engine import prims
from _oars.engine.core import dtypes
from _oars.engine.core.dtypes import DTypeLike, as_dtype
from _oars.engine.core.places import PlaceLike, as_place
from _oars.engine.core.tensor import Tensor
from _oars.engine.runtime.ops import op
from _oars.ops.arguments import IntLike, IntsLike, as_scalar, as_shape
from _oars.ops.creation.conversion import as_leaf
from _oars.utils.docstrings import arguments_of


def placed(
    x: Tensor, device: PlaceLike | None, requires_grad: bool, pin_memory: bool = False
) -> Tensor:
    """Apply the keywords that every creation function takes to its new tensor."""
    x = x if device is None else prims.moved(x, as_place(device).device)
    if pin_memory:
        raise RuntimeError("pin_memory: oars has no pinned memory")
    return as_leaf(x) if requires_grad else x


@op()
def full(
    shape: IntsLike,
    fill_value: complex | str | Tensor,
    dtype: DTypeLike | None = None,
    name: str | None = None,
    *,
    device: PlaceLike | None = None,
    requires_grad: bool = False,
    pin_memory: bool = False,
) -> Tensor:
    """A tensor with `fill_value` everywhere.

    Args:
        shape: The sizes: a list of ints and one-element tensors, or a tensor.
        fill_value: A number, the text of one, or a one-element tensor, which gets no gradient.
        dtype: By default, bool for a bool, complex128 for a complex number, and else the default
            float type.

    >>> oars.full([2], 7).tolist()
    [7.0, 7.0]
    """
    if isinstance(fill_value, str):
        fill_value = int(fill_value) if fill_value.lstrip("+-").isdecimal() else float(fill_value)
    default = {bool: dtypes.bool, complex: dtypes.complex128}.get(type(fill_value))
    value = as_scalar(fill_value, as_dtype(dtype, default), "fill_value")
    value = value if value.stop_gradient else prims.detach(value)
    filled = prims.copy(prims.broadcast(value, dims=as_shape(shape)))
    return placed(filled, device, requires_grad, pin_memory)


@op(public=False)
def fill_constant(
    shape: IntsLike,
    dtype: DTypeLike,
    value: complex | str | Tensor,
    force_cpu: bool = False,
    out: Tensor | None = None,
    place: PlaceLike | None = None,
    name: str | None = None,
) -> Tensor:
    """`full`, with its arguments in the order of Paddle 1.

    Args:
        shape: The sizes: a list of ints and one-element tensors, or a tensor.
        dtype: The result's.
        value: A number or a one-element tensor.
        force_cpu: Whether to make it on the CPU, whatever `place` says.
        place: Where to make it; by default, on the current device.

    >>> oars.tensor.fill_constant([2], "int32", 7).tolist()
    [7, 7]
    """
    return full(shape, value, dtype, device="cpu" if force_cpu else place)


@op()
def full_like(
    x: Tensor,
    fill_value: complex | Tensor,
    dtype: DTypeLike | None = None,
    name: str | None = None,
    *,
    device: PlaceLike | None = None,
    requires_grad: bool = False,
    pin_memory: bool = False,
) -> Tensor:
    """`fill_value` in the shape, and by default the `dtype`, of `x`.

    >>> oars.full_like(oars.to_tensor([1, 2]), 7).tolist()
    [7, 7]
    """
    return placed(full(x.dims, fill_value, dtype or x.dtype), device, requires_grad, pin_memory)


@op(gathers="shape")
def zeros(
    shape: IntsLike,
    dtype: DTypeLike | None = None,
    name: str | None = None,
    *,
    device: PlaceLike | None = None,
    requires_grad: bool = False,
    pin_memory: bool = False,
) -> Tensor:
    """A tensor of zeros.

    Args:
        shape: The sizes: a list of ints and one-element tensors, a tensor, or separate ints.
        dtype: The result's; None means the default float type.

    >>> oars.zeros([2], "int32").tolist()
    [0, 0]
    """
    return placed(full(shape, 0, dtype), device, requires_grad, pin_memory)


@op()
def zeros_like(
    x: Tensor,
    dtype: DTypeLike | None = None,
    name: str | None = None,
    *,
    device: PlaceLike | None = None,
    requires_grad: bool = False,
    pin_memory: bool = False,
) -> Tensor:
    """Zeros in the shape, and by default the `dtype`, of `x`.

    >>> oars.zeros_like(oars.to_tensor([4, 5])).tolist()
    [0, 0]
    """
    return placed(full_like(x, 0, dtype), device, requires_grad, pin_memory)


@arguments_of(zeros)
@op(gathers="shape")
def ones(
    shape: IntsLike,
    dtype: DTypeLike | None = None,
    name: str | None = None,
    *,
    device: PlaceLike | None = None,
    requires_grad: bool = False,
    pin_memory: bool = False,
) -> Tensor:
    """A tensor of ones.

    >>> oars.ones([2], "int32").tolist()
    [1, 1]
    """
    return placed(full(shape, 1, dtype), device, requires_grad, pin_memory)


@op()
def ones_like(
    x: Tensor,
    dtype: DTypeLike | None = None,
    name: str | None = None,
    *,
    device: PlaceLike | None = None,
    requires_grad: bool = False,
    pin_memory: bool = False,
) -> Tensor:
    """Ones in the shape, and by default the `dtype`, of `x`.

    >>> oars.ones_like(oars.to_tensor([4, 5])).tolist()
    [1, 1]
    """
    return placed(full_like(x, 1, dtype), device, requires_grad, pin_memory)


@arguments_of(zeros)
@op(gathers="shape")
def empty(
    shape: IntsLike,
    dtype: DTypeLike | None = None,
    name: str | None = None,
    *,
    device: PlaceLike | None = None,
    requires_grad: bool = False,
    pin_memory: bool = False,
) -> Tensor:
    """A tensor whose elements are yet to be written. Here they are zeros.

    >>> oars.empty([2], "int32").shape
    paddle.Size([2])
    """
    return placed(full(shape, 0, dtype), device, requires_grad, pin_memory)


@op()
def empty_like(
    x: Tensor,
    dtype: DTypeLike | None = None,
    name: str | None = None,
    *,
    device: PlaceLike | None = None,
    requires_grad: bool = False,
    pin_memory: bool = False,
) -> Tensor:
    """`empty` in the shape, and by default the `dtype`, of `x`.

    >>> oars.empty_like(oars.to_tensor([4, 5])).shape
    paddle.Size([2])
    """
    return placed(full_like(x, 0, dtype), device, requires_grad, pin_memory)


@arguments_of(zeros)
@op(spellings={"n": "num_rows", "m": "num_columns"})
def eye(
    num_rows: IntLike,
    num_columns: IntLike | None = None,
    dtype: DTypeLike | None = None,
    name: str | None = None,
    *,
    device: PlaceLike | None = None,
    requires_grad: bool = False,
    pin_memory: bool = False,
) -> Tensor:
    """A matrix with ones on its diagonal: `num_rows` by `num_columns`, or else square.

    >>> oars.eye(2, 3, "int32").tolist()
    [[1, 0, 0], [0, 1, 0]]
    """
    dims = as_shape([num_rows, num_rows if num_columns is None else num_columns])
    diagonal = prims.positions(dims, 0) == prims.positions(dims, 1)
    return placed(prims.cast(diagonal, as_dtype(dtype)), device, requires_grad, pin_memory)
