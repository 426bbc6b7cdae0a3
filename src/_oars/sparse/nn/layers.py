"""Layers on sparse tensors."""

from __future__ import annotations

from _oars.engine.core.tensor import Tensor
from _oars.layers.applying import Applying
from _oars.layers.base import Layer
from _oars.ops.arguments import IntsLike
from _oars.ops.nn.spatial import PaddingLike
from _oars.sparse.nn import activation, windows
from _oars.utils.docstrings import arguments_of


class ReLU(Applying):
    """Sets a sparse tensor's negative elements to zero."""

    def __init__(self, name: str | None = None) -> None:
        super().__init__(activation.relu, _name=name)


class ReLU6(Applying):
    """Clips a sparse tensor's elements to the range from 0 to 6."""

    def __init__(self, name: str | None = None) -> None:
        super().__init__(activation.relu6, _name=name)


class LeakyReLU(Applying):
    """Multiplies a sparse tensor's negative elements by `negative_slope`."""

    def __init__(self, negative_slope: float = 0.01, name: str | None = None) -> None:
        super().__init__(activation.leaky_relu, _negative_slope=negative_slope, _name=name)


class Softmax(Applying):
    """Takes the softmax of a sparse tensor along `axis`, among the stored elements alone."""

    def __init__(self, axis: int = -1, name: str | None = None) -> None:
        super().__init__(activation.softmax, _axis=axis, _name=name)


@arguments_of(windows.max_pool3d)
class MaxPool3D(Layer):
    """Takes each channel's greatest value among the sites in each window of sparse volumes.

    Args:
        return_mask: Without effect, as in Paddle: a call gives only the pooled tensor.
    """

    def __init__(
        self,
        kernel_size: IntsLike,
        stride: IntsLike | None = None,
        padding: PaddingLike = 0,
        return_mask: bool = False,
        ceil_mode: bool = False,
        data_format: str = "NDHWC",
        name: str | None = None,
    ) -> None:
        super().__init__()
        self.ksize, self.stride, self.padding, self.name = kernel_size, stride, padding, name
        self.return_mask, self.ceil_mode, self.data_format = return_mask, ceil_mode, data_format

    def forward(self, x: Tensor) -> Tensor:
        options = self.stride, self.padding, self.ceil_mode, self.data_format
        return windows.max_pool3d(x, self.ksize, *options)

    def extra_repr(self) -> str:
        return f"kernel_size={self.ksize}, stride={self.stride}, padding={self.padding}"
