"""Where the channels are, and values that are given for each of them."""

from __future__ import annotations

from _oars.engine import prims
from _oars.engine.core.shapes import differ, replaced
from _oars.engine.core.tensor import Tensor
from _oars.ops.linalg.arguments import check_choice

FORMATS = ("NC", "NCL", "NCHW", "NCDHW", "NLC", "NHWC", "NDHWC")


def channel_axis(x: Tensor, data_format: str) -> int:
    """1 or the last. As in Paddle, "NCHW" and "NHWC" serve for any rank."""
    check_choice(data_format, FORMATS, "data_format")
    if x.ndim < 2:
        raise ValueError(f"x must have a batch axis and a channel axis, got shape {list(x.dims)}")
    return 1 if data_format[1] == "C" else x.ndim - 1


def per_channel(values: Tensor, x: Tensor, axis: int, what: str) -> Tensor:
    """A value for each channel, in the dtype of `x` and shaped to broadcast along its `axis`."""
    if differ((values.array.size,), (count := x.dims[axis],)):
        raise ValueError(f"{what} must have {count} elements, got shape {list(values.dims)}")
    return prims.reshape(prims.cast(values, x.dtype), dims=replaced((1,) * x.ndim, axis, count))
