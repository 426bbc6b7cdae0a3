"""The `.metadata` file of a distributed checkpoint, which says what block is in which file."""

import pickle
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, BinaryIO

from _oars.engine.core.shapes import Shape

_PADDLES_MODULE = "paddle.distributed.flex_checkpoint.dcp.metadata"


# These compare by identity, so that hashing one follows nothing that a file chose.
@dataclass(eq=False)
class LocalTensorMetadata:
    """One block of a weight. `flattened_range` picks some of its elements, in row-major order."""

    global_offset: Shape
    local_shape: Shape
    dtype: str
    global_shape: Shape | None = None
    is_flattened: bool = False
    flattened_range: tuple[int, int] | None = None


@dataclass(eq=False)
class LocalTensorIndex:
    """Names a block. A `replica_id` above 0 marks a further copy of it."""

    tensor_key: str
    global_offset: Shape
    is_flattened: bool = False
    flattened_range: tuple[int, int] | None = None
    replica_id: int | None = None
    local_shape: Shape | None = None


@dataclass(eq=False)
class Metadata:
    """Each weight's blocks, each block's file, and each weight's path in the nested state dict."""

    state_dict_metadata: Any = None
    storage_metadata: Any = None
    flat_mapping: Any = None


INDEX_RECORDS = {
    f"{_PADDLES_MODULE}.{kind.__name__}": kind
    for kind in (LocalTensorMetadata, LocalTensorIndex, Metadata)
}


class _Pickler(pickle._Pickler):
    write: Callable[[bytes], Any]

    # Not `save_global`, which is passed by once dill has been imported.
    def save(self, obj: Any, save_persistent_id: bool = True) -> None:
        """Names the classes by Paddle's path, without importing that."""
        if isinstance(obj, type):
            self.write(pickle.GLOBAL + f"{_PADDLES_MODULE}\n{obj.__name__}\n".encode())
        else:
            super().save(obj, save_persistent_id)  # type: ignore[misc]


def write_index(file: BinaryIO, index: Metadata) -> None:
    _Pickler(file, protocol=4).dump(index)
