"""What ops on signals, images and volumes share: data formats, sizes per axis, and padding."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, TypeAlias

from _oars.engine import prims
from _oars.engine.core.dim import largest, surely
from _oars.engine.core.primitive import Spec
from _oars.engine.core.shapes import Shape
from _oars.engine.core.tensor import Tensor
from _oars.engine.prims.convolution import Padding
from _oars.ops.arguments import as_ints

PaddingLike: TypeAlias = str | int | Sequence[int] | Sequence[Sequence[int]]
_FORMATS = {1: ("NCL", "NLC", "NCW", "NWC"), 2: ("NCHW", "NHWC"), 3: ("NCDHW", "NDHWC")}


def has_channels_last(data_format: str | None, rank: int) -> bool:
    """`rank` counts the spatial axes. No format means channels first."""
    if data_format is not None and data_format.upper() not in _FORMATS[rank]:
        raise ValueError(f"data_format must be one of {_FORMATS[rank]}, got {data_format!r}")
    return data_format is not None and data_format[-1] in "Cc"


def spatial_rank(x: Tensor) -> int:
    if x.ndim - 2 not in _FORMATS:
        raise ValueError(f"x must have 3, 4 or 5 dimensions, got shape {list(x.dims)}")
    return x.ndim - 2


def channels_first(x: Tensor, rank: int, data_format: str | None = None) -> Tensor:
    """`x`, or a view of it, as [batch, channels, *sizes]."""
    if x.ndim != rank + 2:
        raise ValueError(f"x must have {rank + 2} dimensions, got shape {list(x.dims)}")
    return prims.move_axis(x, rank + 1, 1) if has_channels_last(data_format, rank) else x


def in_format(result: Tensor, data_format: str | None, is_new: bool = True) -> Tensor:
    """Undo `channels_first`. The result is dense and has memory of its own."""
    if has_channels_last(data_format, result.ndim - 2):
        return prims.copy(prims.move_axis(result, 1, result.ndim - 1))
    return result if is_new else prims.copy(result)


def per_axis(value: Any, rank: int, what: str, least: int = 1) -> Shape:
    """One integer for each spatial axis, from as many or from one for all."""
    values = as_ints(value, what)
    if len(values) not in (1, rank) or any(each < least for each in values):
        raise ValueError(f"{what} must be 1 or {rank} integers of {least} or more, got {value}")
    return values * (rank // len(values))


def is_same(padding: PaddingLike) -> bool:
    return isinstance(padding, str) and padding.upper() == "SAME"


def as_padding(
    padding: PaddingLike, data_format: str | None, sizes: Shape, kernel: Shape, strides: Shape
) -> Padding:
    """From "SAME", "VALID", a size, one or two sizes per spatial axis, or a pair for every axis."""
    rank = len(sizes)
    if is_same(padding):
        totals = [largest(k - 1 - (n - 1) % s, 0) for n, k, s in zip(sizes, kernel, strides)]
        return tuple((total // 2, total - total // 2) for total in totals)
    if isinstance(padding, str):
        if padding.upper() != "VALID":
            raise ValueError(f"a padding by name must be 'SAME' or 'VALID', got {padding!r}")
        return ((0, 0),) * rank
    if isinstance(padding, Sequence) and padding and isinstance(padding[0], Sequence):
        pairs = [as_ints(pair, "padding") for pair in padding]
        channel = pairs.pop(-1 if has_channels_last(data_format, rank) else 1 % len(pairs))
        if [len(pair) for pair in pairs] != [2] * (rank + 1) or any(pairs[0] + channel):
            raise ValueError(
                f"padding must be {rank + 2} pairs, with 0 for batch and channels, got {padding}"
            )
        flat = sum(pairs[1:], ())
    else:
        flat = as_ints(padding, "padding")
    if len(flat) not in (1, rank, 2 * rank) or any(each < 0 for each in flat):
        raise ValueError(
            f"padding must be 1, {rank} or {2 * rank} sizes that are not negative, got {padding}"
        )
    if len(flat) == 2 * rank:
        return tuple(zip(flat[::2], flat[1::2]))
    return tuple((each, each) for each in flat * (rank // len(flat)))


def window_count(size: int, extent: int, stride: int, ceil_mode: bool = False) -> int:
    """How many windows an axis has, whose `size` includes its padding.

    Paddle's division truncates, so a window that overhangs by less than a stride is still taken
    if it is the only one. Models that pool a map of height 1 rely on that.
    """
    room = size - extent + (stride - 1 if ceil_mode else 0)
    if surely(stride == 1):  # so that an unknown size is seen to be kept
        count = room + 1
    else:
        count = largest(room, 0) // stride - largest(-room, 0) // stride + 1
    if count < 0:
        raise ValueError(f"a window of size {extent} does not fit an axis of padded size {size}")
    return count


def framed(x: Tensor, padding: Padding, value: Any = 0) -> Tensor:
    """`x` with a constant around its last axes."""
    if all(surely(before == 0) and surely(after == 0) for before, after in padding):
        return x
    padding = ((0, 0),) * (x.ndim - len(padding)) + padding
    dims = tuple(before + size + after for size, (before, after) in zip(x.dims, padding))
    starts = tuple(before for before, _ in padding)
    return prims.place(prims.filled(Spec(dims, x.dtype), value), x, starts=starts)


def along(vector: Tensor, axis: int, ndim: int) -> Tensor:
    """Shaped to run from `axis` on, in a tensor of `ndim` dimensions."""
    return prims.reshape(vector, dims=vector.dims + (1,) * (ndim - axis - vector.ndim))


def taken(x: Tensor, axis: int, index: Tensor) -> Tensor:
    """`x[:, ..., index]`. The axes stay in order, so that what follows fuses with it."""
    leading = [prims.positions(x.dims[:axis] + index.dims, each) for each in range(axis)]
    return prims.gather(x, *leading, index)


def within(index: Tensor, size: int) -> Tensor:
    """The nearest indices that an axis of `size` has."""
    return prims.select(index < 0, 0, prims.select(index < size, index, size - 1))
