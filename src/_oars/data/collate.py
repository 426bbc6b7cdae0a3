"""From samples to a batch, and from its arrays to tensors."""

import contextlib
from collections.abc import Mapping, Sequence
from numbers import Number
from typing import Any

import numpy as np

from _oars.engine import prims
from _oars.engine.core.devices import Device
from _oars.engine.core.tensor import Tensor
from _oars.ops.creation.conversion import tensor_if_numeric
from _oars.ops.shaping.stack import stack


def default_collate_fn(batch: Sequence[Any]) -> Any:
    """Stack each field of the samples along a new first axis. Text stays a list.

    >>> default_collate_fn([(1, "a"), (2, "b")])
    [array([1, 2]), ['a', 'b']]
    """
    first = batch[0]
    if isinstance(first, str | bytes):
        return list(batch)
    if isinstance(first, np.ndarray) and set(map(type, batch)) == {np.ndarray}:
        with contextlib.suppress(ValueError):  # of shapes that differ, which are named below
            if not first.dtype.hasobject:
                return np.array(batch)  # several times as quick as `stack`, for small samples
    if isinstance(first, Tensor | np.ndarray):
        if len(shapes := {tuple(np.shape(each)) for each in batch}) > 1:
            found = " and ".join(str(list(shape)) for shape in sorted(shapes)[:2])
            raise ValueError(f"the samples of a batch must have one shape, got {found}")
        return stack(list(batch)) if isinstance(first, Tensor) else np.stack(batch)
    if isinstance(first, Number | np.bool_):
        return np.array(batch)
    if isinstance(first, Mapping):
        return {key: default_collate_fn([each[key] for each in batch]) for key in first}
    if isinstance(first, Sequence):
        if len(counts := set(map(len, batch))) > 1:
            raise RuntimeError(f"the samples of a batch have {sorted(counts)} fields")
        return [default_collate_fn(field) for field in zip(*batch)]
    raise TypeError(
        f"cannot make a batch of {type(first).__name__}: use tensors, arrays, numbers, text, "
        "or lists and dicts of them, or give a collate_fn"
    )


def default_convert_fn(batch: Any) -> Any:
    """Leaves a sample as it is, for a loader that makes no batches."""
    return batch


def as_tensors(batch: Any, device: Device | None) -> Any:
    """Arrays become tensors, tensors lose their history, and tuples become lists."""
    if isinstance(batch, np.ndarray):
        return tensor_if_numeric(batch, device)
    if isinstance(batch, Tensor):
        return prims.moved(batch.detach().clone(), device)
    if isinstance(batch, Mapping):
        return {key: as_tensors(value, device) for key, value in batch.items()}
    return [as_tensors(x, device) for x in batch] if isinstance(batch, list | tuple) else batch
