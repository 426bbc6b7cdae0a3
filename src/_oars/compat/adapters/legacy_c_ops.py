"""`paddle._legacy_C_ops`: operators called with their inputs, then attributes' names and values."""

import itertools
from collections.abc import Callable, Mapping
from typing import Any

from _oars.compat import table
from _oars.engine.core.errors import name_op
from _oars.engine.core.tensor import Tensor
from _oars.engine.runtime.mutation import assign_to
from _oars.export.operators import LEGACY
from _oars.formats.records import DTYPE_CODES

# The attributes whose defaults are not those of the row's function.
_DEFAULTS: dict[str, dict[str, Any]] = {
    "argsort": {"axis": -1},
    "flatten_contiguous_range": {"start_axis": 1, "stop_axis": 1},
    "hard_sigmoid": {"slope": 0.2},
    "pow": {"factor": 1.0},
    "scale": {"scale": 1.0},
    "top_k_v2": {"k": 1, "axis": -1},
    "yolo_box": {"conf_thresh": 0.01, "downsample_ratio": 32},
    **{name: {"dim": [0]} for name in LEGACY if name.startswith("reduce_")},
}
# These have a second result, XShape, which only Paddle's own gradient kernels read.
_WITH_SHAPE = ("flatten_contiguous_range", "reshape2", "squeeze2", "transpose2", "unsqueeze2")


def run(name: str, given: Mapping[str, Any]) -> dict[str, Any]:
    """An operator's results by slot, from its inputs by slot and its attributes by name.

    Attributes that the row does not name, such as `use_cudnn`, change no value.
    """
    if name not in table.names("paddle._legacy_C_ops") or name not in LEGACY:
        raise NotImplementedError(f"oars does not have the operator {name!r}; call a public op")
    row, given, arguments = LEGACY[name], {**_DEFAULTS.get(name, {}), **given}, {}
    # An @ marks a LoD, which only a loaded model's values have.
    for argument in (x for x in (*row.inputs, *row.attributes) if x.mark != "@"):
        value = next((given[x] for x in argument.sources if given.get(x) is not None), None)
        if argument.mark != "*" and isinstance(value, list) and len(value) == 1:
            value = value[0] if isinstance(value[0], Tensor) else value  # any slot may be a list
        if argument.name == "dtype" and type(value) is int:
            value = DTYPE_CODES.get(value)
        if value is not None:
            arguments[argument.name] = value
    try:
        results = row.function(**arguments)
    except Exception as error:
        name_op(error, name)
        raise
    found = zip(row.results, results if len(row.results) > 1 else [results])
    return {slot: value for slot, value in found if not slot.startswith("@")}


def __getattr__(name: str) -> Callable[..., Any]:
    if name not in LEGACY:
        raise AttributeError(f"oars has no operator {name}")

    def call(*args: Any) -> Any:
        inputs = list(itertools.takewhile(lambda each: not isinstance(each, str), args))
        pairs = args[len(inputs) :]
        if len(pairs) % 2:
            raise TypeError(f"{name}: each attribute needs a name and a value")
        # Numbers among the inputs count the results of a list, which the attributes imply.
        tensors = [each for each in inputs if not isinstance(each, int)]
        given = {slot.sources[0]: each for slot, each in zip(LEGACY[name].inputs, tensors)}
        results = [*run(name, given | dict(zip(pairs[::2], pairs[1::2]))).values()]
        # Tensors after the inputs are outputs, such as a scale that a layer keeps.
        for output, result in zip(tensors[len(LEGACY[name].inputs) :], results):
            if isinstance(output, Tensor):
                assign_to(output, result.detach())
        results += [None] * (name in _WITH_SHAPE)
        return tuple(results) if len(results) > 1 else results[0]

    call.__name__ = call.__qualname__ = name
    return call
