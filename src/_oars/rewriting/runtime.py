"""All that rewritten code refers to, and the way into it."""

from __future__ import annotations

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

from _oars.engine.core.errors import Untraceable
from _oars.engine.core.overrides import Override
from _oars.engine.core.tensor import Tensor
from _oars.engine.runtime.program import Value
from _oars.rewriting import callees
from _oars.rewriting.assertions import require
from _oars.rewriting.builtins import as_bool, compare
from _oars.rewriting.callees import check_usable, shown
from _oars.rewriting.control import Scope, and_, choose, comprehension, or_, truth
from _oars.rewriting.functions import is_users
from _oars.rewriting.jumps import Jump
from _oars.rewriting.lists import counted
from _oars.rewriting.numbers import negated
from _oars.rewriting.session import Session, Unusable, local, session
from _oars.rewriting.subscripts import Subscripts
from _oars.rewriting.syntax import PREFIX
from _oars.rewriting.tracing import Again, before_write

__all__ = ["Scope", "and_", "as_bool", "choose", "compare", "comprehension", "negated", "or_"]
__all__ += ["counted", "shown", "truth"]

UNCAUGHT = Untraceable, Again


def call_rewritten(function: Callable[..., Any], args: tuple, kwargs: dict[str, Any]) -> Any:
    """Call it, with its control flow on unknown values recorded. It may raise Untraceable."""
    with Override(local, session=session() if local.session else Session()):
        result = followed(function)(*args, **kwargs)
        check_usable(result)
        return result


# A function that rewritten code defines may outlive the session, and then rewrites no others.
def followed(function: Any) -> Any:
    return callees.followed(function, sys.modules[__name__]) if local.session else function


def callee(function: Any) -> Any:
    return callees.callee(function, sys.modules[__name__]) if local.session else function


def read(value: Any) -> Any:
    if local.session and local.session.has_traced and isinstance(value, Tensor | Unusable):
        check_usable(value)
    return value


def shape(value: Any) -> Any:
    """A static value shows its unknown sizes as -1, which must not be computed with."""
    return type(value.shape)(value.dims) if isinstance(value, Value) else read(value.shape)


def indexed(value: Any) -> Any:
    is_ours = isinstance(value, list | tuple) and not is_users(type(value).__module__)
    return Subscripts(value) if type(value) in (list, tuple) or is_ours else value


def target(value: Any) -> Any:
    """What is about to have an item set or deleted."""
    if isinstance(value, Tensor) and session().has_traced:
        before_write(value)
    return indexed(value)


def asserted(condition: Any) -> bool:
    if isinstance(condition, Tensor):
        require(condition, AssertionError())
    return condition is not False


@contextmanager
def catching(scope: Scope | None, kinds: Callable[[], Any]) -> Iterator[None]:
    """The body of a `try`, with what its handlers catch."""
    with Override(now := session(), handlers=(*now.handlers, kinds)):
        try:
            yield
        except BaseException:
            if scope:
                scope.jump = Jump.NONE
            raise


def own_variables(variables: Any) -> Any:
    if not isinstance(variables, dict):
        return variables
    return {name: value for name, value in variables.items() if not name.startswith(PREFIX)}
