"""A check that stays in a Program, and in an exported model."""

from collections.abc import Sequence

from _oars.engine import prims
from _oars.engine.core import dtypes
from _oars.engine.core.tensor import Tensor
from _oars.engine.runtime.program import Mode, is_recording
from _oars.ops.creation.conversion import as_tensor


def Assert(
    cond: Tensor | bool,
    data: Sequence[Tensor] | None = None,
    summarize: int = 20,
    name: str | None = None,
) -> None:
    """Raise ValueError, showing `summarize` elements of each of `data`, unless `cond` holds.

    >>> oars.static.nn.control_flow.Assert(oars.to_tensor(False), [oars.arange(5)], 2)
    Traceback (most recent call last):
    ValueError: Assert: the condition does not hold, for [0, 1]
    """
    if isinstance(cond, Tensor) and cond.dtype is not dtypes.bool:
        raise TypeError(f"Assert: the condition must be a bool Tensor, got {cond.dtype.label}")
    if is_recording():
        Mode.main.append(Assert, (cond, data, summarize), {}).has_effect = True
    else:
        prims.assertion(as_tensor(cond, dtypes.bool), *map(as_tensor, data or ()), shown=summarize)
