"""Convolutions, pooling and resampling as Paddle's operators."""

import functools
import math
from types import SimpleNamespace as Arguments
from typing import Any

from _oars.engine.core import dtypes
from _oars.engine.core.dim import surely
from _oars.engine.core.primitive import Spec
from _oars.engine.core.shapes import replaced
from _oars.export.emitter import Emitter, Term
from _oars.export.writers.table import (
    alike,
    numbers,
    plain,
    require,
    settings,
    writes,
)
from _oars.formats.pir import Tagged
from _oars.ops import nn as F
from _oars.ops.nn.adaptive_pooling import as_counts
from _oars.ops.nn.spatial import as_padding, has_channels_last, is_same, per_axis
from _oars.ops.vision.deform_conv import deform_conv2d


def _moved(e: Emitter, x: Term, source: int, destination: int) -> Term:
    perm = [axis for axis in range(len(x.dims)) if axis != source]
    perm.insert(destination, source)
    like = Spec(tuple(x.dims[axis] for axis in perm), x.dtype)
    return x if source == destination else e.op("transpose", [x], like, perm=perm)


class _Image:
    """Paddle's operators take images and volumes, so a signal becomes an image of height 1."""

    def __init__(self, e: Emitter, like: Spec, a: Arguments, takes_signals: bool = False) -> None:
        self.e, self.rank, self.format = e, len(like.dims) - 2, getattr(a, "data_format", None)
        self.is_raised = self.rank == 1 and not takes_signals
        self.channels = self.rank + 1 if has_channels_last(self.format, self.rank) else 1
        self.sizes = replaced(a.x.dims, self.channels)[1:]
        self.x = self.raised(_moved(e, a.x, self.channels, 1))
        counts = (1,) * self.is_raised + replaced(like.dims, self.channels)[1:]
        self.like = Spec((like.dims[0], like.dims[self.channels], *counts), like.dtype)
        self.suffix, self.layout = ("3d", "NCDHW") if self.rank == 3 else ("2d", "NCHW")

    def raised(self, x: Term) -> Term:
        like = Spec(replaced(x.dims, 2, 1, x.dims[2]), x.dtype)
        return self.e.op("unsqueeze", [x, self.e.integers([2])], like) if self.is_raised else x

    def each_axis(self, value: Any, least: int = 1) -> list[int]:
        require(plain(value))
        return [least] * self.is_raised + list(per_axis(value, self.rank, "a size", least))

    def padding(self, padding: Any) -> tuple[list[int], str]:
        require(plain(padding))
        ones = (1,) * self.rank
        pairs = as_padding(0 if is_same(padding) else padding, self.format, ones, ones, ones)
        pairs = ((0, 0),) * self.is_raised + pairs
        is_even = all(before == after for before, after in pairs)
        flat = [size for pair in pairs for size in pair[: 2 - is_even]]
        return flat, "SAME" if is_same(padding) else "EXPLICIT"

    def restored(self, y: Term) -> Term:
        if self.is_raised:
            like = Spec(replaced(y.dims, 2), y.dtype)
            y = self.e.op("squeeze", [y, self.e.integers([2])], like)
        return _moved(self.e, y, 1, self.channels)


def _output_sizes(image: _Image, given: Any) -> list[Any]:
    if plain(given):
        return image.each_axis(given) if given else []
    return [1] * image.is_raised + numbers(given, image.rank)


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
            attributes |= {"output_size": sizes, "data_format": "NCHW"}  # as Paddle spells it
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


def _pool(kind: str, e: Emitter, like: Any, a: Arguments) -> Any:
    require(alike(a.x), getattr(a, "divisor_override", None) is None)
    has_mask, adaptive = isinstance(like, list), hasattr(a, "output_size")
    image = _Image(e, like[0] if has_mask else like, a)
    if adaptive:
        require(plain(a.output_size))
        kernel = strides = image.each_axis(as_counts(a.output_size, image.sizes))
    else:
        kernel = image.each_axis(a.kernel_size)
        strides = kernel if a.stride is None else image.each_axis(a.stride)
    paddings, algorithm = image.padding(0 if adaptive else a.padding)
    # Paddle's operator counts as much padding at the end of an axis as there is at its start.
    is_even = algorithm == "EXPLICIT" and len(paddings) == len(kernel)
    require(is_even or getattr(a, "exclusive", True))
    ceil_mode = bool(getattr(a, "ceil_mode", False))
    if has_mask or (adaptive and kind == "max"):
        require(is_even)
        results = e.several(
            f"max_pool{image.suffix}_with_index",
            [image.x],
            [image.like, Spec(image.like.dims, dtypes.int32)],
            **{"kernel_size": kernel, "strides": strides, "paddings": paddings},
            **{"global_pooling": False, "adaptive": adaptive, "ceil_mode": ceil_mode},
        )
        return list(map(image.restored, results[: 1 + has_mask]))
    attributes = {
        "strides": Tagged("i64", strides),
        "paddings": Tagged("i64", paddings),
        "ceil_mode": ceil_mode,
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


for each in ("avg", "max", "adaptive_avg", "adaptive_max"):
    writes(*(getattr(F, f"{each}_pool{n}d") for n in (1, 2, 3)))(
        functools.partial(_pool, each[-3:])
    )


@writes(F.max_unpool2d)
def _unpool(e: Emitter, like: Spec, a: Arguments) -> Term:
    """Given the result's sides, the operator has no use for the window."""
    require(alike(a.x), a.data_format == "NCHW")
    inputs = [a.x, e.cast(a.indices, dtypes.int32), e.integers(like.dims[2:])]
    image = _Image(e, like, a)
    kernel = image.each_axis(a.kernel_size)
    strides = kernel if a.stride is None else image.each_axis(a.stride)
    options = {"ksize": kernel, "strides": strides, "padding": image.each_axis(a.padding, 0)}
    return e.op("unpool", inputs, like, **options, data_format="NCHW")


@writes(F.interpolate)
def _interpolate(e: Emitter, like: Spec, a: Arguments) -> Term:
    mode, rank = a.mode.lower(), len(like.dims) - 2
    require(alike(a.x), type(a.align_mode) is int, not a.antialias)
    if mode == "area":
        channels = rank + 1 if has_channels_last(a.data_format, rank) else 1
        sides = replaced(like.dims, channels)[1:]
        return _pool("avg", e, like, Arguments(x=a.x, output_size=sides, data_format=a.data_format))
    require(not a.recompute_scale_factor, plain(a.scale_factor))
    image = _Image(e, like, a, takes_signals=mode == "linear")
    added, scale = [1] * image.is_raised, []
    size = None
    if a.size is None:
        scale = [float(each) for each in added + numbers(a.scale_factor, rank)]
    elif (
        isinstance(a.size, Term)
        and not added
        and a.size.ndim == 1
        and surely(a.size.dims[0] == rank)
    ):
        size = e.cast(a.size, dtypes.int32)
    else:
        size = e.cast(e.integers(added + numbers(a.size, rank)), dtypes.int32)
    attributes = dict.fromkeys(("out_d", "out_h", "out_w"), -1) | {
        "data_format": "NCHW",
        "scale": Tagged("f64", scale),
        "interp_method": mode,
        "align_corners": bool(a.align_corners),
        "align_mode": a.align_mode,
    }
    inputs = [image.x, size, None, None]
    return image.restored(e.op(f"{mode}_interp", inputs, image.like, **attributes))


@writes(F.grid_sample)
def _grid_sample(e: Emitter, like: Spec, a: Arguments) -> Term:
    require(alike(a.x, a.grid))
    options = settings(a, mode=str, padding_mode=str, align_corners=bool)
    return e.op("grid_sample", [a.x, a.grid], like, **options)


@writes(F.affine_grid)
def _affine_grid(e: Emitter, like: Spec, a: Arguments) -> Term:
    require(alike(a.theta))
    shape = e.integers([like.dims[0], 1, *like.dims[1:-1]])
    return e.op("affine_grid", [a.theta, shape], like, **settings(a, align_corners=bool))
