"""The operators that normalise, or that scale by channel."""

from collections.abc import Sequence
from typing import Any

from _oars import ops
from _oars.engine.core.tensor import Tensor
from _oars.export.operators.networks import format_for
from _oars.export.operators.table import ignore, operator, row
from _oars.ops import nn as F
from _oars.ops.nn.channels import channel_axis
from _oars.ops.nn.spatial import along

row("instance_norm", F.instance_norm, "x weight=Scale bias ; eps=epsilon > Y")
ignore("batch_norm sync_batch_norm", "momentum MomentumTensor")
ignore("/data_norm", "epsilon summary_decay_rate sync_stats data_layout")


@operator(
    "batch_norm sync_batch_norm",
    """x mean variance scale bias ; epsilon data_format=data_layout use_global_stats
    trainable_statistics fuse_with_relu > Y""",
)
def batch_norm(
    x: Tensor,
    mean: Tensor,
    variance: Tensor,
    epsilon: float = 1e-5,
    scale: Tensor | None = None,
    bias: Tensor | None = None,
    data_format: str = "NCHW",
    use_global_stats: bool = False,
    trainable_statistics: bool = False,
    fuse_with_relu: bool = False,
) -> Tensor:
    """A layer made with `use_global_stats=False` takes the batch's moments even in eval mode."""
    layout = format_for(x, data_format)
    measures = trainable_statistics and not use_global_stats
    moments = (mean.clone(), variance.clone()) if measures else (mean, variance)
    y = F.batch_norm(x, *moments, scale, bias, measures, epsilon=epsilon, data_format=layout)
    return F.relu(y) if fuse_with_relu else y


@operator("layer_norm", "x scale bias ; epsilon begin_norm_axis > Y")
def layer_norm(
    x: Tensor, epsilon: float = 1e-5, begin_norm_axis: int = 1, scale: Any = None, bias: Any = None
) -> Tensor:
    return F.layer_norm(x, x.dims[begin_norm_axis:], scale, bias, epsilon)


@operator("rms_norm/", "x scale ; normalized_shape epsilon")
def rms_norm(
    x: Tensor, normalized_shape: Sequence[int], scale: Any = None, epsilon: float = 1e-5
) -> Tensor:
    return F.rms_norm(x, normalized_shape or x.dims[-1:], scale, epsilon)[0]


@operator("group_norm", "x scale bias ; epsilon groups data_format=data_layout > Y")
def group_norm(
    x: Tensor,
    groups: int,
    epsilon: float = 1e-5,
    data_format: str = "NCHW",
    scale: Any = None,
    bias: Any = None,
) -> Tensor:
    return F.group_norm(x, groups, epsilon, scale, bias, format_for(x, data_format))


@operator("affine_channel", "x scale bias ; data_layout")
def affine_channel(x: Tensor, scale: Tensor, bias: Tensor, data_layout: str = "NCHW") -> Tensor:
    axis = channel_axis(x, format_for(x, data_layout))
    return x * along(scale, axis, x.ndim) + along(bias, axis, x.ndim)


@operator("lrn", "x ; n k alpha beta data_format")
def lrn(
    x: Tensor,
    n: int = 5,
    k: float = 2,
    alpha: float = 1e-4,
    beta: float = 0.75,
    data_format: str = "NCHW",
) -> Tensor:
    """Its `alpha` scales the sum of the squares, and not their mean."""
    return F.local_response_norm(x, n, alpha * n, beta, k, format_for(x, data_format))


@operator("norm", "x ; axis epsilon")
def l2_normalize(x: Tensor, axis: int, epsilon: float = 1e-10) -> Tensor:
    return x / (x.square().sum(axis, keepdim=True) + epsilon).sqrt()


@operator("spectral_norm", "weight u v ; dim power_iters eps")
def spectral_norm(
    weight: Tensor, u: Tensor, v: Tensor, dim: int = 0, power_iters: int = 1, eps: float = 1e-12
) -> Tensor:
    matrix = weight.moveaxis(dim, 0).reshape([weight.dims[dim], -1])
    u, v, fixed = u.detach().flatten(), v.detach().flatten(), matrix.detach()
    for _ in range(power_iters):
        v = u @ fixed
        v = v / (v.norm() + eps)
        u = fixed @ v
        u = u / (u.norm() + eps)
    return weight / (u @ matrix @ v)


@operator(
    "/data_norm",
    """x count=BatchSize total=BatchSum squares=BatchSquareSum scale_w bias ; slot_dim
    enable_scale_and_shift > Y""",
)
def data_norm(
    x: Tensor,
    count: Tensor,
    total: Tensor,
    squares: Tensor,
    scale_w: Any = None,
    bias: Any = None,
    slot_dim: int = -1,
    enable_scale_and_shift: bool = False,
) -> Tensor:
    """Features come in slots of `slot_dim`, and a slot whose first feature is 0 stays 0."""
    y = (x - total / count) * (count / squares).sqrt()
    y = y * scale_w + bias if enable_scale_and_shift else y
    if slot_dim <= 0:
        return y
    is_shown = (abs(x[:, ::slot_dim]) >= 1e-7).repeat_interleave(slot_dim, 1)
    return ops.where(is_shown, y, 0)
