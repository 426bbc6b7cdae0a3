"""Batch norm over the batches of all ranks."""

import math

from _oars.communication.reductions import sum_over_ranks
from _oars.engine import prims
from _oars.engine.core import dtypes
from _oars.engine.core.context import switched
from _oars.engine.core.shapes import Shape
from _oars.engine.core.tensor import Tensor
from _oars.engine.runtime.dispatch import dispatched
from _oars.engine.runtime.mutation import assign_to
from _oars.engine.runtime.program import is_recording
from _oars.ops.nn.channels import channel_axis
from _oars.ops.nn.norm import by_measured_moments


@dispatched
def _sum_and_count(x: Tensor, axes: Shape) -> Tensor:
    total = prims.flattened(prims.reduce_sum(prims.cast(x, dtypes.float64), axes=axes))
    count = prims.constant(math.prod(x.dims[axis] for axis in axes), dtypes.float64)
    return prims.concatenate(total, prims.reshape(count, dims=(1,)), axis=0)


@dispatched
def _sum_of_squares(x: Tensor, mean: Tensor, axes: Shape) -> Tensor:
    return prims.reduce_sum(prims.square(prims.cast(x, dtypes.float64) - mean), axes=axes)


def sync_batch_norm(
    x: Tensor,
    running_mean: Tensor,
    running_var: Tensor,
    weight: Tensor,
    bias: Tensor,
    momentum: float,
    epsilon: float,
    data_format: str,
    label: str,
) -> Tensor:
    """The ranks' batches may differ in size. Every rank must give the same `label`."""
    if is_recording():
        raise NotImplementedError("SyncBatchNorm: static mode cannot be distributed; use to_static")

    def measure(x: Tensor, axes: Shape) -> tuple[Tensor, Tensor]:
        totals = sum_over_ranks(_sum_and_count(x, axes), label=f"the mean of {label}")
        dims = tuple(1 if axis in axes else size for axis, size in enumerate(x.dims))
        count = prims.detach(totals[-1])
        mean = prims.reshape(totals[:-1] / count, dims=dims)
        squares = _sum_of_squares(x, mean, axes)
        variance = sum_over_ranks(squares, label=f"the variance of {label}") / count
        return prims.cast(mean, x.dtype), prims.cast(variance, x.dtype)

    running, axis = (
        (prims.detach(running_mean), prims.detach(running_var)),
        channel_axis(x, data_format),
    )
    result, *updates = by_measured_moments(
        x, running, weight, bias, axis, epsilon, momentum, measure
    )
    with switched(grad_enabled=False):
        for statistic, update in zip((running_mean, running_var), updates):
            assign_to(statistic, update)
    return result
