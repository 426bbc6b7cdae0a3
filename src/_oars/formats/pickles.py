"""The two pickle layouts of `.pdparams` and `.pdopt` files.

A state dict is stored as a dict of bare arrays with a table of the tensors' names. In anything
else, each tensor is stored as a pair of its name and its array.
"""

import copy
import functools
import pickle
from collections.abc import Callable
from typing import Any, BinaryIO

import numpy as np

from _oars.engine.core import dtypes
from _oars.engine.core.devices import Devices
from _oars.engine.core.tensor import Tensor
from _oars.engine.prims import GeneratorState, moved
from _oars.engine.runtime.program import Program
from _oars.formats.tags import tag_of, tagged
from _oars.layers.base import Layer
from _oars.methods.attributes import Size
from _oars.ops.creation.conversion import as_tensor, tensor_if_numeric

NAME_TABLE = "StructuredToParameterName@@"
PIECE_TABLE = "UnpackBigParamInfor@@"
PIECE_BYTES = 2**30 - 1  # Paddle cuts larger arrays up under protocols 2 and 3


def _stored(x: Tensor) -> np.ndarray:
    return tagged(x.numpy().view(x.dtype.numpy)) if x.dtype.is_storage else x.numpy()


class _Pickler(pickle.Pickler):
    def reducer_override(self, obj: Any) -> Any:
        if isinstance(obj, Tensor):
            return tuple, ((obj.name, _stored(obj)),)
        if isinstance(obj, Size):
            return list, (list(obj),)
        if isinstance(obj, GeneratorState):  # as a call, which PlainUnpickler can stand in for
            return GeneratorState, tuple(obj)
        if isinstance(obj, Layer | Program):
            raise ValueError(f"save: cannot store a {type(obj).__name__}; save its state_dict()")
        return NotImplemented


def _is_state_dict(obj: Any) -> bool:
    def is_entry(value: Any) -> bool:
        if isinstance(value, dict):
            found: list[Any] = []
            _with_arrays(found.append, value)
            return not any(isinstance(leaf, Tensor) for leaf in found)
        return isinstance(value, Tensor)

    return isinstance(obj, dict) and all(map(is_entry, obj.values()))


def _cut_up(state: dict[Any, Any]) -> None:
    for key, array in list(state.items()):
        if isinstance(array, np.ndarray) and array.size > (step := PIECE_BYTES // array.itemsize):
            pieces = np.split(state.pop(key).ravel(), range(step, array.size, step))
            named = {f"{key}@@.{n}": piece for n, piece in enumerate(pieces)}
            state.update(named)
            entry = {"OriginShape": array.shape, "slices": list(named)}
            state.setdefault(PIECE_TABLE, {})[key] = entry


def write_pickle(file: BinaryIO, obj: Any, protocol: int) -> None:
    if _is_state_dict(obj):
        tensors = {key: value for key, value in obj.items() if isinstance(value, Tensor)}
        obj = dict(obj) | {key: _stored(tensor) for key, tensor in tensors.items()}
        obj[NAME_TABLE] = {key: tensor.name for key, tensor in tensors.items()}
        if protocol < 4:
            _cut_up(obj)
    _Pickler(file, protocol).dump(obj)


def _is_pair(item: Any) -> bool:
    return type(item) is tuple and [type(part) for part in item] == [str, np.ndarray]


def _with_arrays(
    function: Callable[[Any], Any], item: Any, done: dict[int, Any] | None = None
) -> Any:
    """`function` gets each pair and each other leaf. What is shared is visited once."""
    done = {} if done is None else done
    if id(item) in done:
        return done[id(item)]
    if isinstance(item, dict):
        mapped: Any = copy.copy(item)
        for key, value in item.items():
            mapped[key] = _with_arrays(function, value, done)
    elif isinstance(item, list | tuple) and not _is_pair(item):
        parts = list(map(functools.partial(_with_arrays, function, done=done), item))
        mapped = type(item)(*parts) if hasattr(item, "_fields") else type(item)(parts)
    else:
        mapped = function(item)
    return done.setdefault(id(item), mapped)


def restored(stored: Any, return_numpy: bool = False, keep_name_table: bool = False) -> Any:
    """What was saved, from what a file holds."""

    def revived(item: Any, name: str | None = None) -> Any:
        if not isinstance(item, np.ndarray):
            return item
        dtype = tag_of(item)
        if return_numpy:
            if item.dtype == dtypes.bfloat16.numpy:
                return item.view(np.uint16)
            return item.view(item.dtype.str) if dtype else item
        if dtype:
            tensor = moved(as_tensor(item.view(dtype.numpy), dtype), Devices.default)
        else:
            tensor = tensor_if_numeric(item, Devices.default)
        if name and tensor is not item:
            tensor.name = name
        return tensor

    if isinstance(stored, dict):
        for key, entry in stored.pop(PIECE_TABLE, {}).items():
            pieces = [stored.pop(name) for name in entry["slices"]]
            stored[key] = np.concatenate(pieces).view(pieces[0].dtype).reshape(entry["OriginShape"])
        if NAME_TABLE in stored:
            names = stored[NAME_TABLE] if keep_name_table else stored.pop(NAME_TABLE)
            for key in names.keys() & stored.keys():
                stored[key] = revived(stored[key], names[key])
            return stored
    found: list[Any] = []
    _with_arrays(found.append, stored)
    if not any(map(_is_pair, found)):
        return _with_arrays(revived, stored)  # with no mark, Paddle takes all arrays for tensors
    return _with_arrays(lambda x: revived(x[1], x[0]) if _is_pair(x) else x, stored)
