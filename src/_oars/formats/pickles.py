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
from _oars.engine.core.context import local
from _oars.engine.core.devices import Devices
from _oars.engine.core.tensor import Tensor, from_array
from _oars.engine.prims import GeneratorState, moved
from _oars.engine.runtime.ownership import is_held_elsewhere
from _oars.engine.runtime.program import Program
from _oars.formats.tags import tag_of, tagged
from _oars.layers.base import Layer
from _oars.methods.attributes import Size
from _oars.methods.memory import DenseTensor
from _oars.ops.creation.conversion import as_tensor, tensor_if_numeric

NAME_TABLE = "StructuredToParameterName@@"
PIECE_TABLE = "UnpackBigParamInfor@@"
PIECE_BYTES = 2**30 - 1  # Paddle cuts larger arrays up under protocols 2 and 3
_NUMERIC = {dtype.numpy: dtype for dtype in dtypes.ALL}


def _stored(x: Tensor) -> np.ndarray:
    if x.is_sparse():
        raise ValueError("save: cannot store a sparse tensor; save its indices, values and shape")
    return tagged(x.numpy().view(x.dtype.numpy)) if x.dtype.is_storage else x.numpy()


class _Pickler(pickle.Pickler):
    def reducer_override(self, obj: Any) -> Any:
        if isinstance(obj, Tensor):
            return tuple, ((obj.name, _stored(obj)),)
        if isinstance(obj, DenseTensor):
            return self.reducer_override(obj._tensor)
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


def restored(read: Callable[[], Any], return_numpy: bool, keep_name_table: bool) -> Any:
    """What was saved, from what `read` finds in a file. Tensors take its arrays over."""
    takers: list[Tensor] = []

    def revived(item: Any, name: str | None = None) -> Any:
        if not isinstance(item, np.ndarray):
            return item
        tag = tag_of(item)
        if return_numpy:
            if item.dtype == dtypes.bfloat16.numpy:
                return item.view(np.uint16)
            return item.view(item.dtype.str) if tag else item
        dtype = tag or (dtypes.bfloat16 if item.dtype == np.uint16 else _NUMERIC.get(item.dtype))
        is_ready = type(item) is np.ndarray and item.flags.carray
        if dtype and is_ready and not (Devices.default or local.context.interpreter):
            takers.append(tensor := from_array(item.view(dtype.numpy)))
        elif tag:
            tensor = moved(as_tensor(item.view(tag.numpy), tag), Devices.default)
        else:
            tensor = tensor_if_numeric(item, Devices.default)
        if name and isinstance(tensor, Tensor):
            tensor.name = name
        return tensor

    result = _revived_in(read(), revived, keep_name_table)
    # The unpickler is gone by now, so only the program could see any other reference.
    for x in filter(is_held_elsewhere, takers):
        x.array = x.array.copy()
    return result


def _revived_in(stored: Any, revived: Callable[..., Any], keep_name_table: bool) -> Any:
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
