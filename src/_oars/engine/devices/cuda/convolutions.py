"""The forms of convolutions: cuDNN's if it takes them, and else one product for the whole batch."""

import math
from typing import Any

from _oars.engine import prims
from _oars.engine.core import dtypes
from _oars.engine.core.primitive import Primitive, Spec
from _oars.engine.core.shapes import Shape, replaced
from _oars.engine.core.tensor import Tensor
from _oars.engine.graph.products import windows
from _oars.engine.prims.convolution import Padding


def product(device: Any, x: Tensor, y: Tensor) -> Tensor:
    if x.dtype is dtypes.bfloat16 and device and not device.multiplies_bfloat16:
        return prims.cast(prims.matmul(*map(_working, (x, y))), x.dtype)
    return prims.matmul(x, y)


def _working(x: Tensor) -> Tensor:
    return prims.cast(x, dtypes.float32) if x.dtype.is_half else x


def _is_cudnns(device: Any, primitive: Primitive, a: Tensor, b: Tensor, **params: Any) -> bool:
    return bool(device and device.cudnn and device.cudnn.find(primitive, a, b, params))


def _grouped(x: Tensor, axis: int, groups: int) -> Tensor:
    return prims.reshape(x, dims=replaced(x.dims, axis, groups, x.dims[axis] // groups))


def _padded(x: Tensor, padding: Padding) -> Tensor:
    """With zeros around its last axes."""
    for axis, pair in enumerate(padding, x.ndim - len(padding)):
        x = prims.pad(x, axis, *pair) if any(pair) else x
    return x


def _columns(x: Tensor, kernel: Shape, groups: int, padding: Padding, **geometry: Any) -> Tensor:
    """A view of [groups, batch, *counts, channels, *kernel]."""
    view, rank = windows(_padded(x, padding), kernel=kernel, **geometry), len(kernel)
    perm = (1, 0, *range(3, 3 + rank), 2, *range(3 + rank, 3 + 2 * rank))
    return prims.transpose(_grouped(view, 1, groups), perm=perm)


def _matrices(x: Tensor, row_axes: int) -> Tensor:
    """A matrix for each group, whose rows come from the next `row_axes`."""
    rows, columns = x.dims[1 : 1 + row_axes], x.dims[1 + row_axes :]
    return prims.reshape(x, dims=(x.dims[0], math.prod(rows), math.prod(columns)))


def _summed(x: Tensor, y: Tensor, axes: range) -> Tensor:
    """Where a group has one channel, a fused reduction reads the windows where they lie."""
    return prims.cast(prims.reduce_sum(_working(x) * _working(y), axes=tuple(axes)), x.dtype)


def convolve(device: Any, x: Tensor, w: Tensor, **params: Any) -> Tensor:
    if _is_cudnns(device, prims.convolve, x, w, **params):
        return prims.convolve(x, w, **params)
    groups, rank = params["groups"], x.ndim - 2
    columns, filters = _columns(x, w.dims[2:], **params), _grouped(w, 0, groups)
    if groups > 1 and w.dims[1] == 1:
        filters = prims.reshape(
            filters, dims=(groups, *[1] * (1 + rank), w.dims[0] // groups, *w.dims[2:])
        )
        y = _summed(columns, filters, range(3 + rank, columns.ndim))
    else:
        y = product(device, _matrices(columns, 1 + rank), prims.swap_last(_matrices(filters, 1)))
    y = prims.reshape(y, dims=(*columns.dims[: 2 + rank], w.dims[0] // groups))
    y = prims.transpose(y, perm=(1, 0, 2 + rank, *range(2, 2 + rank)))
    return prims.reshape(y, dims=(x.dims[0], w.dims[0], *y.dims[3:]))


def convolve_weight(device: Any, x: Tensor, y: Tensor, dims: Shape, **params: Any) -> Tensor:
    if _is_cudnns(device, prims.convolve_weight, x, y, dims=dims, **params):
        return prims.convolve_weight(x, y, dims=dims, **params)
    groups, rank = params["groups"], len(dims)
    columns = _columns(x, dims, **params)
    rows = prims.transpose(_grouped(y, 1, groups), perm=(1, 0, *range(3, 3 + rank), 2))
    if groups == x.dims[1] > 1:
        w = _summed(columns, prims.reshape(rows, dims=rows.dims + (1,) * rank), range(1, 2 + rank))
    else:
        w = product(
            device, prims.swap_last(_matrices(rows, 1 + rank)), _matrices(columns, 1 + rank)
        )
    return prims.reshape(w, dims=(y.dims[1], x.dims[1] // groups, *dims))


def _interleaved(*sequences: Any) -> Shape:
    return tuple(n for each in zip(*sequences) for n in each)


def _phases(w: Tensor, strides: Shape, groups: int) -> Tensor:
    """Filters from `y`'s channels to each of `x`'s channels and each remainder by the strides."""
    rank = len(strides)
    w = _padded(w, tuple((0, -taps % by) for taps, by in zip(w.dims[2:], strides)))
    taps = [size // by for size, by in zip(w.dims[2:], strides)]
    w = prims.reshape(
        w, dims=(groups, w.dims[0] // groups, w.dims[1], *_interleaved(taps, strides))
    )
    w = prims.transpose(w, perm=(0, 2, *range(4, w.ndim, 2), 1, *range(3, w.ndim, 2)))
    for axis in range(w.ndim - rank, w.ndim):
        w = prims.reverse(w, axis)
    return prims.reshape(w, dims=(math.prod(w.dims[: 2 + rank]), *w.dims[2 + rank :]))


def convolve_input(device: Any, y: Tensor, w: Tensor, **params: Any) -> Tensor:
    """A convolution with no stride gives each remainder by the strides as a channel of its own."""
    if _is_cudnns(device, prims.convolve_input, y, w, **params):
        return prims.convolve_input(y, w, **params)
    dims, strides, groups = params["dims"], params["strides"], params["groups"]
    rank, starts = len(dims), [before for before, _ in params["padding"]]
    # Along an axis with a stride, a dilation is spelled out with zeros.
    gaps = [each if by > 1 else 1 for each, by in zip(params["dilations"], strides)]
    dilations = tuple(each // gap for each, gap in zip(params["dilations"], gaps))
    if max(gaps) > 1:
        kernel = [(taps - 1) * gap + 1 for taps, gap in zip(w.dims[2:], gaps)]
        zeros = prims.filled(Spec((*w.dims[:2], *kernel), w.dtype), 0)
        w = prims.place_spaced(zeros, w, starts=(0,) * w.ndim, steps=(1, 1, *gaps))
    filters = _phases(w, strides, groups)
    ends = [-(-(start + size) // by) for start, size, by in zip(starts, dims, strides)]
    axes = zip(filters.dims[2:], dilations, ends, y.dims[2:])
    padding = tuple(((taps - 1) * gap, max(end - count, 0)) for taps, gap, end, count in axes)
    geometry = {"strides": (1,) * rank, "padding": padding, "dilations": dilations}
    x = convolve(device, y, filters, groups=groups, **geometry)
    leading, counts = (y.dims[0], w.dims[1] * groups), x.dims[2:]
    x = prims.reshape(x, dims=(*leading, *strides, *counts))
    x = prims.transpose(x, perm=(0, 1, *_interleaved(range(2 + rank, x.ndim), range(2, 2 + rank))))
    x = prims.reshape(x, dims=(*leading, *(count * by for count, by in zip(counts, strides))))
    return prims.window(x, starts=(0, 0, *starts), dims=(*leading, *dims), steps=(1,) * x.ndim)
