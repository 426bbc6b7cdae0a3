"""Normalisation, as layers. As in Paddle, the batch norms can be imported from here too."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any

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
from _oars.utils.spellings import spelled

__all__ = [
    "BatchNorm", "BatchNorm1D", "BatchNorm2D", "BatchNorm3D", "GroupNorm", "InstanceNorm1D",
    "InstanceNorm2D", "InstanceNorm3D", "LayerNorm", "LocalResponseNorm", "SpectralNorm",
    "SyncBatchNorm",
]  # fmt: skip


class _InstanceNormBase(Normalising):
    """The weight is called `scale`. There are no running statistics for `momentum` to move."""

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
    """`instance_norm` of sequences, with its parameters."""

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
    """`instance_norm` of images, with its parameters."""

    _ranks = (4,)


class InstanceNorm3D(_InstanceNormBase):
    """`instance_norm` of volumes, with its parameters."""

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


class GroupNorm(Normalising):
    """`group_norm` with its parameters."""

    @spelled(eps="epsilon")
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

    def forward(self, input: Tensor) -> Tensor:
        return F.group_norm(
            input, self._num_groups, self._epsilon, self.weight, self.bias, self._data_format
        )

    def extra_repr(self) -> str:
        sizes = f"num_groups={self._num_groups}, num_channels={self._num_channels}"
        return f"{sizes}, epsilon={self._epsilon}"


class LayerNorm(Normalising):
    """`layer_norm` with its parameters, which are flat whatever `normalized_shape` is.

    >>> oars.nn.LayerNorm([2, 3]).weight.shape
    paddle.Size([6])
    """

    @spelled(eps="epsilon")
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


class LocalResponseNorm(Applying):
    """`local_response_norm` as a layer."""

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


class SpectralNorm(Layer):
    """Divides a weight by its largest singular value, as a matrix whose rows run along `dim`.

    That is estimated by `power_iters` steps from `weight_u` and `weight_v`, which stay as they are.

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

    def forward(self, x: Tensor) -> Tensor:
        matrix = x.moveaxis(self._dim, 0).reshape([self._weight_shape[self._dim], -1])
        u, v, fixed = self.weight_u, self.weight_v, matrix.detach()
        for _ in range(self._power_iters):
            v = F.normalize(u @ fixed, axis=0, epsilon=self._eps)
            u = F.normalize(fixed @ v, axis=0, epsilon=self._eps)
        return x / (u @ matrix @ v)
