"""Whether a result is a view, as it would be in eager mode, where sizes may be unknown."""

import math
from typing import Any

from _oars.engine import prims
from _oars.engine.core.dim import divides, is_known, surely
from _oars.engine.core.primitive import Spec
from _oars.engine.core.shapes import Shape
from _oars.engine.core.views import ViewStep, unrolled

_ASK_NOTHING = (prims.detach, prims.transpose, prims.window, prims.row)  # in their layouts


def strides_along(base: Any, path: ViewStep | None) -> Shape | None:
    """Those of a view of a row-major `base`, or None unless it is a view for all sizes."""
    like, strides = Spec(base.dims, base.dtype), _dense(base.dims)
    for step in unrolled(path):
        view: Any = step.primitive
        result = view.rule(like, **step.params)
        if view in _ASK_NOTHING or is_known(*like.dims, *strides, *result.dims):
            layout = view.layout(like.dims, strides, **step.params)
            found = layout and layout[0]
        else:
            found = _reshaped(like.dims, strides, result.dims) if view is prims.reshape else None
        if found is None:
            return None
        like, strides = result, found
    return strides


def is_surely_dense(dims: Shape, strides: Shape) -> bool:
    axes = zip(dims, strides, _dense(dims))
    return all(surely(size == 1) or surely(stride == dense) for size, stride, dense in axes)


def _dense(dims: Shape) -> Shape:
    return tuple(math.prod(dims[axis + 1 :]) for axis in range(len(dims)))


def _reshaped(old: Shape, strides: Shape, new: Shape) -> Shape | None:
    """`reshaped_strides`, by what is proved alone."""
    if is_surely_dense(old, strides):
        return _dense(new)
    runs: list[tuple[int, int]] = []
    for size, stride in zip(old, strides):
        if not surely(size == 1):
            joins = runs and surely(runs[-1][1] == size * stride)
            runs.append((runs.pop()[0] * size if joins else size, stride))
    result, left, step = [], 1, 1
    for size in reversed(new):
        if runs and surely(left == 1) and not surely(size == 1):
            left, step = runs.pop()
        if not (divides(size, left) or (surely(size > 0) and surely(left % size == 0))):
            return None
        result.append(step)
        left, step = left // size, step * size
    return tuple(reversed(result))
