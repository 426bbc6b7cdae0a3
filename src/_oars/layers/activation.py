"""The activations, as layers."""

from __future__ import annotations

from typing import Any

from _oars.engine.core.tensor import Tensor
from _oars.layers.applying import Applying, ApplyingInTraining
from _oars.layers.base import Layer
from _oars.layers.initializers import Constant
from _oars.layers.settings import alias
from _oars.ops import nn as F
from _oars.ops.nn.activation import SELU_ALPHA, SELU_SCALE
from _oars.utils.spellings import spelled

__all__ = [
    "CELU", "ELU", "GELU", "GLU", "Hardshrink", "Hardsigmoid", "Hardswish", "Hardtanh", "LeakyReLU",
    "LogSigmoid", "LogSoftmax", "Maxout", "Mish", "PReLU", "RReLU", "ReLU", "ReLU6", "SELU", "SiLU",
    "Sigmoid", "Silu", "Softmax", "Softmax2D", "Softplus", "Softshrink", "Softsign", "Swish",
    "Tanh", "Tanhshrink", "ThresholdedReLU",
]  # fmt: skip


class ReLU(Applying):
    """`relu` as a layer."""

    def __init__(self, name: str | None = None) -> None:
        super().__init__(F.relu, _name=name)


class ReLU6(Applying):
    """`relu6` as a layer."""

    def __init__(self, name: str | None = None) -> None:
        super().__init__(F.relu6, _name=name)


class LeakyReLU(Applying):
    """`leaky_relu` as a layer."""

    def __init__(self, negative_slope: float = 0.01, name: str | None = None) -> None:
        super().__init__(F.leaky_relu, _negative_slope=negative_slope, _name=name)


class ThresholdedReLU(Applying):
    """`thresholded_relu` as a layer."""

    def __init__(self, threshold: float = 1.0, value: float = 0.0, name: str | None = None) -> None:
        super().__init__(F.thresholded_relu, _threshold=threshold, _value=value, _name=name)


class ELU(Applying):
    """`elu` as a layer."""

    def __init__(self, alpha: float = 1.0, name: str | None = None) -> None:
        super().__init__(F.elu, _alpha=alpha, _name=name)


class CELU(Applying):
    """`celu` as a layer."""

    def __init__(self, alpha: float = 1.0, name: str | None = None) -> None:
        super().__init__(F.celu, _alpha=alpha, _name=name)


class SELU(Applying):
    """`selu` as a layer."""

    def __init__(
        self, scale: float = SELU_SCALE, alpha: float = SELU_ALPHA, name: str | None = None
    ) -> None:
        super().__init__(F.selu, _scale=scale, _alpha=alpha, _name=name)


class GELU(Applying):
    """`gelu` as a layer."""

    def __init__(self, approximate: bool | str = False, name: str | None = None) -> None:
        super().__init__(F.gelu, _approximate=approximate, _name=name)


class Silu(Applying):
    """`silu` as a layer."""

    def __init__(self, inplace: bool = False, name: str | None = None) -> None:
        super().__init__(F.silu, _inplace=inplace, _name=name)


class Swish(Applying):
    """`swish` as a layer."""

    def __init__(self, name: str | None = None) -> None:
        super().__init__(F.swish, _name=name)


class Mish(Applying):
    """`mish` as a layer."""

    def __init__(self, name: str | None = None) -> None:
        super().__init__(F.mish, _name=name)


class Sigmoid(Applying):
    """`sigmoid` as a layer."""

    def __init__(self, name: str | None = None) -> None:
        super().__init__(F.sigmoid, name=name)


class LogSigmoid(Applying):
    """`log_sigmoid` as a layer."""

    def __init__(self, name: str | None = None) -> None:
        super().__init__(F.log_sigmoid, _name=name)


class Tanh(Applying):
    """`tanh` as a layer."""

    def __init__(self, name: str | None = None) -> None:
        super().__init__(F.tanh, _name=name)


class Tanhshrink(Applying):
    """`tanhshrink` as a layer."""

    def __init__(self, name: str | None = None) -> None:
        super().__init__(F.tanhshrink, _name=name)


class Hardtanh(Applying):
    """`hardtanh` as a layer."""

    def __init__(self, min: float = -1.0, max: float = 1.0, name: str | None = None) -> None:
        super().__init__(F.hardtanh, _min=min, _max=max, _name=name)


class Hardsigmoid(Applying):
    """`hardsigmoid` as a layer."""

    def __init__(self, name: str | None = None) -> None:
        super().__init__(F.hardsigmoid, name=name)


class Hardswish(Applying):
    """`hardswish` as a layer."""

    def __init__(self, name: str | None = None) -> None:
        super().__init__(F.hardswish, _name=name)


class Hardshrink(Applying):
    """`hardshrink` as a layer."""

    @spelled(lambd="threshold")
    def __init__(self, threshold: float = 0.5, name: str | None = None) -> None:
        super().__init__(F.hardshrink, _threshold=threshold, _name=name)


class Softshrink(Applying):
    """`softshrink` as a layer."""

    @spelled(lambd="threshold")
    def __init__(self, threshold: float = 0.5, name: str | None = None) -> None:
        super().__init__(F.softshrink, _threshold=threshold, _name=name)


class Softplus(Applying):
    """`softplus` as a layer."""

    def __init__(self, beta: float = 1, threshold: float = 20, name: str | None = None) -> None:
        super().__init__(F.softplus, _beta=beta, _threshold=threshold, _name=name)


class Softsign(Applying):
    """`softsign` as a layer."""

    def __init__(self, name: str | None = None) -> None:
        super().__init__(F.softsign, _name=name)


class GLU(Applying):
    """`glu` as a layer."""

    dim = alias("_axis")

    @spelled(dim="axis")
    def __init__(self, axis: int = -1, name: str | None = None) -> None:
        super().__init__(F.glu, _axis=axis, _name=name)


class Maxout(Applying):
    """`maxout` as a layer."""

    def __init__(self, groups: int, axis: int = 1, name: str | None = None) -> None:
        super().__init__(F.maxout, _groups=groups, _axis=axis, _name=name)


class Softmax(Applying):
    """`softmax` as a layer."""

    @spelled(dim="axis")
    def __init__(self, axis: int = -1, name: str | None = None) -> None:
        super().__init__(F.softmax, _axis=axis, _name=name)


class LogSoftmax(Applying):
    """`log_softmax` as a layer."""

    @spelled(dim="axis")
    def __init__(self, axis: int = -1, name: str | None = None) -> None:
        super().__init__(F.log_softmax, _axis=axis, _name=name)


class RReLU(ApplyingInTraining):
    """`rrelu` as a layer."""

    def __init__(self, lower: float = 1 / 8, upper: float = 1 / 3, name: str | None = None) -> None:
        super().__init__(F.rrelu, _lower=lower, _upper=upper, _name=name)


class Softmax2D(Applying):
    """`softmax` over the channels of an image, or of a batch of them."""

    def __init__(self, name: str | None = None) -> None:
        super().__init__(F.softmax, _name=name)

    def forward(self, x: Tensor) -> Tensor:
        if x.ndim not in (3, 4):
            raise AssertionError(f"Softmax2D: x must have 3 or 4 dimensions, got {x.ndim}")
        return F.softmax(x, -3)


class PReLU(Layer):
    """`prelu` with its slopes: one in all, or one for each channel.

    >>> oars.nn.PReLU()(oars.to_tensor([-4.0, 2.0])).tolist()
    [-1.0, 2.0]
    """

    def __init__(
        self,
        num_parameters: int = 1,
        init: float = 0.25,
        weight_attr: Any = None,
        data_format: str = "NCHW",
        name: str | None = None,
    ) -> None:
        super().__init__()
        self._num_parameters, self._init = num_parameters, init
        self._data_format, self._name, self._weight_attr = data_format, name, weight_attr
        self._weight = self.create_parameter(
            [num_parameters], weight_attr, default_initializer=Constant(init)
        )

    def forward(self, x: Tensor) -> Tensor:
        return F.prelu(x, self._weight, self._data_format)

    def extra_repr(self) -> str:
        shown = f"num_parameters={self._num_parameters}, data_format={self._data_format}"
        return f"{shown}, init={self._init}, dtype={self._weight.dtype.label}"


SiLU = Silu
