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
_LEVEL = "FLAGS_check_nan_inf_level"


def check_finite(name: str, results: Iterable[Any]) -> None:
    for x in results:
        if isinstance(x, Tensor) and x.dtype.is_inexact and type(x.array) in REAL:
            array = np.asarray(x.array)
            if not np.isfinite(array).all():
                counts = f"{np.isnan(array).sum()} NaN and {np.isinf(array).sum()} infinite"
                message = f"{name}: FLAGS_check_nan_inf found {counts} elements in its result"
                if not get_flags(_LEVEL)[_LEVEL]:
                    raise RuntimeError(message)
                warnings.warn(message, RuntimeWarning, stacklevel=4)


def call_checked(function: Callable[..., Any], args: tuple, kwargs: dict[str, Any]) -> Any:
    """The ops within it are not checked, since it may mask what they give."""
    with switched(is_checked=True):
        result = function(*args, **kwargs)
    if local.context.interpreter is None and function.__name__ not in _UNINITIALISED:
        check_finite(function.__name__, result if isinstance(result, list | tuple) else [result])
    return result
