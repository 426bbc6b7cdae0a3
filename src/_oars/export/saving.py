"""`jit.save` and `jit.load`: a layer or a function as files that run without its code."""

from __future__ import annotations

import inspect
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

from _oars.compile.static_function import StaticFunction
from _oars.engine.core.context import switched
from _oars.engine.core.devices import Devices
from _oars.engine.core.dim import unknown
from _oars.engine.core.dtypes import BY_NUMPY
from _oars.engine.core.primitive import Spec
from _oars.engine.core.tensor import Tensor
from _oars.engine.runtime.program import Program
from _oars.engine.runtime.trees import leaves, map_leaves, with_leaves
from _oars.export.loading import Loaded, load_program
from _oars.export.running import LoadedFunction
from _oars.export.tracing import export
from _oars.formats.model_files import PathLike, locate, read_model, write_model
from _oars.layers.base import Layer
from _oars.ops.creation.conversion import as_tensor
from _oars.programs.input_spec import InputSpec

# They steer Paddle's own exporter, and make no difference to what the model computes.
_WITHOUT_EFFECT = {
    "with_hook",
    "combine_params",
    "clip_extra",
    "skip_prune_program",
    "separate_parameters",
    "input_names_after_prune",
}


def _arguments(target: Any, input_spec: Sequence[Any] | None) -> tuple[list[Any], dict[str, Any]]:
    """What to call it with. InputSpecs stand for the tensors."""
    compiled = getattr(target, "__func__", target)
    if input_spec is None and isinstance(compiled, StaticFunction):
        input_spec = compiled.input_spec
        if input_spec is None and compiled.last_call is not None:
            args, kwargs = compiled.last_call
            return list(args[compiled is not target :]), kwargs
    if not isinstance(input_spec, list | tuple):
        raise ValueError(
            f"save: input_spec must be a list that describes the inputs, got {input_spec!r}"
        )

    def described(leaf: Any) -> Any:
        return InputSpec(list(leaf.shape), leaf.dtype) if isinstance(leaf, Tensor) else leaf

    return map_leaves(described, list(input_spec)), {}


def _named(target: Callable[..., Any], args: list[Any], kwargs: dict[str, Any]) -> dict[str, Spec]:
    inputs: dict[str, Spec] = {}
    for parameter, given in inspect.signature(target).bind(*args, **kwargs).arguments.items():
        specs = [each for each in leaves(given) if isinstance(each, InputSpec)]
        for n, spec in enumerate(specs):
            name = spec.name or (f"{parameter}_{n}" if len(specs) > 1 else parameter)
            if name in inputs:
                raise ValueError(f"save: two inputs are named {name!r}")
            inputs[name] = Spec(tuple(unknown() if n < 0 else n for n in spec.shape), spec.dtype)
    return inputs


def save(
    layer: Any, path: PathLike, input_spec: Sequence[Any] | None = None, **configs: Any
) -> None:
    """Write `path`.json and `path`.pdiparams, which Paddle loads too, as in eval mode.

    `input_spec` has an InputSpec or an example for each tensor, and any other argument itself.
    Without it, those of `to_static` serve, or else the arguments of the last call that was traced.

    >>> import tempfile
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     oars.jit.save(oars.nn.ReLU(), f"{folder}/net", [oars.static.InputSpec([None])])
    ...     oars.jit.load(f"{folder}/net")(oars.to_tensor([-1.0, 2.0])).tolist()
    [0.0, 2.0]
    """
    if unsupported := sorted(k for k, v in configs.items() if v and k not in _WITHOUT_EFFECT):
        raise ValueError(f"save: the option {unsupported[0]} is not supported")
    if not callable(layer):
        raise TypeError(f"save: expected a Layer or a function, got {type(layer).__name__}")
    if isinstance(layer, TranslatedLayer) and input_spec is None:
        input_spec = layer._input_spec()
    target = layer.forward if isinstance(layer, Layer) else layer
    args, kwargs = _arguments(target, input_spec)
    bound = inspect.signature(target).bind(*args, **kwargs)

    def run(*tensors: Tensor) -> Any:
        bound.arguments = with_leaves(bound.arguments, InputSpec, tensors)
        return layer(*bound.args, **bound.kwargs)

    owner = getattr(layer, "__self__", layer)
    parts = owner.sublayers(include_self=True) if isinstance(owner, Layer) else []
    modes = [each.training for each in parts]
    try:
        if parts:
            owner.eval()
        write_model(export(run, _named(target, args, kwargs)), path)
    finally:
        for each, mode in zip(parts, modes):
            each.training = mode


class TranslatedLayer(Layer):
    """A loaded model. It can be trained further, but always computes as in eval mode."""

    def __init__(self, loaded: Loaded) -> None:
        super().__init__()
        self._program, self._function = loaded.program, LoadedFunction(loaded)
        for n, parameter in enumerate(loaded.parameters):
            self.add_parameter(f"param_{n}", parameter)
        self.eval()

    def forward(self, *inputs: Any) -> Any:
        results = self._function(*map(as_tensor, leaves(inputs)))
        return results[0] if len(results) == 1 else results

    def program(self, method_name: str = "forward") -> Program:
        return self._program

    def _input_spec(self) -> list[InputSpec]:
        return [
            InputSpec([n if isinstance(n, int) else -1 for n in x.shape], BY_NUMPY[x.dtype], x.name)
            for x in self._function.feeds
        ]


def load(
    path: PathLike, model_filename: str | None = None, params_filename: str | None = None
) -> TranslatedLayer:
    """The model with this prefix, in either of Paddle's formats. A folder or a file will do too."""
    program, weights = locate(Path(path, model_filename) if model_filename else path)
    weights = program.with_name(params_filename) if params_filename else weights
    with switched(recording=False):
        return TranslatedLayer(
            load_program(read_model(program, weights), Devices.default, trainable=True)
        )
