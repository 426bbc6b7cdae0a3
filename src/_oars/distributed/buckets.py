"""Averages parameters' gradients over a group, in few messages."""

from collections.abc import Iterator, Sequence

import numpy as np

from _oars.communication.channel import Channel
from _oars.communication.reductions import carrier
from _oars.engine import prims
from _oars.engine.autograd.backward import grad_dtype
from _oars.engine.autograd.writes import overwrite
from _oars.engine.core.context import switched
from _oars.engine.core.dtypes import float32
from _oars.engine.core.tensor import Tensor, wrap

_WORTH_A_MESSAGE = 1 << 18  # bytes


def average_gradients(parameters: Sequence[Tensor], channel: Channel, bucket_bytes: int) -> None:
    """A gradient that only some ranks have counts as zeros in the others."""
    channel.meet(f"averaging gradients(of {len(parameters)} parameters)")
    is_used = np.array([getattr(each, _home(each)) is not None for each in parameters], np.uint8)
    channel.all_reduce(is_used, "MAX")
    with switched(grad_enabled=False, recording=False):
        grads = [_gradient(each) for each, used in zip(parameters, is_used) if used]
        for bucket in _buckets(grads, bucket_bytes):
            _average(bucket, channel)


def _home(parameter: Tensor) -> str:
    """The attribute that holds its gradient."""
    return "main_grad" if hasattr(parameter, "main_grad") else "_grad"


def _gradient(parameter: Tensor) -> Tensor:
    if getattr(parameter, home := _home(parameter)) is None:
        dtype = grad_dtype(parameter) if home == "_grad" else float32
        zeros = wrap(np.zeros(parameter.dims, dtype.numpy), dtype)
        setattr(parameter, home, prims.beside(zeros, parameter))
    return getattr(parameter, home)


def _buckets(grads: Sequence[Tensor], limit: int) -> Iterator[list[Tensor]]:
    """Small gradients of one dtype share a bucket. A large one is its own, to be spared a copy."""
    for dtype in dict.fromkeys(grad.dtype for grad in grads):
        bucket, room = [], limit
        for grad in (each for each in grads if each.dtype is dtype):
            if (size := grad.array.size * dtype.itemsize) >= _WORTH_A_MESSAGE:
                yield [grad]
                continue
            bucket.append(grad)
            if (room := room - size) <= 0:
                yield bucket
                bucket, room = [], limit
        if bucket:
            yield bucket


def _average(bucket: Sequence[Tensor], channel: Channel) -> None:
    first, dtype, count = bucket[0], bucket[0].dtype, len(channel.ranks)
    is_plain = type(first.array) is np.ndarray and first.is_row_major and not dtype.is_half
    if len(bucket) == 1 and is_plain:
        first.storage.begin_write()
        return channel.all_reduce(first.array, "SUM", count)
    flat = np.concatenate([np.asarray(x.array).ravel() for x in bucket], dtype=carrier(dtype))
    channel.all_reduce(flat, "SUM", count)
    ends = np.cumsum([grad.array.size for grad in bucket])
    for grad, part in zip(bucket, np.split(flat.astype(dtype.numpy, copy=False), ends)):
        overwrite(grad, wrap(part.reshape(grad.dims), dtype))
