"""The ops that are exported whole, since Paddle has an operator for each that it runs faster.

A writer gets an Emitter, the Spec of the result and the op's arguments, with Terms for tensors.
Where it raises Unexportable, the op is exported as the primitives that it is made of.
"""

import functools
import math
from collections.abc import Callable
from itertools import starmap
from types import SimpleNamespace as Arguments
from typing import Any

import numpy as np

from _oars import ops
from _oars.engine.core import dtypes
from _oars.engine.core.dim import ANY, Dim, is_known, surely, unknown
from _oars.engine.core.primitive import Spec
from _oars.engine.core.shapes import replaced
from _oars.engine.graph.unknown_sizes import element_of
from _oars.export import primitives
from _oars.export.emitter import Emitter, Term, Unexportable
from _oars.export.primitives import narrowed
from _oars.formats.pir import ANYWHERE, Tagged
from _oars.ops import nn as F
from _oars.ops.nn.adaptive_pooling import as_counts
from _oars.ops.nn.attention import attention_weights
from _oars.ops.nn.channels import channel_axis
from _oars.ops.nn.recurrence import is_standard, recurrence
from _oars.ops.nn.spatial import as_padding, has_channels_last, is_same, per_axis
from _oars.ops.vision.deform_conv import deform_conv2d
from _oars.ops.vision.roi_pooling import psroi_pool, roi_align, roi_pool

Writer = Callable[[Emitter, Any, Arguments], Any]
WRITERS: dict[Callable[..., Any], Writer] = {}


def writes(*ops: Any) -> Callable[[Writer], Writer]:
    def add(writer: Writer) -> Writer:
        WRITERS.update(dict.fromkeys(ops, writer))
        return writer

    return add


def require(*conditions: Any) -> None:
    if not all(conditions):
        raise Unexportable


def plain(*values: Any) -> bool:
    """Whether they are numbers that are known now, as an attribute must be."""
    lists = [each for each in values if isinstance(each, list | tuple)]
    return not any(isinstance(each, Term | Dim) for each in values) and all(starmap(plain, lists))


def alike(x: Term, *others: Term | None) -> bool:
    is_native = x.dtype in (dtypes.float32, dtypes.float64)
    return is_native and all(each is None or each.dtype is x.dtype for each in others)


def _activation(op: Any, name: str, **sources: Callable[[Arguments], Any]) -> None:
    @writes(op)
    def write(e: Emitter, like: Spec, a: Arguments) -> Term:
        attributes = {key: source(a) for key, source in sources.items()}
        require(alike(a.x, like), plain(*attributes.values()), a.x.dims)  # type: ignore[arg-type]
        return e.op(name, [a.x], like, **attributes)


for each in ("relu6", "hardswish", "silu", "swish"):
    _activation(getattr(F, each), each)
_activation(F.gelu, "gelu", approximate=lambda a: a.approximate in (True, "tanh"))
_activation(F.softmax, "softmax", axis=lambda a: a.axis)
_activation(F.log_softmax, "log_softmax", axis=lambda a: a.axis)
_activation(F.leaky_relu, "leaky_relu", negative_slope=lambda a: Tagged("f64", a.negative_slope))
_activation(
    F.hardsigmoid, "hardsigmoid", slope=lambda a: float(a.slope), offset=lambda a: float(a.offset)
)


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


def _flat(e: Emitter, x: Term | None) -> Term | None:
    return x if x is None or len(x.dims) == 1 else e.reshape(x, (math.prod(x.dims),))


def _moved(e: Emitter, x: Term, source: int, destination: int) -> Term:
    perm = [axis for axis in range(len(x.dims)) if axis != source]
    perm.insert(destination, source)
    like = Spec(tuple(x.dims[axis] for axis in perm), x.dtype)
    return x if source == destination else e.op("transpose", [x], like, perm=perm)


class _Image:
    """Paddle's operators take images and volumes, so a signal becomes an image of height 1."""

    def __init__(self, e: Emitter, like: Spec, a: Arguments) -> None:
        self.e, self.rank, self.format = e, len(like.dims) - 2, getattr(a, "data_format", None)
        self.channels = self.rank + 1 if has_channels_last(self.format, self.rank) else 1
        self.sizes = replaced(a.x.dims, self.channels)[1:]
        self.x = self.raised(_moved(e, a.x, self.channels, 1))
        counts = (1,) * (self.rank == 1) + replaced(like.dims, self.channels)[1:]
        self.like = Spec((like.dims[0], like.dims[self.channels], *counts), like.dtype)
        self.suffix, self.layout = ("3d", "NCDHW") if self.rank == 3 else ("2d", "NCHW")

    def raised(self, x: Term) -> Term:
        like = Spec(replaced(x.dims, 2, 1, x.dims[2]), x.dtype)
        return self.e.op("unsqueeze", [x, self.e.integers([2])], like) if self.rank == 1 else x

    def each_axis(self, value: Any, least: int = 1) -> list[int]:
        require(plain(value))
        return [least] * (self.rank == 1) + list(per_axis(value, self.rank, "a size", least))

    def padding(self, padding: Any) -> tuple[list[int], str]:
        require(plain(padding))
        ones = (1,) * self.rank
        pairs = as_padding(0 if is_same(padding) else padding, self.format, ones, ones, ones)
        pairs = ((0, 0),) * (self.rank == 1) + pairs
        is_even = all(before == after for before, after in pairs)
        flat = [size for pair in pairs for size in pair[: 2 - is_even]]
        return flat, "SAME" if is_same(padding) else "EXPLICIT"

    def restored(self, y: Term) -> Term:
        if self.rank == 1:
            like = Spec(replaced(y.dims, 2), y.dtype)
            y = self.e.op("squeeze", [y, self.e.integers([2])], like)
        return _moved(self.e, y, 1, self.channels)


def _output_sizes(image: _Image, given: Any) -> list[Any]:
    if plain(given):
        return image.each_axis(given) if given else []
    return [1] * (image.rank == 1) + _numbers(given, image.rank)


@writes(F.conv1d, F.conv2d, F.conv3d, F.conv1d_transpose, F.conv2d_transpose, F.conv3d_transpose)
def _convolution(e: Emitter, like: Spec, a: Arguments) -> Term:
    require(alike(a.x, a.weight, a.bias))
    image = _Image(e, like, a)
    paddings, algorithm = image.padding(a.padding)
    attributes = {
        "strides": image.each_axis(a.stride),
        "paddings": paddings,
        "padding_algorithm": algorithm,
        "dilations": image.each_axis(1 if algorithm == "SAME" else a.dilation),
        "groups": int(a.groups),
        "data_format": image.layout,
    }
    name, inputs = f"conv{image.suffix}", [image.x, image.raised(a.weight)]
    if hasattr(a, "output_size"):
        name, sizes = f"{name}_transpose", _output_sizes(image, a.output_size)
        extras = image.each_axis(a.output_padding, 0)
        attributes["output_padding"] = extras if any(extras) else []
        if image.rank == 3:
            require(plain(sizes))
            attributes["output_size"] = sizes
        else:
            inputs.append(e.integers(sizes))
    elif image.rank < 3 and a.groups > 1 and surely(a.weight.dims[1] == 1):
        name = "depthwise_conv2d"
    y = e.op(name, inputs, image.like, **attributes)
    if a.bias is not None:
        bias = e.reshape(a.bias, (1, math.prod(a.bias.dims), *[1] * (len(y.dims) - 2)))
        y = e.op("add", [y, bias], y)
    return image.restored(y)


@writes(deform_conv2d)
def _deformable_convolution(e: Emitter, like: Spec, a: Arguments) -> Term:
    require(alike(a.x, a.offset, a.weight, a.bias, a.mask))
    image = _Image(e, like, a)
    y = e.op(
        "deformable_conv",
        [a.x, a.offset, a.weight, a.mask],
        like,
        strides=image.each_axis(a.stride),
        paddings=image.each_axis(a.padding, 0),
        dilations=image.each_axis(a.dilation),
        deformable_groups=int(a.deformable_groups),
        groups=int(a.groups),
        im2col_step=1,
    )
    if a.bias is None:
        return y
    return e.op("add", [y, e.reshape(a.bias, (1, math.prod(a.bias.dims), 1, 1))], y)


def _roi_pooling(name: str, e: Emitter, like: Spec, a: Arguments) -> Term:
    require(alike(a.x), plain(a.output_size, a.spatial_scale))
    attributes: dict[str, Any] = dict(
        zip(("pooled_height", "pooled_width"), per_axis(a.output_size, 2, "output_size"))
    )
    attributes["spatial_scale"], results = float(a.spatial_scale), [like]
    if name == "roi_align":
        attributes |= {"sampling_ratio": int(a.sampling_ratio), "aligned": bool(a.aligned)}
    elif name == "roi_pool":
        results.append(Spec(like.dims, dtypes.int64))  # where each maximum was
    else:
        require(plain(like.dims[1]))
        attributes["output_channels"] = like.dims[1]
    inputs = [a.x, e.cast(a.boxes, like.dtype), e.cast(a.boxes_num, dtypes.int32)]
    return e.several(name, inputs, results, **attributes)[0]


for pooling in (roi_align, roi_pool, psroi_pool):
    writes(pooling)(functools.partial(_roi_pooling, pooling.__name__))


def _pool(kind: str, e: Emitter, like: Spec, a: Arguments) -> Term:
    require(not getattr(a, "return_mask", False), getattr(a, "divisor_override", None) is None)
    require(alike(a.x))
    image, adaptive = _Image(e, like, a), hasattr(a, "output_size")
    if adaptive:
        require(plain(a.output_size), kind == "avg")
        kernel = strides = image.each_axis(as_counts(a.output_size, image.sizes))
    else:
        kernel = image.each_axis(a.kernel_size)
        strides = kernel if a.stride is None else image.each_axis(a.stride)
    paddings, algorithm = image.padding(0 if adaptive else a.padding)
    attributes = {
        "strides": Tagged("i64", strides),
        "paddings": Tagged("i64", paddings),
        "ceil_mode": bool(getattr(a, "ceil_mode", False)),
        "exclusive": bool(getattr(a, "exclusive", True)),
        "data_format": image.layout,
        "pooling_type": kind,
        "global_pooling": False,
        "adaptive": adaptive,
        "padding_algorithm": algorithm,
    }
    inputs = [image.x] if image.rank == 3 else [image.x, e.integers(kernel)]
    attributes |= {"kernel_size": Tagged("i64", kernel)} if image.rank == 3 else {}
    return image.restored(e.op(f"pool{image.suffix}", inputs, image.like, **attributes))


for each in ("avg", "max", "adaptive_avg"):
    writes(*(getattr(F, f"{each}_pool{n}d") for n in (1, 2, 3)))(
        functools.partial(_pool, each[-3:])
    )


@writes(F.interpolate)
def _interpolate(e: Emitter, like: Spec, a: Arguments) -> Term:
    mode = a.mode.lower()
    require(alike(a.x), len(like.dims) == 4, mode != "area", type(a.align_mode) is int)
    require(not a.antialias, not a.recompute_scale_factor, plain(a.scale_factor))
    image, size, scale = _Image(e, like, a), None, []
    if a.size is None:
        scale = list(
            map(
                float,
                a.scale_factor if isinstance(a.scale_factor, list | tuple) else [a.scale_factor],
            )
        )
    elif isinstance(a.size, Term):
        require(is_known(*a.size.dims) and a.size.dims == (2,))
        size = e.cast(a.size, dtypes.int32)
    else:
        size = e.cast(e.integers(_numbers(a.size, 2)), dtypes.int32)
    attributes = dict.fromkeys(("out_d", "out_h", "out_w"), -1) | {
        "data_format": "NCHW",
        "scale": Tagged("f64", (scale * 2)[:2]),
        "interp_method": mode,
        "align_corners": bool(a.align_corners),
        "align_mode": a.align_mode,
    }
    return image.restored(
        e.op(f"{mode}_interp", [image.x, size, None, None], image.like, **attributes)
    )


def _number(value: Any, position: int = 0) -> Any:
    if not isinstance(value, Term):
        return value
    return Dim(element_of, (value, position), ANY, not value.dtype.is_inexact)


def _numbers(given: Any, count: int) -> list[Any]:
    """From a tensor or a list that has one for each axis, or one for all."""
    if isinstance(given, Term):
        found = [_number(given, n) for n in range(math.prod(given.dims))]
    else:
        found = list(map(_number, given if isinstance(given, list | tuple) else [given]))
    return (found * count)[:count]


@writes(F.grid_sample)
def _grid_sample(e: Emitter, like: Spec, a: Arguments) -> Term:
    require(
        alike(a.x, a.grid),
    )
    options = {"mode": a.mode, "padding_mode": a.padding_mode}
    return e.op("grid_sample", [a.x, a.grid], like, **options, align_corners=bool(a.align_corners))


@writes(F.batch_norm)
def _batch_norm(e: Emitter, like: Spec, a: Arguments) -> Term:
    terms = [_flat(e, each) for each in (a.running_mean, a.running_var, a.weight, a.bias)]
    require(a.use_global_stats or (a.use_global_stats is None and not a.training))
    require(alike(a.x, *terms), len(like.dims) <= 5, a.weight, a.bias)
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


@writes(F.embedding)
def _embedding(e: Emitter, like: Spec, a: Arguments) -> Term:
    require(not a.max_norm, plain(a.padding_idx), is_known(a.weight.dims[0]), a.x.dims)
    padding = Tagged("i64", -1 if a.padding_idx is None else a.padding_idx % a.weight.dims[0])
    inputs = [e.cast(a.x, dtypes.int64), a.weight]
    return e.op("embedding", inputs, like, padding_idx=padding, sparse=False)


@writes(ops.arange)
def _arange(e: Emitter, like: Spec, a: Arguments) -> Term:
    limits = (0, a.start, a.step) if a.end is None else (a.start, a.end, a.step)
    require(
        not plain(limits),
        like.dtype in (dtypes.int32, dtypes.int64, dtypes.float32, dtypes.float64),
    )
    inputs = [e.scalar(_number(each), like.dtype) for each in limits]
    return e.op("arange", inputs, like, dtype=like.dtype, place=ANYWHERE)


@writes(recurrence)
def _recurrence(e: Emitter, like: list[Spec], a: Arguments) -> list[Term]:
    """Paddle's operator goes backwards only as the second of two directions."""
    require(is_standard(a.x, a.states, a.weights))
    both = a.reverse and a.lengths is not None

    def flipped(x: Term) -> Term:
        return e.op("flip", [x], x, axis=[0]) if a.reverse and not both else x

    copies, width = 1 + both, a.weights[1].dims[1]
    stack = Spec((copies, *a.states[0].dims), a.x.dtype)
    states = [e.op("stack", [[each] * copies], stack, axis=0) for each in a.states]
    weights = [*a.weights[:2]] * copies + [*a.weights[2:]] * copies
    lengths = a.lengths and e.cast(a.lengths, dtypes.int64)
    scratch = e.op(
        "full",
        [],
        Spec((1,), dtypes.uint8),
        shape=Tagged("intarray", [1]),
        value=Tagged("f64", 0.0),
        dtype=dtypes.uint8,
        place=ANYWHERE,
    )
    output = Spec((*a.x.dims[:2], copies * width), a.x.dtype)
    y, _, ends, _ = e.several(
        "rnn",
        [flipped(a.x), states, weights, lengths, scratch],
        [
            output,
            Spec((unknown(),), dtypes.uint8),
            [stack] * len(states),
            Spec((unknown(),), dtypes.uint8),
        ],
        **{"dropout_prob": 0.0, "is_bidirec": bool(both), "input_size": a.weights[0].dims[1]},
        **{"hidden_size": width, "num_layers": 1, "mode": a.mode, "seed": 0, "is_test": True},
    )
    last = [e.reshape(narrowed(e, end, 0, copies - 1, 1), stack.dims[1:]) for end in ends]
    return [flipped(narrowed(e, y, 2, (copies - 1) * width, width)), *last]
