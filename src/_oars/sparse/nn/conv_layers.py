"""Convolution layers on sparse tensors."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Any

from _oars.engine.core.tensor import Tensor
from _oars.layers.base import Layer
from _oars.layers.initializers import Normal
from _oars.ops.arguments import IntsLike
from _oars.ops.nn.spatial import PaddingLike, per_axis
from _oars.sparse.nn import windows
from _oars.utils.docstrings import arguments_of


class _Conv(Layer):
    """What the convolutions have in common.

    Args:
        in_channels, out_channels: The sizes of the last axis of the input and of the result.
        kernel_size: The window's size, for all axes or for each.
        padding_mode: Must be "zeros".
        backend: None or "igemm", between which Paddle chooses a kernel. It changes no result.
    """

    def __init__(
        self,
        function: Callable[..., Tensor],
        rank: int,
        in_channels: int,
        out_channels: int,
        kernel_size: IntsLike,
        stride: IntsLike,
        padding: PaddingLike,
        dilation: IntsLike,
        groups: int,
        padding_mode: str,
        weight_attr: Any,
        bias_attr: Any,
        data_format: str,
        key: str | None = None,
        backend: str | None = None,
    ) -> None:
        super().__init__()
        name, layout = type(self).__name__, windows.FORMATS[rank]
        for is_wrong, rule in [
            (weight_attr is False, "weight_attr must not be False, since it needs a weight"),
            (padding_mode != "zeros", f"padding_mode must be 'zeros', got {padding_mode!r}"),
            (groups != 1, f"groups must be 1, got {groups}"),
            (backend not in (None, "igemm"), f"backend must be None or 'igemm', got {backend!r}"),
        ]:
            if is_wrong:
                raise AssertionError(f"{name}: {rule}")
        if data_format != layout:
            raise ValueError(f"{name}: data_format must be {layout!r}, got {data_format!r}")
        self._function, self._key, self._backend = function, key, backend
        self._in_channels, self._out_channels, self._groups = in_channels, out_channels, groups
        self._kernel_size = kernel = list(per_axis(kernel_size, rank, "kernel_size"))
        self._stride = list(per_axis(stride, rank, "stride"))
        self._dilation = list(per_axis(dilation, rank, "dilation"))
        self._padding, self._padding_mode, self._data_format = padding, padding_mode, data_format
        self._param_attr, self._bias_attr = weight_attr, bias_attr
        fill = Normal(0.0, math.sqrt(2 / max(in_channels * math.prod(kernel), 1)))
        shape = [*kernel, in_channels, out_channels]
        self.weight = self.create_parameter(shape, weight_attr, default_initializer=fill)
        self.bias = self.create_parameter([out_channels], bias_attr, is_bias=True)

    def forward(self, x: Tensor) -> Tensor:
        return self._function(
            x, self.weight, self.bias, self._stride, self._padding, self._dilation
        )

    def extra_repr(self) -> str:
        ones = [1] * len(self._stride)
        optional = [
            ("stride", self._stride, ones),
            ("padding", self._padding, 0),
            ("dilation", self._dilation, ones),
        ]
        changed = "".join(f"{name}={value}, " for name, value, usual in optional if value != usual)
        sizes = f"{self._in_channels}, {self._out_channels}, kernel_size={self._kernel_size}"
        return f"{sizes}, {changed}data_format={self._data_format}"


@arguments_of(_Conv, windows.conv2d)
class Conv2D(_Conv):
    """Convolves sparse images, `[batch, height, width, channels]`.

    The result has a site wherever the window holds one of the input.
    """

    def __init__(
        self,
        in_channels: int,
        out_channels: int,
        kernel_size: IntsLike,
        stride: IntsLike = 1,
        padding: PaddingLike = 0,
        dilation: IntsLike = 1,
        groups: int = 1,
        padding_mode: str = "zeros",
        weight_attr: Any = None,
        bias_attr: Any = None,
        data_format: str = "NHWC",
    ) -> None:
        window = kernel_size, stride, padding, dilation, groups, padding_mode
        rest = weight_attr, bias_attr, data_format
        super().__init__(windows.conv2d, 2, in_channels, out_channels, *window, *rest)


@arguments_of(_Conv, windows.conv3d)
class Conv3D(_Conv):
    """Convolves sparse volumes, `[batch, depth, height, width, channels]`.

    The result has a site wherever the window holds one of the input.
    """

    def __init__(
        self,
        in_channels: int,
        out_channels: int,
        kernel_size: IntsLike,
        stride: IntsLike = 1,
        padding: PaddingLike = 0,
        dilation: IntsLike = 1,
        groups: int = 1,
        padding_mode: str = "zeros",
        weight_attr: Any = None,
        bias_attr: Any = None,
        data_format: str = "NDHWC",
    ) -> None:
        window = kernel_size, stride, padding, dilation, groups, padding_mode
        rest = weight_attr, bias_attr, data_format
        super().__init__(windows.conv3d, 3, in_channels, out_channels, *window, *rest)


@arguments_of(_Conv, windows.subm_conv2d)
class SubmConv2D(_Conv):
    """Submanifold convolution of sparse images, `[batch, height, width, channels]`.

    The result has the input's grid and sites.
    """

    def __init__(
        self,
        in_channels: int,
        out_channels: int,
        kernel_size: IntsLike,
        stride: IntsLike = 1,
        padding: PaddingLike = 0,
        dilation: IntsLike = 1,
        groups: int = 1,
        padding_mode: str = "zeros",
        key: str | None = None,
        weight_attr: Any = None,
        bias_attr: Any = None,
        data_format: str = "NHWC",
        backend: str | None = None,
    ) -> None:
        window = kernel_size, stride, padding, dilation, groups, padding_mode
        rest = weight_attr, bias_attr, data_format, key, backend
        super().__init__(windows.subm_conv2d, 2, in_channels, out_channels, *window, *rest)


@arguments_of(_Conv, windows.subm_conv3d)
class SubmConv3D(_Conv):
    """Submanifold convolution of sparse volumes, `[batch, depth, height, width, channels]`.

    The result has the input's grid and sites.
    """

    def __init__(
        self,
        in_channels: int,
        out_channels: int,
        kernel_size: IntsLike,
        stride: IntsLike = 1,
        padding: PaddingLike = 0,
        dilation: IntsLike = 1,
        groups: int = 1,
        padding_mode: str = "zeros",
        key: str | None = None,
        weight_attr: Any = None,
        bias_attr: Any = None,
        data_format: str = "NDHWC",
        backend: str | None = None,
    ) -> None:
        window = kernel_size, stride, padding, dilation, groups, padding_mode
        rest = weight_attr, bias_attr, data_format, key, backend
        super().__init__(windows.subm_conv3d, 3, in_channels, out_channels, *window, *rest)
