"""What libraries read from a `to_static` function, for Paddle builds a Program for each."""

from __future__ import annotations

import inspect
import textwrap
from types import MethodType, SimpleNamespace
from typing import Any

from _oars.compile.api import to_static
from _oars.compile.static_function import BoundFunction, StaticFunction
from _oars.engine.core.context import switched
from _oars.engine.core.devices import Devices
from _oars.engine.runtime.program import Program, Value
from _oars.engine.runtime.trees import leaves
from _oars.formats.pir import read_pir, write_pir
from _oars.layers.base import Layer

__all__ = ["to_static"]


def _original(function: Any) -> Any:
    plain = function.dygraph_function
    return MethodType(plain, function.__self__) if isinstance(function, BoundFunction) else plain


def class_instance(function: Any) -> Any:
    return getattr(_original(function), "__self__", None)


def concrete_program_specify_input_spec(function: Any, input_spec: Any = None) -> SimpleNamespace:
    """The Program that `jit.save` would write, with its inputs, outputs and parameters."""
    # These are slow to import, and most programs that compile export nothing.
    from _oars.export.loading import load_program
    from _oars.export.saving import traced
    from _oars.export.signatures import Signature

    written = traced(function, Signature(function, input_spec))
    model = read_pir(write_pir(written))
    model.weights = written.weights
    with switched(recording=False):
        loaded = load_program(model, Devices.default)
    return SimpleNamespace(
        main_program=loaded.program,
        startup_program=Program(),
        inputs=list(map(Value, loaded.program.feeds)),
        outputs=list(map(Value, loaded.outputs.values())),
        parameters=loaded.parameters,
        function=_original(function),
    )


def concrete_program(function: Any) -> Any:
    """It is kept, since a Program and its outputs are asked for one after the other."""
    owner, compiled = class_instance(function), getattr(function, "__func__", function)
    kept = vars(compiled if compiled is function else owner).setdefault("_programs_of", _Programs())
    key = compiled.__name__, repr(compiled.last_call)
    if key not in kept:
        kept[key] = concrete_program_specify_input_spec(function)
    return kept[key]


class _Programs(dict[Any, Any]):
    def __reduce__(self) -> tuple[Any, ...]:
        """A copy of their owner has weights of its own, so it starts without them."""
        return _Programs, ()


def code(function: Any) -> str:
    """The function's own source, where Paddle shows its rewritten form."""
    return textwrap.dedent(inspect.getsource(function.dygraph_function))


def function_spec(function: Any) -> SimpleNamespace:
    spec, original = function.input_spec, _original(function)
    return SimpleNamespace(
        input_spec=spec and tuple(spec),
        flat_input_spec=leaves(spec or ()),
        args_name=list(inspect.signature(original).parameters),
        dygraph_function=original,
    )


def rollback(function: Any) -> Any:
    """Put the original in its place on its layer, as for all the sublayers, and return it."""
    owner, original = class_instance(function), _original(function)
    if owner is not None:
        setattr(owner, original.__name__, original)
    for layer in owner.sublayers() if isinstance(owner, Layer) else ():
        if isinstance(layer.forward, StaticFunction | BoundFunction):
            layer.forward = _original(layer.forward)
    return original


def _of_program(name: str) -> property:
    return property(lambda function: getattr(concrete_program(function), name))


for kind in (StaticFunction, BoundFunction):
    for method in (concrete_program_specify_input_spec, rollback):
        setattr(kind, method.__name__, method)
    for getter in (class_instance, code, concrete_program, function_spec):
        setattr(kind, getter.__name__, property(getter))
    for part in ("main_program", "inputs", "outputs"):
        setattr(kind, part, _of_program(part))
    kind._input_spec = property(lambda function: function.input_spec)  # type: ignore[union-attr]
