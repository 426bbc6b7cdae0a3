"""What rewritten code calls in place of a function."""

from __future__ import annotations

import functools
from collections.abc import Callable
from types import BuiltinFunctionType, CellType, FunctionType, MethodType, ModuleType
from typing import Any

from _oars.engine.core.dim import Dim, is_known
from _oars.engine.core.errors import Untraceable
from _oars.engine.core.tensor import Tensor
from _oars.engine.runtime.trees import leaves
from _oars.layers.tree import Tree
from _oars.rewriting import arrays, list_ops, lists
from _oars.rewriting.builtins import REPLACEMENTS, TENSOR_METHODS
from _oars.rewriting.functions import is_rewritten, is_users, rewritten, with_cells
from _oars.rewriting.numbers import is_unknown
from _oars.rewriting.session import Unusable, session
from _oars.rewriting.subscripts import Subscripts
from _oars.rewriting.tracing import before_write

Function = Callable[..., Any]
_READ_THEIR_CALLER = super, locals, vars, globals, eval, exec, dir
_MOVE_ITEMS = {
    "append",
    "extend",
    "clear",
    "copy",
    "setdefault",
    "update",
    "setattr",
    "dict",
    "get",
    "pop",
}


def check_usable(tree: Any) -> None:
    for leaf in leaves(tree):
        if isinstance(leaf, Unusable):
            leaf.refuse()
        if isinstance(leaf, Tensor):
            session().aliases.check(leaf)


def shown(value: Any) -> Any:
    if session().can_unroll and any(isinstance(leaf, Dim) for leaf in leaves(value)):
        raise Untraceable("it makes text of a number that only running can tell")
    return value


def _target(function: Function, args: tuple, kwargs: dict[str, Any]) -> Any:
    """What an op of ours writes to, if anything."""
    name = function.__name__
    is_in_place = name.endswith("_") and not name.endswith("__")
    if is_in_place or name in ("__setitem__", "set_value", "increment") or kwargs.get("inplace"):
        return args[0] if args else kwargs.get("x")
    return args[1] if name == "assign" and args[1:] else kwargs.get("out", kwargs.get("output"))


def _is_users_function(value: Any) -> bool:
    return isinstance(value, FunctionType | MethodType) and is_users(value.__module__)


def _op_call(function: FunctionType, convert: Function, /, *args: Any, **kwargs: Any) -> Any:
    if (result := list_ops.on_unknown_count(function, args, kwargs)) is not None:
        return result
    first = args[0] if args else None
    if function.__name__ in TENSOR_METHODS and isinstance(first, Tensor) and is_unknown(first):
        return TENSOR_METHODS[function.__name__](*args, **kwargs)
    if session().has_traced and function.__module__ != arrays.__name__:
        check_usable((args, kwargs))
        for target in leaves(_target(function, args, kwargs)):
            if isinstance(target, Tensor):
                before_write(target)
    # A user's function may be passed on, as to `cond`.
    args = tuple(convert(x) if _is_users_function(x) else x for x in args)
    return function(*args, **kwargs)


def _library_call(function: Function, /, *args: Any, **kwargs: Any) -> Any:
    """Code that is not rewritten would take a Run for one item, and a Dim for an object."""
    owner, name = getattr(function, "__self__", None), getattr(function, "__name__", "")
    if isinstance(owner, list) and name in ("pop", "insert"):
        return getattr(Subscripts(owner), name)(*args, **kwargs)
    if isinstance(owner, dict) and name in ("get", "pop") and not is_known(*args[:1]):
        raise Untraceable("it looks up a number that only running can tell")
    for each in () if name in _MOVE_ITEMS else (owner, *args, *kwargs.values()):
        lists.counted(each)
    if name in ("str", "repr", "format"):
        shown((args, kwargs))
    return function(*args, **kwargs)


def _function(function: FunctionType, runtime: ModuleType) -> Function:
    if getattr(function, "_runs_eagerly", False):
        return function
    if (new := rewritten(function, runtime)) is not function or is_rewritten(function.__code__):
        return new
    inner = getattr(function, "__wrapped__", None)
    if inner is not None and is_users(getattr(inner, "__module__", "builtins")):
        # A library's decorator, such as `no_grad`, around a user's function.
        cells = zip(function.__code__.co_freevars, function.__closure__ or ())
        names = [name for name, cell in cells if cell != CellType() and cell.cell_contents is inner]
        cell = CellType(followed(inner, runtime))
        return with_cells(function, function.__code__, **dict.fromkeys(names, cell))
    if function.__globals__.get("__name__", "").startswith("_oars."):
        return functools.partial(_op_call, function, lambda each: followed(each, runtime))
    return function


def followed(function: Any, runtime: ModuleType) -> Any:
    """The same callable, with a user's code in it rewritten."""
    if isinstance(function, FunctionType):
        return _function(function, runtime)
    if isinstance(function, MethodType):
        return MethodType(followed(function.__func__, runtime), function.__self__)
    if isinstance(function, functools.partial):
        inner = followed(function.func, runtime)
        return functools.partial(inner, *function.args, **function.keywords)
    if isinstance(function, type | BuiltinFunctionType) or not callable(function):
        return function
    if original := getattr(function, "__dict__", {}).get("dygraph_function"):
        return followed(original, runtime)
    call = type(function).__call__
    is_followed = isinstance(function, Tree) or is_users(type(function).__module__)
    is_followed &= isinstance(call, FunctionType) or hasattr(call, "dygraph_function")
    return MethodType(followed(call, runtime), function) if is_followed else function


def callee(function: Any, runtime: ModuleType) -> Any:
    if not isinstance(function, type | BuiltinFunctionType):
        return followed(function, runtime)
    if type(function) in (type, BuiltinFunctionType) and function in REPLACEMENTS:
        return REPLACEMENTS[function]
    if function in _READ_THEIR_CALLER or (
        isinstance(function, type) and is_users(function.__module__)
    ):
        return function
    if function in (map, filter, functools.reduce):
        return lambda each, *args: _library_call(function, callee(each, runtime), *args)
    return functools.partial(_library_call, function)
