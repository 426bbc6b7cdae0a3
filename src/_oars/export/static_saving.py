"""Programs as files, or bytes, for inference."""

from __future__ import annotations

import functools
import io
from pathlib import Path
from typing import Any
from weakref import WeakKeyDictionary

import numpy as np

from _oars.engine.core.context import switched
from _oars.engine.core.devices import Devices
from _oars.engine.core.dim import is_known, unknown
from _oars.engine.core.primitive import Spec
from _oars.engine.core.storage import Storage
from _oars.engine.core.tensor import Tensor
from _oars.engine.runtime.program import Call, Mode, Program, Value, Variable
from _oars.engine.runtime.replay import free_variables, replay
from _oars.engine.runtime.trees import leaves
from _oars.export.loading import Loaded, load_program
from _oars.export.tracing import export
from _oars.formats import model_files
from _oars.formats.model import Model
from _oars.formats.model_files import PathLike
from _oars.formats.pir import write_pir
from _oars.layers.parameter import Parameter
from _oars.programs.scopes import global_scope
from _oars.programs.state import check_program
from _oars.utils.docstrings import arguments_of
from _oars.utils.files import before_reading, replacing

_deserialized: WeakKeyDictionary[Program, tuple[Model, list[Any]]] = WeakKeyDictionary()


def _pruned(
    caller: str, program: Program | None, feed_vars: Any, fetch_vars: Any
) -> tuple[Program, list[Variable]]:
    """A clone for testing that computes only the fetches, and those."""
    check_program(program := program or Mode.main, caller)
    feeds, fetches = leaves(feed_vars), leaves(fetch_vars)
    if not fetches or not all(isinstance(each, Value) for each in feeds + fetches):
        raise ValueError(f"{caller}: feed_vars and fetch_vars must be a Program's values")
    given, wanted = [x.array for x in feeds], [x.array for x in fetches]
    pruned, needed, calls = program.clone(for_test=True), set(wanted) - set(given), list[Call]()
    for call in reversed(pruned.calls):
        if not needed.isdisjoint(call.results):
            calls.append(call)
            needed.update(set(call.reads()) - set(given))
    pruned.feeds, pruned.calls[:] = given, calls[::-1]
    if lacking := [x.name for x in free_variables(pruned.calls, wanted) if x not in given]:
        raise ValueError(f"{caller}: the results need {lacking}, which are not fed")
    return pruned, wanted


def as_model(program: Program, wanted: list[Variable]) -> Model:
    def run(*tensors: Tensor) -> list[Tensor]:
        replay(program.calls, values := dict(zip(program.feeds, tensors)), False)
        return [values[each] for each in wanted]

    global_scope().adopt(program)
    specs = {
        x.name: Spec(tuple(n if is_known(n) else unknown() for n in x.dims), x.dtype)
        for x in map(Value, program.feeds)
    }
    return export(run, specs)


def _with_names(program: Program, wanted: list[Variable]) -> Model:
    model = as_model(program, wanted)
    model.outputs = [(x.name, value) for x, (_, value) in zip(wanted, model.outputs)]
    return model


def save_inference_model(
    path_prefix: PathLike,
    feed_vars: Any,
    fetch_vars: Any,
    executor: Any,
    program: Program | None = None,
    clip_extra: bool = True,
    legacy_format: bool = False,
    skip_prune_program: bool = False,
) -> None:
    """Write what computes some values from others, as for testing, with no training steps.

    Args:
        path_prefix: The files are its `.json` and its `.pdiparams`.
        feed_vars: The model's inputs: a value of the Program, or a list of them.
        fetch_vars: Its outputs, likewise.
        executor: Not needed here, since the weights come from the global Scope.
        program: By default the main one.
        clip_extra, legacy_format, skip_prune_program: They steer Paddle's own exporter, and
            make no difference to what the model computes.
    """
    model = as_model(*_pruned("save_inference_model", program, feed_vars, fetch_vars))
    model_files.write_model(model, path_prefix)


@arguments_of(save_inference_model)
def normalize_program(
    program: Program, feed_vars: Any, fetch_vars: Any, skip_prune_program: bool = False
) -> Program:
    """A clone of `program` for testing: with `skip_prune_program` whole, and otherwise with only
    what computes `fetch_vars` from `feed_vars`."""
    pruned = _pruned("normalize_program", program, feed_vars, fetch_vars)[0]
    return program.clone(for_test=True) if skip_prune_program else pruned


@arguments_of(save_inference_model)
def serialize_program(
    feed_vars: Any, fetch_vars: Any, program: Program | None = None, legacy_format: bool = False
) -> bytes:
    """The `.json` file of `save_inference_model`, but its outputs keep their values' names."""
    return write_pir(_with_names(*_pruned("serialize_program", program, feed_vars, fetch_vars)))


def serialize_whole(program: Program) -> bytes:
    """As `serialize_program`, with all its feeds, and for outputs the values that no call reads."""
    read = {x for call in program.calls for x in call.reads()}
    wanted = [x for call in program.calls for x in call.results if x not in read]
    if not wanted or any(call.has_effect or call.writes_state for call in program.calls):
        raise ValueError(
            "save: a Program must have results, and change no state; "
            "save its clone(for_test=True), and its state_dict()"
        )
    model = _with_names(program, wanted)
    if unnamed := model.parameters.keys() - {x.name for x in program.persistables()}:
        raise ValueError(
            f"save: the file has no room for the Program's constant {min(unnamed)}; "
            "use static.save_inference_model"
        )
    return write_pir(model)


@arguments_of(save_inference_model)
def serialize_persistables(
    feed_vars: Any, fetch_vars: Any, executor: Any, program: Program | None = None
) -> bytes:
    """The `.pdiparams` file that `save_inference_model` writes."""
    model = as_model(*_pruned("serialize_persistables", program, feed_vars, fetch_vars))
    model_files.write_weights(model, file := io.BytesIO())
    return file.getvalue()


def _loaded(model: Model, device: Any) -> Loaded:
    with switched(recording=False):
        loaded = load_program(model, device)
    global_scope().adopt(loaded.program)
    return loaded


def load_inference_model(
    path_prefix: PathLike | None,
    executor: Any,
    model_filename: Any = None,
    params_filename: Any = None,
) -> list[Any]:
    """A saved model's Program, the names of its feeds, and the values to fetch.

    Args:
        path_prefix: What its files' names start with, or their folder. None to load from bytes.
        executor: The weights go to its place.
        model_filename, params_filename: The names of the two files in that folder, or their bytes.
    """
    program, weights = model_filename, params_filename or b""
    if path_prefix is not None:
        program, weights = model_files.locate(Path(path_prefix, model_filename or ""))
        weights = program.with_name(params_filename) if params_filename else weights
    elif not isinstance(model_filename, bytes):
        raise ValueError("load_inference_model: with no path_prefix, model_filename must be bytes")
    loaded = _loaded(model_files.read_model(program, weights), executor.place.device)
    feeds = [feed.name for feed in loaded.program.feeds]
    return [loaded.program, feeds, [Value(each) for each in loaded.outputs.values()]]


def _require_weights(blanks: list[tuple[Parameter, Storage, int]]) -> None:
    """Each parameter comes with the memory that it was made with, and its count of writes then."""
    for x, storage, writes in blanks:
        if x.storage is storage and storage.writes == writes:
            raise RuntimeError(
                f"run: the Program has no weights yet for {x.name}; "
                "call deserialize_persistables or its set_state_dict"
            )


def _without_weights(model: Model) -> Loaded:
    types = {name: model.type_of(value) for name, value in model.parameters.items()}
    model.weights = {name: np.zeros(each.dims, each.dtype.numpy) for name, each in types.items()}
    loaded = _loaded(model, Devices.default)
    if loaded.parameters:
        blanks = [(x, x.storage, x.storage.writes) for x in loaded.parameters]
        check = functools.partial(_require_weights, blanks)
        for call in loaded.program.calls:
            call.preludes += (check,)
        _deserialized[loaded.program] = model, loaded.parameters
    return loaded


def deserialize_program(data: bytes) -> Program:
    """The Program that `data` holds. It runs once `deserialize_persistables` has filled it."""
    return _without_weights(model_files.read_program(data)).program


def deserialize_whole(data: bytes) -> Program:
    """The inverse of `serialize_whole`, with any weights that the global Scope has for it."""
    model = model_files.read_program(data, needs_outputs=False)
    if not model.outputs:  # Paddle marks none
        read = {value for each in model.body.walk() for value in each.reads()}
        firsts = [value for each in model.body.operators for value in each.writes()[:1]]
        model.outputs = [(f"output_{x}", x) for x in firsts if x not in read]
    loaded, scope = _without_weights(model), global_scope()
    with switched(recording=False):
        for x in loaded.parameters:
            kept = scope.var(x.name).tensor if x.name in scope.local_var_names() else None
            if kept is not None and (kept.dims, kept.dtype) == (x.dims, x.dtype):
                x.set_value(kept)
    return loaded.program


def deserialize_persistables(program: Program, data: bytes, executor: Any) -> None:
    """Fill a `program` from `deserialize_program` with the weights `data`, on any `executor`."""
    check_program(program, "deserialize_persistables")
    if program not in _deserialized:
        if data:
            raise ValueError(
                "deserialize_persistables: the Program is not from deserialize_program"
            )
        return
    model, parameters = _deserialized[program]
    model_files.read_weights(model, data)
    with switched(recording=False):
        for parameter in parameters:
            parameter.set_value(model.weights.pop(parameter.name))


def save_to_file(path: PathLike, content: bytes) -> None:
    """Write the bytes `content` to `path`. An older file stays whole until they are all written."""
    if not isinstance(content, bytes):
        raise ValueError(f"save_to_file: content must be bytes, got {type(content).__name__}")
    with replacing(path) as file:
        file.write(content)


def load_from_file(path: PathLike) -> bytes:
    """The bytes of the file at `path`."""
    before_reading(path)
    return Path(path).read_bytes()
