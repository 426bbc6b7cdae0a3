"""Activations, with the defaults and the further attributes that older operators have."""

from typing import Any

from _oars import ops
from _oars.engine.core.tensor import Tensor
from _oars.export.operators.networks import format_for
from _oars.export.operators.table import ignore, operator, row
from _oars.ops import nn as F

for name in ("relu", "silu", "softsign"):
    row(name, getattr(F, name))
row("logsigmoid", F.log_sigmoid)
row("tanh_shrink", F.tanhshrink)
row("gelu", F.gelu, "x ; approximate")
row("elu", F.elu, "x ; alpha")
row("celu", F.celu, "x ; alpha")
row("selu", F.selu, "x ; scale alpha")
row("hardshrink/hard_shrink", F.hardshrink, "x ; threshold")
row("softshrink", F.softshrink, "x ; threshold=lambda")
row("softplus", F.softplus, "x ; beta threshold")
row("thresholded_relu", F.thresholded_relu, "x ; threshold value")
row("softmax", F.softmax, "x ; axis")
row("log_softmax", F.log_softmax, "x ; axis")
row("gumbel_softmax", F.gumbel_softmax, "x ; temperature hard axis")
row("maxout", F.maxout, "x ; groups axis")
row("swiglu/", F.swiglu, "x y")
ignore("softmax", "data_format")
ignore("dropout /dropout_nd", "fix_seed axis")


@operator("leaky_relu", "x ; negative_slope=alpha")
def leaky_relu(x: Tensor, negative_slope: float = 0.02) -> Tensor:
    return F.leaky_relu(x, negative_slope)


@operator("hardsigmoid/hard_sigmoid", "x ; slope offset")
def hardsigmoid(x: Tensor, slope: float = 0.2, offset: float = 0.5) -> Tensor:
    return F.hardsigmoid(x, slope, offset)


@operator("hardtanh/brelu", "x ; min=t_min max=t_max")
def hardtanh(x: Tensor, min: float = 0, max: float = 24) -> Tensor:
    return F.hardtanh(x, min, max)


@operator("relu6", "x ; threshold")
def relu6(x: Tensor, threshold: float = 6) -> Tensor:
    return F.relu6(x) if threshold == 6 else F.hardtanh(x, 0, threshold)


@operator("mish", "x ; threshold=lambda")
def mish(x: Tensor, threshold: float = 20) -> Tensor:
    return F.mish(x) if threshold >= 20 else x * F.softplus(x, 1, threshold).tanh()


@operator("soft_relu", "x ; threshold")
def soft_relu(x: Tensor, threshold: float = 40) -> Tensor:
    return F.softplus(x.clip(-threshold, threshold))


@operator("swish", "x ; beta")
def swish(x: Tensor, beta: float = 1) -> Tensor:
    return F.silu(x) if beta == 1 else x * F.sigmoid(x * beta)


@operator("hardswish/hard_swish", "x ; threshold scale offset")
def hardswish(x: Tensor, threshold: float = 6, scale: float = 6, offset: float = 3) -> Tensor:
    if (threshold, scale, offset) == (6, 6, 3):
        return F.hardswish(x)
    return x * (x + offset).clip(0, threshold) / scale


@operator("prelu", "x alpha ; mode data_format")
def prelu(x: Tensor, alpha: Tensor, mode: str = "all", data_format: str = "NCHW") -> Tensor:
    if mode == "element":
        return ops.where(x > 0, x, x * alpha.reshape(x.dims[1:]))
    return F.prelu(x, alpha.flatten(), format_for(x, data_format))


@operator("rrelu", "x ; lower upper")
def rrelu(x: Tensor, lower: float = 1 / 8, upper: float = 1 / 3) -> Tensor:
    return F.rrelu(x, lower, upper, training=False)


@operator("dropout /dropout_nd", "x seed $p=dropout_prob ; mode=dropout_implementation")
def dropout(x: Tensor, p: Any = 0.5, mode: str = "downgrade_in_infer", seed: Any = None) -> Tensor:
    return x if mode == "upscale_in_train" else x * (1 - p)
