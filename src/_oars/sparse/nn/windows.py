"""Convolution and pooling over the *sites* of a grid at which a sparse tensor stores channels.

Each *tap* of the window takes some sites of the input to as many of the result. Finding those pairs
never touches the grid, so its size costs nothing.
"""

from __future__ import annotations

import functools
from typing import NamedTuple

from _oars import ops
from _oars.engine.core.errors import named
from _oars.engine.core.shapes import Shape, surely_differ
from _oars.engine.core.tensor import Tensor
from _oars.geometric.segments import reduce_groups
from _oars.ops.arguments import IntsLike
from _oars.ops.nn.spatial import PaddingLike, as_padding, per_axis, window_count
from _oars.sparse.entries import at_keys, coalesced, with_sparse_axes
from _oars.sparse.pattern import flat_keys, group_sum, grouped, matches
from _oars.sparse.tensor import SparseTensor, as_dense, as_sparse
from _oars.utils.docstrings import arguments_of

FORMATS = {2: "NHWC", 3: "NDHWC"}


class _Axis(NamedTuple):
    """How a window moves along one axis. `size` is the result's."""

    taps: int
    stride: int
    dilation: int
    before: int
    size: int

    def targets(self, index: Tensor, later_axes: int) -> tuple[Tensor, Tensor]:
        """The window in which each tap meets each site, and whether there is one. The sites lie
        along the last axis, and the taps before a 1 for each of the `later_axes`."""
        taps = ops.arange(self.taps).reshape([self.taps, *[1] * (later_axes + 1)])
        start = index + (self.before - taps * self.dilation)
        inside = (start >= 0) & (start < self.size * self.stride)
        return start // self.stride, inside & (start % self.stride == 0)


class _Pairs(NamedTuple):
    """Each meeting of a tap with a site, in the taps' row-major order."""

    taps: Tensor
    entries: Tensor  # of the input
    windows: Tensor  # places among the `keys`
    keys: Tensor  # of the result's sites


def _as_sites(x: Tensor, rank: int, data_format: str) -> SparseTensor:
    if data_format != FORMATS[rank]:
        raise ValueError(f"data_format must be {FORMATS[rank]!r}, got {data_format!r}")
    if x.ndim != rank + 2:
        raise ValueError(f"x must have {rank + 2} dimensions, got shape {list(x.dims)}")
    return coalesced(with_sparse_axes(as_sparse(x), rank + 1))


def _sliding(
    x: Tensor,
    kernel: Shape,
    stride: IntsLike,
    padding: PaddingLike,
    dilations: Shape,
    ceil_mode: bool = False,
) -> list[_Axis]:
    rank, sizes = len(kernel), x.dims[1:-1]
    strides = per_axis(stride, rank, "stride")
    extents = tuple((taps - 1) * step + 1 for taps, step in zip(kernel, dilations))
    pairs = as_padding(padding, FORMATS[rank], sizes, extents, strides)
    counts = [
        window_count(size + sum(pair), extent, step, ceil_mode)
        for size, pair, extent, step in zip(sizes, pairs, extents, strides)
    ]
    return list(map(_Axis, kernel, strides, dilations, [pair[0] for pair in pairs], counts))


def _meetings(x: SparseTensor, axes: list[_Axis]) -> tuple[Tensor, Tensor, Tensor]:
    """The tap, the entry and the window's key for each."""
    batch, *spatial = x._pattern.coordinates
    windows, inside = zip(*map(_Axis.targets, axes, spatial, reversed(range(len(axes)))))
    keys = flat_keys([batch, *windows], [x.dims[0], *(axis.size for axis in axes)])
    meets = functools.reduce(ops.logical_and, inside)
    taps, entries = ops.nonzero(meets.flatten(0, -2), as_tuple=True)
    return taps, entries, keys.flatten(0, -2)[taps, entries]


def _reached(x: SparseTensor, axes: list[_Axis]) -> _Pairs:
    """For the windows that hold any site."""
    taps, entries, targets = _meetings(x, axes)
    keys, windows = grouped(targets)
    return _Pairs(taps, entries, windows, keys)


def _kept(x: SparseTensor, axes: list[_Axis]) -> _Pairs:
    """For the windows that are centred on a site."""
    taps, entries, targets = _meetings(x, axes)
    found, windows = matches(targets, keys := x._pattern.keys())
    return _Pairs(taps[found], entries[found], windows, keys)


def _convolved(
    rank: int,
    is_submanifold: bool,
    x: Tensor,
    weight: Tensor,
    bias: Tensor | None,
    stride: IntsLike,
    padding: PaddingLike,
    dilation: IntsLike,
    groups: int,
    data_format: str,
) -> Tensor:
    if groups != 1:
        raise AssertionError(f"groups must be 1, as in Paddle, got {groups}")
    x = _as_sites(x, rank, data_format)
    if surely_differ(as_dense(weight, "weight").dims[rank:-1], x.dims[-1:]):
        wanted = f"[{rank} kernel sizes, {x.dims[-1]}, out_channels]"
        raise ValueError(f"weight must have shape {wanted}, got {list(weight.dims)}")
    if bias is not None and surely_differ(as_dense(bias, "bias").dims, weight.dims[-1:]):
        raise ValueError(f"bias must have shape [{weight.dims[-1]}], got {list(bias.dims)}")
    kernel, dilations = weight.dims[:rank], per_axis(dilation, rank, "dilation")
    if is_submanifold:
        steps = zip(kernel, dilations, x.dims[1:])
        axes = [_Axis(taps, 1, step, taps // 2 * step, size) for taps, step, size in steps]
    else:
        axes = _sliding(x, kernel, stride, padding, dilations)
    taps, entries, windows, keys = (_kept if is_submanifold else _reached)(x, axes)
    matrices = weight.flatten(0, rank - 1).unbind()
    counts = group_sum(ops.ones_like(taps), taps, len(matrices))
    terms = ops.concat(list(map(ops.matmul, x._values[entries].split(counts), matrices)))
    values = group_sum(terms, windows, keys.dims[0])
    values = values if bias is None else values + bias
    if is_submanifold:  # the very same Pattern, which makes a residual sum cheap
        return x._with_values(values)
    return at_keys(x, keys, (x.dims[0], *(axis.size for axis in axes)), values)


@named
def conv3d(
    x: Tensor,
    weight: Tensor,
    bias: Tensor | None = None,
    stride: IntsLike = 1,
    padding: PaddingLike = 0,
    dilation: IntsLike = 1,
    groups: int = 1,
    data_format: str = "NDHWC",
    name: str | None = None,
) -> Tensor:
    """Convolve sparse volumes. The result has a site wherever the window holds one of the input.

    Args:
        x: A COO tensor of shape `[batch, *sizes, in_channels]`.
        weight: Of shape `[*kernel_size, in_channels, out_channels]`.
        bias: Of shape `[out_channels]`. It is added at the result's sites alone.
        stride: The step between windows, for all axes or for each.
        padding: "SAME", "VALID", or the zeros at the ends: a number for all, or one or two for each
            axis.
        dilation: The step between a window's elements, for all axes or for each.
        groups: Must be 1.
        data_format: Only the default, with the channels last.

    >>> x = oars.sparse.sparse_coo_tensor([[0], [0], [0], [1]], [[2.0]], [1, 1, 1, 4, 1])
    >>> oars.sparse.nn.functional.conv3d(x, oars.ones([1, 1, 2, 1, 1])).to_dense().ravel().tolist()
    [2.0, 2.0, 0.0]
    """
    return _convolved(3, False, x, weight, bias, stride, padding, dilation, groups, data_format)


@arguments_of(conv3d)
@named
def conv2d(
    x: Tensor,
    weight: Tensor,
    bias: Tensor | None = None,
    stride: IntsLike = 1,
    padding: PaddingLike = 0,
    dilation: IntsLike = 1,
    groups: int = 1,
    data_format: str = "NHWC",
    name: str | None = None,
) -> Tensor:
    """Convolve sparse images. The result has a site wherever the window holds one of the input."""
    return _convolved(2, False, x, weight, bias, stride, padding, dilation, groups, data_format)


@arguments_of(conv3d)
@named
def subm_conv3d(
    x: Tensor,
    weight: Tensor,
    bias: Tensor | None = None,
    stride: IntsLike = 1,
    padding: PaddingLike = 0,
    dilation: IntsLike = 1,
    groups: int = 1,
    data_format: str = "NDHWC",
    key: str | None = None,
    name: str | None = None,
) -> Tensor:
    """Submanifold convolution of sparse volumes: the result has the input's grid and sites.

    Args:
        stride, padding: Without effect, as in Paddle, since a window is centred on each site.
        key: Paddle's label for layers that have the same sites. It changes no result.
    """
    return _convolved(3, True, x, weight, bias, stride, padding, dilation, groups, data_format)


@arguments_of(subm_conv3d)
@named
def subm_conv2d(
    x: Tensor,
    weight: Tensor,
    bias: Tensor | None = None,
    stride: IntsLike = 1,
    padding: PaddingLike = 0,
    dilation: IntsLike = 1,
    groups: int = 1,
    data_format: str = "NHWC",
    key: str | None = None,
    name: str | None = None,
) -> Tensor:
    """Submanifold convolution of sparse images: the result has the input's grid and sites."""
    return _convolved(2, True, x, weight, bias, stride, padding, dilation, groups, data_format)


@arguments_of(conv3d)
@named
def max_pool3d(
    x: Tensor,
    kernel_size: IntsLike,
    stride: IntsLike | None = None,
    padding: PaddingLike = 0,
    ceil_mode: bool = False,
    data_format: str = "NDHWC",
    name: str | None = None,
) -> Tensor:
    """Each channel's greatest value among the sites in each window that holds any.

    Args:
        x: A COO tensor of shape `[batch, depth, height, width, channels]`.
        kernel_size: The window's size, for all axes or for each.
        stride: The step between windows; by default, their size.
        padding: "SAME", "VALID", or how far windows reach beyond the ends: a number for all, or one
            or two for each axis.
        ceil_mode: Whether a last window that overhangs the end is kept.
    """
    x, kernel = _as_sites(x, 3, data_format), per_axis(kernel_size, 3, "kernel_size")
    axes = _sliding(x, kernel, kernel if stride is None else stride, padding, (1, 1, 1), ceil_mode)
    _, entries, windows, keys = _reached(x, axes)
    values = reduce_groups(x._values[entries], windows, keys.dims[0], "max")
    return at_keys(x, keys, (x.dims[0], *(axis.size for axis in axes)), values)
