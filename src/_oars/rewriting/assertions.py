"""Checks that Python would make, and that a model must make when it runs."""

from typing import Any

from _oars.engine.core.errors import Untraceable
from _oars.engine.core.tensor import Tensor
from _oars.programs.assertions import Assert
from _oars.rewriting.numbers import truth
from _oars.rewriting.session import session


def check_uncaught(error: Exception) -> None:
    """For an error on one path. A model cannot go on in a handler."""
    if any(isinstance(error, caught()) for caught in session().handlers):
        raise Untraceable(f"only running can tell whether a handler gets {error!r}")


def require(condition: Any, otherwise: Exception) -> None:
    """Raise now if the condition is known to fail, and else have the model check it."""
    if not isinstance(condition := truth(condition), Tensor):
        if not condition:
            raise otherwise
    else:
        check_uncaught(otherwise)
        Assert(condition)
