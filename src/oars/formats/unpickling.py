"""Reads a pickle of arrays and plain containers, and runs no code that the file chooses."""

import pickle
from typing import Any, BinaryIO

import numpy as np

from oars.engine.core.dtypes import as_dtype, bfloat16
from oars.engine.prims import GeneratorState


class Untrusted(pickle.UnpicklingError):
    """The file asks for something that is not plain data. The message names it."""


def _empty_array(*_: Any) -> np.ndarray:
    return np.empty(0, np.int8)  # the state that follows gives it its shape, dtype and elements


def _array_over(data: bytes, dtype: np.dtype, shape: tuple[int, ...], order: Any) -> np.ndarray:
    return np.frombuffer(data, dtype).reshape(shape, order=order)


def _dtype(*arguments: Any) -> np.dtype:
    dtype = np.dtype(*arguments)
    if dtype.hasobject:  # its elements are pointers, which a file could forge
        raise Untrusted("a NumPy array of Python objects")
    return dtype


def _latin1(text: str, encoding: str) -> bytes:
    if encoding != "latin1":
        raise Untrusted("_codecs.encode")
    return text.encode(encoding)


def _named_array(source: str, names: dict[str, Any] | None = None) -> Any:
    """Paddle stores a low-level tensor as `eval("data", {"data": array})`."""
    if source != "data" or not names:
        raise Untrusted("builtins.eval")
    return names["data"]


# A file can set attributes on whatever it names, so these are all immutable.
_BUILT_IN = "bool bytearray bytes complex dict float frozenset int list range set slice str tuple"
_PLAIN = {
    *(f"builtins.{name}" for name in _BUILT_IN.split()),
    *(f"collections.{name}" for name in ("OrderedDict", "defaultdict", "deque")),
    *(f"datetime.{name}" for name in ("date", "datetime", "time", "timedelta", "timezone")),
    "numpy._core.multiarray.scalar",
}
_STAND_INS = {
    "numpy._core.multiarray._reconstruct": _empty_array,
    "numpy._core.numeric._frombuffer": _array_over,
    "numpy.ndarray": None,  # only ever an argument of _reconstruct
    "numpy.dtype": _dtype,
    "ml_dtypes.bfloat16": bfloat16.numpy,
    "_codecs.encode": _latin1,
    "builtins.eval": _named_array,
    # Saved files hold these two names, so they stay here even if the code moves.
    "oars.engine.core.dtypes.as_dtype": lambda label: as_dtype(label),
    "oars.engine.prims.randomness.GeneratorState": lambda *fields: GeneratorState(*fields),
}


class PlainUnpickler(pickle.Unpickler):
    def __init__(self, file: BinaryIO) -> None:
        super().__init__(file, encoding="latin1")  # Python 2 wrote elements as str

    def find_class(self, module: str, name: str) -> Any:
        current = module.replace("numpy.core.", "numpy._core.")  # NumPy 1's spelling
        key = f"{current.replace('__builtin__', 'builtins')}.{name}"
        if key in _STAND_INS:
            return _STAND_INS[key]
        if key not in _PLAIN:
            raise Untrusted(key)
        return super().find_class(current, name)
