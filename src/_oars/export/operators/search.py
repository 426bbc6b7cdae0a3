"""Operators that sort, rank, count and find."""

from collections.abc import Callable, Sequence
from typing import Any

from _oars import ops
from _oars.engine.core import dtypes
from _oars.engine.core.dtypes import DType
from _oars.engine.core.tensor import Tensor
from _oars.export.operators.table import ignore, operator, row


def _extreme(function: Callable[..., Tensor]) -> Callable[..., Tensor]:
    def call(
        x: Tensor,
        axis: Any,
        keepdims: bool = False,
        flatten: bool = False,
        dtype: DType | None = None,
    ) -> Tensor:
        return function(x, None if flatten else axis, keepdims, dtype or dtypes.int64)

    call.__name__ = function.__name__
    return call


row("argmax/arg_max", _extreme(ops.argmax), "x $axis ; keepdims flatten dtype")
row("argmin/arg_min", _extreme(ops.argmin), "x $axis ; keepdims flatten dtype")
row("topk/top_k_v2/top_k", ops.topk, "x $k ; axis largest > Out Indices")
ignore("topk/top_k_v2 argsort", "sorted stable")  # they always are
row("kthvalue", ops.kthvalue, "x ; k axis keepdim > Out Indices")
row("mode", ops.mode, "x ; axis keepdim > Out Indices")
row("nonzero/where_index", ops.nonzero, "x=Condition")
row("searchsorted", ops.searchsorted, "sorted_sequence=SortedSequence values ; out_int32 right")
row("bincount", ops.bincount, "x weights $minlength")
row("histogram", ops.histogram, "input=X weight ; bins min max density")


def _with_index(function: Callable[..., Tensor]) -> Callable[..., Any]:
    def call(x: Tensor, dim: int, keepdim: bool = False, flatten: bool = False) -> Any:
        x, dim = (x.flatten(), 0) if flatten else (x, dim)
        found = ops.take_along_axis(x, index := function(x, dim, True), dim), index
        return found if keepdim else [each.squeeze(dim) for each in found]

    return call


row("max_with_index/", _with_index(ops.argmax), "x ; dim keepdim flatten > Out Indices")
row("min_with_index/", _with_index(ops.argmin), "x ; dim keepdim flatten > Out Indices")


@operator("argsort", "x ; axis descending > Out Indices")
def argsort(x: Tensor, axis: int = -1, descending: bool = False) -> tuple[Tensor, Tensor]:
    return ops.sort(x, axis, descending), ops.argsort(x, axis, descending)


def _median(function: Callable[..., Any]) -> Callable[..., Any]:
    def call(x: Tensor, axis: Sequence[int] = (), keepdim: bool = True, mode: str = "avg") -> Any:
        found = function(x, axis[0] if len(axis) == 1 else axis or None, keepdim, mode)
        # Paddle's functions hand on the indices only where ours give them too.
        return found if isinstance(found, tuple | list) else (found, ops.zeros([0], dtypes.int64))

    return call


row("median/", _median(ops.median), "x ; axis keepdim mode > Out Medians")
row("nanmedian", _median(ops.nanmedian), "x ; axis keepdim mode > Out MedianIndex")


@operator("unique", "x ; axis dtype is_sorted > Out Indices Index Counts")
def unique(
    x: Tensor, axis: Sequence[int] = (), dtype: DType = dtypes.int64, is_sorted: bool = False
) -> Sequence[Tensor]:
    """Unless `is_sorted`, the values are in the order in which they first come."""
    found = ops.unique(x, True, True, True, axis[0] if axis else None, dtype)
    if is_sorted:
        return found
    values, first, inverse, counts = found
    order = ops.argsort(first)
    return values[order], first[order], ops.argsort(order)[inverse].astype(dtype), counts[order]


@operator("/unique_with_counts", "x ; dtype > Out Index Count")
def unique_with_counts(x: Tensor, dtype: DType) -> Sequence[Tensor]:
    values, _, inverse, counts = unique(x, dtype=dtype)
    return values, inverse, counts


@operator("unique_consecutive", "x ; axis dtype > Out Index Counts")
def unique_consecutive(x: Tensor, dtype: DType, axis: Sequence[int] = ()) -> Sequence[Tensor]:
    return ops.unique_consecutive(x, True, True, axis[0] if axis else None, dtype)


ignore("unique unique_consecutive", "return_index return_inverse return_counts")
