"""Layer functions that normalise."""

from __future__ import annotations

import math
from typing import Any

from _oars.engine.core import dtypes
from _oars.engine.core.tensor import Tensor
from _oars.layers.initializers import Constant
from _oars.layers.norm import SpectralNorm
from _oars.layers.parameter import ParamAttr
from _oars.layers.static_nn.parts import Maker, layer_function
from _oars.ops import nn as F
from _oars.ops.nn.channels import channel_axis


def _maker(kind: str, name: str | None, x: Tensor) -> Maker:
    """Half types are too coarse for small steps to add up."""
    return Maker(kind, name, dtypes.float32 if x.dtype.is_half else x.dtype)


def _affine(make: Maker, size: int, param_attr: Any, bias_attr: Any) -> tuple[Any, Any]:
    return make.weight((size,), param_attr, Constant(1.0)), make.bias((size,), bias_attr)


@layer_function
def batch_norm(
    input: Tensor,
    act: str | None = None,
    is_test: bool = False,
    momentum: Any = 0.9,
    epsilon: float = 1e-05,
    param_attr: Any = None,
    bias_attr: Any = None,
    data_layout: str = "NCHW",
    in_place: bool = False,
    name: str | None = None,
    moving_mean_name: str | None = None,
    moving_variance_name: str | None = None,
    do_model_average_for_mean_and_var: bool = True,
    use_global_stats: bool = False,
) -> Tensor:
    """Standardise each channel of `input` over the batch; then scale and shift it.

    Args:
        is_test, use_global_stats: With either, the running mean and variance serve, and stay as
            they are. So it is in a Program's clone for testing.
        momentum: The share of the running statistics that each batch keeps.
        in_place: Changes nothing, since a Program reuses memory by itself.
        moving_mean_name, moving_variance_name: Names for the running statistics.
        do_model_average_for_mean_and_var: Whether `ExponentialMovingAverage` averages them.

    >>> oars.static.nn.batch_norm(oars.to_tensor([[2.0], [6.0]]), epsilon=0.0).tolist()
    [[-1.0], [1.0]]
    """
    make, size = _maker("batch_norm", name, input), input.dims[channel_axis(input, data_layout)]
    affine, averaged = _affine(make, size, param_attr, bias_attr), do_model_average_for_mean_and_var
    running = [
        make.weight((size,), ParamAttr(label, start, trainable=False, do_model_average=averaged))
        for label, start in ((moving_mean_name, Constant(0)), (moving_variance_name, Constant(1)))
    ]
    training = not (is_test or use_global_stats)
    result = F.batch_norm(input, *running, *affine, training, momentum, epsilon, data_layout)  # type: ignore[call-arg]
    return make.activated(result, act)


@layer_function
def group_norm(
    input: Tensor,
    groups: int,
    epsilon: float = 1e-05,
    param_attr: Any = None,
    bias_attr: Any = None,
    act: str | None = None,
    data_layout: str = "NCHW",
    name: str | None = None,
) -> Tensor:
    """Standardise each of so many `groups` of channels, in each sample of `input`.

    As in Paddle, there is a scale only if `param_attr` is given, and a shift only with `bias_attr`.

    >>> oars.static.nn.group_norm(oars.to_tensor([[2.0, 6.0]]), 1, 0.0).tolist()
    [[-1.0, 1.0]]
    """
    make, size = _maker("group_norm", name, input), input.dims[channel_axis(input, data_layout)]
    weight, bias = _affine(make, size, param_attr or False, bias_attr or False)
    result = F.group_norm(
        input, groups, epsilon=epsilon, weight=weight, bias=bias, data_format=data_layout
    )
    return make.activated(result, act)


@layer_function
def instance_norm(
    input: Tensor,
    epsilon: float = 1e-05,
    param_attr: Any = None,
    bias_attr: Any = None,
    name: str | None = None,
) -> Tensor:
    """Standardise each channel of each sample of `input`, whose channels are its second axis.

    As in Paddle, it is scaled and shifted only if both `param_attr` and `bias_attr` are given.

    >>> oars.static.nn.instance_norm(oars.to_tensor([[[2.0, 6.0]]]), 0.0).tolist()
    [[[-1.0, 1.0]]]
    """
    attrs = (param_attr, bias_attr) if param_attr and bias_attr else (False, False)
    weight, bias = _affine(_maker("instance_norm", name, input), input.dims[1], *attrs)
    return F.instance_norm(input, weight=weight, bias=bias, eps=epsilon)


@layer_function
def layer_norm(
    input: Tensor,
    scale: bool = True,
    shift: bool = True,
    begin_norm_axis: int = 1,
    epsilon: float = 1e-05,
    param_attr: Any = None,
    bias_attr: Any = None,
    act: str | None = None,
    name: str | None = None,
) -> Tensor:
    """Standardise `input` over `begin_norm_axis` and the axes after it.

    With `scale` it is then multiplied by a new weight, and with `shift` a new bias is added.

    >>> oars.static.nn.layer_norm(oars.to_tensor([[2.0, 6.0]]), epsilon=0.0).tolist()
    [[-1.0, 1.0]]
    """
    make = Maker("layer_norm", name, input.dtype)
    dims = make.known(input.dims[begin_norm_axis:])
    attrs = param_attr if scale else False, bias_attr if shift else False
    weight, bias = _affine(make, math.prod(dims), *attrs)
    return make.activated(F.layer_norm(input, dims, weight, bias, epsilon), act)


def spectral_norm(
    weight: Tensor, dim: int = 0, power_iters: int = 1, eps: float = 1e-12, name: str | None = None
) -> Tensor:
    """`weight` over its largest singular value, as a matrix whose rows run along `dim`.

    That is estimated by `power_iters` steps from new random vectors, whose norms are taken as at
    least `eps`.

    >>> oars.static.nn.spectral_norm(oars.to_tensor([[-4.0]])).round().item()
    -1.0
    """
    return SpectralNorm(weight.dims, dim, power_iters, eps, weight.dtype)(weight)
