"""Convolution and pooling."""

import functools
from collections.abc import Sequence
from types import SimpleNamespace as Arguments
from typing import Any

from _oars.engine import prims
from _oars.engine.core.dim import is_known, largest, surely
from _oars.engine.core.primitive import Spec
from _oars.engine.core.shapes import Shape
from _oars.engine.prims.convolution import Padding
from _oars.onnx.emitter import Emitter
from _oars.onnx.shaping import flatten, move_axis, pad, window
from _oars.onnx.tables import alike, plain, require, writes
from _oars.onnx.terms import Term
from _oars.ops import nn as F
from _oars.ops.nn.adaptive_pooling import as_counts
from _oars.ops.nn.spatial import as_padding, has_channels_last, is_same, per_axis, window_count


class Image:
    """An op's `x` with channels first, as ONNX has them, and its result's shape in that order."""

    def __init__(self, like: Spec, a: Arguments) -> None:
        self.rank, self.format = a.x.ndim - 2, getattr(a, "data_format", None)
        self._channels = self.rank + 1 if has_channels_last(self.format, self.rank) else 1
        self.x: Term = move_axis(a.x, self._channels, 1)
        self.sizes, dims = self.x.dims[2:], list(like.dims)
        dims.insert(1, dims.pop(self._channels))
        self.dims = tuple(dims)

    def each_axis(self, value: Any) -> Shape:
        require(plain(value))
        return per_axis(value, self.rank, "a size")

    def padding(self, padding: Any, kernel: Shape, strides: Shape) -> Padding:
        require(plain(padding))
        return as_padding(padding, self.format, self.sizes, kernel, strides)

    def restored(self, y: Term) -> Term:
        return move_axis(y, 1, self._channels)

    def apply(self, name: str, *inputs: Term | None, **attributes: Any) -> Term:
        return self.restored(self.x.e.op(name, self.x, *inputs, dims=self.dims, **attributes))


def _pads(padding: Padding) -> list[int]:
    return [pair[side] for side in (0, 1) for pair in padding]


def _may_overhang(size: int, extent: int, stride: int, pair: tuple[int, int]) -> bool:
    """Whether an axis may be too short for a window, and still give one, as it does in Paddle."""
    return stride > 1 and not surely(largest(size, 1) + sum(pair) >= extent)


def _geometry(kernel: Shape, strides: Shape, dilations: Shape, groups: int) -> dict[str, Any]:
    found = {"strides": list(strides), "dilations": list(dilations), "group": int(groups)}
    require(plain(found))
    return found | ({"kernel_shape": list(kernel)} if is_known(*kernel) else {})


@writes(prims.convolve)
def _convolve(e: Emitter, like: Spec, x: Term, w: Term, padding: Padding, **params: Any) -> Term:
    pads = _pads(padding)
    if not is_known(*pads):
        x, pads = (
            pad(x, (0, 0, *pads[: len(padding)]), (0, 0, *pads[len(padding) :])),
            [0] * len(pads),
        )
    return e.op("Conv", x, w, dims=like.dims, pads=pads, **_geometry(w.dims[2:], **params))


@writes(F.conv1d, F.conv2d, F.conv3d)
def _convolution(e: Emitter, like: Spec, a: Arguments) -> Term:
    """With its bias. Where a window may overhang a small input, the primitive pads for that."""
    require(alike(a.x, a.weight, a.bias), is_known(*a.weight.dims))
    image, kernel, bias = Image(like, a), a.weight.dims[2:], a.bias and flatten(a.bias)
    strides, dilations = map(image.each_axis, (a.stride, 1 if is_same(a.padding) else a.dilation))
    padding = image.padding(a.padding, kernel, strides)
    require(is_known(*_pads(padding)), not bias or surely(bias.dims[0] == a.weight.dims[0]))
    for size, taps, stride, gap, pair in zip(image.sizes, kernel, strides, dilations, padding):
        require(not _may_overhang(size, gap * (taps - 1) + 1, stride, pair))
    geometry = _geometry(kernel, strides, dilations, a.groups)
    return image.apply("Conv", a.weight, bias, pads=_pads(padding), **geometry)


@writes(prims.convolve_input)
def _transposed(
    e: Emitter, like: Spec, y: Term, w: Term, dims: Shape, padding: Padding, **params: Any
) -> Term:
    axes = zip(y.dims[2:], w.dims[2:], params["strides"], params["dilations"])
    whole = [(size - 1) * stride + gap * (taps - 1) + 1 for size, taps, stride, gap in axes]
    extras = [size + sum(pair) - n for size, pair, n in zip(dims, padding, whole)]
    geometry, pads = _geometry(w.dims[2:], **params), _pads(padding)
    if is_known(*pads, *extras) and min(extras) >= 0:
        geometry |= {"pads": pads, "output_padding": extras}
        return e.op("ConvTranspose", y, w, dims=like.dims, **geometry)
    x = e.op("ConvTranspose", y, w, dims=(*like.dims[:2], *whole), **geometry)
    x = pad(x, [0] * x.ndim, [0, 0, *(largest(n, 0) for n in extras)])
    return window(x, (0, 0, *pads[: len(dims)]), like.dims, (1,) * x.ndim)


def _pooled(name: str, image: Image, kernel: Sequence[int], **attributes: Any) -> Term:
    return image.apply(f"{name}Pool", kernel_shape=list(kernel), **attributes)


def _pool(name: str, e: Emitter, like: Spec, a: Arguments) -> Term:
    """`ceil_mode` becomes more padding, since ONNX's own drops a window that Paddle's keeps."""
    require(not getattr(a, "return_mask", False), getattr(a, "divisor_override", None) is None)
    require(alike(a.x))
    image = Image(like, a)
    kernel = image.each_axis(a.kernel_size)
    strides = kernel if a.stride is None else image.each_axis(a.stride)
    given, padding = image.padding(a.padding, kernel, strides), []
    require(is_known(*_pads(given)))
    for size, width, stride, (before, after) in zip(image.sizes, kernel, strides, given):
        if is_known(size):
            count = window_count(before + size + after, width, stride, a.ceil_mode)
            after = max(after, (count - 1) * stride + width - before - size)
        elif a.ceil_mode:
            after += stride - 1
        require(max(before, after) < width)
        padding.append((before, after))
    options: dict[str, Any] = {"strides": list(strides), "pads": _pads(tuple(padding))}
    if name == "Average" and not a.exclusive and any(_pads(given)):
        # What lies beyond the padding that was given must not count.
        require(tuple(padding) == given)
        require(not any(map(_may_overhang, image.sizes, kernel, strides, given)))
        options["count_include_pad"] = 1
    return _pooled(name, image, kernel, **options)


def _adaptive_pool(name: str, e: Emitter, like: Spec, a: Arguments) -> Term:
    require(alike(a.x), plain(a.output_size), not getattr(a, "return_mask", False))
    image = Image(like, a)
    counts = as_counts(a.output_size, image.sizes)
    if all(surely(count == 1) for count in counts):
        return image.apply(f"Global{name}Pool")
    require(is_known(*image.sizes))
    require(*(count and size % count == 0 for size, count in zip(image.sizes, counts)))
    kernel = [size // count for size, count in zip(image.sizes, counts)]
    return _pooled(name, image, kernel, strides=kernel)


for ours, theirs in ("avg", "Average"), ("max", "Max"):
    for prefix, writer in ("", _pool), ("adaptive_", _adaptive_pool):
        pools = [getattr(F, f"{prefix}{ours}_pool{n}d") for n in (1, 2, 3)]
        writes(*pools)(functools.partial(writer, theirs))
