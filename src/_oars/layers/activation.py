"""Layers for the activations."""

from __future__ import annotations

from typing import Any

from _oars.engine.core.tensor import Tensor
from _oars.layers.applying import Applying, ApplyingToInput, listed
from _oars.layers.base import Layer
from _oars.layers.initializers import Constant
from _oars.layers.settings import alias
from _oars.ops import nn as F
from _oars.ops.nn.activation import SELU_ALPHA, SELU_SCALE
from _oars.utils.docstrings import arguments_of
from _oars.utils.spellings import spelled

__all__ = [
    "CELU", "ELU", "GELU", "GLU", "Hardshrink", "Hardsigmoid", "Hardswish", "Hardtanh", "LeakyReLU",
    "LogSigmoid", "LogSoftmax", "Maxout", "Mish", "PReLU", "RReLU", "ReLU", "ReLU6", "SELU", "SiLU",
    "Sigmoid", "Silu", "Softmax", "Softmax2D", "Softplus", "Softshrink", "Softsign", "Swish",
    "Tanh", "Tanhshrink", "ThresholdedReLU",
]  # fmt: skip


class ReLU(Applying):
    """Sets each negative element of its input to 0."""

    def __init__(self, name: str | None = None) -> None:
        super().__init__(F.relu, _name=name)


class ReLU6(Applying):
    """Holds each element of its input between 0 and 6."""

    def __init__(self, name: str | None = None) -> None:
        super().__init__(F.relu6, _name=name)


@arguments_of(F.leaky_relu)
class LeakyReLU(Applying):
    """Scales down the negative elements of its input, and passes the others."""

    def __init__(self, negative_slope: float = 0.01, name: str | None = None) -> None:
        super().__init__(F.leaky_relu, _negative_slope=negative_slope, _name=name)


@arguments_of(F.thresholded_relu)
class ThresholdedReLU(Applying):
    """Passes the elements of its input that exceed a threshold, and replaces the others."""

    def __init__(self, threshold: float = 1.0, value: float = 0.0, name: str | None = None) -> None:
        super().__init__(F.thresholded_relu, _threshold=threshold, _value=value, _name=name)


@arguments_of(F.elu)
class ELU(Applying):
    """Passes each positive element x, and gives `alpha * (exp(x) - 1)` for any other."""

    def __init__(self, alpha: float = 1.0, name: str | None = None) -> None:
        super().__init__(F.elu, _alpha=alpha, _name=name)


@arguments_of(F.celu)
class CELU(Applying):
    """Passes each positive element x, and gives `alpha * (exp(x / alpha) - 1)` for any other."""

    def __init__(self, alpha: float = 1.0, name: str | None = None) -> None:
        super().__init__(F.celu, _alpha=alpha, _name=name)


@arguments_of(F.selu)
class SELU(Applying):
    """A scaled `ELU` of each element. The defaults keep the mean at 0 and the variance at 1."""

    def __init__(
        self, scale: float = SELU_SCALE, alpha: float = SELU_ALPHA, name: str | None = None
    ) -> None:
        super().__init__(F.selu, _scale=scale, _alpha=alpha, _name=name)


@arguments_of(F.gelu)
class GELU(Applying):
    """Multiplies each element by the standard normal distribution function at that element."""

    def __init__(self, approximate: bool | str = False, name: str | None = None) -> None:
        super().__init__(F.gelu, _approximate=approximate, _name=name)


@arguments_of(F.silu)
class Silu(Applying):
    """Gives `x * sigmoid(x)` for each element x."""

    def __init__(self, inplace: bool = False, name: str | None = None) -> None:
        super().__init__(F.silu, _inplace=inplace, _name=name)


class Swish(Applying):
    """Gives `x * sigmoid(x)` for each element x, as `Silu` does."""

    def __init__(self, name: str | None = None) -> None:
        super().__init__(F.swish, _name=name)


class Mish(Applying):
    """Gives `x * tanh(softplus(x))` for each element x."""

    def __init__(self, name: str | None = None) -> None:
        super().__init__(F.mish, _name=name)


class Sigmoid(Applying):
    """Gives `1 / (1 + exp(-x))` for each element x."""

    def __init__(self, name: str | None = None) -> None:
        super().__init__(F.sigmoid, name=name)


class LogSigmoid(Applying):
    """Gives `log(sigmoid(x))` for each element x, exactly even where the sigmoid underflows."""

    def __init__(self, name: str | None = None) -> None:
        super().__init__(F.log_sigmoid, _name=name)


class Tanh(Applying):
    """Gives the hyperbolic tangent of each element."""

    def __init__(self, name: str | None = None) -> None:
        super().__init__(F.tanh, _name=name)


class Tanhshrink(Applying):
    """Gives `x - tanh(x)` for each element x."""

    def __init__(self, name: str | None = None) -> None:
        super().__init__(F.tanhshrink, _name=name)


@arguments_of(F.hardtanh)
class Hardtanh(Applying):
    """Holds each element of its input between two bounds."""

    def __init__(self, min: float = -1.0, max: float = 1.0, name: str | None = None) -> None:
        super().__init__(F.hardtanh, _min=min, _max=max, _name=name)


class Hardsigmoid(Applying):
    """Gives `x / 6 + 1 / 2`, held between 0 and 1, for each element x."""

    def __init__(self, name: str | None = None) -> None:
        super().__init__(F.hardsigmoid, name=name)


class Hardswish(Applying):
    """Gives 0 for an element x up to -3, x from 3 on, and `x * (x + 3) / 6` between."""

    def __init__(self, name: str | None = None) -> None:
        super().__init__(F.hardswish, _name=name)


@arguments_of(F.hardshrink)
class Hardshrink(ApplyingToInput):
    """Sets the elements of its input that are near 0 to 0."""

    lambd = alias("_threshold")

    @spelled(lambd="threshold")
    def __init__(self, threshold: float = 0.5, name: str | None = None) -> None:
        super().__init__(F.hardshrink, _threshold=threshold, _name=name)


@arguments_of(F.softshrink)
class Softshrink(ApplyingToInput):
    """Moves each element of its input towards 0, but not past it."""

    lambd = alias("_threshold")

    @spelled(lambd="threshold")
    def __init__(self, threshold: float = 0.5, name: str | None = None) -> None:
        super().__init__(F.softshrink, _threshold=threshold, _name=name)


@arguments_of(F.softplus)
class Softplus(Applying):
    """Gives `log(1 + exp(beta * x)) / beta` for each element x: a smooth `ReLU`."""

    def __init__(self, beta: float = 1, threshold: float = 20, name: str | None = None) -> None:
        super().__init__(F.softplus, _beta=beta, _threshold=threshold, _name=name)


class Softsign(Applying):
    """Gives `x / (1 + abs(x))` for each element x."""

    def __init__(self, name: str | None = None) -> None:
        super().__init__(F.softsign, _name=name)


@arguments_of(F.glu)
class GLU(ApplyingToInput):
    """Halves its input along an axis, and gives the first half times the sigmoid of the second."""

    dim = alias("_axis")

    @spelled(dim="axis")
    def __init__(self, axis: int = -1, name: str | None = None) -> None:
        super().__init__(F.glu, _axis=axis, _name=name)


@arguments_of(F.maxout)
class Maxout(Applying):
    """Gives the largest of each run of neighbouring channels of its input."""

    def __init__(self, groups: int, axis: int = 1, name: str | None = None) -> None:
        super().__init__(F.maxout, _groups=groups, _axis=axis, _name=name)


class Softmax(Applying):
    """Turns scores into probabilities along `axis`: `exp(x)`, scaled to sum to 1."""

    @spelled(dim="axis")
    def __init__(self, axis: int = -1, name: str | None = None) -> None:
        super().__init__(F.softmax, _axis=axis, _name=name)


class LogSoftmax(Applying):
    """Turns scores into log-probabilities along `axis`, in the same shape."""

    @spelled(dim="axis")
    def __init__(self, axis: int = -1, name: str | None = None) -> None:
        super().__init__(F.log_softmax, _axis=axis, _name=name)


@arguments_of(F.rrelu)
class RReLU(Applying):
    """Multiplies each negative element by a random slope or, after `eval`, by the mean slope."""

    def __init__(self, lower: float = 1 / 8, upper: float = 1 / 3, name: str | None = None) -> None:
        super().__init__(F.rrelu, _lower=lower, _upper=upper, _name=name)

    def forward(self, x: Tensor) -> Tensor:
        return F.rrelu(x, self._lower, self._upper, self.training)

    def extra_repr(self) -> str:
        bounds = listed(lower=self._lower, upper=self._upper)
        return f"{bounds}, {listed(training=self.training, dtype=self._dtype, name=self._name)}"


class Softmax2D(Applying):
    """Turns each pixel's channels into probabilities. It takes `[N, C, H, W]` or `[C, H, W]`."""

    def __init__(self, name: str | None = None) -> None:
        super().__init__(F.softmax, _name=name)

    def forward(self, x: Tensor) -> Tensor:
        if x.ndim not in (3, 4):
            raise AssertionError(f"Softmax2D: x must have 3 or 4 dimensions, got {x.ndim}")
        return F.softmax(x, -3)


@arguments_of(F.prelu)
class PReLU(Layer):
    """Multiplies each negative element of its input by a trained slope, and passes the others.

    Args:
        num_parameters: 1 for a single slope, or the number of channels for one each.
        init: The slopes' first value.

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
        return listed(
            num_parameters=self._num_parameters,
            data_format=self._data_format,
            init=self._init,
            dtype=self._weight.dtype.label,
            name=self._name,
        )


SiLU = Silu
