"""Convolution layers."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Any, ClassVar

from _oars.engine.core.dtypes import DTypeLike
from _oars.engine.core.places import PlaceLike
from _oars.engine.core.tensor import Tensor
from _oars.layers.base import Layer
from _oars.layers.initializers import Normal
from _oars.ops.arguments import IntsLike
from _oars.ops.nn import conv
from _oars.ops.nn.padding import pad
from _oars.ops.nn.spatial import PaddingLike, as_padding, has_channels_last, per_axis
from _oars.utils.docstrings import arguments_of
from _oars.utils.spellings import Order, spelled

__all__ = [
    "Conv1D",
    "Conv1DTranspose",
    "Conv1d",
    "Conv2D",
    "Conv2DTranspose",
    "Conv2d",
    "Conv3D",
    "Conv3DTranspose",
    "Conv3d",
]

_PADDING_MODES = ("zeros", "reflect", "replicate", "circular")
# Paddle 3.3 made these keyword-only, but libraries written before it pass them by position.
_in_earlier_order = spelled(Order(8, str, "padding_mode weight_attr bias_attr data_format"))


class _ConvNd(Layer):
    """A convolution's weight and bias, and the geometry with which they are applied.

    Args:
        in_channels, out_channels: The channels of the input and of the result.
        kernel_size: The filters' size along all spatial axes, or a size for each.
        bias: False for no bias, like `bias_attr=False`.
        padding_mode: What fills the padding: "zeros", or "reflect", "replicate" or "circular" as in
            `functional.pad`.
    """

    _rank: ClassVar[int]
    _function: ClassVar[Callable[..., Tensor]]
    _transposed: ClassVar[bool]

    def __init__(
        self,
        in_channels: int,
        out_channels: int,
        kernel_size: IntsLike,
        stride: IntsLike,
        padding: PaddingLike,
        dilation: IntsLike,
        groups: int,
        weight_attr: Any,
        bias_attr: Any,
        data_format: str,
        padding_mode: str = "zeros",
        output_padding: IntsLike = 0,
        device: PlaceLike | None = None,
        dtype: DTypeLike | None = None,
    ) -> None:
        super().__init__(dtype=dtype)
        name, rank = type(self).__name__, self._rank
        if weight_attr is False:
            raise AssertionError(f"{name}: weight_attr must not be False, since it needs a weight")
        if padding_mode not in _PADDING_MODES:
            raise ValueError(
                f"{name}: padding_mode must be one of {_PADDING_MODES}, got {padding_mode!r}"
            )
        if padding_mode != "zeros" and isinstance(padding, str):
            raise TypeError(f"{name}: padding_mode {padding_mode!r} needs sizes, got {padding!r}")
        if groups < 1 or in_channels % groups or out_channels % groups:
            raise ValueError(
                f"{name}: groups must divide {in_channels} and {out_channels}, got {groups}"
            )
        self._in_channels, self._out_channels, self._groups = in_channels, out_channels, groups
        self._kernel_size = kernel = list(per_axis(kernel_size, rank, "kernel_size"))
        self._stride = list(per_axis(stride, rank, "stride"))
        self._dilation = list(per_axis(dilation, rank, "dilation"))
        self._padding, self._padding_mode = padding, padding_mode
        self.output_padding, self._data_format = output_padding, data_format
        self._channel_dim = rank + 1 if has_channels_last(data_format, rank) else 1
        self._param_attr, self._bias_attr = weight_attr, bias_attr
        pairs = as_padding(padding, data_format, *[(1,) * rank] * 3)
        self._reversed_padding_repeated_twice = [size for pair in pairs[::-1] for size in pair]
        # What subclasses pass to Paddle's `_conv_nd`.
        named = isinstance(padding, str) and padding.upper()
        is_even = all(before == after for before, after in pairs)
        sizes = [pair[0] for pair in pairs] if is_even else [n for pair in pairs for n in pair]
        self._updated_padding = sizes if padding_mode == "zeros" else [0] * rank
        self._padding_algorithm = named or "EXPLICIT"
        self._op_type, self._use_cudnn = f"conv{rank}d", False
        if self._transposed:
            shape, fill = [in_channels, out_channels // groups, *kernel], None
        else:
            shape = [out_channels, in_channels // groups, *kernel]
            fill = Normal(0.0, math.sqrt(2 / max(in_channels * math.prod(kernel), 1)))
        self.weight = self.create_parameter(shape, weight_attr, None, False, fill, device)
        self.bias = self.create_parameter([out_channels], bias_attr, is_bias=True, device=device)

    def _convolve(self, x: Tensor, padding: PaddingLike, **sizes: Any) -> Tensor:
        return type(self)._function(
            x,
            self.weight,
            self.bias,
            self._stride,
            padding,
            dilation=self._dilation,
            groups=self._groups,
            data_format=self._data_format,
            **sizes,
        )

    def extra_repr(self) -> str:
        ones = [1] * self._rank
        optional = [
            ("stride", self._stride, ones),
            ("padding", self._padding, 0),
            ("padding_mode", self._padding_mode, "zeros"),
            ("output_padding", self.output_padding, 0),
            ("dilation", self._dilation, ones),
            ("groups", self._groups, 1),
        ]
        changed = "".join(f"{name}={value}, " for name, value, usual in optional if value != usual)
        sizes = f"{self._in_channels}, {self._out_channels}, kernel_size={self._kernel_size}"
        return f"{sizes}, {changed}data_format={self._data_format}"


class _Plain(_ConvNd):
    _transposed = False

    @spelled(input="x")
    def forward(self, x: Tensor) -> Tensor:
        if self._padding_mode == "zeros":
            return self._convolve(x, self._padding)
        margins = self._reversed_padding_repeated_twice
        return self._convolve(pad(x, margins, self._padding_mode, 0, self._data_format), 0)


class _Transposed(_ConvNd):
    _transposed = True

    def forward(self, x: Tensor, output_size: IntsLike | None = None) -> Tensor:
        extra = self.output_padding if output_size is None else 0
        return self._convolve(x, self._padding, output_padding=extra, output_size=output_size)


@arguments_of(_ConvNd, conv.conv1d)
class Conv1D(_Plain):
    """Slides trained filters along signals: `[N, in_channels, L]` gives `[N, out_channels, L']`.

    The weight is `[out_channels, in_channels / groups, *kernel_size]`.
    """

    _rank, _function = 1, conv.conv1d

    @_in_earlier_order
    def __init__(
        self,
        in_channels: int,
        out_channels: int,
        kernel_size: IntsLike,
        stride: IntsLike = 1,
        padding: PaddingLike = 0,
        dilation: IntsLike = 1,
        groups: int = 1,
        *,
        bias: bool = True,
        padding_mode: str = "zeros",
        device: PlaceLike | None = None,
        dtype: DTypeLike | None = None,
        weight_attr: Any = None,
        bias_attr: Any = None,
        data_format: str = "NCL",
    ) -> None:
        geometry = in_channels, out_channels, kernel_size, stride, padding, dilation, groups
        attrs = weight_attr, False if bias is False else bias_attr
        super().__init__(*geometry, *attrs, data_format, padding_mode, device=device, dtype=dtype)


@arguments_of(_ConvNd, conv.conv2d)
class Conv2D(_Plain):
    """Slides trained filters over images: `[N, in_channels, H, W]` gives images too.

    A size n becomes `(n + padding on both sides - dilation * (kernel_size - 1) - 1) // stride + 1`.
    The weight is `[out_channels, in_channels / groups, *kernel_size]`.

    >>> oars.nn.Conv2D(3, 8, 3, stride=2, padding=1)(oars.ones([1, 3, 10, 10])).shape
    paddle.Size([1, 8, 5, 5])
    """

    _rank, _function = 2, conv.conv2d

    @_in_earlier_order
    def __init__(
        self,
        in_channels: int,
        out_channels: int,
        kernel_size: IntsLike,
        stride: IntsLike = 1,
        padding: PaddingLike = 0,
        dilation: IntsLike = 1,
        groups: int = 1,
        *,
        bias: bool = True,
        padding_mode: str = "zeros",
        device: PlaceLike | None = None,
        dtype: DTypeLike | None = None,
        weight_attr: Any = None,
        bias_attr: Any = None,
        data_format: str = "NCHW",
    ) -> None:
        geometry = in_channels, out_channels, kernel_size, stride, padding, dilation, groups
        attrs = weight_attr, False if bias is False else bias_attr
        super().__init__(*geometry, *attrs, data_format, padding_mode, device=device, dtype=dtype)


@arguments_of(_ConvNd, conv.conv3d)
class Conv3D(_Plain):
    """Slides trained filters through `[N, in_channels, D, H, W]`, as `Conv2D` does over images."""

    _rank, _function = 3, conv.conv3d

    @_in_earlier_order
    def __init__(
        self,
        in_channels: int,
        out_channels: int,
        kernel_size: IntsLike,
        stride: IntsLike = 1,
        padding: PaddingLike = 0,
        dilation: IntsLike = 1,
        groups: int = 1,
        *,
        bias: bool = True,
        padding_mode: str = "zeros",
        device: PlaceLike | None = None,
        dtype: DTypeLike | None = None,
        weight_attr: Any = None,
        bias_attr: Any = None,
        data_format: str = "NCDHW",
    ) -> None:
        geometry = in_channels, out_channels, kernel_size, stride, padding, dilation, groups
        attrs = weight_attr, False if bias is False else bias_attr
        super().__init__(*geometry, *attrs, data_format, padding_mode, device=device, dtype=dtype)


@arguments_of(_ConvNd, conv.conv1d_transpose)
class Conv1DTranspose(_Transposed):
    """Enlarges signals of `[N, in_channels, L]`, as `Conv2DTranspose` does images."""

    _rank, _function = 1, conv.conv1d_transpose

    def __init__(
        self,
        in_channels: int,
        out_channels: int,
        kernel_size: IntsLike,
        stride: IntsLike = 1,
        padding: PaddingLike = 0,
        output_padding: IntsLike = 0,
        groups: int = 1,
        dilation: IntsLike = 1,
        weight_attr: Any = None,
        bias_attr: Any = None,
        data_format: str = "NCL",
    ) -> None:
        geometry = in_channels, out_channels, kernel_size, stride, padding, dilation, groups
        super().__init__(*geometry, weight_attr, bias_attr, data_format, "zeros", output_padding)


@arguments_of(_ConvNd, conv.conv2d_transpose)
class Conv2DTranspose(_Transposed):
    """Enlarges `[N, in_channels, H, W]`: each pixel adds scaled, trained filters to the result.

    A size n becomes `(n - 1) * stride + dilation * (kernel_size - 1) + 1`, less the padding, unless
    a call gives an `output_size`. The weight is
    `[in_channels, out_channels / groups, *kernel_size]`.
    """

    _rank, _function = 2, conv.conv2d_transpose

    def __init__(
        self,
        in_channels: int,
        out_channels: int,
        kernel_size: IntsLike,
        stride: IntsLike = 1,
        padding: PaddingLike = 0,
        output_padding: IntsLike = 0,
        dilation: IntsLike = 1,
        groups: int = 1,
        weight_attr: Any = None,
        bias_attr: Any = None,
        data_format: str = "NCHW",
    ) -> None:
        geometry = in_channels, out_channels, kernel_size, stride, padding, dilation, groups
        super().__init__(*geometry, weight_attr, bias_attr, data_format, "zeros", output_padding)


@arguments_of(_ConvNd, conv.conv3d_transpose)
class Conv3DTranspose(_Transposed):
    """Enlarges volumes of `[N, in_channels, D, H, W]`, as `Conv2DTranspose` does images."""

    _rank, _function = 3, conv.conv3d_transpose

    def __init__(
        self,
        in_channels: int,
        out_channels: int,
        kernel_size: IntsLike,
        stride: IntsLike = 1,
        padding: PaddingLike = 0,
        output_padding: IntsLike = 0,
        dilation: IntsLike = 1,
        groups: int = 1,
        weight_attr: Any = None,
        bias_attr: Any = None,
        data_format: str = "NCDHW",
    ) -> None:
        geometry = in_channels, out_channels, kernel_size, stride, padding, dilation, groups
        super().__init__(*geometry, weight_attr, bias_attr, data_format, "zeros", output_padding)


Conv1d, Conv2d, Conv3d = Conv1D, Conv2D, Conv3D
