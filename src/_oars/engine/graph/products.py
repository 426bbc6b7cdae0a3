"""Prepares products and convolutions for their kernels: padding, layout and packed weights."""

import math
import operator
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from _oars.engine import prims
from _oars.engine.core import dtypes
from _oars.engine.core.dtypes import DType
from _oars.engine.core.primitive import Kind, Primitive, Spec, View
from _oars.engine.core.shapes import Shape
from _oars.engine.graph import pairs, winograd
from _oars.engine.graph.graph import Node
from _oars.engine.graph.layouts import ArrangedGraph, arrange, lies_in, moved_last, row_major
from _oars.engine.prims.convolution import Padding

MOST_TAPS = 2048  # that the depthwise kernel keeps a table for
_PACKED_BYTES = 64 << 20  # a larger weight is not kept twice
_CACHED_BYTES = 16 << 20
_FEW_COLUMNS = 16
_ALIASING_BYTES = 512  # pixels a multiple of this apart fall in few sets of the cache


class Tiles(NamedTuple):
    """What the processor's register tile is like."""

    panel_width: Callable[[int, DType], int]  # for a number of columns
    multiplies_pairs: bool  # of bfloat16


class _Twin(Primitive):
    """A product in another form: left to a device's library, or with a third input, which is its
    second again as the panels that the kernel reads."""

    def __init__(
        self, plain: Primitive, kind: Kind, form: str = "", in_pairs: bool = False
    ) -> None:
        reference = pairs.of_pairs(plain.reference) if in_pairs else plain.reference
        super().__init__(
            f"{plain.name} as {form or kind.name}",
            "x w *panels",
            kind,
            rule=lambda x, w, *panels, **params: plain.rule(x, w, **params),
            reference=lambda x, w, *panels, **params: reference(x, w, **params),
            lower=plain.lower if kind is Kind.CONTRACTION else None,
        )
        self.plain, self.in_pairs = plain, in_pairs

    def __repr__(self) -> str:
        return self.plain.name


_PRODUCTS = (prims.matmul, prims.convolve, prims.convolve_input, prims.convolve_weight)
_packed_matmul, _packed_convolve = (_Twin(each, Kind.CONTRACTION) for each in _PRODUCTS[:2])
by_winograd = _Twin(prims.convolve, Kind.CONTRACTION, "Winograd has it")
_BY_LIBRARY = {each: _Twin(each, Kind.LIBRARY) for each in _PRODUCTS}
_IN_PAIRS = {each: _Twin(each, Kind.CONTRACTION, "pairs", True) for each in _PRODUCTS[:3]}
_IN_PAIRS |= {each: _IN_PAIRS[each.plain] for each in (_packed_matmul, _packed_convolve)}


def _window_dims(dims: Shape, kernel: Shape, strides: Shape, dilations: Shape) -> Shape:
    counts = prims.window_counts(dims[2:], kernel, strides, ((0, 0),) * len(kernel), dilations)
    return (*dims[:2], *counts, *kernel)


def _window_strides(own: Shape, kernel: Shape, strides: Shape, dilations: Shape) -> Shape:
    return (*own[:2], *(by * n for each in (strides, dilations) for by, n in zip(own[2:], each)))


windows = View(  # [batch, channels, *counts, *kernel]
    "windows",
    rule=lambda x, **geometry: Spec(_window_dims(x.dims, **geometry), x.dtype),
    reference=lambda x, **geometry: np.lib.stride_tricks.as_strided(
        x, _window_dims(x.shape, **geometry), _window_strides(x.strides, **geometry)
    ),
    gradient=None,
    layout=lambda old, own, /, **geometry: (_window_strides(own, **geometry), 0),
    put_back=prims.broadcast.put_back,
)


def leading_size(dims: Shape, strides: Shape) -> tuple[bool, int] | None:
    """For BLAS: whether a stack's matrices are transposed, and the distance between their lines."""
    for is_transposed, (outer, inner) in ((False, (-2, -1)), (True, (-1, -2))):
        pitch = strides[outer] if dims[outer] > 1 else dims[inner]
        if (strides[inner] == 1 or dims[inner] == 1) and pitch >= dims[inner] and min(strides) >= 0:
            return is_transposed, pitch
    return None


def plain_product(node: Node) -> Primitive | None:
    return node.primitive.plain if isinstance(node.primitive, _Twin) else node.primitive


def is_in_pairs(node: Node) -> bool:
    return isinstance(node.primitive, _Twin) and node.primitive.in_pairs


def is_depthwise(node: Node) -> bool:
    """Whether it is a convolution, or an adjoint of one, with a single channel in each group."""
    if node.params.get("groups", 1) == 1 or is_in_pairs(node):
        return False
    w = node if node.primitive is prims.convolve_weight else node.inputs[1]
    return w.dims[:2] == (node.params["groups"], 1) and math.prod(w.dims[2:]) <= MOST_TAPS


class Products:
    """Adds the products of one Graph to another."""

    def __init__(self, graph: ArrangedGraph, tiles: Tiles | None) -> None:
        """With no `tiles`, a library is to do the work."""
        self.graph, self.tiles = graph, tiles

    def call(self, primitive: Primitive, *inputs: Node, **params: Any) -> Node:
        return self.graph.call(primitive, inputs, params)

    def add(self, node: Node, x: Node, y: Node) -> Node:
        """`node`, with these inputs."""
        primitive, params = node.primitive, node.params
        assert primitive is not None
        if primitive is prims.matmul and self._is_skinny(node, y):
            return self._product_as_sum(x, y)
        if self.tiles is None:
            return self._by_library(node, x, y)
        if not node.is_lowered:
            return self.call(primitive, x, y, **params)
        if self.tiles.multiplies_pairs and (operands := pairs.paired(self.graph, node, x, y)):
            total = _InPairs(self.graph, self.tiles).add(node, *operands)
            return self._converted(total, node.dtype)
        if primitive is prims.matmul:
            return self._matmul(x, y)
        if primitive is prims.convolve_weight:
            return self._weight_gradient(node, x, y)
        if is_depthwise(node):
            x = self.graph.arranged(x, moved_last(1, len(x.dims)))
            y = self.graph.arranged(y, moved_last(0, len(y.dims)))
            return self.call(primitive, x, y, **params)
        return (self._convolve if primitive is prims.convolve else self._transposed)(node, x, y)

    def _converted(self, x: Node, dtype: DType) -> Node:
        return x if x.dtype is dtype else self.call(prims.convert, x, dtype=dtype)

    def _takes_winograd(self, node: Node, filters: Any) -> bool:
        return winograd.suits(node, filters, node.params)

    def _is_skinny(self, product: Node, w: Node) -> bool:
        """Too thin to fill a register tile, so that memory limits it and a reduction is best. But
        panels that are packed once, and stay in cache, feed even a tile of one row."""
        *stack, rows, columns = product.dims
        if not product.dtype.is_floating_point:
            return False
        if columns <= 2 or w.dims[-2] == 1:
            return True
        if len(w.dims) > 2:
            return rows <= 2
        is_cached = self.tiles is not None and self._packs(w) and w.bytes <= _CACHED_BYTES
        return not is_cached and math.prod(stack) * rows <= 2

    def _by_library(self, node: Node, x: Node, y: Node) -> Node:
        """cuDNN takes row-major arrays, and cuBLAS two stacks of as many matrices."""
        assert node.primitive is not None
        if node.primitive is not prims.matmul:
            x, y = map(self.graph.row_major, (x, y))
        elif math.prod(y.dims[:-2]) == 1:
            x = self.call(prims.reshape, x, dims=(math.prod(x.dims[:-1]), x.dims[-1]))
            x, y = self._stacked(x, ()), self._stacked(y, y.dims[:-2])
        else:
            x, y = (self._stacked(each, node.dims[:-2]) for each in (x, y))
        product = self.call(_BY_LIBRARY[node.primitive], x, y, **node.params)
        return self.call(prims.reshape, product, dims=node.dims)

    def _stacked(self, x: Node, batch: Shape) -> Node:
        if leading_size(x.dims, x.strides) is None:
            x = self.graph.row_major(x)
        if x.dims[:-2] != batch:
            x = self.call(prims.broadcast, x, dims=(*batch, *x.dims[-2:]))
        return self.call(prims.reshape, x, dims=(math.prod(batch), *x.dims[-2:]))

    def _matmul(self, x: Node, w: Node) -> Node:
        if w.dtype.is_half and w.primitive is prims.convert and self._packs(w.inputs[0]):
            # The rounded weight's panels take no more room than its own would.
            wide = (self._converted(each, dtypes.float32) for each in (x, w))
            return self._converted(self._matmul(*wide), w.dtype)
        if len(w.dims) != 2 or not self._packs(w):
            return self.call(prims.matmul, x, w)
        rows = self.call(prims.transpose, w, perm=(1, 0))
        return self.call(_packed_matmul, x, w, self._panels(rows, 1))

    def _convolve(self, node: Node, x: Node, w: Node) -> Node:
        if self._takes_winograd(node, w):
            return self._by_winograd(x, w, node.params)
        return self._direct(x, w, node.params)

    def _by_winograd(self, x: Node, w: Node, params: dict[str, Any]) -> Node:
        x = self.graph.arranged(x, moved_last(1, 4))
        panels = winograd.transformed(self.graph, self._panels(w, 1))
        return self.call(by_winograd, x, w, panels, **params)

    def _direct(self, x: Node, w: Node, params: dict[str, Any]) -> Node:
        x = self._windowed(x, params["padding"], w.dims[2:])
        params = params | {"padding": ((0, 0),) * len(w.dims[2:])}
        if not self._packs(w):
            return self.call(prims.convolve, x, w, **params)
        return self.call(_packed_convolve, x, w, self._panels(w, params["groups"]), **params)

    def _transposed(self, node: Node, y: Node, w: Node) -> Node:
        """Zeros around `y` are windows that would lie in more padding, and so change nothing."""
        params, margins, padding = node.params, [], []
        if phases := _phases(node, y, w):
            return self._shuffled(node, y, w, phases)
        turned = Spec((w.dims[1], w.dims[0], *w.dims[2:]), w.dtype)
        if self._takes_winograd(node, turned) and max(map(max, params["padding"])) <= 2:
            w = self.call(prims.window, w, starts=(0, 0, 2, 2), dims=w.dims, steps=(1, 1, -1, -1))
            params = {key: params[key] for key in ("strides", "dilations", "groups")}
            params["padding"] = tuple((2 - low, 2 - high) for low, high in node.params["padding"])
            return self._by_winograd(y, self.graph.transposed(w, (1, 0, 2, 3)), params)
        geometry = zip(params["strides"], params["padding"], params["dilations"])
        for size, count, taps, (stride, (before, after), dilation) in zip(
            node.dims[2:], y.dims[2:], w.dims[2:], geometry
        ):
            low = max(((taps - 1) * dilation - before) // stride, 0)
            high = max((size - 1 + before) // stride - (count - 1), 0)
            margins.append((low, high))
            padding.append((before + low * stride, after + high * stride))
        if self._packs(w):
            w = self.graph.arranged(w, moved_last(1, len(w.dims)))
        y = self._windowed(y, tuple(margins), w.dims[2:])
        return self.call(prims.convolve_input, y, w, **params | {"padding": tuple(padding)})

    def _shuffled(self, node: Node, y: Node, w: Node, phases: Shape) -> Node:
        """A plain convolution with a filter for each phase, whose results are then interleaved."""
        graph, (channels, filters, *kernel), rank = self.graph, w.dims, len(phases)
        taps, ones = tuple(map(operator.floordiv, kernel, phases)), (1,) * rank
        split = (channels, filters, *(n for pair in zip(taps, phases) for n in pair))
        w = self.call(prims.reshape, graph.row_major(w), dims=split)
        w = graph.transposed(w, (1, *range(3, len(split), 2), 0, *range(2, len(split), 2)))
        w = self.call(prims.reshape, w, dims=(filters * math.prod(phases), channels, *taps))
        last = (0, 0, *(n - 1 for n in taps))
        w = self.call(prims.window, w, starts=last, dims=w.dims, steps=(1, 1, *(-1,) * rank))
        padding = tuple((n - 1, n - 1) for n in taps)
        params = {"strides": ones, "padding": padding, "dilations": ones, "groups": 1}
        result = self._direct(y, w, params)
        batch, _, *counts = result.dims
        result = self.call(prims.reshape, result, dims=(batch, filters, *phases, *counts))
        order = [axis for n in range(2, rank + 2) for axis in (n + rank, n)]
        result = graph.row_major(graph.transposed(result, (0, 1, *order)))
        whole = (batch, filters, *map(operator.mul, counts, phases))
        result = self.call(prims.reshape, result, dims=whole)
        if whole == node.dims and not any(map(any, node.params["padding"])):
            return result
        # The padding is cut off, and no window reaches what lies past the last.
        starts = (0, 0, *(before for before, _ in node.params["padding"]))
        tails = [max(start + size - end, 0) for start, size, end in zip(starts, node.dims, whole)]
        result = self._padded(result, tuple((0, n) for n in tails))
        return self.call(prims.window, result, starts=starts, dims=node.dims, steps=(1, 1, *ones))

    def _weight_gradient(self, node: Node, x: Node, y: Node) -> Node:
        graph, params, rank = self.graph, node.params, len(x.dims)
        y, kernel = graph.arranged(y, moved_last(1, rank)), params["dims"]
        if is_depthwise(node):
            x = self._padded(graph.arranged(x, moved_last(1, rank)), params["padding"])
            return self._depthwise_gradient(x, y, params)
        if math.prod(kernel) > 1:  # the kernel walks along pixels, so they should be side by side
            x = graph.row_major(x)
        x, padding = self._padded(x, params["padding"]), ((0, 0),) * len(kernel)
        return self.call(prims.convolve_weight, x, y, **params | {"padding": padding})

    def _depthwise_gradient(self, x: Node, y: Node, params: dict[str, Any]) -> Node:
        kernel, geometry = params["dims"], {key: params[key] for key in ("strides", "dilations")}
        view = self.call(windows, x, kernel=kernel, **geometry)
        y = self.call(prims.reshape, y, dims=y.dims + (1,) * len(kernel))
        total = self._summed(self.call(prims.multiply, view, y), (0, *range(2, len(x.dims))))
        return self.call(prims.reshape, total, dims=(x.dims[1], 1, *kernel))

    def _windowed(self, x: Node, padding: Padding, kernel: Shape) -> Node:
        """`x` padded, and laid out so that the windows of neighbouring pixels share the cache."""
        channels_last = moved_last(1, len(x.dims))
        if math.prod(kernel) == 1 and x.strides[1] != 1:
            x = self.graph.arranged(x, channels_last)
        x = self._padded(x, padding)
        if _aliases(x) and lies_in(channels_last, x) and math.prod(kernel) > 1:
            return self.call(arrange, x, order=channels_last, spaced=True)
        return x

    def _padded(self, x: Node, padding: Padding) -> Node:
        """With zeros around its last axes."""
        if not any(map(any, padding)):
            return x
        padding = ((0, 0),) * (len(x.dims) - len(padding)) + padding
        dims = tuple(before + size + after for size, (before, after) in zip(x.dims, padding))
        zeros = self.graph.zeros(dims, x.dtype)
        return self.call(prims.place, zeros, x, starts=tuple(before for before, _ in padding))

    def _packs(self, w: Node) -> bool:
        return w in self.graph.frozen and not w.dtype.is_half and w.bytes <= _PACKED_BYTES

    def _panels(self, w: Node, groups: int) -> Node:
        """[groups, panels, depth, width], from a weight whose first axis gives the columns."""
        columns, depth = w.dims[0] // groups, math.prod(w.dims[1:])
        assert self.tiles is not None
        width = self.tiles.panel_width(columns, w.dtype)
        w = self.call(prims.reshape, w, dims=(groups, columns, depth))
        w = self._padded(w, ((0, -columns % width), (0, 0)))
        w = self.call(prims.reshape, w, dims=(groups, w.dims[1] // width, width, depth))
        w = self.call(prims.transpose, w, perm=(0, 1, 3, 2))
        return self.call(arrange, w, order=row_major(4))

    def _summed(self, terms: Node, axes: Shape) -> Node:
        if any(terms.dims[axis] != 1 for axis in axes):
            return self.call(prims.reduce_sum, terms, axes=axes)
        # A sum starts from +0, so it is never -0.
        return self.call(prims.add, terms, self.graph.constant(np.zeros((), terms.dtype.numpy)))

    def _product_as_sum(self, x: Node, y: Node) -> Node:
        call, dtype = self.call, x.dtype
        if dtype.is_half:
            x, y = (call(prims.convert, each, dtype=dtypes.float32) for each in (x, y))
            self.graph.frozen -= {x, y}  # it is widened as it streams
        x = call(prims.reshape, x, dims=(*x.dims, 1))
        y = call(prims.reshape, y, dims=(*y.dims[:-2], 1, *y.dims[-2:]))
        terms = call(prims.multiply, x, y)
        total = self._summed(terms, (len(terms.dims) - 2,))
        total = self._converted(total, dtype)
        return call(prims.reshape, total, dims=(*total.dims[:-2], total.dims[-1]))


class _InPairs(Products):
    """The same, of operands that hold pairs, with a result in float32."""

    def call(self, primitive: Primitive, *inputs: Node, **params: Any) -> Node:
        return self.graph.call(_IN_PAIRS.get(primitive, primitive), inputs, params)

    def add(self, node: Node, x: Node, y: Node) -> Node:
        if node.primitive is prims.matmul:
            return self._matmul(x, y)
        return (self._convolve if node.primitive is prims.convolve else self._transposed)(
            node, x, y
        )

    def _takes_winograd(self, node: Node, filters: Any) -> bool:
        return False


def _phases(node: Node, y: Node, w: Node) -> Shape | None:
    """For each axis of a transposed convolution, how many neighbouring results to make channels.

    That is worth it where the channels are too few to fill a tile, or where an axis has a single
    window, whose taps would otherwise meet almost only padding.
    """
    params, kernel = node.params, w.dims[2:]
    if params["groups"] != 1 or any(step != 1 for step in params["dilations"]):
        return None
    is_single = [taps > 1 and count == 1 for taps, count in zip(kernel, y.dims[2:])]
    axes = zip(kernel, params["strides"], is_single)
    phases = tuple(taps if single else stride for taps, stride, single in axes)
    is_even = not any(map(operator.mod, kernel, phases))
    is_thin = w.dims[1] < _FEW_COLUMNS and math.prod(phases) > 1
    return phases if is_even and (is_thin or any(is_single)) else None


def _aliases(x: Node) -> bool:
    return x.dims[1] * x.dtype.itemsize % _ALIASING_BYTES == 0
