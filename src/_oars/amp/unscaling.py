"""Takes the loss scale out of gradients and checks them, as one plan."""

from __future__ import annotations

import functools
from collections.abc import Iterable

from _oars.engine import prims
from _oars.engine.autograd.sparse import RowGradient
from _oars.engine.autograd.writes import overwrite
from _oars.engine.core.context import COMPILE_FROM, local, switched
from _oars.engine.core.storage import unversioned
from _oars.engine.core.tensor import Tensor
from _oars.engine.runtime.bounded import BoundedCache
from _oars.engine.runtime.capture import Captured, state_of
from _oars.engine.runtime.placing import placed_call
from _oars.engine.runtime.program import Mode
from _oars.ops.arguments import as_working

_traces: BoundedCache[Captured] = BoundedCache(64)


def _unscale(scale: Tensor, *grads: Tensor) -> Tensor:
    factor, checks = 1 / prims.reshape(scale, dims=()), []
    for grad in grads:
        value = as_working(grad) * factor
        checks.append(value.isfinite().all())
        overwrite(grad, prims.cast(value, grad.dtype))
    return functools.reduce(Tensor.logical_and, checks)


def _as_plan(tensors: list[Tensor]) -> Tensor:
    if local.context.compile_from != COMPILE_FROM["0"]:
        key = Mode.static, *map(state_of, tensors)
        captured = _traces.get(key, lambda: Captured(_unscale, tensors))
        if captured.suits(tensors):
            return captured(tensors)
    return _unscale(*tensors)


def unscale(grads: Iterable[Tensor], scale: Tensor) -> bool:
    """Divide the gradients by `scale` in place, and tell whether all of them are finite."""
    dense: list[Tensor] = []
    rows: list[Tensor] = []  # their sizes change at every step
    for grad in dict.fromkeys(grads):
        if type(grad) is RowGradient:
            rows += grad.holders()
        else:
            dense.append(grad)
    with switched(grad_enabled=False, recording=False, autocast=None), unversioned(dense):
        checks = [placed_call(lambda: _as_plan([scale, *dense]), dense)] if dense else []
        checks += [_unscale(scale, *rows)] if rows else []
        return all(checks)
