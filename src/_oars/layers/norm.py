"""Normalisation, as layers. As in Paddle, the batch norms can be imported from here too."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any, ClassVar

from _oars.engine.core.dtypes import DTypeLike
from _oars.engine.core.places import PlaceLike
from _oars.engine.core.tensor import Tensor
from _oars.layers.applying import Applying
from _oars.layers.base import Layer
from _oars.layers.batch_norm import (
    BatchNorm,
    BatchNorm1D,
    BatchNorm2D,
    BatchNorm3D,
    SyncBatchNorm,
)
from _oars.layers.initializers import Normal
from _oars.layers.normalising import Normalising
from _oars.layers.parameter import ParamAttr
from _oars.ops import nn as F
from _oars.ops.arguments import as_axis, as_ints
from _oars.utils.docstrings import arguments_of
from _oars.utils.spellings import Order, spelled

__all__ = [
    "BatchNorm", "BatchNorm1D", "BatchNorm2D", "BatchNorm3D", "GroupNorm", "InstanceNorm1D",
    "InstanceNorm2D", "InstanceNorm3D", "LayerNorm", "LocalResponseNorm", "SpectralNorm",
    "SyncBatchNorm",
]  # fmt: skip


@arguments_of(Normalising, F.instance_norm)
class _InstanceNormBase(Normalising):
    """The weight is called `scale`, and there are no running statistics.

    Args:
        num_features: The number of channels.
        epsilon: Added to the variance before its root is taken.
    """

    def __init__(
        self,
        num_features: int,
        epsilon: float = 1e-05,
        momentum: float = 0.9,
        weight_attr: Any = None,
        bias_attr: Any = None,
        data_format: str = "NCHW",
        name: str | None = None,
    ) -> None:
        super().__init__()
        self._num_features, self._epsilon = num_features, epsilon
        self._momentum, self._data_format = momentum, data_format
        self.scale, self.bias = self._affine(num_features, weight_attr, bias_attr)

    def forward(self, input: Tensor) -> Tensor:
        self._check_input_dim(input)
        return F.instance_norm(
            input,
            weight=self.scale,
            bias=self.bias,
            eps=self._epsilon,
            data_format=self._data_format,
        )

    def extra_repr(self) -> str:
        return f"num_features={self._num_features}, epsilon={self._epsilon}"


class InstanceNorm1D(_InstanceNormBase):
    """Normalises each channel of each signal in `[N, C, L]`, as `InstanceNorm2D` does images."""

    _ranks = (2, 3)

    def __init__(
        self,
        num_features: int,
        epsilon: float = 1e-05,
        momentum: float = 0.9,
        weight_attr: Any = None,
        bias_attr: Any = None,
        data_format: str = "NCL",
        name: str | None = None,
    ) -> None:
        super().__init__(num_features, epsilon, momentum, weight_attr, bias_attr, data_format, name)


class InstanceNorm2D(_InstanceNormBase):
    """Brings each channel of each image in `[N, C, H, W]` to mean 0 and variance 1.

    Then it applies the channel's trained `scale` and `bias`. It does the same after `eval`.
    """

    _ranks = (4,)


class InstanceNorm3D(_InstanceNormBase):
    """Normalises each channel of each volume in `[N, C, D, H, W]`, as `InstanceNorm2D` does."""

    _ranks = (5,)

    def __init__(
        self,
        num_features: int,
        epsilon: float = 1e-05,
        momentum: float = 0.9,
        weight_attr: Any = None,
        bias_attr: Any = None,
        data_format: str = "NCDHW",
        name: str | None = None,
    ) -> None:
        super().__init__(num_features, epsilon, momentum, weight_attr, bias_attr, data_format, name)


@arguments_of(Normalising, F.group_norm)
class GroupNorm(Normalising):
    """Brings each group of channels of each sample in `[N, C, ...]` to mean 0 and variance 1.

    Args:
        num_channels: The size of the channels' axis.
        affine: Whether each channel then gets a trained scale and shift.
    """

    @spelled(Order(4, object, "weight_attr bias_attr data_format name"), eps="epsilon")
    def __init__(
        self,
        num_groups: int,
        num_channels: int,
        epsilon: float = 1e-05,
        *,
        affine: bool = True,
        device: PlaceLike | None = None,
        dtype: DTypeLike | None = None,
        weight_attr: Any = None,
        bias_attr: Any = None,
        data_format: str = "NCHW",
        name: str | None = None,
    ) -> None:
        super().__init__(dtype=dtype)
        self._num_groups, self._num_channels = num_groups, num_channels
        self._epsilon, self._data_format = epsilon, data_format
        if not affine:
            weight_attr = bias_attr = False
        self.weight, self.bias = self._affine(num_channels, weight_attr, bias_attr, device)
        for parameter in self.parameters():  # here alone, Paddle freezes one whose rate is 0
            parameter.stop_gradient |= parameter.optimize_attr["learning_rate"] == 0

    def forward(self, input: Tensor) -> Tensor:
        return F.group_norm(
            input, self._num_groups, self._epsilon, self.weight, self.bias, self._data_format
        )

    def extra_repr(self) -> str:
        sizes = f"num_groups={self._num_groups}, num_channels={self._num_channels}"
        return f"{sizes}, epsilon={self._epsilon}"


@arguments_of(Normalising, F.layer_norm)
class LayerNorm(Normalising):
    """Brings the last axes of its input to mean 0 and variance 1.

    Args:
        elementwise_affine: Whether each element of those axes then gets a trained scale and shift.
            Both parameters are flat.
        bias: False for no shift, like `bias_attr=False`.

    >>> oars.nn.LayerNorm([2, 3]).weight.shape
    paddle.Size([6])
    """

    @spelled(Order(3, object, "weight_attr bias_attr name"), eps="epsilon")
    def __init__(
        self,
        normalized_shape: int | Sequence[int],
        epsilon: float = 1e-05,
        *,
        elementwise_affine: bool = True,
        bias: bool = True,
        device: PlaceLike | None = None,
        dtype: DTypeLike | None = None,
        weight_attr: Any = None,
        bias_attr: Any = None,
        name: str | None = None,
    ) -> None:
        super().__init__(dtype=dtype)
        self._normalized_shape = list(as_ints(normalized_shape, "normalized_shape"))
        self._epsilon = epsilon
        self.weight, self.bias = self._affine(
            math.prod(self._normalized_shape),
            weight_attr if elementwise_affine else False,
            bias_attr if elementwise_affine and bias else False,
            device,
        )

    def forward(self, input: Tensor) -> Tensor:
        return F.layer_norm(input, self._normalized_shape, self.weight, self.bias, self._epsilon)

    def extra_repr(self) -> str:
        return f"normalized_shape={self._normalized_shape}, epsilon={self._epsilon}"


@arguments_of(F.local_response_norm)
class LocalResponseNorm(Applying):
    """Divides `[N, C, ...]` by `(k + alpha * m) ** beta`; m is the near channels' mean square."""

    _usual: ClassVar = {"data_format": "NCHW"}

    def __init__(
        self,
        size: int,
        alpha: float = 0.0001,
        beta: float = 0.75,
        k: float = 1.0,
        data_format: str = "NCHW",
        name: str | None = None,
    ) -> None:
        super().__init__(
            F.local_response_norm,
            size=size,
            alpha=alpha,
            beta=beta,
            k=k,
            data_format=data_format,
            name=name,
        )

    def forward(self, input: Tensor) -> Tensor:
        return F.local_response_norm(input, **self._options())


class SpectralNorm(Layer):
    """Takes a weight, and gives it divided by an estimate of its largest singular value.

    Args:
        weight_shape: The shape of that weight.
        dim: The axis that makes its rows, when it is seen as a matrix.
        power_iters: How many steps of power iteration each call takes from `weight_u` and
            `weight_v`, which stay as they are.
        eps: Added to those vectors' norms.

    >>> oars.nn.SpectralNorm([1, 1])(oars.to_tensor([[-4.0]])).round().item()
    -1.0
    """

    def __init__(
        self,
        weight_shape: Sequence[int],
        dim: int = 0,
        power_iters: int = 1,
        eps: float = 1e-12,
        dtype: DTypeLike = "float32",
    ) -> None:
        super().__init__(dtype=dtype)
        self._weight_shape, self._dim = list(weight_shape), as_axis(dim, len(weight_shape))
        self._power_iters, self._eps = power_iters, eps
        if min(weight_shape) <= 0:
            raise AssertionError(f"SpectralNorm: sizes must be positive, got {self._weight_shape}")
        self.weight_u, self.weight_v = (
            self.create_parameter([size], ParamAttr(trainable=False), default_initializer=Normal())
            for size in (weight_shape[dim], math.prod(weight_shape) // weight_shape[dim])
        )

    def _unit(self, vector: Tensor) -> Tensor:
        return vector / (vector.norm() + self._eps)

    def forward(self, x: Tensor) -> Tensor:
        matrix = x.moveaxis(self._dim, 0).reshape([self._weight_shape[self._dim], -1])
        u, v, fixed = self.weight_u, self.weight_v, matrix.detach()
        for _ in range(self._power_iters):
            v = self._unit(u @ fixed)
            u = self._unit(fixed @ v)
        return x / (u @ matrix @ v)
