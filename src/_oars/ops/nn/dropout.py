"""Dropout: of elements, of whole channels, and the kind that keeps mean and variance."""

from __future__ import annotations

from collections.abc import Sequence

from _oars.engine import prims
from _oars.engine.core import dtypes
from _oars.engine.core.shapes import Shape
from _oars.engine.core.tensor import Tensor
from _oars.engine.runtime.ops import op
from _oars.ops.arguments import as_axes, as_scalar, as_working, require
from _oars.ops.linalg.arguments import check_choice
from _oars.ops.nn.activation import SELU_ALPHA, SELU_SCALE, working_floats
from _oars.ops.nn.channels import channel_axis
from _oars.ops.random.sampling import as_probability
from _oars.ops.random.tensors import fresh_keys, unit_uniform
from _oars.utils.docstrings import arguments_of

__all__ = [
    "alpha_dropout", "dropout", "dropout1d", "dropout2d", "dropout3d", "feature_alpha_dropout",
]  # fmt: skip


def as_chance(p: float | Tensor, x: Tensor) -> Tensor:
    """As a tensor, so that one plan serves every `p`."""
    chance = as_scalar(p, dtypes.float64 if x.dtype.wide is x.dtype else dtypes.float32, "p")
    if isinstance(p, Tensor):
        return as_probability(prims.detach(chance), "p")
    if not 0 <= p <= 1:
        raise ValueError(f"p must be in [0, 1], got {p}")
    return chance


def _keys_along(x: Tensor, axes: Shape) -> Tensor:
    """Keys for draws that vary along `axes`, and are shared along the others."""
    return fresh_keys(tuple(size if axis in axes else 1 for axis, size in enumerate(x.dims)))


def dropped(x: Tensor, keys: Tensor, p: Tensor, upscale: bool) -> Tensor:
    working = as_working(x)
    if upscale:
        working = working * prims.cast(1 / prims.select(p == 1, 1, 1 - p), working.dtype)
    return prims.cast(prims.select(unit_uniform(keys, p.dtype) < p, 0, working), x.dtype)


@op(public=False)
def dropout(
    x: Tensor,
    p: float | Tensor = 0.5,
    axis: int | Sequence[int] | None = None,
    training: bool = True,
    inplace: bool = False,
    mode: str = "upscale_in_train",
    name: str | None = None,
) -> Tensor:
    """`x`, with random elements set to 0.

    Args:
        p: The probability of each drop, from 0 to 1.
        axis: The axis or axes along which the choice varies; by default all. It is shared along the
            others.
        training: If False, nothing is dropped.
        inplace: Whether to write the result into the input.
        mode: How the mean is kept. "upscale_in_train" divides by `1 - p` in training, and
            "downscale_in_infer" multiplies by it outside of training.

    >>> sorted(set(oars.nn.functional.dropout(oars.ones([100])).tolist()))
    [0.0, 2.0]
    """
    check_choice(mode, ("upscale_in_train", "downscale_in_infer"), "mode")
    chance, upscale = as_chance(p, x), mode == "upscale_in_train"
    drops = isinstance(p, Tensor) or p > 0
    if drops and training:
        keys = _keys_along(require(x, dtypes.INEXACT), as_axes(axis, x.ndim))
        return dropped(x, keys, chance, upscale)
    if drops and not upscale:
        working = as_working(x)
        return prims.cast(working * prims.cast(1 - chance, working.dtype), x.dtype)
    return prims.copy(x) if drops else x


def _dropped_channels(x: Tensor, rank: int, p: float, training: bool, data_format: str) -> Tensor:
    if x.ndim != rank:
        raise ValueError(f"x must have {rank} dimensions, got shape {list(x.dims)}")
    return dropout(x, p, (0, channel_axis(x, data_format)), training)


@arguments_of(dropout)
@op(public=False)
def dropout1d(
    input: Tensor, p: float = 0.5, training: bool = True, inplace: bool = False
) -> Tensor:
    """Sets random channels of sequences to 0, and divides the others by `1 - p`.

    Args:
        input: `[N, C, L]` or `[C, L]`.

    >>> oars.nn.functional.dropout1d(oars.ones([1, 2])).sum().item() in (0, 4)
    True
    """
    if input.ndim == 2:
        return dropout(input, p, 0, training)
    return _dropped_channels(input, 3, p, training, "NCL")


@arguments_of(dropout)
@op(public=False)
def dropout2d(
    x: Tensor,
    p: float = 0.5,
    training: bool = True,
    data_format: str = "NCHW",
    name: str | None = None,
) -> Tensor:
    """Sets random channels of the images `x` to 0, and divides the others by `1 - p`.

    Args:
        data_format: "NCHW" or "NHWC".

    >>> oars.nn.functional.dropout2d(oars.ones([1, 1, 2, 2])).sum().item() in (0, 8)
    True
    """
    return _dropped_channels(x, 4, p, training, data_format)


@arguments_of(dropout)
@op(public=False)
def dropout3d(
    x: Tensor,
    p: float = 0.5,
    training: bool = True,
    data_format: str = "NCDHW",
    name: str | None = None,
) -> Tensor:
    """Sets random channels of the volumes `x` to 0, and divides the others by `1 - p`.

    Args:
        data_format: "NCDHW" or "NDHWC".

    >>> oars.nn.functional.dropout3d(oars.ones([1, 1, 2, 2, 2])).sum().item() in (0, 16)
    True
    """
    return _dropped_channels(x, 5, p, training, data_format)


def _saturated(x: Tensor, keys: Tensor, p: Tensor) -> Tensor:
    """Set elements to selu's lower limit, and then restore mean 0 and variance 1."""
    limit = -SELU_ALPHA * SELU_SCALE
    scale = prims.select(p == 1, 0, prims.rsqrt((1 - p) * (1 + p * limit**2)))
    dropped = prims.select(unit_uniform(keys, p.dtype) < p, limit, working_floats(x))
    return prims.cast((dropped - p * limit) * scale, x.dtype)


@arguments_of(dropout)
@op(public=False)
def alpha_dropout(
    x: Tensor, p: float = 0.5, training: bool = True, name: str | None = None
) -> Tensor:
    """Dropout to follow `selu`: if `x` has mean 0 and variance 1, so has the result.

    Random elements are set to the lower limit of `selu`, and then all are scaled and shifted.

    >>> round(oars.nn.functional.alpha_dropout(oars.randn([9000])).std().item(), 1)
    1.0
    """
    chance = as_chance(p, x)
    return _saturated(x, fresh_keys(x.dims), chance) if training else prims.copy(x)


@arguments_of(dropout)
@op(public=False)
def feature_alpha_dropout(
    x: Tensor, p: float = 0.5, training: bool = True, name: str | None = None
) -> Tensor:
    """`alpha_dropout` of whole channels, which lie along axis 1 of `x`.

    >>> len(set(oars.nn.functional.feature_alpha_dropout(oars.ones([1, 1, 9])).flatten().tolist()))
    1
    """
    chance, axes = as_chance(p, x), (0, channel_axis(x, "NCL"))
    return _saturated(x, _keys_along(x, axes), chance) if training else prims.copy(x)
