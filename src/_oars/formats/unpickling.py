"""Reads pickles. Unless the file is trusted, it runs no code that the file chooses."""

import contextlib
import os
import pickle
from argparse import Namespace
from collections import OrderedDict, UserDict, UserList
from collections.abc import Callable
from itertools import islice
from pathlib import PureWindowsPath, WindowsPath
from types import SimpleNamespace
from typing import Any, BinaryIO

import numpy as np

from _oars.engine.core.dtypes import as_dtype, bfloat16
from _oars.engine.prims import GeneratorState
from _oars.formats.dataclass_records import Dataclasses, Record, Token, Untrusted
from _oars.formats.random_states import RANDOM_STAND_INS, PaddleState, is_random, set_random_state
from _oars.formats.shard_index import INDEX_RECORDS


def _empty_array(*_: Any) -> np.ndarray:
    return np.empty(0, np.int8)  # the state that follows gives it its shape, dtype and elements


def _array_over(data: bytes, dtype: np.dtype, shape: tuple[int, ...], order: Any) -> np.ndarray:
    return np.frombuffer(data, dtype).reshape(shape, order=order)


def _dtype(*arguments: Any) -> np.dtype:
    dtype = np.dtype(*arguments)
    if dtype.hasobject:  # its elements are pointers, which a file could forge
        raise Untrusted("a NumPy array of Python objects")
    return dtype


def _scalar(dtype: np.dtype, data: bytes | str) -> Any:
    data = data.encode("latin1") if isinstance(data, str) else data
    return np.frombuffer(data, dtype).copy().reshape(())[()] if dtype.itemsize else dtype.type()


def _latin1(text: str, encoding: str) -> bytes:
    if encoding != "latin1":
        raise Untrusted("_codecs.encode")
    return text.encode(encoding)


def _named_array(source: str, names: dict[str, Any] | None = None) -> Any:
    """Paddle stores a low-level tensor as `eval("data", {"data": array})`."""
    if source != "data" or not names:
        raise Untrusted("builtins.eval")
    return names["data"]


_BUILT_IN = "bool bytearray bytes complex dict float frozenset int list range set slice str tuple"
_PLAIN = {
    *(f"builtins.{name}" for name in _BUILT_IN.split()),
    *(f"collections.{name}" for name in ("Counter", "OrderedDict", "defaultdict", "deque")),
    *(f"datetime.{name}" for name in ("date", "datetime", "time", "timedelta", "timezone")),
    *(f"pathlib.{name}" for name in ("PosixPath", "PurePosixPath", "PureWindowsPath")),
    "types.SimpleNamespace",
}
# Their state is their attributes, and making one runs none of their code.
_RECORDS = {
    "argparse.Namespace": Namespace,
    "collections.UserDict": UserDict,
    "collections.UserList": UserList,
    "UserDict.IterableUserDict": UserDict,  # as protocol 2 spells them
    "UserList.UserList": UserList,
    **INDEX_RECORDS,
}
_STAND_INS = {
    "numpy._core.multiarray._reconstruct": _empty_array,
    "numpy._core.numeric._frombuffer": _array_over,
    "numpy._core.multiarray.scalar": _scalar,
    "numpy.ndarray": None,  # only ever an argument of _reconstruct
    "numpy.dtype": _dtype,
    "ml_dtypes.bfloat16": bfloat16.numpy,
    "_codecs.encode": _latin1,
    "builtins.eval": _named_array,
    "oars.engine.core.dtypes.as_dtype": lambda label: as_dtype(label),
    "oars.engine.prims.randomness.GeneratorState": lambda *fields: GeneratorState(*fields),
    "pathlib.WindowsPath": WindowsPath if os.name == "nt" else PureWindowsPath,
    **RANDOM_STAND_INS,
}
_RENAMED = {"xrange": "range", "unicode": "str", "long": "int"}
_CONSTRUCTORS = (bytearray, bytes, str)
_LARGEST_TUPLE = 1 << 24  # counting its nested tuples, each as often as it appears
_DEEPEST_TUPLE = 1000
_SHARED_TEXT = 1  # a longer one is made for its array, and never referred to again


def _dtype_from(blank: np.dtype, state: tuple) -> np.dtype:
    """NumPy would trust the state's flags and offsets, so its constructor checks them first."""
    _, byte_order, subarray, names, fields, size = state[:6]
    if subarray is not None:
        return _dtype(subarray)
    if names is not None:
        formats, offsets = ([fields[name][n] for name in names] for n in (0, 1))
        return _dtype({"names": names, "formats": formats, "offsets": offsets, "itemsize": size})
    if blank.kind in "mM":
        unit, count = state[8][1][:2]
        unit = unit.decode() if isinstance(unit, bytes) else unit
        blank = np.dtype(f"{blank.kind}8" + f"[{count}{unit}]" * (unit != "generic"))
    elif len(state) > 8 and isinstance(state[8], dict):
        return np.dtype(blank.newbyteorder(byte_order), metadata=state[8])
    return blank.newbyteorder(byte_order)


class PlainUnpickler(pickle._Unpickler):
    """The unpickler in Python, whose steps can be checked, and whose memo a file cannot inflate."""

    stack: list[Any]
    memo: dict[int, Any]
    read: Callable[[int], bytes]

    def __init__(self, file: BinaryIO, dataclasses: Dataclasses | None = None) -> None:
        super().__init__(file, encoding="latin1")  # Python 2 wrote elements as str
        self._dataclasses = dataclasses
        self._tuples: dict[int, tuple[int, int, tuple]] = {}  # size and depth, by id

    def find_class(self, module: str, name: str) -> Any:
        current = module.replace("numpy.core.", "numpy._core.")  # NumPy 1's spelling
        if current == "__builtin__":  # Python 2's spellings, which protocol 2 keeps
            current, name = "builtins", _RENAMED.get(name, name)
        key = f"{current}.{name}".replace("pathlib._local.", "pathlib.")  # Python 3.13's
        if key in _RECORDS:
            return _RECORDS[key]
        if key in _STAND_INS:
            return _STAND_INS[key]
        if key in _PLAIN:
            return super().find_class(*key.split("."))
        if self._dataclasses is None:
            raise Untrusted(key)
        return self._dataclasses.token(current, name)

    def _new_record(self) -> None:
        kind, arguments = self.stack[-2:]
        if type(kind) is Token and self._dataclasses and not arguments:
            self.stack[-2:] = [self._dataclasses.blank(kind)]
        elif kind is PaddleState and not arguments:
            self.stack[-2:] = [PaddleState(len(self.memo))]
        elif kind in _RECORDS.values() and not arguments:
            self.stack[-2:] = [object.__new__(kind)]
        else:
            raise ValueError("it makes an object as no pickler does")

    def _call(self) -> None:
        """A few bytes must not ask for a huge result, as `bytes(n)` or `list(range(n))` would."""
        function, arguments = self.stack[-2:]
        kinds = set(map(type, arguments)) if type(arguments) is tuple else {range}
        if range in kinds or (function in _CONSTRUCTORS and not kinds <= {bytes, str}):
            raise ValueError("it makes a call that no pickler writes")
        self.stack[-2:] = [function(*arguments)]
        if function is _latin1:
            self._forget(arguments, arguments[0])

    def _forget(self, holder: tuple, text: Any) -> None:
        """Protocol 2 spells an array's bytes as text, which the memo would keep beside them."""
        if type(text) is str and len(text) > _SHARED_TEXT:
            self._tuples.pop(id(holder), None)
            for number, each in list(islice(reversed(self.memo.items()), 3)):
                if each is holder or each is text:
                    self.memo[number] = None

    def _set_state(self) -> None:
        state, target = self.stack[-1], self.stack[-2]
        if isinstance(target, np.dtype):
            checked = _dtype_from(target, self.stack.pop())
            if (checked.kind, checked.itemsize) != (target.kind, target.itemsize):
                raise ValueError(f"a dtype changes from {target} to {checked}")
            target.__setstate__(checked.__reduce__()[2])  # type: ignore[attr-defined]
        elif isinstance(target, np.ndarray) and not target.size:
            target.__setstate__(self.stack.pop())
            self._forget(state, state[-1])
        elif is_random(target):
            set_random_state(target, self.stack.pop())
        elif type(target) is PaddleState:
            self.stack[-2:] = [converted := target.converted(state)]
            self.memo[target.memo_number] = converted
        elif type(target) in (OrderedDict, SimpleNamespace, Record, *_RECORDS.values()):
            vars(target).update(self.stack.pop())
        elif state is None:
            self.stack.pop()
        else:
            raise ValueError(f"it sets the state of a {type(target).__name__}")

    def _bytearray(self) -> None:
        self.stack.append(bytearray(self.read(int.from_bytes(self.read(8), "little"))))

    def _measure_tuple(self) -> None:
        """Hashing one takes time by its size, and the C stack by its depth."""
        if type(made := self.stack[-1]) is tuple:
            inner = [self._tuples[id(each)] for each in made if id(each) in self._tuples]
            size = 1 + sum(each[0] for each in inner)
            depth = 1 + max((each[1] for each in inner), default=0)
            if size > _LARGEST_TUPLE or depth > _DEEPEST_TUPLE:
                raise ValueError("its tuples are nested too deeply")
            self._tuples[id(made)] = size, depth, made


def _steps() -> dict[int, Callable[..., None]]:
    def measuring(step: Callable[..., None]) -> Callable[..., None]:
        def measured(self: PlainUnpickler) -> None:
            step(self)
            self._measure_tuple()

        return measured

    makes_objects = pickle.INST + pickle.OBJ + pickle.NEWOBJ + pickle.NEWOBJ_EX
    steps: dict[int, Any] = {
        k: v for k, v in pickle._Unpickler.dispatch.items() if k not in makes_objects
    }
    steps[ord(pickle.REDUCE)] = PlainUnpickler._call
    steps[ord(pickle.NEWOBJ)] = PlainUnpickler._new_record
    steps[ord(pickle.BUILD)] = PlainUnpickler._set_state
    steps[ord(pickle.BYTEARRAY8)] = PlainUnpickler._bytearray
    makes_tuples = pickle.TUPLE + pickle.TUPLE1 + pickle.TUPLE2 + pickle.TUPLE3 + pickle.REDUCE
    return steps | {code: measuring(steps[code]) for code in makes_tuples}


PlainUnpickler.dispatch = _steps()


class TrustingUnpickler(pickle.Unpickler):
    """Reads any class. Those of oars may be named by a module that is no longer there."""

    def __init__(self, file: BinaryIO) -> None:
        super().__init__(file, encoding="latin1")

    def find_class(self, module: str, name: str) -> Any:
        if module.startswith("oars."):
            # Either the module is now within `_oars`, or a package around it has the name.
            packages = [module.rsplit(".", n)[0] for n in range(module.count(".") + 1)]
            for candidate in (f"_{module}", *packages):
                with contextlib.suppress(ImportError, AttributeError):
                    return super().find_class(candidate, name)
        return super().find_class(module, name)
