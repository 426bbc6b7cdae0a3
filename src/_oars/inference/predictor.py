"""The Predictor: a loaded model, with handles of its own."""

from __future__ import annotations

import copy
from collections.abc import Hashable, Mapping, Sequence
from typing import Any

from _oars.engine import prims
from _oars.engine.core import dtypes, tensor
from _oars.engine.core.context import switched
from _oars.engine.core.threads import MOST_THREADS
from _oars.engine.devices.cpu import memory
from _oars.engine.devices.cpu.threads import at_most_threads
from _oars.engine.runtime.forks import delaying_forks
from _oars.engine.runtime.placing import on_device
from _oars.engine.runtime.program import Variable
from _oars.export.loading import load_program
from _oars.export.running import LoadedFunction
from _oars.formats.model import Model
from _oars.inference.config import Config
from _oars.inference.exchange import Exchange
from _oars.inference.handles import Held, Tensor, held, lod_key
from _oars.inference.lod import lod_of, offsets_for
from _oars.inference.refusals import with_refusals
from _oars.inference.shape_ranges import ShapeRanges
from _oars.ops.creation.conversion import as_tensor
from _oars.utils.version import full_version


def _is_from_paddle(model: Model) -> bool:
    """Paddle's models often run on sizes other than those they declare, and programs count on it.

    Ours, whose operators name no layer, have those sizes built in and would give wrong numbers.
    """
    return model.is_legacy or any("struct_name" in each.attributes for each in model.body.walk())


def _name_caller(error: Exception, function: str) -> None:
    """Before the name of any op, which tells where in the model it was."""
    if len(error.args) == 1:
        error.args = (f"{function}: {error.args[0]}",)


@with_refusals
class Predictor:
    """Runs the model that `config` names. Threads may share one.

    Clones have their own handles, and share the weights and plans.
    """

    def __init__(self, config: Config) -> None:
        if not isinstance(config, Config):
            raise TypeError(f"create_predictor: expected a Config, got {type(config).__name__}")
        self._device, self._io_dtype = config.place.device, config.io_dtype()
        self._threads = MOST_THREADS if config.thread_limit is None else max(config.thread_limit, 1)
        self._ranges = None
        if config.shape_range_info_collected():
            self._ranges = ShapeRanges(config.shape_range_info_path())
        try:
            with delaying_forks(), at_most_threads(self._threads), switched(recording=False):
                loaded = load_program(model := config.read(), self._device)
                is_strict = not _is_from_paddle(model)
                self._function = LoadedFunction(loaded, is_strict, with_lods=True)
        except ValueError as error:
            _name_caller(error, "create_predictor")
            raise
        self._input_lods, self._output_lods = list(loaded.input_lods), list(loaded.output_lods)
        self._feeds = [x for x in loaded.program.feeds[: len(model.inputs)] if x.default is None]
        self._fetches = list(loaded.outputs.values())
        self._make_handles()

    def _make_handles(self) -> None:
        names = [x.name for x in self._feeds]
        self._exchange = Exchange[Any](
            [*names, *map(lod_key, names)], [x.name for x in self._fetches]
        )
        self._inputs = {x.name: self._handle(x, is_input=True) for x in self._feeds}
        self._outputs = {x.name: self._handle(x, is_input=False) for x in self._fetches}

    def _handle(self, declared: Variable, is_input: bool) -> Tensor:
        dtype = self._shown(dtypes.BY_NUMPY[declared.dtype])
        return Tensor(declared, dtype, self._exchange, is_input)

    def clone(self, stream: Any = None) -> Predictor:
        twin = copy.copy(self)
        twin._make_handles()
        return twin

    def get_input_names(self) -> list[str]:
        return list(self._inputs)

    def get_output_names(self) -> list[str]:
        return list(self._outputs)

    def get_input_handle(self, name: str) -> Tensor:
        return _named(self._inputs, name, "input")

    def get_output_handle(self, name: str) -> Tensor:
        return _named(self._outputs, name, "output")

    def run(self, inputs: Sequence[Any] | None = None) -> Any:
        """With a list of tensors, return the outputs. With none, use the handles."""
        try:
            with (
                delaying_forks(),
                at_most_threads(self._threads),
                switched(recording=False, grad_enabled=False),
                on_device(self._device),
            ):
                given = None if inputs is None else self._by_name(inputs)
                results = self._exchange.run(self._results, given)
        except (ValueError, TypeError, IndexError, RuntimeError) as error:
            _name_caller(error, "run")
            raise
        return True if inputs is None else [each.data for each in results]

    def _by_name(self, inputs: Sequence[Any]) -> dict[Hashable, Held]:
        if not isinstance(inputs, list | tuple):
            raise TypeError(f"expected a list of tensors, got {type(inputs).__name__}")
        if len(inputs) != len(self._inputs):
            names = list(self._inputs)
            raise ValueError(f"the model takes the inputs {names}, but got {len(inputs)}")
        return {name: held(prims.detach(as_tensor(x))) for name, x in zip(self._inputs, inputs)}

    def _results(self, fed: Mapping[Hashable, Any]) -> list[Held]:
        if empty := [x for x in self._inputs if not (fed[x] and fed[x].is_filled())]:
            raise ValueError(f"the inputs {empty} have no value; call copy_from_cpu first")
        given = {name: fed[name].shaped() for name in self._inputs}
        offsets = [offsets_for(x, given[x], fed[lod_key(x)] or ()) for x in self._input_lods]
        arguments = map(self._prepared, self._function.required, [*given.values(), *offsets])
        results = self._function(*arguments)
        if self._ranges:
            self._ranges.add((name, x.dims) for name, x in given.items())
        lods = dict(zip(self._output_lods, results[len(self._outputs) :]))
        return [
            held(prims.cast(x, self._shown(x.dtype)), lod_of(x, lods.get(name)))
            for name, x in zip(self._outputs, results)
        ]

    def _shown(self, dtype: dtypes.DType) -> dtypes.DType:
        return self._io_dtype if dtype is dtypes.float32 else dtype

    def _prepared(self, feed: Variable, x: tensor.Tensor) -> tensor.Tensor:
        """Row-major, so that its strides cost no plan and cannot change how sums are rounded."""
        x = prims.moved(x, self._device)
        if x.dtype is self._io_dtype and feed.dtype == dtypes.float32.numpy:
            x = prims.cast(x, dtypes.float32)
        if (declared := dtypes.BY_NUMPY[feed.dtype]).is_integer and x.dtype is not declared:
            # Paddle checks no dtype, so programs feed ids and masks in whichever they have.
            converted = prims.cast(x, declared)
            x = converted if (prims.cast(converted, x.dtype) == x).all() else x
        return x if x.is_row_major else prims.copy(x)

    def clear_intermediate_tensor(self) -> None:
        """A run keeps none."""

    def try_shrink_memory(self) -> int:
        """Free the buffers that wait for reuse, and return how many bytes they had."""
        idle = memory.idle_bytes()
        memory.trim()
        return idle


def _named(handles: dict[str, Tensor], name: str, what: str) -> Tensor:
    if name not in handles:
        raise ValueError(
            f"get_{what}_handle: the model has no {what} named {name!r}; it has {list(handles)}"
        )
    return handles[name]


def create_predictor(config: Config) -> Predictor:
    """Load the model that `config` names, ready to run."""
    return Predictor(config)


class PredictorPool:
    """`size` clones of the Predictor for `config`, which `retrieve` gives by index."""

    def __init__(self, config: Config, size: int = 1) -> None:
        if size < 1:
            raise ValueError(f"PredictorPool: the size must be at least 1, got {size}")
        first = create_predictor(config)
        self._predictors = [first, *(first.clone() for _ in range(size - 1))]

    def retrieve(self, index: int) -> Predictor:
        if not 0 <= index < (size := len(self._predictors)):
            raise IndexError(f"retrieve: the pool has {size} predictors, got the index {index}")
        return self._predictors[index]

    retrive = retrieve  # as Paddle 2 spelled it


def get_version() -> str:
    """The version of Paddle's API that oars implements."""
    return f"version: {full_version}"
