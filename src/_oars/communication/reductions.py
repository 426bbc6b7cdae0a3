"""Combines an array of any dtype over a group; and a sum over ranks that has a gradient."""

import enum

import numpy as np

from _oars.communication.channel import Channel, described
from _oars.communication.groups import whole_job
from _oars.engine.core import dtypes
from _oars.engine.core.primitive import Kind, Primitive, Spec


class ReduceOp(enum.IntEnum):
    """How a collective combines the ranks' elements."""

    SUM = 0
    MAX = 1
    MIN = 2
    PROD = 3
    AVG = 4


def carrier(dtype: dtypes.DType) -> np.dtype:
    """What MPI combines it in."""
    wide = dtypes.float32 if dtype.is_half else dtypes.int32 if dtype is dtypes.bool else dtype
    return wide.numpy


def combined(channel: Channel, array: np.ndarray, op: ReduceOp) -> np.ndarray:
    """A new array. The average of integers is rounded down."""
    dtype, count = dtypes.BY_NUMPY[array.dtype], len(channel.ranks)
    is_extreme = op in (ReduceOp.MAX, ReduceOp.MIN)
    if is_extreme and dtype.is_complex:
        raise TypeError(f"complex numbers have no {op.name}")
    is_widened = op is ReduceOp.AVG and not dtype.is_inexact
    values = np.array(array, np.int64 if is_widened else carrier(dtype), order="C")
    has_nan = np.array(np.isnan(values), np.uint8) if is_extreme and dtype.is_inexact else None
    if op is ReduceOp.AVG:
        channel.all_reduce(values, "SUM", count if dtype.is_inexact else 1)
    else:
        channel.all_reduce(values, op.name)
    if has_nan is not None:  # MPI's comparisons may drop a NaN
        channel.all_reduce(has_nan, "MAX")
        values[has_nan.astype(bool)] = np.nan
    with np.errstate(over="ignore"):
        return np.asarray(values // count if is_widened else values).astype(dtype.numpy, copy=False)


def _sum_over_ranks(x: np.ndarray, label: str) -> np.ndarray:
    channel = whole_job(label).channel
    assert channel is not None
    channel.meet(f"{label}({described(x)})")
    return combined(channel, x, ReduceOp.SUM)


sum_over_ranks: Primitive = Primitive(
    "sum_over_ranks",
    "x",
    Kind.EFFECT,
    rule=lambda x, label: Spec(x.dims, x.dtype),
    reference=_sum_over_ranks,
    gradients=[lambda g, label: sum_over_ranks(g, label=f"the gradient of {label}")],
)
