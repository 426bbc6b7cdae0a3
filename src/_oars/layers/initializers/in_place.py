"""The initializers under PyTorch's names, with Paddle's layouts. Each fills a tensor in place."""

from __future__ import annotations

import numpy as np

from _oars.engine.core.tensor import Tensor
from _oars.layers import initializers as initializer
from _oars.layers.initializers.base import fans


def _calculate_fan_in_and_fan_out(var: Tensor) -> tuple[int, int]:
    return fans(var.dims)


def kaiming_uniform_(
    tensor: Tensor, a: float = 0, mode: str = "fan_in", nonlinearity: str = "leaky_relu"
) -> None:
    """Fills `tensor` as `KaimingUniform` with this `mode`, `nonlinearity` and the slope `a`."""
    initializer.KaimingUniform(None, a, nonlinearity, mode)(tensor)


def kaiming_normal_(
    tensor: Tensor, a: float = 0, mode: str = "fan_in", nonlinearity: str = "leaky_relu"
) -> None:
    """Fills `tensor` as `KaimingNormal` with this `mode`, `nonlinearity` and the slope `a`."""
    initializer.KaimingNormal(None, a, nonlinearity, mode)(tensor)


def xavier_uniform_(
    tensor: Tensor, gain: float = 1.0, fan_in: float | None = None, fan_out: float | None = None
) -> None:
    """Fills `tensor` as `XavierUniform` with this `gain`, `fan_in` and `fan_out`."""
    initializer.XavierUniform(fan_in, fan_out, gain)(tensor)


def xavier_normal_(
    tensor: Tensor, gain: float = 1.0, fan_in: float | None = None, fan_out: float | None = None
) -> None:
    """Fills `tensor` as `XavierNormal` with this `gain`, `fan_in` and `fan_out`."""
    initializer.XavierNormal(fan_in, fan_out, gain)(tensor)


def uniform_(tensor: Tensor, a: float = 0.0, b: float = 1.0) -> None:
    """Fills `tensor` with uniform draws from `a` to `b`."""
    initializer.Uniform(a, b)(tensor)


def normal_(tensor: Tensor, mean: float = 0.0, std: float = 1.0) -> None:
    """Fills `tensor` with normal draws of this `mean` and the standard deviation `std`."""
    initializer.Normal(mean, std)(tensor)


def trunc_normal_(
    tensor: Tensor, mean: float = 0.0, std: float = 1.0, a: float = -2.0, b: float = 2.0
) -> None:
    """Fills `tensor` with normal draws of this `mean` and `std`, cut off at `a` and `b`."""
    initializer.TruncatedNormal(mean, std, a, b)(tensor)


def constant_(tensor: Tensor, val: float) -> None:
    """Fills `tensor` with `val`."""
    initializer.Constant(val)(tensor)


def ones_(tensor: Tensor) -> None:
    """Fills `tensor` with ones."""
    constant_(tensor, 1)


def zeros_(tensor: Tensor) -> None:
    """Fills `tensor` with zeros."""
    constant_(tensor, 0)


def dirac_(tensor: Tensor, groups: int = 1) -> None:
    """Fills `tensor` with filters that pass the channels on, in each of `groups` groups."""
    initializer.Dirac(groups)(tensor)


def eye_(tensor: Tensor) -> None:
    """Fills the matrix `tensor` with ones on its diagonal and zeros elsewhere."""
    if tensor.ndim != 2:
        raise AssertionError(f"eye_: expected a matrix, got shape {list(tensor.dims)}")
    initializer.Assign(np.eye(tensor.dims[0], tensor.dims[1]))(tensor)


def orthogonal_(tensor: Tensor, gain: float = 1) -> None:
    """Fills `tensor` with random orthonormal rows or columns, times `gain`."""
    initializer.Orthogonal(gain)(tensor)
