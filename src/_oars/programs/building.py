"""Choosing the mode and the Program that ops go to, and declaring that Program's inputs."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from _oars.engine.core.devices import Devices
from _oars.engine.core.dtypes import DTypeLike
from _oars.engine.core.overrides import Override, restoring
from _oars.engine.core.places import PlaceLike, as_place
from _oars.engine.runtime.program import Mode, Program, Value, is_recording
from _oars.programs.members import new_variable


def enable_static() -> None:
    """From now on, in every thread, ops are recorded in the default Program."""
    Mode.static = True


def disable_static(place: PlaceLike | None = None) -> None:
    """From now on, ops run at once, and on `place` if one is given."""
    Devices.default = as_place(place).device
    Mode.static = False


def in_dynamic_mode() -> bool:
    """Whether ops run at once, and are not recorded in a Program."""
    return not is_recording()


def mode_guard(static: bool) -> Override:
    return Override(Mode, static=static)


def default_main_program() -> Program:
    """The Program in which ops are recorded."""
    return Mode.main


def default_startup_program() -> Program:
    """The Program that initialises the parameters and optimizers that are made now."""
    return Mode.startup


@restoring
def program_guard(main_program: Program, startup_program: Program | None = None) -> Iterator[None]:
    """For a while, ops go to `main_program`, and initialisers to `startup_program` if given."""
    for program in (main_program, startup_program or main_program):
        if not isinstance(program, Program):
            raise TypeError(f"program_guard: expected a Program, got {type(program).__name__}")
    with Override(Mode, main=main_program, startup=startup_program or Mode.startup):
        yield


def data(
    name: str, shape: Sequence[int | None], dtype: DTypeLike | None = None, lod_level: int = 0
) -> Value:
    """Declare an input of the default Program.

    Args:
        name: Its key in the feed.
        shape: A size of -1 or None may differ from run to run.
        dtype: That of what is fed; None for the default dtype.
        lod_level: Changes nothing: a feed is a plain tensor, with no offsets of sequences.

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
    variable = new_variable(Mode.main, shape, dtype, name)
    Mode.main.feeds.append(variable)
    return Value(variable)
