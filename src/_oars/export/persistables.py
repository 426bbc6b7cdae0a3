"""A Program's state in Paddle's older layout, as bare tensor records."""

from __future__ import annotations

from collections.abc import Callable, Iterable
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

Choice = Iterable[Tensor] | Callable[[Tensor], bool] | None


def is_persistable(var: Tensor) -> bool:
    """Whether `var` keeps its value from one run of a Program to the next."""
    return bool(var.persistable)


def _files(
    caller: str, folder: PathLike, program: Program, filename: str | None, chosen: Choice
) -> dict[Path, dict[str, Tensor]]:
    """Each file's tensors, in the order of its records."""
    check_program(program, caller)
    state = dict(sorted(state_dict(program).items()))
    if callable(chosen):
        state = {name: x for name, x in state.items() if chosen(x)}
    elif chosen is not None:
        names = sorted(x.name for x in chosen)
        if lacking := [name for name in names if name not in state]:
            raise ValueError(f"{caller}: {lacking[0]!r} is no part of the Program's state")
        state = {name: state[name] for name in names}
    if filename:
        return {Path(folder, filename): state}
    if strays := [name for name in state if Path(name).anchor or ".." in Path(name).parts]:
        raise ValueError(f"{caller}: the file of {strays[0]!r} would lie outside {folder}")
    return {Path(folder, name): {name: x} for name, x in state.items()}


def _save(
    caller: str, folder: PathLike, program: Program, filename: str | None, chosen: Choice = None
) -> None:
    files = _files(caller, folder, program, filename, chosen)
    with switched(recording=False), together():
        for path, tensors in files.items():
            with replacing(path) as file:
                for x in tensors.values():
                    write_record(file, np.asarray(real_memory(x, caller)))


def _load(
    caller: str, folder: PathLike, program: Program, filename: str | None, chosen: Choice = None
) -> None:
    state = dict[str, np.ndarray]()
    for path, names in _files(caller, folder, program, filename, chosen).items():
        before_reading(path)
        with path.open("rb") as file:
            try:
                state |= {name: read_record(file) for name in names}
                if file.read(1):
                    raise ValueError(f"it has more than the Program's {len(names)} tensors")
            except ValueError as error:
                raise ValueError(f"{caller}: from {path}: {error}") from error
    with switched(recording=False):
        restore(caller, program, {k: from_array(x).numpy() for k, x in state.items()})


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
    _save("save_persistables", dirname, main_program or Mode.main, filename)


@arguments_of(save_persistables)
def load_persistables(
    executor: Any,
    dirname: PathLike,
    main_program: Program | None = None,
    filename: str | None = None,
) -> None:
    """Restore what `save_persistables` wrote to `dirname`. If it does not fit, nothing changes."""
    _load("load_persistables", dirname, main_program or Mode.main, filename)


@arguments_of(save_persistables)
def save_vars(
    executor: Any,
    dirname: PathLike,
    main_program: Program | None = None,
    vars: Iterable[Tensor] | None = None,
    predicate: Callable[[Tensor], bool] | None = None,
    filename: str | None = None,
) -> None:
    """Write a part of a Program's state to the folder `dirname`.

    Args:
        vars: The tensors to take.
        predicate: Without `vars`, it says of each tensor whether to take it; by default all are.
    """
    chosen = predicate if vars is None else vars
    _save("save_vars", dirname, main_program or Mode.main, filename, chosen)


@arguments_of(save_vars)
def load_vars(
    executor: Any,
    dirname: PathLike,
    main_program: Program | None = None,
    vars: Iterable[Tensor] | None = None,
    predicate: Callable[[Tensor], bool] | None = None,
    filename: str | None = None,
) -> None:
    """Restore what `save_vars` wrote to `dirname`. If it does not fit, nothing changes."""
    chosen = predicate if vars is None else vars
    _load("load_vars", dirname, main_program or Mode.main, filename, chosen)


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
