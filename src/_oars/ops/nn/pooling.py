"""Pooling over windows that slide."""

from __future__ import annotations

import math
from typing import Any

from _oars.engine import prims
from _oars.engine.core import dtypes
from _oars.engine.core.tensor import Tensor
from _oars.engine.runtime.ops import op
from _oars.ops.arguments import IntsLike, as_working, require
from _oars.ops.linalg.norms import power_off_zero
from _oars.ops.nn.bins import Sliding, averages, maxima, sums
from _oars.ops.nn.spatial import (
    PaddingLike,
    as_padding,
    channels_first,
    in_format,
    per_axis,
    window_count,
)
from _oars.utils.docstrings import arguments_of
from _oars.utils.spellings import Order

__all__ = [
    "avg_pool1d",
    "avg_pool2d",
    "avg_pool3d",
    "lp_pool1d",
    "lp_pool2d",
    "max_pool1d",
    "max_pool2d",
    "max_pool3d",
]


class _Pool:
    """A call's arguments, as a tensor with channels first and the bins along its spatial axes."""

    def __init__(
        self,
        rank: int,
        x: Tensor,
        kernel_size: IntsLike,
        stride: IntsLike | None,
        padding: PaddingLike,
        ceil_mode: bool,
        data_format: str | None = None,
    ) -> None:
        self.x, self.data_format = channels_first(x, rank, data_format), data_format
        sizes, kernel = self.x.dims[2:], per_axis(kernel_size, rank, "kernel_size")
        strides = kernel if stride is None else per_axis(stride, rank, "stride")
        if ceil_mode and isinstance(padding, str) and padding.upper() == "VALID":
            raise ValueError("ceil_mode would pad, so it does not go with padding 'VALID'")
        pairs = as_padding(padding, data_format, sizes, kernel, strides)
        self.bins = [
            Sliding(
                size, window_count(size + sum(pair), width, step, ceil_mode), width, step, *pair
            )
            for size, width, step, pair in zip(sizes, kernel, strides, pairs)
        ]

    def maximum(self, return_mask: bool) -> Any:
        return maxima(self.x, self.bins, return_mask, self.data_format)

    def average(self, exclusive: bool, divisor: float | None = None) -> Tensor:
        if divisor is None:
            return averages(self.x, self.bins, self.data_format, exclusive)
        if divisor == 0:
            raise ValueError("divisor_override must not be 0")
        return self._finished(
            sums(as_working(require(self.x, dtypes.INEXACT)), self.bins) / divisor
        )

    def norm(self, p: float) -> Tensor:
        if p == 0:
            raise ValueError("norm_type must not be 0")
        x = require(self.x, dtypes.FLOATS)
        if math.isinf(p):
            sign = math.copysign(1, p)
            return self._finished(maxima(x * sign, self.bins) * sign)
        # Powers overflow long before their root does.
        total = sums(prims.cast(x, dtypes.float64) ** float(p), self.bins)
        return self._finished(power_off_zero(total, 1 / p))

    def _finished(self, result: Tensor) -> Tensor:
        return in_format(prims.cast(result, self.x.dtype), self.data_format)


@op(public=False)
def max_pool1d(
    x: Tensor,
    kernel_size: IntsLike,
    stride: IntsLike | None = None,
    padding: PaddingLike = 0,
    return_mask: bool = False,
    ceil_mode: bool = False,
    name: str | None = None,
) -> Any:
    """The largest element of each window. The first of equals gets the gradient, and NaN wins.

    Args:
        x: Signals of `[N, C, L]`.
        kernel_size: The window's size along all spatial axes, or a size for each.
        stride: The step between windows, likewise; by default their size.
        padding: The margin around the input: one size, a size for each spatial axis, a size before
            and one after each, or a pair for every axis. "VALID" is none, and "SAME" is as much as
            makes each size `ceil(size / stride)`.
        return_mask: Whether to return each maximum's index in the flattened spatial axes too, as
            int32.
        ceil_mode: Whether to keep a last window that runs past the margin.

    >>> x = oars.to_tensor([[[1.0, 5.0, 3.0, 3.0]]])
    >>> [each.tolist() for each in oars.nn.functional.max_pool1d(x, 2, return_mask=True)]
    [[[[5.0, 3.0]]], [[[1, 2]]]]
    """
    return _Pool(1, x, kernel_size, stride, padding, ceil_mode).maximum(return_mask)


@arguments_of(max_pool1d)
@op(public=False)
def max_pool2d(
    x: Tensor,
    kernel_size: IntsLike,
    stride: IntsLike | None = None,
    padding: PaddingLike = 0,
    return_mask: bool = False,
    ceil_mode: bool = False,
    data_format: str = "NCHW",
    name: str | None = None,
) -> Any:
    """The largest element of each window. The first of equals gets the gradient, and NaN wins.

    Args:
        x: A batch of images.
        data_format: "NCHW" or "NHWC".

    >>> oars.nn.functional.max_pool2d(oars.arange(8.0).reshape([1, 1, 2, 4]), 2).tolist()
    [[[[5.0, 7.0]]]]
    """
    return _Pool(2, x, kernel_size, stride, padding, ceil_mode, data_format).maximum(return_mask)


@arguments_of(max_pool1d)
@op(public=False)
def max_pool3d(
    x: Tensor,
    kernel_size: IntsLike,
    stride: IntsLike | None = None,
    padding: PaddingLike = 0,
    return_mask: bool = False,
    ceil_mode: bool = False,
    data_format: str = "NCDHW",
    name: str | None = None,
) -> Any:
    """The largest element of each window. The first of equals gets the gradient, and NaN wins.

    Args:
        x: A batch of volumes.
        data_format: "NCDHW" or "NDHWC".

    >>> oars.nn.functional.max_pool3d(oars.arange(8.0).reshape([1, 1, 2, 2, 2]), 2).item()
    7.0
    """
    return _Pool(3, x, kernel_size, stride, padding, ceil_mode, data_format).maximum(return_mask)


@arguments_of(max_pool1d)
@op(public=False)
def avg_pool1d(
    x: Tensor,
    kernel_size: IntsLike,
    stride: IntsLike | None = None,
    padding: PaddingLike = 0,
    exclusive: bool = True,
    ceil_mode: bool = False,
    name: str | None = None,
) -> Tensor:
    """The mean of each window of a signal.

    Args:
        exclusive: Whether the margin is left out of the mean, or else counts as zeros.

    >>> oars.nn.functional.avg_pool1d(oars.to_tensor([[[2.0, 4.0]]]), 2, 1, padding=1).tolist()
    [[[2.0, 3.0, 4.0]]]
    """
    return _Pool(1, x, kernel_size, stride, padding, ceil_mode).average(exclusive)


@arguments_of(max_pool2d, avg_pool1d)
@op(public=False)
def avg_pool2d(
    x: Tensor,
    kernel_size: IntsLike,
    stride: IntsLike | None = None,
    padding: PaddingLike = 0,
    ceil_mode: bool = False,
    exclusive: bool = True,
    divisor_override: float | None = None,
    data_format: str = "NCHW",
    name: str | None = None,
) -> Tensor:
    """The mean of each window of an image.

    Args:
        divisor_override: A number to divide each window's sum by, in place of its count.

    >>> oars.nn.functional.avg_pool2d(oars.arange(8.0).reshape([1, 1, 2, 4]), 2).tolist()
    [[[[2.5, 4.5]]]]
    """
    pool = _Pool(2, x, kernel_size, stride, padding, ceil_mode, data_format)
    return pool.average(exclusive, divisor_override)


@arguments_of(max_pool3d, avg_pool2d)
@op(public=False)
def avg_pool3d(
    x: Tensor,
    kernel_size: IntsLike,
    stride: IntsLike | None = None,
    padding: PaddingLike = 0,
    ceil_mode: bool = False,
    exclusive: bool = True,
    divisor_override: float | None = None,
    data_format: str = "NCDHW",
    name: str | None = None,
) -> Tensor:
    """The mean of each window of a volume.

    >>> oars.nn.functional.avg_pool3d(oars.arange(8.0).reshape([1, 1, 2, 2, 2]), 2).item()
    3.5
    """
    pool = _Pool(3, x, kernel_size, stride, padding, ceil_mode, data_format)
    return pool.average(exclusive, divisor_override)


LP_ORDER = Order(4, bool, "ceil_mode")  # PyTorch has no padding here


@arguments_of(max_pool1d)
@op(public=False, order=LP_ORDER)
def lp_pool1d(
    x: Tensor,
    norm_type: float,
    kernel_size: IntsLike,
    stride: IntsLike | None = None,
    padding: PaddingLike = 0,
    ceil_mode: bool = False,
    data_format: str = "NCL",
    name: str | None = None,
) -> Tensor:
    """`sum(x ** p) ** (1 / p)` over each window of a signal.

    Args:
        x: A batch of signals.
        norm_type: The power p, which must not be 0. Infinity gives the maximum.
        data_format: "NCL" or "NLC".

    >>> oars.nn.functional.lp_pool1d(oars.to_tensor([[[3.0, 4.0]]]), 2, 2).item()
    5.0
    """
    return _Pool(1, x, kernel_size, stride, padding, ceil_mode, data_format).norm(norm_type)


@arguments_of(max_pool2d, lp_pool1d)
@op(public=False, order=LP_ORDER)
def lp_pool2d(
    x: Tensor,
    norm_type: float,
    kernel_size: IntsLike,
    stride: IntsLike | None = None,
    padding: PaddingLike = 0,
    ceil_mode: bool = False,
    data_format: str = "NCHW",
    name: str | None = None,
) -> Tensor:
    """`sum(x ** p) ** (1 / p)` over each window of an image.

    >>> oars.nn.functional.lp_pool2d(oars.ones([1, 1, 3, 3]), 2, 3).item()
    3.0
    """
    return _Pool(2, x, kernel_size, stride, padding, ceil_mode, data_format).norm(norm_type)
