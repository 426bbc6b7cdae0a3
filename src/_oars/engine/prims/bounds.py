"""Holding values between bounds, and following a running extreme."""

import numpy as np

from _oars.engine import prims
from _oars.engine.core import dtypes
from _oars.engine.core.lanes import Builder, Lanes
from _oars.engine.core.primitive import Primitive, Spec, always
from _oars.engine.core.shapes import replaced
from _oars.engine.prims.families import elementwise


def _clip_array(x: np.ndarray, low: np.ndarray, high: np.ndarray) -> np.ndarray:
    if not (low <= high).all():
        raise ValueError(f"min must be at most max, got min {low} and max {high}")
    return np.where(x < low, low, np.where(x > high, high, x))


def _lower_clip(b: Builder, x: Lanes, low: Lanes, high: Lanes) -> Lanes:
    b.give_up_if(~(low <= high))
    x = b.select(x < low, low, x)
    return b.select(x > high, high, x)


clip: Primitive = elementwise(
    "clip",
    "x low high",
    _clip_array,
    [
        lambda g, x, low, high: prims.select((x >= low) & (x <= high), g, 0),
        lambda g, x, low: prims.select(x < low, g, 0),
        lambda g, x, high: prims.select(x > high, g, 0),
    ],
    lower=_lower_clip,
    cost=2,
    exact=True,
    succeeds=lambda low, high: (low <= high).all(),
)

relu: Primitive = elementwise(
    "relu",
    "x",
    lambda x: abs(np.maximum(x, x.dtype.type(0))),  # NumPy's maximum may keep -0
    # From the result, which the next layer keeps anyway, so that x can be freed.
    [lambda g, out: prims.select(out > 0, g, 0)],
    lower=lambda b, x: b.select(x <= 0, 0, x),
    exact=True,
)


def _leaders(x: np.ndarray, axis: int, largest: bool) -> np.ndarray:
    extreme = (np.maximum if largest else np.minimum).accumulate(x, axis)
    positions = np.arange(x.shape[axis]).reshape(replaced((1,) * x.ndim, axis, x.shape[axis]))
    return np.maximum.accumulate(np.where((x == extreme) | (x != x), positions, 0), axis)


running_leader = Primitive(  # the index of the extreme so far: the latest of equals, or of NaNs
    "running_leader",
    "x",
    rule=lambda x, **_: Spec(x.dims, dtypes.int64),
    reference=_leaders,
    succeeds=always,
)
