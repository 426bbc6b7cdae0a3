"""How an array in a file says that it holds one of the dtypes that are for storage.

Its own dtype cannot: uint16 stands for bfloat16, and Paddle writes float8 as int8. So the dtype's
metadata has a tag, which pickle keeps and Paddle passes over.
"""

import numpy as np

from _oars.engine.core import dtypes

_BY_LABEL = {dtype.label: dtype for dtype in dtypes.STORAGE}


def tagged(array: np.ndarray) -> np.ndarray:
    """The same memory, with a tag if its dtype needs one."""
    dtype = dtypes.BY_NUMPY[array.dtype]
    if not dtype.is_storage:
        return array
    return array.view(np.dtype(dtypes.BITS.get(dtype, dtype.numpy), metadata={"oars": dtype.label}))


def tag_of(array: np.ndarray) -> dtypes.DType | None:
    metadata = array.dtype.metadata
    return _BY_LABEL.get(metadata["oars"]) if metadata and "oars" in metadata else None
