"""`jit.load`: an exported model as a layer."""

from __future__ import annotations

import functools
import glob
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np

from _oars.engine.core.context import switched
from _oars.engine.core.devices import Devices
from _oars.engine.core.dtypes import BY_NUMPY
from _oars.engine.runtime.program import Program, Variable
from _oars.export.loading import Loaded, load_program
from _oars.export.running import LoadedFunction
from _oars.export.signatures import flattened
from _oars.formats.model import Model
from _oars.formats.model_files import MissingModel, PathLike, locate, read_model
from _oars.layers.base import Layer
from _oars.layers.parameter import Parameter
from _oars.ops.creation.conversion import as_tensor
from _oars.programs.input_spec import InputSpec


def _specs(variables: list[Variable]) -> list[InputSpec]:
    return [
        InputSpec([n if isinstance(n, int) else -1 for n in x.shape], BY_NUMPY[x.dtype], x.name)
        for x in variables
    ]


def _run(function: LoadedFunction, *inputs: Any) -> Any:
    results = function(*[as_tensor(each) for each in flattened(inputs) if each is not None])
    return results[0] if len(results) == 1 else results


class TranslatedLayer(Layer):
    """What `jit.load` gives: a layer with each of the `methods` that were saved.

    It can be trained further, but always computes as in eval mode.
    """

    def __init__(self, methods: dict[str, Loaded]) -> None:
        super().__init__()
        self._programs = {name: loaded.program for name, loaded in methods.items()}
        self._functions = {name: LoadedFunction(loaded) for name, loaded in methods.items()}
        parameters = {id(x): x for loaded in methods.values() for x in loaded.parameters}
        for n, parameter in enumerate(parameters.values()):
            self.add_parameter(f"param_{n}", parameter)
        for name in methods.keys() - {"forward"}:
            setattr(self, name, functools.partial(_run, self._functions[name]))
        self.eval()

    def forward(self, *inputs: Any) -> Any:
        if "forward" not in self._functions:
            raise NotImplementedError(f"the model has only the methods {sorted(self._functions)}")
        return _run(self._functions["forward"], *inputs)

    def program(self, method_name: str = "forward") -> Program:
        return self._programs[method_name]

    def _input_spec(self, method_name: str = "forward") -> list[InputSpec]:
        return _specs(self._functions[method_name].feeds)

    def _output_spec(self, method_name: str = "forward") -> list[InputSpec]:
        return _specs(self._functions[method_name].fetches)


def _other_methods(prefix: Path, suffix: str) -> dict[str, Model]:
    """Each is in files named `prefix`.method. A file that is no model, such as a config, is not."""
    models = {}
    for program in sorted(prefix.parent.glob(f"{glob.escape(prefix.name)}.*{suffix}")):
        name = program.stem.removeprefix(f"{prefix.name}.")
        if name.isidentifier() and not hasattr(TranslatedLayer, name):
            with suppress(ValueError):
                models[name] = read_model(*locate(program))
    return models


def load(
    path: PathLike, model_filename: str | None = None, params_filename: str | None = None
) -> TranslatedLayer:
    """A layer that runs a saved model, in either of Paddle's formats.

    Args:
        path: What its files' names start with. Their folder, or one of them, will do too.
        model_filename, params_filename: The names of the two files in the folder `path`.
    """
    try:
        program, weights = locate(Path(path, model_filename) if model_filename else path)
    except MissingModel:
        if not (models := _other_methods(Path(path), ".json")):
            raise
    else:
        weights = program.with_name(params_filename) if params_filename else weights
        models = {"forward": read_model(program, weights)}
        models |= _other_methods(program.with_suffix(""), program.suffix)
    methods: dict[str, Loaded] = {}
    with switched(recording=False):
        for name, model in models.items():
            known = [x for loaded in methods.values() for x in loaded.parameters]
            shared = {x.name: x for x in known if _is_among(x, model)}
            methods[name] = load_program(model, Devices.default, True, shared)
    return TranslatedLayer(methods)


def _is_among(parameter: Parameter, model: Model) -> bool:
    """Each method's file has its own copy of a weight, under the same name."""
    weight, ours = model.weights.get(parameter.name), np.asarray(parameter.array)
    return weight is not None and weight.dtype == ours.dtype and np.array_equal(weight, ours)
