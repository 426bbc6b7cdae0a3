"""Errors are Python's built-in types, as in Paddle, with the op's name in front."""

import functools
from collections.abc import Callable
from typing import Any, TypeVar

from _oars.engine.core.context import local, sizes_are_known
from _oars.engine.core.dim import UnknownSize
from _oars.engine.core.dtypes import DType, describe

F = TypeVar("F", bound=Callable[..., Any])

_NAMED = (ValueError, TypeError, IndexError, RuntimeError, ZeroDivisionError, AssertionError)


class Untraceable(BaseException):
    """Traced code asked for something that only running it can give.

    Not an Exception, so that a handler in the traced function cannot turn it into a wrong answer.
    """


class IndexOutOfRange(IndexError, ValueError):
    """Paddle raises one type or the other, depending on the op, and programs catch that one."""


IndexOutOfRange.__name__ = "IndexError"  # what a log should show


def name_op(error: BaseException, name: str) -> None:
    """Put `name` before the message. Of nested ops, the one that the user called comes last."""
    if type(error) in (*_NAMED, IndexOutOfRange, UnknownSize) and len(error.args) == 1:
        rule = error.__dict__.setdefault("rule", error.args[0])
        error.args = (f"{name}: {rule}",)


def named(function: F) -> F:
    """For a public function that is made of ops and is none itself: its errors get its name."""

    @functools.wraps(function)
    def call(*args: Any, **kwargs: Any) -> Any:
        try:
            return function(*args, **kwargs)
        except Exception as error:
            name_op(error, function.__name__)
            raise

    return call  # type: ignore[return-value]


def is_named(error: BaseException) -> bool:
    return "rule" in vars(error)


def unsupported_dtype(dtype: DType, allowed: frozenset[DType], what: str = "x") -> Exception:
    """Paddle refuses a dtype with RuntimeError when it runs, and TypeError when it builds."""
    kind = RuntimeError if sizes_are_known() else TypeError
    return kind(f"{what} has dtype {dtype.label}, but must be one of {describe(allowed)}")


def no_arithmetic(dtype: DType) -> Exception:
    kind = RuntimeError if sizes_are_known() else TypeError
    return kind(f"{dtype.label} is for storage and has no arithmetic; cast it first, with astype")


def zero_divisor() -> Exception:
    return ZeroDivisionError("integer division by zero: the divisor holds a 0")


def not_while_tracing(why: str) -> None:
    """For what a plan cannot do again."""
    context = local.context
    context.ran_eagerly = True
    if context.interpreter is not None:
        raise Untraceable(why)
