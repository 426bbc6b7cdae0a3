"""What `FLAGS_check_nan_inf` does: the first op that gives NaN or an infinity raises."""

import warnings
from collections.abc import Callable, Iterable
from typing import Any

import numpy as np

from _oars.engine.core.context import local, switched
from _oars.engine.core.devices import REAL
from _oars.engine.core.tensor import Tensor
from _oars.utils.flags import get_flags

_UNINITIALISED = ("empty", "empty_like", "new_empty")
_FLAG, _LEVEL = "FLAGS_check_nan_inf", "FLAGS_check_nan_inf_level"
GRADIENT = "the gradient of "  # before an op's name, for the results of its backward pass


class Watchers:
    """Those of `amp.debugging`."""

    checker: Callable[[str, Tensor], None] | None = None  # in the place of `_require_finite`
    counter: Callable[..., None] | None = None  # gets an op, its arguments and its result's dtype


def _require_finite(name: str, x: Tensor) -> None:
    array = np.asarray(x.array)
    if not np.isfinite(array).all():
        counts = f"{np.isnan(array).sum()} NaN and {np.isinf(array).sum()} infinite"
        message = f"{name}: FLAGS_check_nan_inf found {counts} elements in its result"
        if not get_flags(_LEVEL)[_LEVEL]:
            raise RuntimeError(message)
        warnings.warn(message, RuntimeWarning, stacklevel=5)


def _computed(results: Iterable[Any]) -> list[Tensor]:
    return [x for x in results if isinstance(x, Tensor) and type(x.array) in REAL]


def check_finite(name: str, results: Iterable[Any], always: bool = False) -> None:
    if always or get_flags(_FLAG)[_FLAG]:  # calls are also watched only to be counted
        for x in _computed(results):
            if x.dtype.is_inexact:
                (Watchers.checker or _require_finite)(name, x)


def call_checked(function: Callable[..., Any], args: tuple, kwargs: dict[str, Any]) -> Any:
    """The ops within it are not checked, since it may mask what they give."""
    with switched(is_checked=True):
        result = function(*args, **kwargs)
    if local.context.interpreter is None and function.__name__ not in _UNINITIALISED:
        results = _computed(result if isinstance(result, list | tuple) else [result])
        if Watchers.counter and results:
            Watchers.counter(function, args, kwargs, results[0].dtype)
        check_finite(function.__name__, results)
    return result
