"""A LoD has offsets for each level: where the sequences that lie end to end in a tensor start."""

import operator
from collections.abc import Sequence
from typing import TypeAlias

import numpy as np

from _oars.engine.core import dtypes
from _oars.engine.core.tensor import Tensor, wrap

Lod: TypeAlias = Sequence[Sequence[int]]


def as_lod(levels: Lod) -> Lod:
    try:
        lod = tuple(tuple(map(operator.index, level)) for level in levels)
    except TypeError:
        raise TypeError("set_lod: expected lists of offsets, such as [[0, 3, 5]]") from None
    if any(level[:1] != (0,) or list(level) != sorted(level) for level in lod):
        raise ValueError("set_lod: offsets start at 0 and never fall, such as [[0, 3, 5]]")
    return lod


def offsets_for(name: str, x: Tensor, lod: Lod) -> Tensor:
    """What the model takes beside its input `x`."""
    if len(lod) != 1:
        raise ValueError(f"the input {name!r} needs one level from set_lod, but has {len(lod)}")
    if x.dims[:1] != (end := lod[0][-1],):
        raise ValueError(f"the LoD of {name!r} ends at {end}, but its shape is {list(x.dims)}")
    return wrap(np.array(lod[0], np.int64), dtypes.int64)


def lod_of(result: Tensor, offsets: Tensor | None) -> Lod:
    """Offsets that an operator passed on mean nothing once the rows are others."""
    level = [] if offsets is None else offsets.tolist()
    return [level] if level and result.dims[:1] == (level[-1],) else []
