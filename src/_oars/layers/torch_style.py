"""Layers that `paddle.compat` has in PyTorch's form, where Paddle's own form differs."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterable
from typing import Any, ClassVar

from _oars.engine.core.dtypes import DTypeLike
from _oars.engine.core.places import PlaceLike
from _oars.engine.core.tensor import Tensor
from _oars.layers import imaging
from _oars.layers.applying import listed
from _oars.layers.base import Layer
from _oars.layers.initializers import Constant, Uniform
from _oars.layers.settings import alias
from _oars.methods.softmax import softmax
from _oars.ops import nn as F
from _oars.ops.arguments import IntsLike
from _oars.ops.nn.torch_style import linear, unfold
from _oars.utils.docstrings import arguments_of


class Linear(Layer):
    """A fully connected layer: `x @ weight.T + bias`, with a weight of `[outputs, inputs]`.

    Args:
        in_features, out_features: The size of the last axis of the input and of the result.
        bias: Whether it has one.

    >>> Linear(3, 2).weight.shape
    paddle.Size([2, 3])
    """

    def __init__(
        self,
        in_features: int,
        out_features: int,
        bias: bool = True,
        device: PlaceLike | None = None,
        dtype: DTypeLike | None = None,
    ) -> None:
        super().__init__(dtype=dtype)
        self.in_features, self.out_features = in_features, out_features
        self.weight = self.create_parameter([out_features, in_features], Constant(), device=device)
        self.bias = self.create_parameter([out_features], bool(bias), is_bias=True, device=device)
        self.reset_parameters()

    def reset_parameters(self) -> None:
        """Draws both anew, uniformly within `1 / sqrt(n)` of 0.

        For the bias n counts the inputs, but for the weight, as in Paddle, the outputs.
        """
        for parameter, count in (self.weight, self.out_features), (self.bias, self.in_features):
            if parameter is not None:
                limit = 1 / math.sqrt(count) if count else 0
                Uniform(-limit, limit)(parameter)

    def forward(self, input: Tensor) -> Tensor:
        return linear(input, self.weight, self.bias)

    def extra_repr(self) -> str:
        has_bias = self.bias is not None
        return listed(in_features=self.in_features, out_features=self.out_features, bias=has_bias)


@arguments_of(unfold)
class Unfold(imaging.Unfold):
    """Cuts `[N, C, H, W]` into patches, and gives `[N, C * elements of a patch, patches]`."""

    def __init__(
        self,
        kernel_size: IntsLike,
        dilation: IntsLike = 1,
        padding: IntsLike = 0,
        stride: IntsLike = 1,
    ) -> None:
        super().__init__(kernel_size, dilation, padding, stride)


class Softmax(Layer):
    """Turns scores into probabilities along an axis: `exp(x)`, scaled to sum to 1.

    Args:
        dim: That axis. By default it is 0 for an input of 0, 1 or 3 dimensions, and else 1.
    """

    dim = alias("_dim")

    def __init__(self, dim: int | None = None) -> None:
        super().__init__()
        self._dim = dim

    def forward(self, input: Tensor) -> Tensor:
        return softmax(input, self._dim)

    def extra_repr(self) -> str:
        return listed(dim=self._dim)


@arguments_of(F.avg_pool2d)
class _AvgPool(Layer):
    """Average pooling, in which by default the margin counts.

    Args:
        count_include_pad: Whether the margin counts as zeros, or else is left out of the mean.
    """

    _function: ClassVar[Callable[..., Tensor]]

    def __init__(
        self,
        kernel_size: IntsLike,
        stride: IntsLike | None = None,
        padding: IntsLike = 0,
        ceil_mode: bool = False,
        count_include_pad: bool = True,
        divisor_override: int | None = None,
    ) -> None:
        super().__init__()
        self.kernel_size, self.stride = kernel_size, kernel_size if stride is None else stride
        self.padding, self.ceil_mode = padding, ceil_mode
        self.count_include_pad, self.divisor_override = count_include_pad, divisor_override

    def forward(self, input: Tensor) -> Tensor:
        options: dict[str, Any] = {"exclusive": not self.count_include_pad}
        if self.divisor_override is not None:
            options["divisor_override"] = self.divisor_override
        geometry = self.kernel_size, self.stride, self.padding
        return type(self)._function(input, *geometry, ceil_mode=self.ceil_mode, **options)

    def extra_repr(self) -> str:
        return listed(kernel_size=self.kernel_size, stride=self.stride, padding=self.padding)


class AvgPool1D(_AvgPool):
    """Gives the mean of each window that slides along signals of `[N, C, L]`.

    >>> AvgPool1D(2, padding=1)(oars.ones([1, 1, 2])).tolist()
    [[[0.5, 0.5]]]
    """

    _function = F.avg_pool1d

    def __init__(
        self,
        kernel_size: IntsLike,
        stride: IntsLike | None = None,
        padding: IntsLike = 0,
        ceil_mode: bool = False,
        count_include_pad: bool = True,
    ) -> None:
        given = kernel_size, kernel_size if stride is None else stride, padding
        size, step, margin = (tuple(x) if isinstance(x, Iterable) else (x,) for x in given)
        super().__init__(size, step, margin, ceil_mode, count_include_pad)


class AvgPool2D(_AvgPool):
    """Gives the mean of each window that slides over images of `[N, C, H, W]`."""

    _function = F.avg_pool2d


class AvgPool3D(_AvgPool):
    """Gives the mean of each window that slides through volumes of `[N, C, D, H, W]`."""

    _function = F.avg_pool3d
