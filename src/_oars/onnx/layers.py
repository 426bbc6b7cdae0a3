"""Activations and norms that ONNX has whole."""

import math
from collections.abc import Callable
from types import SimpleNamespace as Arguments
from typing import Any

from _oars.engine.core.dim import is_known
from _oars.engine.core.primitive import Spec
from _oars.onnx.elementwise import clip
from _oars.onnx.emitter import Emitter, working_dtype
from _oars.onnx.reductions import reduced
from _oars.onnx.shaping import along, expand, flatten, move_axis, reshape
from _oars.onnx.tables import alike, plain, require, writes
from _oars.onnx.terms import Term
from _oars.ops import nn as F
from _oars.ops.nn.attention import attention_weights
from _oars.ops.nn.channels import channel_axis


def _activation(op: Any, write: Callable[[Term, Arguments], Term]) -> None:
    @writes(op)
    def whole(e: Emitter, like: Spec, a: Arguments) -> Term:
        require(alike(a.x, like), plain([each for each in vars(a).values() if each is not a.x]))
        return write(a.x.cast(working_dtype(like.dtype)), a).cast(like.dtype)


def _gelu(x: Term, a: Arguments) -> Term:
    """In the form that runtimes recognise."""
    require(a.approximate not in (True, "tanh"))
    return x * ((x / math.sqrt(2)).apply("Erf") + 1) * 0.5


def _softplus(x: Term, a: Arguments) -> Term:
    require(a.beta == 1, a.threshold >= 20)  # from there on, it rounds to x anyway
    return x.apply("Softplus")


def _softmax(name: str, x: Term, axis: int) -> Term:
    """Before opset 13 it took all the axes from `axis` on, so it is given the last one."""
    require(x.ndim)
    axis, last = axis % x.ndim, x.ndim - 1
    if x.e.opset >= 13 and axis != last:
        return x.apply(name, axis=axis, since=13)
    return move_axis(move_axis(x, axis, last).apply(name, axis=last), last, axis)


_activation(F.relu6, lambda x, a: clip(x, x.like(0), x.like(6)))
_activation(F.hardtanh, lambda x, a: clip(x, x.like(a.min), x.like(a.max)))
_activation(F.leaky_relu, lambda x, a: x.apply("LeakyRelu", alpha=float(a.negative_slope)))
_activation(F.elu, lambda x, a: x.apply("Elu", alpha=float(a.alpha)))
_activation(F.selu, lambda x, a: x.apply("Selu", alpha=float(a.alpha), gamma=float(a.scale)))
_activation(F.hardswish, lambda x, a: x * x.apply("HardSigmoid", alpha=1 / 6, beta=0.5))
_activation(
    F.hardsigmoid, lambda x, a: x.apply("HardSigmoid", alpha=float(a.slope), beta=float(a.offset))
)
_activation(F.gelu, _gelu)
_activation(F.softplus, _softplus)
_activation(F.softmax, lambda x, a: _softmax("Softmax", x, a.axis))
_activation(F.log_softmax, lambda x, a: _softmax("LogSoftmax", x, a.axis))


@writes(F.prelu)
def _prelu(e: Emitter, like: Spec, a: Arguments) -> Term:
    require(alike(a.x, a.weight), is_known(count := math.prod(a.weight.dims)))
    if count == 1:
        return e.op("PRelu", a.x, reshape(a.weight, ()))
    return e.op("PRelu", a.x, along(flatten(a.weight), channel_axis(a.x, a.data_format), a.x.ndim))


@writes(attention_weights)
def _attention_weights(e: Emitter, like: Spec, a: Arguments) -> Term:
    """A row that is masked out whole gets zeros."""
    require(alike(a.scores))
    is_masked = reduced("Max", a.scores, a.scores.ndim - 1).equals(-math.inf)
    return is_masked.choose(0, _softmax("Softmax", a.scores, -1))


def _affine(a: Arguments, dims: tuple[int, ...]) -> list[Term]:
    """The weight and the bias, which ONNX needs even where Paddle has none."""
    require(alike(a.x, a.weight, a.bias))
    pairs = (a.weight, 1), (a.bias, 0)
    return [reshape(given, dims) if given else expand(a.x.like(n), dims) for given, n in pairs]


@writes(F.batch_norm)
def _batch_norm(e: Emitter, like: Spec, a: Arguments) -> Term:
    require(a.use_global_stats or (a.use_global_stats is None and not a.training))
    require(alike(a.x, a.running_mean, a.running_var), plain(a.epsilon))
    require(channel_axis(a.x, a.data_format) == 1)
    inputs = *_affine(a, a.x.dims[1:2]), flatten(a.running_mean), flatten(a.running_var)
    return e.op("BatchNormalization", a.x, *inputs, dims=a.x.dims, epsilon=float(a.epsilon))


@writes(F.layer_norm)
def _layer_norm(e: Emitter, like: Spec, a: Arguments) -> Term:
    shape = a.normalized_shape
    require(e.opset >= 17, not isinstance(shape, Term), plain(a.epsilon), like.dtype.itemsize <= 4)
    first = a.x.ndim - (len(shape) if isinstance(shape, list | tuple) else 1)
    inputs = a.x, *_affine(a, a.x.dims[first:])
    return e.op("LayerNormalization", *inputs, axis=first, epsilon=float(a.epsilon))


@writes(F.instance_norm)
def _instance_norm(e: Emitter, like: Spec, a: Arguments) -> Term:
    require(a.use_input_stats, a.x.ndim > 2, channel_axis(a.x, a.data_format) == 1, plain(a.eps))
    inputs = a.x, *_affine(a, a.x.dims[1:2])
    return e.op("InstanceNormalization", *inputs, dims=a.x.dims, epsilon=float(a.eps))
