"""Recurrent layers, as LSTM, GRU and RNN."""

from types import SimpleNamespace as Arguments
from typing import Any

import numpy as np

from _oars.engine.core import dtypes
from _oars.engine.core.dim import is_known, surely
from _oars.engine.core.primitive import Spec
from _oars.onnx.emitter import Emitter
from _oars.onnx.shaping import along, concat, expand, reshape, take
from _oars.onnx.tables import require, writes
from _oars.onnx.terms import Term, Unexportable
from _oars.ops.nn.recurrence import recurrence

# The operator, the places that its gates have in Paddle, and its attributes.
_MODES: dict[str, tuple[str, list[int], dict[str, Any]]] = {
    "LSTM": ("LSTM", [0, 3, 1, 2], {}),
    "GRU": ("GRU", [1, 0, 2], {"linear_before_reset": 1}),
    "RNN_TANH": ("RNN", [0], {"activations": ["Tanh"]}),
    "RNN_RELU": ("RNN", [0], {"activations": ["Relu"]}),
}


def _reordered(parts: list[Term], gates: list[int], width: int) -> Term:
    """Joined, with their gates in ONNX's order and an axis for the one direction."""
    e, rows = parts[0].e, (np.array(gates, np.int64)[:, None] * width + np.arange(width)).ravel()
    values = [each.value for each in parts if each.value is not None]
    if len(values) == len(parts):
        joined = np.concatenate([each[rows] for each in values]).astype(np.float32)
        return e.weight(joined[None], parts[0].name)
    whole = concat([take(each, e.constant(rows)).cast(dtypes.float32) for each in parts], 0)
    return reshape(whole, (1, *whole.dims))


@writes(recurrence)
def _recurrence(e: Emitter, like: list[Spec], a: Arguments) -> list[Term]:
    require(len(a.weights) == 4, a.x.ndim == 3, a.mode in _MODES, is_known(*a.weights[1].dims))
    (name, gates, options), (steps, batch, _) = _MODES[a.mode], a.x.dims
    if a.x.dtype is dtypes.float64:
        raise Unexportable(f"ONNX Runtime has no {name} for float64")
    width, single = a.weights[1].dims[1], dtypes.float32
    weights = [_reordered(a.weights[n:m], gates, width) for n, m in ((0, 1), (1, 2), (2, 4))]
    states = [each.cast(single) for each in a.states]
    specs = [Spec((steps, batch, width), single), *states]

    def run() -> list[Term]:
        lengths = a.lengths and a.lengths.cast(dtypes.int64).at_least(0).at_most(steps)
        stacked = [reshape(each, (1, *each.dims)) for each in states]
        results = e.several(
            name,
            [a.x.cast(single), *weights, lengths and lengths.cast(dtypes.int32), *stacked],
            [Spec((steps, 1, batch, width), single), *stacked],
            direction="reverse" if a.reverse else "forward",
            hidden_size=width,
            **options,
        )
        outputs, *ends = (reshape(x, spec.dims) for x, spec in zip(results, specs))
        if lengths:  # a row that takes no step would end as zeros
            ends = [along(lengths > 0, 0, 2).choose(*pair) for pair in zip(ends, states)]
        return [outputs, *ends]

    def skip() -> list[Term]:
        return [expand(e.number(0, single), specs[0].dims), *states]

    # ONNX Runtime's kernels cannot take an empty input.
    if is_known(is_filled := steps * batch > 0):
        found = run() if surely(is_filled) else skip()
    else:
        found = e.branch(e.number(is_filled), [run, skip], specs)
    return [each.cast(a.x.dtype) for each in found]
