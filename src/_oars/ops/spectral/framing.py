"""Cutting a signal into overlapping frames, and adding frames up to a signal."""

from __future__ import annotations

from _oars.engine import prims
from _oars.engine.core.primitive import Spec
from _oars.engine.core.tensor import Tensor
from _oars.engine.runtime.ops import op
from _oars.ops.arguments import as_int
from _oars.ops.shaping.transpose import moveaxis


def frame_samples(count: int, length: int, hop: int) -> Tensor:
    """For each of `count` frames, a row of the indices of its samples."""
    return prims.positions((count, length), 0) * hop + prims.iota(size=length)


def along_time(signals: Tensor, samples: Tensor) -> list[Tensor]:
    """The indices that pick a matrix of `samples` from the last axis."""
    batch = signals.dims[:-1]
    return [*(prims.positions((*batch, 1, 1), axis) for axis in range(len(batch))), samples]


def overlapped(frames: Tensor, hop: int) -> Tensor:
    """The sum of the rows of each matrix, each `hop` samples later than the one above it."""
    *batch, count, length = frames.dims
    silence = prims.filled(Spec((*batch, length + hop * (count - 1)), frames.dtype), 0)
    places = along_time(silence, frame_samples(count, length, hop))
    return prims.scatter_add(silence, frames, *places)


def _checked_hop(x: Tensor, rank: int, hop_length: int, axis: int) -> int:
    if axis not in (0, -1) or x.ndim < rank:
        raise ValueError(
            f"axis must be 0 or -1, of {rank} or more axes, got {axis} for shape {list(x.dims)}"
        )
    if (hop := as_int(hop_length, "hop_length")) < 1:
        raise ValueError(f"hop_length must be positive, got {hop}")
    return hop


@op(public=False)
def frame(
    x: Tensor, frame_length: int, hop_length: int, axis: int = -1, name: str | None = None
) -> Tensor:
    """The frames of `frame_length` samples that start every `hop_length` along `axis` of `x`.

    An `axis` of -1 gives `[..., frame_length, frames]`, and 0 gives `[frames, frame_length, ...]`.

    >>> oars.signal.frame(oars.arange(5), 3, 2, axis=0).tolist()
    [[0, 1, 2], [2, 3, 4]]
    """
    hop, length = _checked_hop(x, 1, hop_length, axis), as_int(frame_length, "frame_length")
    if length < 1 or length > x.dims[axis]:
        raise ValueError(f"frame_length must be from 1 to {x.dims[axis]}, got {length}")
    samples = frame_samples((x.dims[axis] - length) // hop + 1, length, hop)
    if axis == 0:
        return prims.gather(x, samples)
    return prims.gather(x, *along_time(x, prims.swap_last(samples)))


@op(public=False)
def overlap_add(x: Tensor, hop_length: int, axis: int = -1, name: str | None = None) -> Tensor:
    """The signal that is the sum of the frames in `x`, which start every `hop_length` samples.

    They lie as `frame` gives them for that `axis`, which is 0 or -1.

    >>> oars.signal.overlap_add(oars.ones([3, 2], "int64"), 2).tolist()
    [1, 1, 2, 1, 1]
    """
    hop = _checked_hop(x, 2, hop_length, axis)
    if axis == 0:
        return prims.copy(moveaxis(overlapped(moveaxis(x, [0, 1], [-2, -1]), hop), -1, 0))
    return overlapped(prims.swap_last(x), hop)
