"""Pooling layers."""

from __future__ import annotations

from _oars.engine.core.tensor import Tensor
from _oars.layers.settings import Settings, alias, calls
from _oars.ops import nn as F
from _oars.ops.arguments import IntsLike
from _oars.ops.nn.adaptive_pooling import OutputSize
from _oars.ops.nn.pooling import LP_ORDER
from _oars.ops.nn.spatial import PaddingLike
from _oars.utils.spellings import spelled

__all__ = [
    "AdaptiveAvgPool1D",
    "AdaptiveAvgPool1d",
    "AdaptiveAvgPool2D",
    "AdaptiveAvgPool2d",
    "AdaptiveAvgPool3D",
    "AdaptiveAvgPool3d",
    "AdaptiveMaxPool1D",
    "AdaptiveMaxPool1d",
    "AdaptiveMaxPool2D",
    "AdaptiveMaxPool2d",
    "AdaptiveMaxPool3D",
    "AdaptiveMaxPool3d",
    "AvgPool1D",
    "AvgPool2D",
    "AvgPool3D",
    "FractionalMaxPool2D",
    "FractionalMaxPool3D",
    "LPPool1D",
    "LPPool1d",
    "LPPool2D",
    "LPPool2d",
    "MaxPool1D",
    "MaxPool2D",
    "MaxPool3D",
    "MaxUnPool1D",
    "MaxUnPool2D",
    "MaxUnPool3D",
    "MaxUnpool1d",
    "MaxUnpool2d",
    "MaxUnpool3d",
]


class _Windowed(Settings):
    _shown = "kernel_size stride padding"
    ksize, divisor = alias("kernel_size"), alias("divisor_override")


class _Sized(Settings):
    _shown = "output_size"
    _output_size, _return_mask = alias("output_size"), alias("return_mask")
    _data_format, _name = alias("data_format"), alias("name")
    _kernel_size, _random_u = alias("kernel_size"), alias("random_u")


class _Norms(_Windowed):
    _shown = "norm_type kernel_size stride padding"


class _SizedMaxima(_Sized):
    _shown = "output_size return_mask"


@calls(F.max_pool1d)
class MaxPool1D(_Windowed):
    """Gives the largest element of each window that slides along signals of `[N, C, L]`."""

    kernel_size: IntsLike
    stride: IntsLike | None = None
    padding: PaddingLike = 0
    return_mask: bool = False
    ceil_mode: bool = False
    name: str | None = None


@calls(F.max_pool2d)
class MaxPool2D(_Windowed):
    """Gives the largest element of each window that slides over images of `[N, C, H, W]`."""

    kernel_size: IntsLike
    stride: IntsLike | None = None
    padding: PaddingLike = 0
    return_mask: bool = False
    ceil_mode: bool = False
    data_format: str = "NCHW"
    name: str | None = None


@calls(F.max_pool3d)
class MaxPool3D(_Windowed):
    """Gives the largest element of each window that slides through `[N, C, D, H, W]`."""

    kernel_size: IntsLike
    stride: IntsLike | None = None
    padding: PaddingLike = 0
    return_mask: bool = False
    ceil_mode: bool = False
    data_format: str = "NCDHW"
    name: str | None = None


@calls(F.avg_pool1d)
class AvgPool1D(_Windowed):
    """Gives the mean of each window that slides along signals of `[N, C, L]`."""

    kernel_size: IntsLike
    stride: IntsLike | None = None
    padding: PaddingLike = 0
    exclusive: bool = True
    ceil_mode: bool = False
    name: str | None = None


@calls(F.avg_pool2d)
class AvgPool2D(_Windowed):
    """Gives the mean of each window that slides over images of `[N, C, H, W]`."""

    kernel_size: IntsLike
    stride: IntsLike | None = None
    padding: PaddingLike = 0
    ceil_mode: bool = False
    exclusive: bool = True
    divisor_override: float | None = None
    data_format: str = "NCHW"
    name: str | None = None


@calls(F.avg_pool3d)
class AvgPool3D(_Windowed):
    """Gives the mean of each window that slides through volumes of `[N, C, D, H, W]`."""

    kernel_size: IntsLike
    stride: IntsLike | None = None
    padding: PaddingLike = 0
    ceil_mode: bool = False
    exclusive: bool = True
    divisor_override: float | None = None
    data_format: str = "NCDHW"
    name: str | None = None


@calls(F.lp_pool1d, LP_ORDER)
class LPPool1D(_Norms):
    """Gives `sum(x ** p) ** (1 / p)` of each window that slides along signals of `[N, C, L]`."""

    norm_type: float
    kernel_size: IntsLike
    stride: IntsLike | None = None
    padding: PaddingLike = 0
    ceil_mode: bool = False
    data_format: str = "NCL"
    name: str | None = None


@calls(F.lp_pool2d, LP_ORDER)
class LPPool2D(_Norms):
    """Gives `sum(x ** p) ** (1 / p)` of each window that slides over images of `[N, C, H, W]`."""

    norm_type: float
    kernel_size: IntsLike
    stride: IntsLike | None = None
    padding: PaddingLike = 0
    ceil_mode: bool = False
    data_format: str = "NCHW"
    name: str | None = None


@calls(F.adaptive_avg_pool1d)
class AdaptiveAvgPool1D(_Sized):
    """Averages signals of `[N, C, L]` to a given length, whatever their own."""

    output_size: OutputSize
    name: str | None = None


@calls(F.adaptive_avg_pool2d)
class AdaptiveAvgPool2D(_Sized):
    """Averages images of `[N, C, H, W]` to a given size, whatever their own."""

    output_size: OutputSize
    data_format: str = "NCHW"
    name: str | None = None


@calls(F.adaptive_avg_pool3d)
class AdaptiveAvgPool3D(_Sized):
    """Averages volumes of `[N, C, D, H, W]` to a given size, whatever their own."""

    output_size: OutputSize
    data_format: str = "NCDHW"
    name: str | None = None


@calls(F.adaptive_max_pool1d, return_indices="return_mask")
class AdaptiveMaxPool1D(_SizedMaxima):
    """Brings signals of `[N, C, L]` to a given length, by the maxima of windows that cover them."""

    output_size: OutputSize
    return_mask: bool = False
    name: str | None = None


@calls(F.adaptive_max_pool2d, return_indices="return_mask")
class AdaptiveMaxPool2D(_SizedMaxima):
    """Brings images of `[N, C, H, W]` to a given size, by the maxima of windows that cover them."""

    output_size: OutputSize
    return_mask: bool = False
    name: str | None = None


@calls(F.adaptive_max_pool3d, return_indices="return_mask")
class AdaptiveMaxPool3D(_SizedMaxima):
    """Brings `[N, C, D, H, W]` to a given size, by the maxima of windows that cover each volume."""

    output_size: OutputSize
    return_mask: bool = False
    name: str | None = None


@calls(F.fractional_max_pool2d)
class FractionalMaxPool2D(_SizedMaxima):
    """Shrinks images of `[N, C, H, W]` by any ratio, to the maxima of pseudo-random windows."""

    output_size: OutputSize
    kernel_size: IntsLike | None = None
    random_u: float | None = None
    return_mask: bool = False
    name: str | None = None


@calls(F.fractional_max_pool3d)
class FractionalMaxPool3D(_SizedMaxima):
    """Shrinks volumes of `[N, C, D, H, W]` by any ratio, to the maxima of pseudo-random windows."""

    output_size: OutputSize
    kernel_size: IntsLike | None = None
    random_u: float | None = None
    return_mask: bool = False
    name: str | None = None


class _Unpool(_Windowed):
    _shown = "output_size"

    @spelled(input="x")
    def forward(  # type: ignore[override]
        self, x: Tensor, indices: Tensor, output_size: IntsLike | None = None
    ) -> Tensor:
        size = {} if output_size is None else {"output_size": output_size}
        return self._function(x, indices, **self._options() | size)


@calls(F.max_unpool1d)
class MaxUnPool1D(_Unpool):
    """Takes the maxima and the mask of `MaxPool1D`, and puts each maximum back among zeros."""

    kernel_size: IntsLike
    stride: IntsLike | None = None
    padding: IntsLike = 0
    data_format: str = "NCL"
    output_size: IntsLike | None = None
    name: str | None = None


@calls(F.max_unpool2d)
class MaxUnPool2D(_Unpool):
    """Takes the maxima and the mask of `MaxPool2D`, and puts each maximum back among zeros."""

    kernel_size: IntsLike
    stride: IntsLike | None = None
    padding: IntsLike = 0
    data_format: str = "NCHW"
    output_size: IntsLike | None = None
    name: str | None = None


@calls(F.max_unpool3d)
class MaxUnPool3D(_Unpool):
    """Takes the maxima and the mask of `MaxPool3D`, and puts each maximum back among zeros."""

    kernel_size: IntsLike
    stride: IntsLike | None = None
    padding: IntsLike = 0
    data_format: str = "NCDHW"
    output_size: IntsLike | None = None
    name: str | None = None


LPPool1d = LPPool1D
LPPool2d = LPPool2D
AdaptiveAvgPool1d = AdaptiveAvgPool1D
AdaptiveAvgPool2d = AdaptiveAvgPool2D
AdaptiveAvgPool3d = AdaptiveAvgPool3D
AdaptiveMaxPool1d = AdaptiveMaxPool1D
AdaptiveMaxPool2d = AdaptiveMaxPool2D
AdaptiveMaxPool3d = AdaptiveMaxPool3D
MaxUnpool1d = MaxUnPool1D
MaxUnpool2d = MaxUnPool2D
MaxUnpool3d = MaxUnPool3D
