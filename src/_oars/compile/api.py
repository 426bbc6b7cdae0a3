"""The public switches of the compiler."""

from __future__ import annotations

import functools
from collections.abc import Callable, Sequence
from types import ModuleType
from typing import Any

from _oars.compile.static_function import StaticFunction, Switch
from _oars.layers.base import Layer
from _oars.rewriting.functions import IGNORED


def to_static(
    function: Any = None,
    input_spec: Sequence[Any] | None = None,
    build_strategy: Any = None,
    backend: str | None = None,
    *,
    full_graph: bool | None = None,
    property: bool = False,
) -> Any:
    """Compile a function, a method or a layer's `forward`. A call or a decorator.

    The Python runs on every call, and only the work on tensors is put off and compiled, so results
    are those of running eagerly.

    Args:
        function: What to compile. A layer is changed in place, and returned.
        input_spec: An InputSpec for each tensor. It fixes their ranks, and `jit.save` uses it.
        build_strategy, backend: They choose among Paddle's engines, and have no effect.
        full_graph: Whether a call that needs no tensor's value is repeated without its Python,
            and so without its side effects.
        property: Paddle saves such a method's result. Here it is a method like any other.

    >>> @oars.jit.to_static
    ... def energy(x):
    ...     return (x * x).sum()
    >>> energy(oars.to_tensor([3.0, 4.0])).item()
    25.0
    """
    if function is None:
        return functools.partial(to_static, input_spec=input_spec, full_graph=full_graph)
    if not callable(function) or not isinstance(input_spec, list | tuple | None):
        found = f"{type(function).__name__} and {type(input_spec).__name__}"
        raise TypeError(
            f"to_static: expected a function or layer, and a list of specs, got {found}"
        )
    if isinstance(function, Layer):
        function.forward = to_static(function.forward, input_spec, full_graph=full_graph)  # type: ignore[method-assign]
        return function
    if getattr(function, "_runs_eagerly", False):
        return function
    if isinstance(function, StaticFunction):
        function = function.dygraph_function
    return StaticFunction(function, input_spec, bool(full_graph))


def not_to_static(func: Callable[..., Any] | None = None) -> Any:
    """Have `to_static` leave `func` as it is. A compiled caller still traces through it.

    >>> oars.jit.to_static(oars.jit.not_to_static(lambda x: x + 1))(1)
    2
    """
    if func is None:
        return not_to_static

    @functools.wraps(func)
    def marked(*args: Any, **kwargs: Any) -> Any:
        return func(*args, **kwargs)

    vars(marked)["_runs_eagerly"] = True
    return marked


def enable_to_static(enable_to_static_bool: bool) -> None:
    """While `enable_to_static_bool` is False, compiled functions run eagerly, as for debugging."""
    if not isinstance(enable_to_static_bool, bool):
        raise TypeError(f"enable_to_static: expected a bool, got {enable_to_static_bool!r}")
    Switch.enabled = enable_to_static_bool


def ignore_module(modules: Sequence[ModuleType]) -> None:
    """Keep the source of the functions in `modules` from being rewritten, as for `jit.save`."""
    IGNORED.update(module.__name__ for module in modules)
