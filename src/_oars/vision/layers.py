"""The layers of `paddle.vision.ops`."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Any

from _oars import layers as nn
from _oars.engine.core.tensor import Tensor
from _oars.layers.initializers import Normal
from _oars.ops.arguments import IntsLike
from _oars.ops.nn.spatial import PaddingLike, per_axis
from _oars.ops.vision.deform_conv import deform_conv2d
from _oars.ops.vision.roi_pooling import psroi_pool, roi_align, roi_pool
from _oars.utils.docstrings import arguments_of

__all__ = ["ConvNormActivation", "DeformConv2D", "PSRoIPool", "RoIAlign", "RoIPool"]


@arguments_of(roi_align)
class RoIAlign(nn.Layer):
    """Cuts each box into bins, and averages about one bilinear sample for each pixel of a bin.

    A call takes feature maps, boxes and each image's count of them, as `roi_align` does, and gives
    `[regions, channels, rows, columns]`.
    """

    def __init__(self, output_size: IntsLike, spatial_scale: float = 1.0) -> None:
        super().__init__()
        self._output_size, self._spatial_scale = output_size, spatial_scale

    def forward(self, x: Tensor, boxes: Tensor, boxes_num: Tensor, aligned: bool = True) -> Tensor:
        return roi_align(x, boxes, boxes_num, self._output_size, self._spatial_scale, -1, aligned)


@arguments_of(roi_align)
class RoIPool(nn.Layer):
    """Rounds each box to whole pixels, cuts it into bins, and takes the maximum of each.

    A call takes feature maps, boxes and each image's count of them, as `roi_pool` does, and gives
    `[regions, channels, rows, columns]`.
    """

    def __init__(self, output_size: IntsLike, spatial_scale: float = 1.0) -> None:
        super().__init__()
        self._output_size, self._spatial_scale = output_size, spatial_scale

    def forward(self, x: Tensor, boxes: Tensor, boxes_num: Tensor) -> Tensor:
        return roi_pool(x, boxes, boxes_num, self._output_size, self._spatial_scale)

    def extra_repr(self) -> str:
        return f"output_size={self._output_size}, spatial_scale={self._spatial_scale}"


@arguments_of(roi_align)
class PSRoIPool(nn.Layer):
    """Cuts each box into bins, each of which is the mean of a channel of its own.

    A call takes feature maps, boxes and each image's count of them, as `psroi_pool` does, and gives
    `[regions, channels, rows, columns]`.
    """

    def __init__(self, output_size: IntsLike, spatial_scale: float = 1.0) -> None:
        super().__init__()
        self.output_size, self.spatial_scale = output_size, spatial_scale

    def forward(self, x: Tensor, boxes: Tensor, boxes_num: Tensor) -> Tensor:
        return psroi_pool(x, boxes, boxes_num, self.output_size, self.spatial_scale)


@arguments_of(deform_conv2d)
class DeformConv2D(nn.Layer):
    """A convolution whose taps are moved for each pixel, by offsets that another layer predicts.

    A call takes images, offsets and any mask, as `deform_conv2d` does.

    Args:
        in_channels, out_channels: The channels of the input and of the result.
        kernel_size: The window's height and width, or one number for both.

    >>> layer = oars.vision.ops.DeformConv2D(2, 4, kernel_size=3)
    >>> list(layer(oars.ones([1, 2, 5, 5]), oars.zeros([1, 18, 3, 3])).shape)
    [1, 4, 3, 3]
    """

    def __init__(
        self,
        in_channels: int,
        out_channels: int,
        kernel_size: IntsLike,
        stride: IntsLike = 1,
        padding: IntsLike = 0,
        dilation: IntsLike = 1,
        deformable_groups: int = 1,
        groups: int = 1,
        weight_attr: Any = None,
        bias_attr: Any = None,
    ) -> None:
        super().__init__()
        if weight_attr is False:
            raise AssertionError("DeformConv2D: weight_attr must not be False; it needs a weight")
        if groups < 1 or in_channels % groups:
            raise ValueError(f"DeformConv2D: groups must divide {in_channels}, got {groups}")
        self._in_channels, self._out_channels = in_channels, out_channels
        self._groups, self._deformable_groups = groups, deformable_groups
        self._weight_attr, self._bias_attr = weight_attr, bias_attr
        self._kernel_size = kernel = list(per_axis(kernel_size, 2, "DeformConv2D: kernel_size"))
        self._stride = list(per_axis(stride, 2, "DeformConv2D: stride"))
        self._padding = list(per_axis(padding, 2, "DeformConv2D: padding", least=0))
        self._dilation = list(per_axis(dilation, 2, "DeformConv2D: dilation"))
        fill = Normal(0.0, math.sqrt(2 / max(in_channels * math.prod(kernel), 1)))
        shape = [out_channels, in_channels // groups, *kernel]
        self.weight = self.create_parameter(shape, weight_attr, default_initializer=fill)
        self.bias = self.create_parameter([out_channels], bias_attr, is_bias=True)

    def forward(self, x: Tensor, offset: Tensor, mask: Tensor | None = None) -> Tensor:
        window = self._stride, self._padding, self._dilation
        groups = self._deformable_groups, self._groups
        return deform_conv2d(x, offset, self.weight, self.bias, *window, *groups, mask)


@arguments_of(DeformConv2D)
class ConvNormActivation(nn.Sequential):
    """A convolution, then a norm and an activation.

    Args:
        padding: As `Conv2D` takes it. By default, it keeps the size at stride 1.
        norm_layer: Makes the norm from the number of channels; or None for no norm.
        activation_layer: Makes the activation; or None for no activation.
        bias: Whether the convolution has one. By default, it does only if there is no norm.
    """

    def __init__(
        self,
        in_channels: int,
        out_channels: int,
        kernel_size: IntsLike = 3,
        stride: IntsLike = 1,
        padding: PaddingLike | None = None,
        groups: int = 1,
        norm_layer: Callable[..., nn.Layer] | None = nn.BatchNorm2D,
        activation_layer: Callable[..., nn.Layer] | None = nn.ReLU,
        dilation: int = 1,
        bias: bool | None = None,
    ) -> None:
        if padding is None:
            sides = per_axis(kernel_size, 2, "ConvNormActivation: kernel_size")
            pads = [(side - 1) // 2 * dilation for side in sides]
            padding = pads[0] if pads[0] == pads[1] else pads
        has_bias = norm_layer is None if bias is None else bias
        window = kernel_size, stride, padding, dilation
        super().__init__(
            nn.Conv2D(in_channels, out_channels, *window, groups, bias_attr=has_bias),
            *([norm_layer(out_channels)] if norm_layer is not None else []),
            *([activation_layer()] if activation_layer is not None else []),
        )
