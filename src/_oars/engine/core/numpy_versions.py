"""All that has to be done one way on NumPy 1.26 and another way on NumPy 2."""

import contextvars
import importlib
from collections.abc import Callable
from typing import Any

import numpy as np

_VERSION = np.lib.NumpyVersion(np.__version__)
_IS_OLD = _VERSION < "2.0.0"
_HAS_DLPACK_1 = _VERSION >= "2.1.0"

DLPACK_VERSION = (1, 0) if _HAS_DLPACK_1 else None  # the newest that `np.from_dlpack` reads

byte_bounds = importlib.import_module("numpy" if _IS_OLD else "numpy.lib.array_utils").byte_bounds


def quiet_caller() -> Callable[..., Any]:
    """For one thread: calls a function with NumPy's floating-point warnings off, and only then.

    Either way costs a small part of what `np.errstate` does.
    """
    if not _IS_OLD:
        run = contextvars.Context().run
        run(np.seterr, all="ignore")
        return run
    get, put = vars(np)["geterrobj"], vars(np)["seterrobj"]  # the setting belongs to the thread
    silent = [np.getbufsize(), 0, None]

    def quietly(function: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Any:
        before = get()
        put(silent)
        try:
            return function(*args, **kwargs)
        finally:
            put(before)

    return quietly


def dlpack_capsule(array: np.ndarray, copy: bool | None = None, **options: Any) -> Any:
    """`array.__dlpack__`, with the options of the protocol's version 1."""
    if _HAS_DLPACK_1:
        return array.__dlpack__(copy=copy, **options)
    if options.get("dl_device") not in (None, array.__dlpack_device__()):
        raise BufferError(f"__dlpack__: cannot export to the device {options['dl_device']}")
    return (array.copy() if copy else array).__dlpack__(stream=options.get("stream"))
