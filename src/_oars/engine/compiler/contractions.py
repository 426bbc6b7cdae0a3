"""Describes a matrix product, a convolution or either of its adjoints as products of matrices."""

import itertools
import math
from collections.abc import Sequence
from typing import NamedTuple

from _oars.engine import prims
from _oars.engine.compiler.blocks import AXES
from _oars.engine.graph.graph import Node
from _oars.engine.graph.products import plain_product


class Axis(NamedTuple):
    """One loop: its strides in the two operands, and how it walks an axis of the result."""

    size: int
    left: int = 0
    right: int = 0
    along: int | None = None
    step: int = 1


class Window(NamedTuple):
    """Along one spatial axis, result `start + n * spacing` reads at `first + n * step + t * move`,
    weighted by the kernel's element `first_tap + t * tap_step`."""

    results: int
    first: int
    step: int
    taps: int
    move: int
    first_tap: int = 0
    tap_step: int = 1
    start: int = 0
    spacing: int = 1


class Part(NamedTuple):
    """A batch of products. Offsets count elements, and `starts` has one for each result axis."""

    batch: Sequence[Axis]
    rows: Sequence[Axis]
    columns: Axis
    depth: Sequence[Axis]
    left_offset: int = 0
    right_offset: int = 0
    starts: Sequence[int] = ()
    windows: Sequence[Window] = ()


def parts_of(product: Node) -> list[Part]:
    """Together they cover the result once."""
    primitive, (x, w, *_), params = plain_product(product), product.inputs, product.params
    if primitive is prims.matmul:
        return [_matmul(x, w, product)]
    if primitive is prims.convolve_weight:
        return [_weight_gradient(x, w, product)]
    sweep = _forward if primitive is prims.convolve else _phases
    geometry = (params[name] for name in ("strides", "padding", "dilations"))
    windows = map(sweep, product.dims[2:], w.dims[2:], *geometry)
    return [_sliding(x, w, product, each) for each in itertools.product(*windows)]


def joined(axes: Sequence[Axis]) -> list[Axis]:
    """Without axes of size 1, and with those merged that both operands step evenly through."""
    result: list[Axis] = []
    for axis in axes:
        if result and result[-1][1:3] == (axis.left * axis.size, axis.right * axis.size):
            result[-1] = Axis(result[-1].size * axis.size, axis.left, axis.right)
        elif axis.size != 1:
            result.append(axis)
    return result


def _matmul(x: Node, y: Node, product: Node) -> Part:
    def stride(matrix: Node, axis: int) -> int:
        axis -= len(product.dims)
        return matrix.strides[axis] if len(matrix.dims) >= -axis and matrix.dims[axis] != 1 else 0

    *batch, rows, columns = [
        Axis(size, stride(x, axis), stride(y, axis), axis) for axis, size in enumerate(product.dims)
    ]
    stack = [rows._replace(right=0)]
    # A stack of matrices times one matrix is a single tall product.
    while batch and not batch[-1].right and len(joined([batch[-1], *stack])) == 1:
        stack.insert(0, batch.pop())
    depth = Axis(x.dims[-1], x.strides[-1], y.strides[-2])
    return Part(batch, stack, columns._replace(left=0), [depth])


def _forward(count: int, taps: int, stride: int, pads: tuple, dilation: int) -> list[Window]:
    return [Window(count, -pads[0], stride, taps, dilation)]


def _phases(size: int, taps: int, stride: int, pads: tuple, dilation: int) -> list[Window]:
    """A transposed convolution is a plain one for each remainder by the stride, on its own taps."""
    period, windows = stride // math.gcd(stride, dilation), []
    for start in range(min(stride, size)):
        reach = start + pads[0]
        own = (t for t in range(min(period, taps)) if (reach - t * dilation) % stride == 0)
        tap = next(own, taps)
        count, used = -(-(size - start) // stride), len(range(tap, taps, period))
        first, move = (reach - tap * dilation) // stride, -period * dilation // stride
        windows.append(Window(count, first, 1, used, move, tap, period, start, stride))
    return windows


def _sliding(x: Node, w: Node, product: Node, windows: Sequence[Window]) -> Part:
    groups = product.params["groups"]
    inputs, outputs = x.dims[1] // groups, product.dims[1] // groups
    if plain_product(product) is prims.convolve:
        group, per_output, per_input = outputs * w.strides[0], *w.strides[:2]
    else:
        group, per_input, per_output = inputs * w.strides[0], *w.strides[:2]
    axes = list(zip(range(2, AXES + 1), windows, x.strides[2:], w.strides[2:]))
    pixels = [Axis(on.results, on.step * by, 0, axis, on.spacing) for axis, on, by, _ in axes]
    taps = [Axis(on.taps, on.move * by, on.tap_step * tap) for _, on, by, tap in axes]
    return Part(
        batch=[Axis(groups, inputs * x.strides[1], group, 1, outputs)],
        rows=[Axis(x.dims[0], x.strides[0], 0, 0), *pixels],
        columns=Axis(outputs, 0, per_output, 1),
        depth=[Axis(inputs, x.strides[1], per_input), *taps],
        left_offset=sum(on.first * by for _, on, by, _ in axes),
        right_offset=sum(on.first_tap * tap for _, on, _, tap in axes),
        starts=(0, 0, *(on.start for on in windows)),
        windows=windows,
    )


def _weight_gradient(x: Node, y: Node, product: Node) -> Part:
    params = product.params
    inputs, outputs = product.dims[1], product.dims[0] // params["groups"]
    spatial = list(enumerate(zip(params["strides"], params["dilations"]), 2))
    taps = [Axis(product.dims[n], apart * x.strides[n], 0, n) for n, (_, apart) in spatial]
    pixels = [Axis(y.dims[n], apart * x.strides[n], y.strides[n]) for n, (apart, _) in spatial]
    return Part(
        batch=[Axis(params["groups"], inputs * x.strides[1], outputs * y.strides[1], 0, outputs)],
        rows=[Axis(inputs, x.strides[1], 0, 1), *taps],
        columns=Axis(outputs, 0, y.strides[1], 0),
        depth=[Axis(x.dims[0], x.strides[0], y.strides[0]), *pixels],
    )
