"""Checkpoints of a Program: its parameters and its optimizers' accumulators, by name."""

from __future__ import annotations

import os
import warnings
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from _oars.engine.core.context import switched
from _oars.engine.core.tensor import Tensor
from _oars.engine.runtime.program import Program
from _oars.formats import checkpoints
from _oars.formats.model_files import PathLike
from _oars.utils.files import together


def _parameters(caller: str, program: Program) -> dict[str, Tensor]:
    if not isinstance(program, Program):
        raise TypeError(f"{caller}: expected a Program, got {type(program).__name__}")
    return {parameter.name: parameter for parameter in program.all_parameters()}


def _arrays(state: Mapping[str, Any]) -> dict[str, np.ndarray]:
    return {name: each.numpy() for name, each in state.items()}


def _accumulators(program: Program) -> dict[str, np.ndarray]:
    return _arrays(program.state_dict("opt"))


def save(program: Program, model_path: PathLike, protocol: int = 4) -> None:
    """Write `model_path.pdparams` and `model_path.pdopt`. `save_inference_model` stores the ops."""
    if not os.path.basename(model_path):
        raise ValueError(f"save: the path must end in a file name, got {model_path!r}")
    with switched(recording=False), together():
        checkpoints.save(_arrays(_parameters("save", program)), f"{model_path}.pdparams", protocol)
        checkpoints.save(_accumulators(program), f"{model_path}.pdopt", protocol)


def load_program_state(
    model_path: PathLike, var_list: Sequence[Tensor] | None = None
) -> dict[str, np.ndarray]:
    """The arrays that `save` wrote. As in Paddle, `var_list` does not narrow them."""
    prefix, suffix = os.path.splitext(model_path)
    if suffix not in (".pdparams", ".pdopt", ".pdmodel"):
        prefix = os.fspath(model_path)
    with switched(recording=False):
        state = checkpoints.load(f"{prefix}.pdparams", return_numpy=True)
        if os.path.exists(f"{prefix}.pdopt"):
            state |= checkpoints.load(f"{prefix}.pdopt", return_numpy=True)
    return state


def _restore(caller: str, program: Program, state: Mapping[str, Any], whole: bool) -> list[str]:
    """Returns the names that the Program lacks. If anything does not fit, nothing changes."""
    parameters = _parameters(caller, program)
    with switched(recording=False, grad_enabled=False):
        current = _arrays(parameters) | _accumulators(program)
        if whole and (missing := [name for name in current if name not in state]):
            raise AssertionError(f"{caller}: the checkpoint has no {missing[0]}")
        given = {name: np.asarray(state[name]) for name in current if name in state}
        for name, new in given.items():
            if (new.shape, new.dtype) != ((old := current[name]).shape, old.dtype):
                raise AssertionError(
                    f"{caller}: {name} is {old.dtype} of shape {list(old.shape)}, "
                    f"but was given {new.dtype} of shape {list(new.shape)}"
                )
        for name in parameters.keys() & given.keys():
            parameters[name].set_value(given[name])
        for optimizer in program.optimizers():
            kept = optimizer.state_dict()
            for entries in (kept, kept.get("master_weights", {})):
                for key, value in entries.items():
                    if isinstance(value, Tensor) and value.name in given:
                        entries[key] = given[value.name]
            optimizer.set_state_dict(kept)
    # Paddle also stores each optimizer's rate, which here the optimizer itself supplies.
    return [name for name in state if name not in given and not name.startswith("learning_rate_")]


def set_program_state(program: Program, state_dict: Mapping[str, Any]) -> None:
    """Set the parameters and accumulators that `state_dict` names, and warn of its other keys."""
    if unused := _restore("set_program_state", program, state_dict, whole=False):
        warnings.warn(f"set_program_state: the Program has no {', '.join(unused)}", stacklevel=2)


def load(
    program: Program,
    model_path: PathLike,
    executor: Any = None,
    var_list: Sequence[Tensor] | None = None,
) -> None:
    """Restore all of the Program's state from what `save` wrote."""
    _restore("load", program, load_program_state(model_path), whole=True)
