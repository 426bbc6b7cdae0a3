"""A Program's state, by name: its parameters, global variables and optimizers' accumulators."""

from __future__ import annotations

import warnings
from collections.abc import Mapping
from typing import Any

import numpy as np

from _oars.engine.core.context import switched
from _oars.engine.core.tensor import Tensor
from _oars.engine.runtime.program import Program
from _oars.engine.runtime.trees import leaves
from _oars.programs.scopes import Scope, global_scope


def accumulators(program: Program) -> list[Tensor]:
    states = [optimizer.state_dict() for optimizer in program.optimizers()]
    return [x for x in leaves(states) if isinstance(x, Tensor)]


def check_program(program: Any, caller: str) -> None:
    if not isinstance(program, Program):
        raise TypeError(f"{caller}: expected a Program, got {type(program).__name__}")


def state_dict(
    program: Program, mode: str = "all", scope: Scope | None = None
) -> dict[str, Tensor]:
    """The Program's state by name.

    Args:
        mode: "param" for the parameters, "opt" for the rest, or "all".
        scope: Whose values to give; by default the global Scope's.
    """
    if mode not in ("param", "opt", "all"):
        raise ValueError(f'state_dict: mode must be "param", "opt" or "all", got {mode!r}')
    (scope or global_scope()).adopt(program)
    parameters = {x.name: x for x in program.all_parameters()}
    whole = {x.name: x for x in [*program.persistables(), *accumulators(program)]}
    return {
        k: x for k, x in whole.items() if mode in ("all", "param" if k in parameters else "opt")
    }


def restore(
    caller: str, program: Program, state: Mapping[str, Any], scope: Scope | None = None
) -> list[str]:
    """Returns the names that the Program lacks. If anything does not fit, nothing changes."""
    with switched(recording=False, grad_enabled=False):
        current = {name: x.numpy() for name, x in state_dict(program, "all", scope).items()}
        given = {name: np.asarray(state[name]) for name in current if name in state}
        for name, new in given.items():
            if (new.shape, new.dtype) != ((old := current[name]).shape, old.dtype):
                raise AssertionError(
                    f"{caller}: {name} is {old.dtype} of shape {list(old.shape)}, "
                    f"but was given {new.dtype} of shape {list(new.shape)}"
                )
        for x in program.persistables():
            if x.name in given:
                x.set_value(given[x.name])
        for optimizer in program.optimizers():
            kept = optimizer.state_dict()
            for entries in (kept, kept.get("master_weights", {})):
                for key, value in entries.items():
                    if isinstance(value, Tensor) and value.name in given:
                        entries[key] = given[value.name]
            optimizer.set_state_dict(kept)
    # Paddle also stores each optimizer's rate, which here the optimizer itself supplies.
    return [name for name in state if name not in given and not name.startswith("learning_rate_")]


def set_program_state(
    program: Program, state_dict: Mapping[str, Any], scope: Scope | None = None
) -> None:
    """Set that part of the state of `program` which `state_dict` names, and warn of its other keys.

    The values go into `scope`, by default the global one.
    """
    check_program(program, "set_program_state")
    if unused := restore("set_program_state", program, state_dict, scope):
        warnings.warn(f"set_program_state: the Program has no {', '.join(unused)}", stacklevel=2)
