"""`distributed.io`: a Program's state in Paddle's older layout, as bare tensor records."""

from __future__ import annotations

from pathlib import Path
from typing import Any

import numpy as np

from _oars.engine.core.context import switched
from _oars.engine.core.tensor import Tensor, from_array
from _oars.engine.runtime.program import Mode, Program
from _oars.export.static_saving import load_inference_model
from _oars.formats.model_files import PathLike
from _oars.formats.records import read_record, write_record
from _oars.ops.arguments import real_memory
from _oars.programs.state import check_program, restore, state_dict
from _oars.utils.docstrings import arguments_of
from _oars.utils.files import before_reading, replacing, together


def is_persistable(var: Tensor) -> bool:
    """Whether `var` keeps its value from one run of a Program to the next."""
    return bool(var.persistable)


def _files(
    caller: str, folder: PathLike, program: Program, filename: str | None
) -> dict[Path, dict[str, Tensor]]:
    """Each file's tensors, in the order of its records."""
    check_program(program, caller)
    state = dict(sorted(state_dict(program).items()))
    if filename is not None:
        return {Path(folder, filename): state}
    if strays := [name for name in state if Path(name).anchor or ".." in Path(name).parts]:
        raise ValueError(f"{caller}: the file of {strays[0]!r} would lie outside {folder}")
    return {Path(folder, name): {name: x} for name, x in state.items()}


def save_persistables(
    executor: Any,
    dirname: PathLike,
    main_program: Program | None = None,
    filename: str | None = None,
) -> None:
    """Write a Program's parameters, global variables and optimizers' state to the folder `dirname`.

    Args:
        executor: Not needed here.
        main_program: By default the main one.
        filename: One file for all of them. By default each has its own, under its name.
    """
    files = _files("save_persistables", dirname, main_program or Mode.main, filename)
    with switched(recording=False), together():
        for path, tensors in files.items():
            with replacing(path) as file:
                for x in tensors.values():
                    write_record(file, np.asarray(real_memory(x, "save_persistables")))


@arguments_of(save_persistables)
def load_persistables(
    executor: Any,
    dirname: PathLike,
    main_program: Program | None = None,
    filename: str | None = None,
) -> None:
    """Restore what `save_persistables` wrote to `dirname`. If it does not fit, nothing changes."""
    program, state = main_program or Mode.main, dict[str, np.ndarray]()
    for path, names in _files("load_persistables", dirname, program, filename).items():
        before_reading(path)
        with path.open("rb") as file:
            try:
                state |= {name: read_record(file) for name in names}
                if file.read(1):
                    raise ValueError(f"it has more than the Program's {len(names)} tensors")
            except ValueError as error:
                raise ValueError(f"load_persistables: from {path}: {error}") from error
    with switched(recording=False):
        restore("load_persistables", program, {k: from_array(x).numpy() for k, x in state.items()})


def load_inference_model_distributed(
    dirname: PathLike,
    executor: Any,
    model_filename: str | None = None,
    params_filename: str | None = None,
    pserver_endpoints: Any = None,
) -> list[Any]:
    """The Program of the model in the folder `dirname`, its feeds' names, and the values to fetch.

    Args:
        executor: The weights go to its place.
        model_filename, params_filename: The files' names, if they are not the usual ones.
        pserver_endpoints: Parameter servers, which are refused.
    """
    if pserver_endpoints:
        raise NotImplementedError("load_inference_model_distributed: oars has no parameter servers")
    names = {"model_filename": model_filename, "params_filename": params_filename}
    return load_inference_model(dirname, executor, **names)
