"""How often each operator runs in each precision."""

from __future__ import annotations

import inspect
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

from _oars.amp.operators import FOLLOWED_BY, operators_of
from _oars.engine.core.dtypes import DType, bfloat16, float16, float32
from _oars.engine.core.nan_check import Watchers
from _oars.utils.flags import set_flags

_FLAG = "FLAGS_low_precision_op_list"
_COLUMNS = {float16: "FP16", bfloat16: "BF16", float32: "FP32", None: "Other"}
_PARTS = {"linear_v2": ("matmul_v2", "elementwise_add")}

_calls: defaultdict[str, Counter[DType | None]] = defaultdict(Counter)


def _count(op: Callable[..., Any], args: tuple, kwargs: dict[str, Any], dtype: DType) -> None:
    given = dict(zip(inspect.signature(op).parameters, args)) | kwargs
    operators = operators_of(op.__name__, given)
    ran = {part: dtype for each in operators for part in _PARTS.get(each, (each,))}
    second, addend = FOLLOWED_BY.get(op.__name__, ("", ""))
    if given.get(addend) is not None:
        if policy := getattr(op, "policy", None):  # the result has the second operator's dtype
            ran = dict.fromkeys(ran, policy.dtype_for(operators, {given["weight"].dtype}))
        ran[second] = dtype
    for name, used in ran.items():
        _calls[name][used if used in _COLUMNS else None] += 1


def get_low_precision_op_list() -> dict[str, str]:
    """By operator, its calls in float16, bfloat16, float32 and any other dtype, with commas."""
    return {name: ",".join(str(_calls[name][each]) for each in _COLUMNS) for name in sorted(_calls)}


def enable_operator_stats_collection() -> None:
    """Count anew the calls of each operator in forward passes, by the dtype of its result."""
    _calls.clear()
    Watchers.counter = _count
    set_flags({_FLAG: 1})


def disable_operator_stats_collection() -> None:
    """Stop counting, and print the counts as a table."""
    if Watchers.counter is None:
        return
    Watchers.counter = None
    set_flags({_FLAG: 0})
    rows = {"Op Name": [f"{label} Calls" for label in _COLUMNS.values()]}
    rows |= {name: counts.split(",") for name, counts in get_low_precision_op_list().items()}
    print(f"<{' op list ':-^120}>")
    for name, cells in rows.items():
        print(f"  {name:<40}", *(f"|  {cell:<17}" for cell in cells), sep="")
    print(f"<{f' op count: {len(_calls)} ':-^120}>\n")


@contextmanager
def collect_operator_stats() -> Iterator[None]:
    """Count the calls of each operator within the block, by dtype, and then print the counts."""
    enable_operator_stats_collection()
    try:
        yield
    finally:
        disable_operator_stats_collection()
