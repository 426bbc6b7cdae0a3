"""Tensor's methods that make a new tensor, by default of the same dtype."""

from __future__ import annotations

from _oars.engine.core.dtypes import DTypeLike
from _oars.engine.core.places import PlaceLike
from _oars.engine.core.tensor import Tensor
from _oars.engine.runtime.ops import op
from _oars.ops.arguments import IntsLike
from _oars.ops.creation.filled import full, placed


@op(method=True, public=False)
def new_full(
    var: Tensor,
    size: IntsLike,
    fill_value: complex | Tensor,
    *,
    dtype: DTypeLike | None = None,
    device: PlaceLike | None = None,
    requires_grad: bool = False,
    pin_memory: bool = False,
) -> Tensor:
    """A tensor of shape `size` with `fill_value` everywhere, by default in the `dtype` of `var`.

    >>> oars.to_tensor([5]).new_full([2], 7).tolist()
    [7, 7]
    """
    return placed(full(size, fill_value, dtype or var.dtype), device, requires_grad, pin_memory)


@op(method=True, public=False, gathers="size")
def new_zeros(
    var: Tensor,
    size: IntsLike,
    *,
    dtype: DTypeLike | None = None,
    device: PlaceLike | None = None,
    requires_grad: bool = False,
    pin_memory: bool = False,
) -> Tensor:
    """Zeros of shape `size`, by default in the `dtype` of `var`.

    >>> oars.to_tensor([5]).new_zeros(2).tolist()
    [0, 0]
    """
    return placed(full(size, 0, dtype or var.dtype), device, requires_grad, pin_memory)


@op(method=True, public=False, gathers="size")
def new_ones(
    var: Tensor,
    size: IntsLike,
    *,
    dtype: DTypeLike | None = None,
    device: PlaceLike | None = None,
    requires_grad: bool = False,
    pin_memory: bool = False,
) -> Tensor:
    """Ones of shape `size`, by default in the `dtype` of `var`.

    >>> oars.to_tensor([5]).new_ones(1, 2).tolist()
    [[1, 1]]
    """
    return placed(full(size, 1, dtype or var.dtype), device, requires_grad, pin_memory)


@op(method=True, public=False, gathers="size")
def new_empty(
    var: Tensor,
    size: IntsLike,
    *,
    dtype: DTypeLike | None = None,
    device: PlaceLike | None = None,
    requires_grad: bool = False,
    pin_memory: bool = False,
) -> Tensor:
    """An `empty` tensor of shape `size`, by default in the `dtype` of `var`.

    >>> oars.to_tensor([5]).new_empty([2]).dtype
    paddle.int64
    """
    return placed(full(size, 0, dtype or var.dtype), device, requires_grad, pin_memory)
