"""Normalisation as Paddle's operators."""

import math
from types import SimpleNamespace as Arguments
from typing import Any

import numpy as np

from _oars.engine.core import dtypes
from _oars.engine.core.dim import Dim, is_known, unknown
from _oars.engine.core.primitive import Spec
from _oars.export.emitter import Emitter, Term
from _oars.export.writers.table import alike, floats, plain, require, writes
from _oars.formats.pir import Tagged
from _oars.ops import nn as F
from _oars.ops.arguments import as_axes
from _oars.ops.linalg.norms import vector_norm
from _oars.ops.nn.channels import channel_axis


def _flat(e: Emitter, x: Term | None) -> Term | None:
    return x if x is None or len(x.dims) == 1 else e.reshape(x, (math.prod(x.dims),))


def _affine(e: Emitter, a: Arguments) -> list[Term | None]:
    """The scale and the shift. Converters need them, so one that is absent is written out."""
    channels = a.x.dims[channel_axis(a.x, a.data_format)]
    return [
        e.constant(np.full(channels, neutral, a.x.dtype.numpy))
        if given is None and is_known(channels)
        else _flat(e, given)
        for given, neutral in ((a.weight, 1), (a.bias, 0))
    ]


@writes(F.batch_norm)
def _batch_norm(e: Emitter, like: Spec, a: Arguments) -> Term:
    terms = [_flat(e, a.running_mean), _flat(e, a.running_var), *_affine(e, a)]
    require(a.use_global_stats or (a.use_global_stats is None and not a.training))
    require(alike(a.x, *terms), len(like.dims) <= 5, *terms)
    attributes = {
        "is_test": True,
        "momentum": 0.9,
        "epsilon": float(a.epsilon),
        "data_format": "NCHW" if channel_axis(a.x, a.data_format) == 1 else "NHWC",
        "use_global_stats": True,
        "trainable_statistics": False,
    }
    specs = [like, *[terms[0]] * 4, Spec((unknown(),), dtypes.uint8)]
    return e.several("batch_norm_", [a.x, *terms], specs, **attributes)[0]


@writes(F.layer_norm)
def _layer_norm(e: Emitter, like: Spec, a: Arguments) -> Term:
    require(alike(a.x, a.weight, a.bias), not isinstance(a.normalized_shape, Term))
    first = len(like.dims) - (
        1 if isinstance(a.normalized_shape, int | Dim) else len(a.normalized_shape)
    )
    require(first > 0)
    inputs, rows = [a.x, _flat(e, a.weight), _flat(e, a.bias)], Spec(like.dims[:first], like.dtype)
    attributes = {"epsilon": float(a.epsilon), "begin_norm_axis": first}
    return e.several("layer_norm", inputs, [like, rows, rows], **attributes)[0]


@writes(F.group_norm)
def _group_norm(e: Emitter, like: Spec, a: Arguments) -> Term:
    require(isinstance(a.epsilon, float), plain(a.num_groups), 2 < a.x.ndim <= 5)
    require(alike(a.x, a.weight, a.bias))
    attributes = {
        "epsilon": Tagged("f64", a.epsilon),
        "groups": int(a.num_groups),
        "data_format": "NCHW" if channel_axis(a.x, a.data_format) == 1 else "NHWC",
    }
    groups = Spec((like.dims[0], a.num_groups), like.dtype)
    return e.several("group_norm", [a.x, *_affine(e, a)], [like, groups, groups], **attributes)[0]


@writes(F.instance_norm)
def _instance_norm(e: Emitter, like: Spec, a: Arguments) -> Term:
    require(a.use_input_stats, alike(a.x, a.weight, a.bias), 2 < a.x.ndim <= 5)
    require(channel_axis(a.x, a.data_format) == 1)
    planes, epsilon = Spec((math.prod(like.dims[:2]),), like.dtype), floats(a.x, epsilon=a.eps)
    return e.several("instance_norm", [a.x, *_affine(e, a)], [like, planes, planes], **epsilon)[0]


def _p_norm(e: Emitter, x: Term, p: Any, axis: Any, keepdim: bool) -> Term:
    """Paddle's operator takes one axis. paddle2onnx overlooks its switch for all of them."""
    require(alike(x), x.dims, plain(p, axis), not isinstance(p, str))
    axes = as_axes(axis, x.ndim)
    require(len(axes) in (1, x.ndim))
    dims = [1 if n in axes else size for n, size in enumerate(x.dims) if keepdim or n not in axes]
    like, options = Spec(tuple(dims), x.dtype), floats(x, porder=p)
    options |= {"epsilon": 1e-12, "asvector": False}
    if len(axes) < x.ndim:
        return e.op("p_norm", [x], like, **options, axis=axes[0], keepdim=bool(keepdim))
    flat, one = e.reshape(x, (math.prod(x.dims),)), Spec((1,), x.dtype)
    return e.reshape(e.op("p_norm", [flat], one, **options, axis=0, keepdim=True), like.dims)


@writes(vector_norm)
def _vector_norm(e: Emitter, like: Spec, a: Arguments) -> Term:
    require(like.dtype is a.x.dtype)
    return _p_norm(e, a.x, a.p, a.axis, a.keepdim)


@writes(F.normalize)
def _normalize(e: Emitter, like: Spec, a: Arguments) -> Term:
    require(plain(a.epsilon))
    norm = _p_norm(e, a.x, a.p, a.axis, True)
    least = e.constant(np.array(a.epsilon, like.dtype.numpy))
    return e.op("divide", [a.x, e.op("maximum", [norm, least], norm)], like)
