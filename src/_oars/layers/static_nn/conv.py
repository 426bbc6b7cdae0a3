"""Layer functions that convolve."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Any

from _oars.engine.core.tensor import Tensor
from _oars.layers.initializers import Normal
from _oars.layers.static_nn.parts import Maker, layer_function
from _oars.ops import nn as F
from _oars.ops.arguments import IntsLike
from _oars.ops.nn.channels import channel_axis
from _oars.ops.nn.spatial import PaddingLike, as_padding, per_axis
from _oars.ops.vision import deform_conv
from _oars.utils.docstrings import arguments_of


def _filters(
    make: Maker, count: int, channels: int, groups: int, kernel: tuple[int, ...], attr: Any
) -> Tensor:
    make.known((channels,))
    spread = math.sqrt(2 / max(channels * math.prod(kernel), 1))
    return make.weight((count, channels // groups, *kernel), attr, Normal(0.0, spread))


def _plain(function: Callable[..., Tensor], rank: int, usual: str) -> Callable[..., Tensor]:
    @layer_function
    def conv(
        input: Tensor,
        num_filters: int,
        filter_size: IntsLike,
        stride: IntsLike = 1,
        padding: PaddingLike = 0,
        dilation: IntsLike = 1,
        groups: int | None = None,
        param_attr: Any = None,
        bias_attr: Any = None,
        use_cudnn: bool = True,
        act: str | None = None,
        name: str | None = None,
        data_format: str = usual,
    ) -> Tensor:
        """`input` convolved with new filters, plus a bias.

        Args:
            num_filters: The channels of the result.
            filter_size, stride, dilation: One number, or one for each spatial axis.
            padding: "SAME", "VALID", a size, or one or two sizes for each spatial axis.
            groups: Into how many independent parts the channels are split; by default 1.
            use_cudnn: Paddle's choice between kernels, which changes nothing.
            data_format: The order of the axes, with the channels second or last.
        """
        make, groups = Maker(function.__name__, name, input.dtype), groups or 1
        channels = input.dims[channel_axis(input, data_format)]
        kernel = per_axis(filter_size, rank, f"{function.__name__}: filter_size")
        weight = _filters(make, num_filters, channels, groups, kernel, param_attr)
        bias = make.bias((num_filters,), bias_attr)
        result = function(input, weight, bias, stride, padding, dilation, groups, data_format)
        return make.activated(result, act)

    conv.__name__ = conv.__qualname__ = function.__name__
    return conv


conv2d, conv3d = _plain(F.conv2d, 2, "NCHW"), _plain(F.conv3d, 3, "NCDHW")


def _transposed(function: Callable[..., Tensor], rank: int, usual: str) -> Callable[..., Tensor]:
    kind = function.__name__

    @arguments_of(conv2d)
    def conv_transpose(
        input: Tensor,
        num_filters: int,
        output_size: IntsLike | None = None,
        filter_size: IntsLike | None = None,
        padding: PaddingLike = 0,
        stride: IntsLike = 1,
        dilation: IntsLike = 1,
        groups: int | None = None,
        param_attr: Any = None,
        bias_attr: Any = None,
        use_cudnn: bool = True,
        act: str | None = None,
        name: str | None = None,
        data_format: str = usual,
    ) -> Tensor:
        """The transposed convolution of `input` with new filters, plus a bias.

        Of `output_size`, the result's spatial sizes, and `filter_size`, one follows from the other
        if it is None.
        """
        make, groups = Maker(kind, name, input.dtype), groups or 1
        sizes = list(input.dims)
        channels = sizes.pop(channel_axis(input, data_format))
        if filter_size is None:
            if output_size is None:
                raise ValueError(f"{kind}: give output_size or filter_size")
            known, ones = make.known(tuple(sizes[1:])), (1,) * rank
            settings = [
                per_axis(x, rank, f"{kind}: a size") for x in (output_size, stride, dilation)
            ]
            pairs = as_padding(padding, data_format, known, ones, ones)
            filter_size = [
                (wanted + sum(pair) - (size - 1) * step - 1) // gap + 1
                for size, pair, wanted, step, gap in zip(known, pairs, *settings)
            ]
        kernel = per_axis(filter_size, rank, f"{kind}: filter_size")
        weight = make.weight((channels, num_filters // groups, *kernel), param_attr)
        result = function(
            *(input, weight, make.bias((num_filters,), bias_attr), stride, padding),
            dilation=dilation,
            groups=groups,
            output_size=output_size,
            data_format=data_format,
        )
        return make.activated(result, act)

    conv_transpose.__name__ = conv_transpose.__qualname__ = kind
    return conv_transpose


conv2d_transpose = _transposed(F.conv2d_transpose, 2, "NCHW")
conv3d_transpose = _transposed(F.conv3d_transpose, 3, "NCDHW")


@arguments_of(conv2d)
def deform_conv2d(
    x: Tensor,
    offset: Tensor,
    mask: Tensor | None,
    num_filters: int,
    filter_size: IntsLike,
    stride: IntsLike = 1,
    padding: IntsLike = 0,
    dilation: IntsLike = 1,
    groups: int = 1,
    deformable_groups: int = 1,
    im2col_step: int = 1,
    weight_attr: Any = None,
    bias_attr: Any = None,
    name: str | None = None,
) -> Tensor:
    """`vision.ops.deform_conv2d` of the images `x`, with new filters and a bias.

    Args:
        offset: For each tap at each place of the result, how far it moves down and across.
        mask: A factor for each tap at each place, or None.
        padding: A size, or one for each spatial axis.
        deformable_groups: Into how many parts, each with offsets of its own, the channels split.
        im2col_step: How many images Paddle takes at once, which changes no result.
    """
    make, groups = Maker("deformable_conv", name, x.dtype), groups or 1
    kernel = per_axis(filter_size, 2, "deform_conv2d: filter_size")
    weight = _filters(make, num_filters, x.dims[1], groups, kernel, weight_attr)
    bias = make.bias((num_filters,), bias_attr)
    return deform_conv.deform_conv2d(
        x, offset, weight, bias, stride, padding, dilation, deformable_groups, groups, mask
    )


@layer_function
def row_conv(
    input: Tensor, future_context_size: int, param_attr: Any = None, act: str | None = None
) -> Tensor:
    """Each feature mixed, by new weights, with its own next `future_context_size` steps.

    `input` has shape `[N, T, D]`, as the result has. Past the end of a sequence there are zeros.

    >>> ones = oars.nn.initializer.Constant(1.0)
    >>> oars.static.nn.row_conv(oars.ones([1, 3, 1]), 1, ones).flatten().tolist()
    [2.0, 2.0, 1.0]
    """
    make, width = Maker("row_conv", None, input.dtype), input.dims[-1]
    filters = make.weight((future_context_size + 1, width), param_attr).t().unsqueeze(1)
    padding = [0, future_context_size]
    return make.activated(F.conv1d(input, filters, None, 1, padding, 1, width, "NLC"), act)
