"""Choosing the mode and the Program that ops go to, and declaring that Program's inputs."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from _oars.engine.core.devices import Devices
from _oars.engine.core.dim import unknown
from _oars.engine.core.dtypes import DTypeLike, as_dtype
from _oars.engine.core.overrides import Override, restoring
from _oars.engine.core.places import PlaceLike, as_place
from _oars.engine.runtime.program import Mode, Program, Value, is_recording
from _oars.ops.arguments import as_shape
from _oars.programs.scopes import note_startup


def enable_static() -> None:
    """From now on, in every thread, ops are recorded in the default Program."""
    Mode.static = True


def disable_static(place: PlaceLike | None = None) -> None:
    """From now on, ops run at once, and on `place` if one is given."""
    Devices.default = as_place(place).device
    Mode.static = False


def in_dynamic_mode() -> bool:
    return not is_recording()


def mode_guard(static: bool) -> Override:
    return Override(Mode, static=static)


def default_main_program() -> Program:
    return Mode.main


def default_startup_program() -> Program:
    return Mode.startup


@restoring
def program_guard(main_program: Program, startup_program: Program | None = None) -> Iterator[None]:
    """Make these the default Programs for a while."""
    for program in (main_program, startup_program or main_program):
        if not isinstance(program, Program):
            raise TypeError(f"program_guard: expected a Program, got {type(program).__name__}")
    note_startup(main_program, startup_program)
    with Override(Mode, main=main_program, startup=startup_program or Mode.startup):
        yield


def data(
    name: str, shape: Sequence[int | None], dtype: DTypeLike | None = None, lod_level: int = 0
) -> Value:
    """Declare an input, to be fed by `name`. A size of -1 or None may differ from run to run.

    >>> oars.enable_static()
    >>> with oars.static.program_guard(oars.static.Program()):
    ...     (oars.static.data("x", [None, 3]) * 2).shape
    paddle.Size([-1, 3])
    >>> oars.disable_static()
    """
    if not Mode.static:
        raise AssertionError("data: needs static mode; call enable_static() first")
    if not isinstance(name, str) or not isinstance(shape, list | tuple):
        raise TypeError(f"data: expected a name and a list of sizes, got {name!r} and {shape!r}")
    if lod_level:
        raise ValueError("data: lod_level other than 0 is not supported")
    dims = as_shape([0 if size in (None, -1) else size for size in shape])
    dims = tuple(unknown() if given in (None, -1) else size for given, size in zip(shape, dims))
    variable = Mode.main.variable(dims, as_dtype(dtype), name)
    Mode.main.feeds.append(variable)
    return Value(variable)
