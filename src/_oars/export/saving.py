"""`jit.save`: a layer or a function as files that run without its code."""

from __future__ import annotations

import inspect
import os
import warnings
from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

from _oars.engine.core.dim import Dim, unknown
from _oars.engine.core.primitive import Spec
from _oars.engine.core.tensor import Tensor
from _oars.engine.runtime.program import Value
from _oars.engine.runtime.trees import leaves
from _oars.export.lowering import as_model
from _oars.export.nodes import Trace
from _oars.export.signatures import Signature, compiled_of, flattened
from _oars.export.tracing import trace
from _oars.export.translated import TranslatedLayer
from _oars.export.writers import WRITERS
from _oars.formats.model import Model
from _oars.formats.model_files import PathLike, write_model
from _oars.layers.base import Layer
from _oars.rewriting.runtime import call_rewritten
from _oars.rewriting.snapshot import leaving_no_stand_ins
from _oars.utils.files import together

# They steer Paddle's own exporter, and make no difference to what the model computes.
WITHOUT_EFFECT = {
    "with_hook",
    "combine_params",
    "clip_extra",
    "skip_prune_program",
    "separate_parameters",
}


@contextmanager
def _in_eval_mode(owner: Any) -> Iterator[None]:
    parts = owner.sublayers(include_self=True) if isinstance(owner, Layer) else []
    modes = [each.training for each in parts]
    try:
        if parts:
            owner.eval()
        yield
    finally:
        for each, mode in zip(parts, modes):
            each.training = mode


def _outputs(result: Any, output_spec: Sequence[Any] | None) -> list[Any]:
    """As in Paddle, each tensor comes once, and `output_spec` chooses among them by place."""
    found = list({id(x): x for x in flattened(result) if isinstance(x, Tensor | Dim)}.values())
    if output_spec is None or len(output_spec) == len(found):
        return found
    # A Value is one of the `outputs` of a compiled function, whose names end in their places.
    places = [int(x.name.rpartition("_")[2]) if isinstance(x, Value) else x for x in output_spec]
    if not all(type(n) is int and -len(found) <= n < len(found) for n in places):
        raise ValueError(f"save: output_spec must have places among the {len(found)} outputs")
    return [found[n] for n in places]


def trace_call(
    function: Callable[..., Any],
    signature: Signature,
    output_spec: Sequence[Any] | None,
    whole_ops: Collection[Any],
) -> Trace:
    def run(*tensors: Tensor) -> list[Any]:
        return _outputs(call_rewritten(function, *signature.call_with(tensors)), output_spec)

    inputs = {
        name: Spec(tuple(unknown() if n < 0 else n for n in spec.shape), spec.dtype)
        for name, spec in signature.inputs.items()
    }
    plain = getattr(function, "dygraph_function", function)
    owner = getattr(function, "__self__", getattr(plain, "__self__", function))
    with _in_eval_mode(owner), leaving_no_stand_ins(function):
        return trace(run, inputs, whole_ops)


def traced(
    function: Callable[..., Any], signature: Signature, output_spec: Sequence[Any] | None = None
) -> Model:
    return as_model(trace_call(function, signature, output_spec, WRITERS), list(signature.inputs))


def _keep_inputs(model: Model, names: set[Any]) -> None:
    """Any other input goes, unless the results need it."""
    needed = {value for _, value in model.outputs}
    for operator in model.body.walk():
        needed.update(leaves([operator.inputs, [block.results for block in operator.blocks]]))
    model.inputs = {name: x for name, x in model.inputs.items() if name in names or x in needed}


def _other_methods(layer: Layer, are_all_wanted: bool) -> dict[str, Any]:
    """The layer's compiled methods, but for `forward`, whose inputs are known."""
    methods = {}
    for name in sorted(set(dir(layer)) - {"forward"}):
        if compiled := compiled_of(inspect.getattr_static(layer, name, None)):
            if compiled.input_spec is not None or (are_all_wanted and compiled.last_call):
                methods[name] = getattr(layer, name)
            elif are_all_wanted:
                warnings.warn(f"save: {name} has no input_spec, and is left out", stacklevel=4)
    return methods


def _signatures(layer: Any, input_spec: Any, skip_forward: bool) -> Iterator[tuple[str, Any, Any]]:
    """For each model, the end of its files' prefix, what to call, and its Signature."""
    if not isinstance(layer, Layer):
        yield "", layer, Signature(layer, input_spec)
    elif isinstance(layer, TranslatedLayer):
        for name in layer._functions:
            ending, given = ("", input_spec) if name == "forward" else (f".{name}", None)
            function = getattr(layer, name) if ending else layer
            yield ending, function, Signature(function, given or layer._input_spec(name))
    else:
        others = _other_methods(layer, input_spec is None)
        is_described = compiled_of(layer.forward) or (input_spec is not None and not skip_forward)
        if is_described or not others:
            yield "", layer, Signature(layer.forward, input_spec)
        for name, method in others.items():
            yield f".{name}", method, Signature(method, None)


def save(
    layer: Any,
    path: PathLike,
    input_spec: Sequence[Any] | None = None,
    *,
    output_spec: Sequence[Any] | None = None,
    input_names_after_prune: Sequence[str] | None = None,
    skip_forward: bool = False,
    **configs: Any,
) -> None:
    """Write `path`.json and `path`.pdiparams, which Paddle loads too, as in eval mode.

    Each other `to_static` method of a layer goes to `path`.method.json and its weights' file.

    Args:
        layer: A layer or a function.
        input_spec: An InputSpec or an example for each tensor, and any other argument itself.
            Without it, those of `to_static` serve, or else the arguments of the last call.
        output_spec: The outputs to keep, by their places; by default, all.
        input_names_after_prune: The inputs to keep. Any other stays only if an output needs it.
        skip_forward: Whether to save only the other methods, unless `forward` is compiled too.

    >>> import tempfile
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     oars.jit.save(oars.nn.ReLU(), f"{folder}/net", [oars.static.InputSpec([None])])
    ...     oars.jit.load(f"{folder}/net")(oars.to_tensor([-1.0, 2.0])).tolist()
    [0.0, 2.0]
    """
    if unsupported := sorted(k for k, v in configs.items() if v and k not in WITHOUT_EFFECT):
        raise ValueError(f"save: the option {unsupported[0]} is not supported")
    if not callable(layer):
        raise TypeError(f"save: expected a Layer or a function, got {type(layer).__name__}")
    if not os.path.basename(path):
        raise ValueError(f"save: the path must end in a prefix for the files' names, got {path!r}")
    models = {}
    for ending, function, signature in _signatures(layer, input_spec, skip_forward):
        models[ending] = model = traced(function, signature, None if ending else output_spec)
        kept = signature.chosen
        if input_names_after_prune is not None and not ending:
            kept = kept & set(input_names_after_prune)
        _keep_inputs(model, kept)
    with together():
        for ending, model in models.items():
            write_model(model, os.fspath(path) + ending)
