"""Putting maxima back where pooling found them."""

from __future__ import annotations

import math

from _oars.engine import prims
from _oars.engine.core import dtypes
from _oars.engine.core.primitive import Spec
from _oars.engine.core.shapes import differ
from _oars.engine.core.tensor import Tensor
from _oars.engine.runtime.ops import op
from _oars.ops.arguments import IntsLike, as_ints, require
from _oars.ops.nn.spatial import channels_first, in_format, per_axis
from _oars.utils.docstrings import arguments_of

__all__ = ["max_unpool1d", "max_unpool2d", "max_unpool3d"]


def _unpooled(
    rank: int,
    x: Tensor,
    indices: Tensor,
    kernel_size: IntsLike,
    stride: IntsLike | None,
    padding: IntsLike,
    data_format: str,
    output_size: IntsLike | None,
) -> Tensor:
    if differ(x.dims, require(indices, dtypes.INTEGERS, "indices").dims):
        raise ValueError(f"indices must have shape {list(x.dims)}, got {list(indices.dims)}")
    x, indices = (channels_first(each, rank, data_format) for each in (x, indices))
    kernel = per_axis(kernel_size, rank, "kernel_size")
    strides = kernel if stride is None else per_axis(stride, rank, "stride")
    axes = zip(x.dims[2:], kernel, strides, per_axis(padding, rank, "padding", least=0))
    sizes = usual = tuple((n - 1) * step + width - 2 * margin for n, width, step, margin in axes)
    if output_size is not None:
        sizes = per_axis(as_ints(output_size, "output_size")[-rank:], rank, "output_size")
    if any(n < 0 or abs(n - near) >= step for n, near, step in zip(sizes, usual, strides)):
        raise ValueError(f"output_size must be within a stride of {list(usual)}, got {list(sizes)}")
    count, indices = math.prod(sizes), prims.cast(indices, dtypes.int64)
    rule = f"indices must be from 0 to {count - 1}"
    indices = prims.ensure(indices, (indices >= 0) & (indices < count), rule=rule, error=ValueError)
    blank = prims.filled(Spec((*x.dims[:2], count), x.dtype), 0)
    flat = prims.scatter(blank, x, prims.positions(x.dims, 0), prims.positions(x.dims, 1), indices)
    result = prims.reshape.apply(flat, {"dims": x.dims[:2] + sizes}, temporary=True)
    return in_format(result, data_format)


@op(public=False)
def max_unpool1d(
    x: Tensor,
    indices: Tensor,
    kernel_size: IntsLike,
    stride: IntsLike | None = None,
    padding: IntsLike = 0,
    data_format: str = "NCL",
    output_size: IntsLike | None = None,
    name: str | None = None,
) -> Tensor:
    """Zeros, with each element of `x` at the index that `max_pool1d` gave for it.

    Args:
        x: The maxima.
        indices: The mask that came with them.
        kernel_size, stride, padding: Those of the pooling, which give the result's sizes:
            `(size - 1) * stride + kernel_size - 2 * padding`.
        data_format: "NCL" or "NLC".
        output_size: Other spatial sizes for the result, each within a stride of those; or its whole
            shape.

    >>> maxima, mask = oars.to_tensor([[[5.0, 7.0]]]), oars.to_tensor([[[1, 2]]])
    >>> oars.nn.functional.max_unpool1d(maxima, mask, 2).tolist()
    [[[0.0, 5.0, 7.0, 0.0]]]
    """
    return _unpooled(1, x, indices, kernel_size, stride, padding, data_format, output_size)


@arguments_of(max_unpool1d)
@op(public=False)
def max_unpool2d(
    x: Tensor,
    indices: Tensor,
    kernel_size: IntsLike,
    stride: IntsLike | None = None,
    padding: IntsLike = 0,
    data_format: str = "NCHW",
    output_size: IntsLike | None = None,
    name: str | None = None,
) -> Tensor:
    """Zeros, with each element of `x` at the index that `max_pool2d` gave for it.

    Args:
        data_format: "NCHW" or "NHWC".

    >>> oars.nn.functional.max_unpool2d(oars.ones([1] * 4), oars.to_tensor([[[[2]]]]), 2).tolist()
    [[[[0.0, 0.0], [1.0, 0.0]]]]
    """
    return _unpooled(2, x, indices, kernel_size, stride, padding, data_format, output_size)


@arguments_of(max_unpool1d)
@op(public=False)
def max_unpool3d(
    x: Tensor,
    indices: Tensor,
    kernel_size: IntsLike,
    stride: IntsLike | None = None,
    padding: IntsLike = 0,
    data_format: str = "NCDHW",
    output_size: IntsLike | None = None,
    name: str | None = None,
) -> Tensor:
    """Zeros, with each element of `x` at the index that `max_pool3d` gave for it.

    Args:
        data_format: "NCDHW" or "NDHWC".

    >>> oars.nn.functional.max_unpool3d(oars.ones([1] * 5), oars.zeros([1] * 5, "int32"), 2).shape
    paddle.Size([1, 1, 2, 2, 2])
    """
    return _unpooled(3, x, indices, kernel_size, stride, padding, data_format, output_size)
