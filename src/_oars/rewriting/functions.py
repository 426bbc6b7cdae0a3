"""Which functions are rewritten, and their rewritten forms, which share their variables."""

from __future__ import annotations

import ast
import functools
import sys
import weakref
from types import CellType, CodeType, FunctionType, ModuleType
from typing import Any

from _oars.rewriting.log import note_rewritten
from _oars.rewriting.source import compiled, nested_codes, source_of
from _oars.rewriting.syntax import PREFIX, RUNTIME, definition, rewrite

IGNORED: set[str] = set()  # modules, with those inside them
_LIBRARIES = {"_oars", "oars", "paddle", "numpy", *sys.stdlib_module_names}
_ROOT = f"{PREFIX}function"
# By identity, since equal code may come from another file.
_CODES: dict[int, CodeType | None] = {}


def is_users(module: Any) -> bool:
    """Whether the module with this name is neither a library that we know nor ignored."""
    parts = str(module).split(".")
    outer = {".".join(parts[:n]) for n in range(1, len(parts) + 1)}
    return not IGNORED & outer and (parts[0] not in _LIBRARIES or _shadows_library(parts[0]))


@functools.cache
def _shadows_library(package: str) -> bool:
    """A user's module may be named as one of Python's is, such as `test` or `code`."""
    path = getattr(sys.modules.get(package), "__file__", None) or ""
    home = ast.__file__.removesuffix("ast.py")
    return package in sys.stdlib_module_names and path.endswith(".py") and not path.startswith(home)


def is_rewritten(code: CodeType) -> bool:
    return any(name.startswith(PREFIX) for name in code.co_freevars)


def _may_call_layers(function: FunctionType) -> bool:
    """Ours need no rewriting, but a user's layers and hooks are reached through them."""
    module = function.__globals__.get("__name__", "")
    is_ours = module.startswith("_oars.")
    return module.startswith("_oars.layers.") or (is_ours and function.__name__ == "forward")


def _named(code: CodeType, like: CodeType) -> CodeType:
    """Blocks take the name of the function that they are parts of, for tracebacks."""
    is_part = code.co_name.startswith(PREFIX)
    owner = like if is_part else code
    constants = tuple(_named(x, owner) if isinstance(x, CodeType) else x for x in code.co_consts)
    return code.replace(co_name=owner.co_name, co_qualname=owner.co_qualname, co_consts=constants)


def _rewritten_code(function: FunctionType, calls_only: bool) -> CodeType | None:
    code, source = function.__code__, source_of(function)
    if source is None:
        return None
    body = source.tree.body
    statements: Any = (
        body if isinstance(body, list) else [ast.copy_location(ast.Return(body), body)]
    )
    tree = ast.copy_location(definition(_ROOT, (), statements), source.tree)
    tree.args = arguments = source.tree.args
    arguments.defaults, arguments.kw_defaults = [], [None] * len(arguments.kwonlyargs)
    inner: Any = rewrite(tree, calls_only)
    if not calls_only:
        note_rewritten(function, inner)
    if source.owner:  # leading underscores are dropped from private names
        holder: Any = ast.parse(f"class _____{source.owner}: pass").body[0]
        holder.body, inner = [inner], holder
    outer = definition("outer", [RUNTIME, *code.co_freevars], [inner])
    module = ast.fix_missing_locations(ast.Module([outer], []))
    codes = nested_codes(compiled(module, code.co_filename, code.co_flags))
    return _named(next(each for each in codes if each.co_name == _ROOT), code)


def with_cells(function: FunctionType, code: CodeType, /, **new: CellType) -> FunctionType:
    """A function like this one with other code, or with other cells for some free variables."""
    cells = dict(zip(function.__code__.co_freevars, function.__closure__ or ())) | new
    closure = tuple(cells.get(name, CellType()) for name in code.co_freevars)
    made = FunctionType(code, function.__globals__, None, function.__defaults__, closure)
    made.__kwdefaults__ = function.__kwdefaults__
    return made


def rewritten(function: FunctionType, runtime: ModuleType) -> FunctionType:
    """The function itself, if it is not to be rewritten or has no source."""
    code, calls_only = function.__code__, _may_call_layers(function)
    if is_rewritten(code) or not (calls_only or is_users(function.__globals__.get("__name__"))):
        return function
    if id(code) not in _CODES:
        _CODES[id(code)] = _rewritten_code(function, calls_only)
        weakref.finalize(code, _CODES.pop, id(code))
    new = _CODES[id(code)]
    return with_cells(function, new, **{RUNTIME: CellType(runtime)}) if new else function
