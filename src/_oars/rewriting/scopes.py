"""What a function's syntax says about its names and its jumps."""

from __future__ import annotations

import ast
from collections.abc import Iterable, Iterator

_FUNCTIONS = ast.FunctionDef | ast.AsyncFunctionDef | ast.Lambda
LOOPS = ast.For | ast.While
_READ_ANY_NAME = {"locals", "vars", "eval", "exec", "dir"}


def own_nodes(nodes: Iterable[ast.AST]) -> Iterator[ast.AST]:
    """These and their descendants, but for the bodies of functions and classes among them."""
    for node in nodes:
        yield node
        children = list(ast.iter_child_nodes(node))
        if isinstance(node, _FUNCTIONS | ast.ClassDef):
            body = node.body if isinstance(node.body, list) else [node.body]
            children = [each for each in children if each not in body]
        elif isinstance(node, ast.comprehension):
            children.remove(node.target)
        yield from own_nodes(children)


def has(nodes: Iterable[ast.AST], kinds: type | tuple[type, ...]) -> bool:
    return any(isinstance(node, kinds) for node in own_nodes(nodes))


def may_jump(node: ast.AST, is_in_loop: bool = False) -> bool:
    """Whether a `return`, `break` or `continue` may leave this statement."""
    if isinstance(node, ast.Return | ast.Break | ast.Continue):
        return isinstance(node, ast.Return) or not is_in_loop
    if isinstance(node, _FUNCTIONS | ast.ClassDef | ast.expr):
        return False
    body = node.body if isinstance(node, LOOPS) else ()
    return any(may_jump(x, is_in_loop or x in body) for x in ast.iter_child_nodes(node))


def can_be_split(body: list[ast.stmt]) -> bool:
    """Whether its blocks would mean the same as functions of their own."""
    nodes = list(own_nodes(body))
    endings = [statement for node in nodes for statement in getattr(node, "finalbody", ())]
    suspends = any(isinstance(node, ast.Yield | ast.YieldFrom | ast.Await) for node in nodes)
    return not suspends and not any(map(may_jump, endings))


def _bound(node: ast.AST) -> str | None:
    if isinstance(node, ast.Name):
        return None if isinstance(node.ctx, ast.Load) else node.id
    if isinstance(node, ast.alias):
        return node.asname or node.name.partition(".")[0]
    return getattr(node, "name", None) or getattr(node, "rest", None)


def _uses(nodes: Iterable[ast.AST]) -> list[ast.Name]:
    found = []
    for node in (each for root in nodes for each in ast.walk(root)):
        if isinstance(node, ast.Name) and not isinstance(node.ctx, ast.Store):
            found.append(node)
        elif isinstance(node, ast.AugAssign) and isinstance(node.target, ast.Name):
            found.append(node.target)
    return found


class Names:
    """A function's variables. Made before its tree is changed."""

    def __init__(self, function: ast.FunctionDef) -> None:
        nodes = list(own_nodes(function.body))
        self.globals = {n for x in nodes if isinstance(x, ast.Global) for n in x.names}
        self.nonlocals = {n for x in nodes if isinstance(x, ast.Nonlocal) for n in x.names}
        self.parameters = {x.arg for x in ast.walk(function.args) if isinstance(x, ast.arg)}
        bound = {name for name in map(_bound, nodes) if name}
        self.locals = (bound | self.parameters) - self.globals - self.nonlocals
        self._uses = [((x.lineno, x.col_offset), x.id) for x in _uses(function.body)]
        deferred = [x for x in nodes if isinstance(x, _FUNCTIONS | ast.ClassDef | ast.GeneratorExp)]
        self.captured = {x.id for x in _uses(deferred)} & self.locals
        reads_any = any(name in _READ_ANY_NAME for _, name in self._uses)
        if reads_any or any(getattr(x, "finalbody", None) for x in nodes):
            self.captured = self.locals

    def dead_from(self, line: int, column: int) -> set[str]:
        """The variables that nothing reads from this place on."""
        used = {name for place, name in self._uses if place >= (line, column)}
        return self.locals - self.captured - used
