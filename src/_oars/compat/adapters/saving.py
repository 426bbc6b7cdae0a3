"""`paddle.save` and `paddle.load`, which take a Program as well as a checkpoint.

Exporting is slow to import, and most programs store only checkpoints, so that waits for a Program.
"""

import io
from pathlib import Path
from typing import Any

from _oars.engine.runtime.program import Program
from _oars.formats import checkpoints
from _oars.formats.checkpoints import Location
from _oars.utils.docstrings import arguments_of


@arguments_of(checkpoints.save)
def save(obj: Any, path: Location, protocol: int = 4, **configs: Any) -> None:
    """Store a tensor, a state dict, or containers of them, in a file that Paddle can load.

    Args:
        obj: What to store. It may also be a Program that changes no state, which is stored without
            its weights.
        **configs: With `safetensors=True` a dict of tensors is written in that format, and with
            `use_binary_format=True` one tensor as a bare record.

    >>> import io
    >>> buffer = io.BytesIO()
    >>> oars.save({"weight": oars.ones([2]), "epoch": 3}, buffer)
    >>> _ = buffer.seek(0)
    >>> oars.load(buffer)["weight"].tolist()
    [1.0, 1.0]
    """
    if not isinstance(obj, Program):
        return checkpoints.save(obj, path, protocol, **configs)
    from _oars.export.static_saving import serialize_whole

    with checkpoints.writing(path, configs) as file:
        file.write(serialize_whole(obj))


def load(path: Location, **configs: Any) -> Any:
    """What `save` stored, here or in Paddle, in the file or BytesIO `path`, whatever its format.

    `return_numpy=True` gives arrays for tensors, and `keep_name_table=True` keeps a state dict's
    table of names. Only arrays, plain containers and dataclasses are read unless `trusted=True`,
    which lets the file run any code. A Program gets a copy of those of its weights that the global
    Scope has, and the others from its `set_state_dict`.
    """
    try:
        return checkpoints.load(path, **configs)
    except checkpoints.HoldsProgram:
        data = path.read() if isinstance(path, io.BytesIO) else Path(path).read_bytes()
    from _oars.export.static_saving import deserialize_whole

    return deserialize_whole(data)
