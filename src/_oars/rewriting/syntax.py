"""Turns a function's control flow into calls. Every new node keeps the line of what it replaces.

if x > 0:                  def block():
    return x                   nonlocal x
return -x                      scope.leave("RETURN", x)
                           scope.if_(x > 0, block, None, dead)
                           def rest():
                               nonlocal x
                               scope.leave("RETURN", -x)
                           scope.unless_left(rest, dead)
                           return scope.outcome()
"""

from __future__ import annotations

import ast
import itertools
from collections.abc import Iterable, Iterator
from typing import Any

from _oars.rewriting.scopes import LOOPS, Names, can_be_split, has, may_jump

PREFIX = "_oars_"  # of every name that is added
RUNTIME = f"{PREFIX}runtime"
_SCOPE = f"{PREFIX}scope"
_CLOSURES = ast.Lambda, ast.GeneratorExp
_SEARCHES = ast.Eq | ast.NotEq | ast.In | ast.NotIn


def _name(name: str) -> ast.Name:
    return ast.Name(name, ast.Load())


def _call(owner: str, function: str, *args: Any) -> ast.Call:
    nodes = [each if isinstance(each, ast.expr) else ast.Constant(each) for each in args]
    return ast.Call(ast.Attribute(_name(owner), function, ast.Load()), nodes, [])


def _runtime(place: ast.AST, function: str, *args: Any) -> ast.Call:
    return ast.copy_location(_call(RUNTIME, function, *args), place)


def _parameters(*names: str) -> ast.arguments:
    return ast.arguments([], list(map(ast.arg, names)), None, [], [], None, [])


def _lazy(body: ast.expr, *parameters: str) -> ast.Lambda:
    return ast.Lambda(_parameters(*parameters), body)


def _cells(names: Iterable[str]) -> ast.Lambda:
    """A function whose closure has the cells of these variables."""
    return _lazy(ast.Tuple([_name(each) for each in sorted(names)], ast.Load()))


def definition(name: str, parameters: Iterable[str], body: list[ast.stmt]) -> ast.FunctionDef:
    node: Any = ast.parse(f"def {name}({', '.join(parameters)}): pass").body[0]
    for each in ast.walk(node):
        for attribute in each._attributes:
            delattr(each, attribute)
    node.body = body
    return node


class Calls(ast.NodeTransformer):
    """Only has the functions that this one calls rewritten in their turn."""

    def visit_Call(self, node: ast.Call) -> ast.expr:
        self.generic_visit(node)
        node.func = _runtime(node.func, "followed", node.func)
        return node

    def visit_ClassDef(self, node: ast.AST) -> ast.AST:
        return node

    visit_arg = visit_ClassDef  # for its annotation


class Expressions(Calls):
    """`first` is the function's first parameter, which `super()` stands on."""

    def __init__(self, arguments: ast.arguments) -> None:
        self.first = next((x.arg for x in [*arguments.posonlyargs, *arguments.args]), None)

    def test(self, node: ast.expr) -> ast.expr:
        """An expression of which only the truth matters."""
        if isinstance(node, ast.BoolOp) and not has([node], ast.NamedExpr):
            node.values = [self.test(each) for each in node.values]
            return self._joined(node)
        if isinstance(node, ast.UnaryOp) and isinstance(node.op, ast.Not):
            return _runtime(node, "negated", self.test(node.operand))
        return _runtime(node, "truth", self.visit(node))

    def _joined(self, node: ast.BoolOp) -> ast.expr:
        *others, result = node.values
        for value in reversed(others):
            result = _runtime(node, f"{type(node.op).__name__.lower()}_", value, _lazy(result))
        return result

    def visit_BoolOp(self, node: ast.BoolOp) -> ast.expr:
        self.generic_visit(node)
        # In a lambda, `:=` would bind a variable of the lambda's.
        return node if has(node.values[1:], ast.NamedExpr) else self._joined(node)

    def visit_UnaryOp(self, node: ast.UnaryOp) -> ast.AST:
        if isinstance(node.op, ast.Not):
            return _runtime(node, "as_bool", self.test(node))
        return self.generic_visit(node)

    def visit_IfExp(self, node: ast.IfExp) -> ast.AST:
        if has([node.body, node.orelse], ast.NamedExpr):
            return self.generic_visit(node)
        arms = [_lazy(self.visit(each)) for each in (node.body, node.orelse)]
        return _runtime(node, "choose", self.test(node.test), *arms)

    def visit_Compare(self, node: ast.Compare) -> ast.expr:
        self.generic_visit(node)
        is_simple = len(node.ops) == 1 and not isinstance(node.ops[0], _SEARCHES)
        if is_simple or has(node.comparators[1:], ast.NamedExpr):
            return node
        kinds = tuple(type(each).__name__ for each in node.ops)
        second, *later = node.comparators
        return _runtime(node, "compare", kinds, node.left, second, *map(_lazy, later))

    def visit_Call(self, node: ast.Call) -> ast.expr:
        bare = getattr(node.func, "id", None) if not node.args else None
        if bare == "super" and self.first:
            node.args = [_name("__class__"), _name(self.first)]
        self.generic_visit(node)
        for each in node.args:
            if isinstance(each, ast.Starred):
                each.value = _runtime(each, "counted", each.value)
        node.func = _runtime(node.func, "callee", node.func)
        return (
            _runtime(node, "own_variables", node)
            if bare in ("locals", "vars")
            else _runtime(node, "read", node)
        )

    def visit_Name(self, node: ast.Name) -> ast.expr:
        return _runtime(node, "read", node) if isinstance(node.ctx, ast.Load) else node

    def visit_Attribute(self, node: ast.Attribute) -> ast.expr:
        self.generic_visit(node)
        if not isinstance(node.ctx, ast.Load):
            return node
        is_shape = node.attr == "shape"
        return _runtime(node, "shape", node.value) if is_shape else _runtime(node, "read", node)

    def visit_Subscript(self, node: ast.Subscript) -> ast.expr:
        self.generic_visit(node)
        is_read = isinstance(node.ctx, ast.Load)
        node.value = _runtime(node, "indexed" if is_read else "target", node.value)
        return _runtime(node, "read", node) if is_read else node

    def visit_FormattedValue(self, node: ast.FormattedValue) -> ast.expr:
        node.value = _runtime(node, "shown", self.visit(node.value))
        return node

    def visit_BinOp(self, node: ast.BinOp) -> ast.expr:
        is_format = isinstance(node.op, ast.Mod) and type(getattr(node.left, "value", 0)) is str
        self.generic_visit(node)
        node.right = _runtime(node, "shown", node.right) if is_format else node.right
        return node

    def visit_comprehension(self, node: ast.comprehension) -> ast.AST:
        self.generic_visit(node)
        node.iter = _runtime(node.iter, "counted", node.iter)
        return node

    def visit_ListComp(self, node: ast.ListComp | ast.GeneratorExp) -> ast.AST:
        if has([node], ast.NamedExpr):
            return self.generic_visit(node)
        items, node.generators[0].iter = (
            self.visit(node.generators[0].iter),
            _name(f"{PREFIX}items"),
        )
        first, *later = node.generators
        # A closure would see other variables once the loops are nested.
        can_nest = isinstance(node, ast.ListComp) and not has([node], _CLOSURES)
        if can_nest and (first.ifs or later):
            self._nest(node)
        else:
            self.generic_visit(node)
        return _runtime(node, "comprehension", items, _lazy(node, f"{PREFIX}items"))

    def _nest(self, node: ast.ListComp | ast.GeneratorExp) -> None:
        """Each item gives a list of what its conditions and the later loops make of it."""
        first, *later = node.generators
        made: ast.expr = (
            ast.ListComp(node.elt, later) if later else ast.List([node.elt], ast.Load())
        )
        for test in reversed(first.ifs):
            made = ast.IfExp(test, ast.copy_location(made, test), ast.List([], ast.Load()))
        first.ifs, node.elt = [], _name(f"{PREFIX}item")
        made = self.visit(ast.fix_missing_locations(ast.copy_location(made, node)))
        inner = ast.comprehension(ast.Name(f"{PREFIX}item", ast.Store()), made, [], 0)
        node.generators = [self.visit(first), inner]

    visit_GeneratorExp = visit_ListComp

    def visit_Lambda(self, node: ast.Lambda) -> ast.expr:
        self.visit(node.args)
        inner = Expressions(node.args) if can_be_split([ast.Expr(node.body)]) else Calls()
        node.body = inner.visit(node.body)
        return node


class Statements(Expressions):
    def __init__(self, function: ast.FunctionDef) -> None:
        super().__init__(function.args)
        self.names, self.numbers = Names(function), itertools.count()
        self.is_split = has(function.body, (ast.If, ast.For, ast.While))
        self.loops: list[ast.stmt] = []  # around the statement at hand

    def rewritten(self, function: ast.FunctionDef) -> list[ast.stmt]:
        start = self._declarations(self.names.nonlocals)
        if not self.is_split:
            return start + self.block(function.body)
        ending = ast.copy_location(ast.Return(None), function.body[-1])
        # An annotation makes a variable local, and leaves it unbound.
        for name in sorted(self.names.locals - self.names.parameters):
            start.append(ast.AnnAssign(ast.Name(name, ast.Store()), ast.Constant(0), None, 1))
        scope = _call(RUNTIME, "Scope", _cells(self.names.locals - self.names.captured))
        start.append(ast.Assign([ast.Name(_SCOPE, ast.Store())], scope))
        outcome = ast.copy_location(ast.Return(_call(_SCOPE, "outcome")), ending)
        return [*start, *self.block([*function.body, ending]), outcome]

    def _declarations(self, nonlocals: set[str]) -> list[ast.stmt]:
        kinds = (ast.Global, self.names.globals), (ast.Nonlocal, nonlocals)
        return [kind(sorted(names)) for kind, names in kinds if names]

    def _dead(self, last: ast.stmt) -> ast.expr:
        """The variables that nothing reads after this statement."""
        if self.loops:
            return _cells(self.names.dead_from(self.loops[0].lineno, self.loops[0].col_offset))
        return _cells(self.names.dead_from(last.end_lineno or 0, last.end_col_offset or 0))

    def _function(self, body: list[ast.stmt], *parameters: str) -> ast.FunctionDef:
        start = self._declarations(self.names.locals | self.names.nonlocals)
        return definition(f"{PREFIX}{next(self.numbers)}", parameters, start + body)

    def _scoped(self, place: ast.stmt, method: str, *args: Any) -> Iterator[ast.stmt]:
        """A call of the Scope, after the definitions of the blocks among its arguments."""
        blocks = [each for each in args if isinstance(each, ast.FunctionDef)]
        call = ast.Expr(_call(_SCOPE, method, *[_name(x.name) if x in blocks else x for x in args]))
        for statement in (*blocks, call):
            ast.copy_location(statement, place)
            # Python takes the last line of a method's name for that of its call.
            statement.end_lineno, statement.end_col_offset = place.lineno, place.col_offset
            yield statement

    def _optional(self, statements: list[ast.stmt]) -> ast.FunctionDef | None:
        return self._function(self.block(statements)) if statements else None

    def _unless_left(self, statements: list[ast.stmt]) -> Iterator[ast.stmt]:
        if statements:
            dead = self._dead(statements[-1])
            yield from self._scoped(statements[0], "unless_left", self._optional(statements), dead)

    def block(self, statements: list[ast.stmt]) -> list[ast.stmt]:
        result: list[ast.stmt] = []
        for n, statement in enumerate(statements, 1):
            jumps, new = self.is_split and may_jump(statement), self.visit(statement)
            result += [new] if isinstance(new, ast.stmt) else new
            if jumps:
                return [*result, *self._unless_left(statements[n:])]
        return result

    def visit_If(self, node: ast.If) -> Iterator[ast.stmt]:
        arms = self._optional(node.body), self._optional(node.orelse)
        return self._scoped(node, "if_", self.test(node.test), *arms, self._dead(node))

    def _loop(self, node: LOOPS, method: str, head: Any, *start: ast.stmt) -> Iterator[ast.stmt]:
        dead = self._dead(node.body[-1])
        self.loops.append(node)
        body = self._function([*start, *self.block(node.body)], *[f"{PREFIX}item"] * len(start))
        self.loops.pop()
        return self._scoped(node, method, head, body, self._optional(node.orelse), dead)

    def visit_While(self, node: ast.While) -> Iterator[ast.stmt]:
        if isinstance(node.test, ast.Constant) and node.test.value:
            return self._loop(node, "while_", None)
        return self._loop(node, "while_", self._function([ast.Return(self.test(node.test))]))

    def visit_For(self, node: ast.For) -> Iterator[ast.stmt]:
        binding = ast.Assign([self.visit(node.target)], _name(f"{PREFIX}item"))
        return self._loop(node, "for_", self.visit(node.iter), binding)

    def _passed_on(self, node: Any) -> Any:
        """A value that is only stored or dropped is not used, so it may be one that is refused."""
        self.generic_visit(node)
        if getattr(getattr(node.value, "func", None), "attr", None) == "read":
            is_call = isinstance(node.value.args[0], ast.Call)
            node.value = node.value.args[0] if is_call else node.value
        return node

    visit_Expr = _passed_on

    def visit_Assign(self, node: ast.Assign) -> ast.stmt:
        self._passed_on(node)
        if any(isinstance(each, ast.Tuple | ast.List) for each in node.targets):
            node.value = _runtime(node, "counted", node.value)
        return node

    def visit_Return(self, node: ast.Return) -> Any:
        self._passed_on(node)
        return self._scoped(node, "leave", "RETURN", node.value) if self.is_split else node

    def visit_Break(self, node: ast.stmt) -> Iterator[ast.stmt]:
        return self._scoped(node, "leave", type(node).__name__.upper())

    visit_Continue = visit_Break

    def visit_Assert(self, node: ast.Assert) -> ast.stmt:
        node.test = _runtime(node, "asserted", self.test(node.test))
        node.msg = node.msg and self.visit(node.msg)
        return node

    def visit_Try(self, node: ast.Try | ast.TryStar) -> ast.stmt:
        def within(manager: ast.expr, body: list[ast.stmt]) -> list[ast.stmt]:
            return [ast.With([ast.withitem(manager)], body)]

        jumps = self.is_split and any(map(may_jump, node.body))
        node.body = self.block(node.body)
        if node.handlers:
            scope = _name(_SCOPE) if self.is_split else None
            anything = _name("BaseException")
            kinds = ast.Tuple([each.type or anything for each in node.handlers], ast.Load())
            node.body = within(_call(RUNTIME, "catching", scope, _lazy(kinds)), node.body)
        for handler in node.handlers:
            handler.body = self.block(handler.body)
        if node.handlers and isinstance(node, ast.Try):  # not even a bare `except` may stop these
            ours = ast.Attribute(_name(RUNTIME), "UNCAUGHT", ast.Load())
            node.handlers.insert(0, ast.ExceptHandler(ours, None, [ast.Raise()]))
        node.orelse = list(self._unless_left(node.orelse)) if jumps else self.block(node.orelse)
        node.finalbody = self.block(node.finalbody)
        if node.finalbody and self.is_split:
            node.finalbody = within(_call(_SCOPE, "finishing"), node.finalbody)
        return node

    visit_TryStar = visit_Try

    def visit_With(self, node: ast.With) -> ast.stmt:
        node.items, node.body = list(map(self.visit, node.items)), self.block(node.body)
        return node

    def visit_match_case(self, node: ast.match_case) -> ast.AST:
        node.guard, node.body = node.guard and self.visit(node.guard), self.block(node.body)
        return node

    def visit_AugAssign(self, node: ast.AugAssign) -> list[ast.AST]:
        self.generic_visit(node)
        if not isinstance(node.target, ast.Name):
            return [node]
        check = ast.Expr(_call(RUNTIME, "read", _name(node.target.id)))
        return [ast.copy_location(check, node), node]

    def visit_AnnAssign(self, node: ast.AnnAssign) -> ast.AST:
        """A nonlocal variable cannot be annotated."""
        if node.value is None:
            return self.visit_Global(node) if self.is_split else node
        return self.visit_Assign(ast.copy_location(ast.Assign([node.target], node.value), node))

    def visit_Global(self, node: ast.stmt) -> ast.stmt:
        """Every block declares these at its start."""
        return ast.copy_location(ast.Pass(), node)

    visit_Nonlocal = visit_Global

    def visit_FunctionDef(self, node: ast.FunctionDef) -> ast.stmt:
        node.decorator_list = list(map(self.visit, node.decorator_list))
        self.visit(node.args)
        return rewrite(node)

    def visit_AsyncFunctionDef(self, node: ast.stmt) -> ast.stmt:
        return node


def rewrite(function: ast.FunctionDef, calls_only: bool = False) -> ast.FunctionDef:
    documentation = function.body[:1] if ast.get_docstring(function) else []
    if calls_only or not can_be_split(function.body):
        function.body = list(map(Calls().visit, function.body))
    else:
        function.body = documentation + Statements(function).rewritten(function)
    return function
