"""Convolutions, plain and transposed."""

from __future__ import annotations

from _oars.engine import prims
from _oars.engine.core import dtypes
from _oars.engine.core.dim import largest
from _oars.engine.core.primitive import Primitive
from _oars.engine.core.shapes import Shape
from _oars.engine.core.tensor import Tensor
from _oars.engine.runtime.ops import op
from _oars.ops.arguments import IntsLike, as_ints, as_working, operands, truncated
from _oars.ops.nn.spatial import (
    PaddingLike,
    along,
    as_padding,
    channels_first,
    framed,
    in_format,
    is_same,
    per_axis,
    window_count,
)
from _oars.utils.docstrings import arguments_of

__all__ = ["conv1d", "conv1d_transpose", "conv2d", "conv2d_transpose", "conv3d", "conv3d_transpose"]


class _Convolution:
    """A call's arguments, checked and with channels first."""

    def __init__(
        self,
        rank: int,
        x: Tensor,
        weight: Tensor,
        bias: Tensor | None,
        stride: IntsLike,
        padding: PaddingLike,
        dilation: IntsLike,
        groups: int,
        data_format: str,
    ) -> None:
        x, weight = operands(channels_first(x, rank, data_format), weight, dtypes.INEXACT)
        kernel = weight.dims[2:]
        if len(kernel) != rank or 0 in kernel:
            raise ValueError(
                f"weight needs a kernel of {rank} axes, none empty, got shape {list(weight.dims)}"
            )
        if groups < 1 or x.dims[1] % groups != 0 or weight.dims[0] % groups != 0:
            raise ValueError(
                f"groups must divide the {x.dims[1]} channels of x and the first size of "
                f"weight's shape {list(weight.dims)}, got {groups}"
            )
        self.x, self.weight, self.bias = as_working(x), as_working(weight), bias
        self.dtype, self.groups, self.data_format = x.dtype, int(groups), data_format
        self.strides = per_axis(stride, rank, "stride")
        # Paddle drops the dilation here, and weights trained with it expect that.
        self.dilations = per_axis(1 if is_same(padding) else dilation, rank, "dilation")
        self.padding = as_padding(padding, data_format, x.dims[2:], kernel, self.strides)
        self.extents = [step * (taps - 1) + 1 for step, taps in zip(self.dilations, kernel)]

    def plain(self) -> Tensor:
        self._check_channels(self.weight.dims[1] * self.groups)
        padding = []
        for size, extent, stride, (before, after) in zip(
            self.x.dims[2:], self.extents, self.strides, self.padding
        ):
            count = window_count(before + size + after, extent, stride)
            padding.append((before, largest(after, (count - 1) * stride + extent - before - size)))
        self.padding = tuple(padding)
        return self._apply(prims.convolve, self.x)

    def transposed(self, output_padding: IntsLike, output_size: IntsLike | None) -> Tensor:
        self._check_channels(self.weight.dims[0])
        least = [
            (size - 1) * stride + extent - sum(pair)
            for size, stride, extent, pair in zip(
                self.x.dims[2:], self.strides, self.extents, self.padding
            )
        ]
        extras = per_axis(truncated(output_padding), len(least), "output_padding", least=0)
        if any(n >= max(s, d) for n, s, d in zip(extras, self.strides, self.dilations)):
            raise ValueError(
                f"output_padding must be less than the stride or the dilation, got {output_padding}"
            )
        dims = tuple(size + extra for size, extra in zip(least, extras))
        if output_size is not None and as_ints(output_size, "output_size"):
            if any(extras):
                raise ValueError("give output_padding or output_size, not both")
            dims = per_axis(output_size, len(least), "output_size")
            if any(n < low or n >= low + s for n, low, s in zip(dims, least, self.strides)):
                raise ValueError(
                    f"output_size must be {least} or less than a stride more, got {list(dims)}"
                )
        if any(size < 0 for size in dims):
            raise ValueError(f"the padding is too large: it leaves sizes {list(dims)}")
        # An extra of a whole stride makes room for windows that x does not fill.
        x = framed(self.x, tuple((0, n // stride) for n, stride in zip(extras, self.strides)))
        return self._apply(prims.convolve_input, x, dims=dims)

    def _check_channels(self, expected: int) -> None:
        if self.x.dims[1] != expected:
            raise ValueError(
                f"a weight of shape {list(self.weight.dims)} with groups={self.groups} takes "
                f"{expected} channels, but x has {self.x.dims[1]} in format {self.data_format}"
            )

    def _apply(self, primitive: Primitive, x: Tensor, **dims: Shape) -> Tensor:
        result = primitive(
            x,
            self.weight,
            strides=self.strides,
            padding=self.padding,
            dilations=self.dilations,
            groups=self.groups,
            **dims,
        )
        if self.bias is not None:
            bias, count = prims.flattened(self.bias), result.dims[1]
            if bias.dims[0] != count and bias.dims[0] != 1:
                raise ValueError(f"bias has shape {list(self.bias.dims)}, for {count} channels")
            result = result + along(prims.cast(bias, result.dtype), 1, result.ndim)
        return in_format(prims.cast(result, self.dtype), self.data_format)


@op(public=False)
def conv1d(
    x: Tensor,
    weight: Tensor,
    bias: Tensor | None = None,
    stride: IntsLike = 1,
    padding: PaddingLike = 0,
    dilation: IntsLike = 1,
    groups: int = 1,
    data_format: str = "NCL",
    name: str | None = None,
) -> Tensor:
    """Slides filters along signals, and gives each one's dot product with each window.

    Args:
        x: Signals of `[N, in_channels, L]`, or with the channels last.
        weight: The filters, as `[out_channels, in_channels / groups, *kernel_size]`.
        bias: One value to add to each output channel.
        stride: The step between windows: one for all spatial axes, or one for each.
        padding: The zeros around the input: one size, a size for each spatial axis, a size before
            and one after each, or a pair for every axis. "VALID" is none. "SAME" is as many as make
            each size `ceil(size / stride)`, and as in Paddle it sets the dilation to 1.
        dilation: The step between a window's elements: one for all spatial axes, or one for each.
        groups: Into how many groups the channels fall. An output channel reads its own group alone.
        data_format: "NCL" or "NLC".

    >>> oars.conv1d(oars.to_tensor([[[1.0, 4.0, 9.0]]]), oars.to_tensor([[[-1.0, 1.0]]])).tolist()
    [[[3.0, 5.0]]]
    """
    return _Convolution(1, x, weight, bias, stride, padding, dilation, groups, data_format).plain()


@arguments_of(conv1d)
@op(public=False)
def conv2d(
    x: Tensor,
    weight: Tensor,
    bias: Tensor | None = None,
    stride: IntsLike = 1,
    padding: PaddingLike = 0,
    dilation: IntsLike = 1,
    groups: int = 1,
    data_format: str = "NCHW",
    name: str | None = None,
) -> Tensor:
    """Slides filters over images, and gives each one's dot product with each window.

    Args:
        x: Images of `[N, in_channels, H, W]`, or with the channels last.
        data_format: "NCHW" or "NHWC".

    >>> oars.conv2d(oars.ones([1, 1, 2, 3]), oars.ones([1, 1, 3, 3]), padding=1).tolist()
    [[[[4.0, 6.0, 4.0], [4.0, 6.0, 4.0]]]]
    """
    return _Convolution(2, x, weight, bias, stride, padding, dilation, groups, data_format).plain()


@arguments_of(conv1d)
@op(public=False)
def conv3d(
    x: Tensor,
    weight: Tensor,
    bias: Tensor | None = None,
    stride: IntsLike = 1,
    padding: PaddingLike = 0,
    dilation: IntsLike = 1,
    groups: int = 1,
    data_format: str = "NCDHW",
    name: str | None = None,
) -> Tensor:
    """Slides filters through volumes, and gives each one's dot product with each window.

    Args:
        x: Volumes of `[N, in_channels, D, H, W]`, or with the channels last.
        data_format: "NCDHW" or "NDHWC".

    >>> oars.conv3d(oars.ones([1, 2, 3, 3, 3]), oars.ones([1, 2, 3, 3, 3])).item()
    54.0
    """
    return _Convolution(3, x, weight, bias, stride, padding, dilation, groups, data_format).plain()


@arguments_of(conv1d)
@op(public=False)
def conv1d_transpose(
    x: Tensor,
    weight: Tensor,
    bias: Tensor | None = None,
    stride: IntsLike = 1,
    padding: PaddingLike = 0,
    output_padding: IntsLike = 0,
    groups: int = 1,
    dilation: IntsLike = 1,
    output_size: IntsLike | None = None,
    data_format: str = "NCL",
    name: str | None = None,
) -> Tensor:
    """The adjoint of `conv1d`: each element adds a scaled copy of the kernel to the result.

    A size n becomes `(n - 1) * stride + dilation * (kernel_size - 1) + 1`, less the padding.

    Args:
        weight: The filters, as `[in_channels, out_channels / groups, *kernel_size]`.
        stride: The step between the copies: one for all spatial axes, or one for each.
        padding: What is cut from the result's edges, in any form that a plain convolution takes.
        output_padding: What is added to the end of each spatial axis of the result. It must be less
            than the stride or the dilation.
        output_size: The result's spatial sizes, in place of `output_padding`.

    >>> x, weight = oars.to_tensor([[[1.0, 10.0]]]), oars.to_tensor([[[1.0, 2.0, 3.0]]])
    >>> oars.nn.functional.conv1d_transpose(x, weight, stride=2).tolist()
    [[[1.0, 2.0, 13.0, 20.0, 30.0]]]
    """
    call = _Convolution(1, x, weight, bias, stride, padding, dilation, groups, data_format)
    return call.transposed(output_padding, output_size)


@arguments_of(conv1d_transpose)
@op(public=False)
def conv2d_transpose(
    x: Tensor,
    weight: Tensor,
    bias: Tensor | None = None,
    stride: IntsLike = 1,
    padding: PaddingLike = 0,
    output_padding: IntsLike = 0,
    dilation: IntsLike = 1,
    groups: int = 1,
    output_size: IntsLike | None = None,
    data_format: str = "NCHW",
    name: str | None = None,
) -> Tensor:
    """The adjoint of `conv2d`, which enlarges images as `conv1d_transpose` does signals.

    Args:
        x: Images of `[N, in_channels, H, W]`, or with the channels last.
        data_format: "NCHW" or "NHWC".

    >>> x, weight = oars.ones([1, 4, 5, 5]), oars.ones([4, 2, 3, 3])
    >>> oars.nn.functional.conv2d_transpose(x, weight, stride=2, output_size=[11, 12]).shape
    paddle.Size([1, 2, 11, 12])
    """
    call = _Convolution(2, x, weight, bias, stride, padding, dilation, groups, data_format)
    return call.transposed(output_padding, output_size)


@arguments_of(conv1d_transpose)
@op(public=False)
def conv3d_transpose(
    x: Tensor,
    weight: Tensor,
    bias: Tensor | None = None,
    stride: IntsLike = 1,
    padding: PaddingLike = 0,
    output_padding: IntsLike = 0,
    groups: int = 1,
    dilation: IntsLike = 1,
    output_size: IntsLike | None = None,
    data_format: str = "NCDHW",
    name: str | None = None,
) -> Tensor:
    """The adjoint of `conv3d`, which enlarges volumes as `conv1d_transpose` does signals.

    Args:
        x: Volumes of `[N, in_channels, D, H, W]`, or with the channels last.
        data_format: "NCDHW" or "NDHWC".

    >>> ones = oars.ones([1, 1, 2, 2, 2])
    >>> oars.nn.functional.conv3d_transpose(ones, ones, padding=1).item()
    8.0
    """
    call = _Convolution(3, x, weight, bias, stride, padding, dilation, groups, data_format)
    return call.transposed(output_padding, output_size)
