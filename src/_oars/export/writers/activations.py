"""Activations as Paddle's operators."""

import math
from types import SimpleNamespace as Arguments
from typing import Any

import numpy as np

from _oars.engine.core import dtypes
from _oars.engine.core.dim import is_known
from _oars.engine.core.primitive import Spec
from _oars.export import primitives
from _oars.export.emitter import Emitter, Term
from _oars.export.writers.table import alike, direct, floats, require, settings, writes
from _oars.formats.pir import Tagged
from _oars.ops import nn as F
from _oars.ops.arguments import as_axis
from _oars.ops.nn.attention import attention_weights
from _oars.ops.nn.channels import channel_axis


def _doubles(a: Arguments, *names: str) -> dict[str, Any]:
    return settings(a, **dict.fromkeys(names, lambda value: Tagged("f64", float(value))))


for each in ("relu6", "hardswish", "silu", "swish", "softsign"):
    direct(getattr(F, each), each)
for each in ("softmax", "log_softmax"):
    direct(getattr(F, each), each, lambda a: settings(a, axis=int))
for each in ("elu", "celu"):
    direct(getattr(F, each), each, lambda a: floats(a.x, alpha=a.alpha))
for each in ("softshrink", "hardshrink"):
    direct(getattr(F, each), each, lambda a: floats(a.x, threshold=a.threshold))
direct(F.tanhshrink, "tanh_shrink")
direct(F.log_sigmoid, "logsigmoid")
direct(F.gelu, "gelu", lambda a: {"approximate": a.approximate in (True, "tanh")})
direct(F.mish, "mish", lambda a: {"lambda": 20.0})
direct(F.selu, "selu", lambda a: floats(a.x, scale=a.scale, alpha=a.alpha))
direct(F.softplus, "softplus", lambda a: _doubles(a, "beta", "threshold"))
direct(F.leaky_relu, "leaky_relu", lambda a: _doubles(a, "negative_slope"))
direct(F.hardsigmoid, "hardsigmoid", lambda a: floats(a.x, slope=a.slope, offset=a.offset))
direct(F.hardtanh, "hardtanh", lambda a: floats(a.x, t_min=a.min, t_max=a.max))
direct(
    F.thresholded_relu,
    "thresholded_relu",
    lambda a: floats(a.x, threshold=a.threshold, value=a.value),
)


@writes(F.maxout)
def _maxout(e: Emitter, like: Spec, a: Arguments) -> Term:
    options = settings(a, groups=int, axis=lambda axis: as_axis(axis, a.x.ndim))
    require(alike(a.x), a.x.ndim == 4, options["axis"] in (1, 3))
    return e.op("maxout", [a.x], like, **options)


@writes(F.prelu)
def _prelu(e: Emitter, like: Spec, a: Arguments) -> Term:
    require(alike(a.x, a.weight), a.x.dims, is_known(*a.weight.dims))
    count = math.prod(a.weight.dims)
    is_last = count != 1 and channel_axis(a.x, a.data_format) != 1
    options = {
        "data_format": "NHWC" if is_last else "NCHW",
        "mode": "all" if count == 1 else "channel",
    }
    return e.op("prelu", [a.x, e.reshape(a.weight, (count,))], like, **options)


@writes(attention_weights)
def _attention_weights(e: Emitter, like: Spec, a: Arguments) -> Term:
    """A row that is masked out whole gets zeros."""
    require(alike(a.scores))
    lowest, zero = (e.constant(np.array(n, like.dtype.numpy)) for n in (-math.inf, 0))
    masked = e.op("equal", [a.scores, lowest], Spec(like.dims, dtypes.bool))
    rows = Spec((*like.dims[:-1], 1), dtypes.bool)
    masked = e.op("all", [masked], rows, axis=Tagged("i64", [-1]), keepdim=True)
    weights = e.op("softmax", [a.scores], like, axis=-1)
    return primitives.WRITERS["where"](e, like, masked, zero, weights)
