"""Finds the syntax tree of a function, if its source is at hand and is still what runs."""

from __future__ import annotations
import __future__

import ast
import copy
import dis
import functools
import linecache
import warnings
from collections.abc import Iterator
from types import CodeType, FunctionType
from typing import NamedTuple

Definition = ast.FunctionDef | ast.Lambda
_NAMING = {*dis.hasname, *dis.hasconst, *dis.hascompare, dis.opmap["BINARY_OP"]}


class Source(NamedTuple):
    tree: Definition
    owner: str | None  # the class that it is written in, whose name private names take


def nested_codes(code: CodeType) -> Iterator[CodeType]:
    yield code
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from nested_codes(constant)


def compiled(tree: ast.Module, filename: str, flags: int) -> CodeType:
    with warnings.catch_warnings():  # any were given when the file was imported
        warnings.simplefilter("ignore")
        flags &= __future__.annotations.compiler_flag
        return compile(tree, filename, "exec", flags, dont_inherit=True)


def _definitions(node: ast.AST, owner: str | None) -> Iterator[tuple[tuple[str, int], Source]]:
    for child in ast.iter_child_nodes(node):
        if isinstance(child, Definition):
            first = min(each.lineno for each in [child, *getattr(child, "decorator_list", ())])
            yield (getattr(child, "name", "<lambda>"), first), Source(child, owner)
        yield from _definitions(child, child.name if isinstance(child, ast.ClassDef) else owner)


@functools.lru_cache(32)
def _parsed(text: str, flags: int) -> tuple[list[tuple[tuple[str, int], Source]], list[CodeType]]:
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            tree = ast.parse(text)
        return list(_definitions(tree, None)), list(nested_codes(compiled(tree, "", flags)))
    except SyntaxError:
        return [], []


def _words(code: CodeType) -> set[tuple[int | None, str]]:
    """The names, constants and operators on each line."""
    return {
        (each.positions.lineno, repr(each.argval))
        for inner in nested_codes(code)
        for each in dis.get_instructions(inner)
        if each.opcode in _NAMING and each.positions
        if not isinstance(each.argval, CodeType | frozenset)
    }


def _is_source_of(fresh: CodeType, code: CodeType) -> bool:
    """An import hook may have added to the code, so the two need not be equal."""
    if fresh == code:
        return True
    ours, theirs = _words(fresh), _words(code)
    return ours <= theirs and {line for line, _ in ours} == {line for line, _ in theirs}


def _encloses(node: ast.Lambda, code: CodeType) -> bool:
    body = node.body
    start, end = (body.lineno, body.col_offset), (body.end_lineno, body.end_col_offset)
    spans = [((a, c), (b, d)) for a, b, c, d in code.co_positions() if d]
    return bool(spans) and all(start <= first and last <= end for first, last in spans)


def source_of(function: FunctionType) -> Source | None:
    code = function.__code__
    text = "".join(linecache.getlines(code.co_filename, function.__globals__))
    definitions, codes = _parsed(text, code.co_flags & __future__.annotations.compiler_flag)
    place = code.co_name, code.co_firstlineno
    if not any(_is_source_of(x, code) for x in codes if (x.co_name, x.co_firstlineno) == place):
        return None
    found = [source for where, source in definitions if where == place]
    if len(found) > 1:  # lambdas on one line, of which the innermost come last
        found = [x for x in found if isinstance(x.tree, ast.Lambda) and _encloses(x.tree, code)]
    return copy.deepcopy(found[-1]) if found else None
