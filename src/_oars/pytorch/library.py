"""Python functions under an operator's name, as in `torch.library` and `torch.ops`."""

from __future__ import annotations

import functools
import importlib
from collections.abc import Callable
from types import SimpleNamespace
from typing import Any, NoReturn


class Tag:
    """A property of an operator, for PyTorch's compiler."""


class CustomOpDef:
    """What `custom_op` makes of `function`. Calling it, or its overload `default`, calls that."""

    def __init__(self, function: Callable[..., Any]) -> None:
        functools.update_wrapper(self, function)
        self.default = function

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        return self.default(*args, **kwargs)

    def register_fake(self, fn: Callable[..., Any], /) -> Callable[..., Any]:
        """See `paddle.library.register_fake`."""
        return fn


class _Operators(SimpleNamespace):
    """`paddle.ops`, which has a namespace of operators for each that `custom_op` has met."""

    import_module = staticmethod(importlib.import_module)

    def load_library(self, path: str) -> NoReturn:
        raise NotImplementedError(f"paddle.ops.load_library: oars cannot load the C++ in {path}")


ops = _Operators()


def custom_op(
    name: str,
    fn: Callable[..., Any] | None = None,
    /,
    *,
    mutates_args: Any,
    device_types: Any = None,
    schema: str | None = None,
    tags: Any = None,
) -> Any:
    """Make a function callable as `paddle.ops.<namespace>.<operator>`.

    Args:
        name: "namespace::operator".
        fn: The function. Without it, the result is a decorator.
        mutates_args, device_types, schema, tags: What PyTorch must be told of a function that it
            does not look into. oars runs or traces the function itself, and so needs none of it.

    >>> _ = oars.library.custom_op("demo::double", lambda x: 2 * x, mutates_args=())
    >>> oars.ops.demo.double(oars.ones([1])).tolist()
    [2.0]
    """
    namespace, separator, operator = name.partition("::")
    if not separator:
        raise AssertionError(f"custom_op: name must be 'namespace::operator', got {name!r}")

    def declare(function: Callable[..., Any]) -> CustomOpDef:
        declared = vars(vars(ops).setdefault(namespace, SimpleNamespace()))
        if operator in declared:
            raise ValueError(f"custom_op: {name} has been declared already")
        declared[operator] = CustomOpDef(function)
        return declared[operator]

    return declare if fn is None else declare(fn)


def register_fake(
    op: str | CustomOpDef,
    func: Callable[..., Any] | None = None,
    /,
    *,
    lib: Any = None,
    _stacklevel: int = 1,
    allow_override: bool = False,
) -> Any:
    """Return `func`, the rule for the shapes that `op` gives; without it, such a decorator.

    oars learns those shapes by tracing the operator, so it never calls the rule, and `lib` and
    `allow_override` have nothing to choose between.
    """
    return (lambda rule: rule) if func is None else func
