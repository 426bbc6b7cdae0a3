"""Checkpoints of a Program: its state, by name."""

from __future__ import annotations

import os
from collections.abc import Sequence
from typing import Any

import numpy as np

from _oars.engine.core.context import switched
from _oars.engine.core.tensor import Tensor
from _oars.engine.runtime.program import Program
from _oars.formats import checkpoints
from _oars.formats.model_files import PathLike
from _oars.programs.state import accumulators, check_program, restore, state_dict
from _oars.utils.files import together


def save(program: Program, model_path: PathLike, protocol: int = 4) -> None:
    """Write the state of `program`. To store its ops, use `save_inference_model`.

    Args:
        model_path: A prefix. The parameters go to its `.pdparams`, and the rest to its `.pdopt`.
        protocol: That of `pickle`, from 2 to 4.
    """
    check_program(program, "save")
    if not os.path.basename(model_path):
        raise ValueError(f"save: the path must end in a file name, got {model_path!r}")
    with switched(recording=False), together():
        for mode, suffix in ("param", "pdparams"), ("opt", "pdopt"):
            arrays = {name: x.numpy() for name, x in state_dict(program, mode).items()}
            for n, optimizer in enumerate(program.optimizers() if mode == "opt" else ()):
                arrays[f"learning_rate_{n}"] = np.array(optimizer.get_lr(), "f")  # Paddle needs it
            checkpoints.save(arrays, f"{model_path}.{suffix}", protocol)


def load_program_state(
    model_path: PathLike, var_list: Sequence[Tensor] | None = None
) -> dict[str, np.ndarray]:
    """The arrays that `save` wrote to `model_path`. As in Paddle, `var_list` leaves none out."""
    prefix, suffix = os.path.splitext(model_path)
    if suffix not in (".pdparams", ".pdopt", ".pdmodel"):
        prefix = os.fspath(model_path)
    with switched(recording=False):
        state = checkpoints.load(f"{prefix}.pdparams", return_numpy=True)
        if os.path.exists(f"{prefix}.pdopt"):
            state |= checkpoints.load(f"{prefix}.pdopt", return_numpy=True)
    return state


def load(
    program: Program,
    model_path: PathLike,
    executor: Any = None,
    var_list: Sequence[Tensor] | None = None,
) -> None:
    """Restore the state of `program` from what `save` wrote to `model_path`.

    The files must have every parameter and accumulator, whatever `var_list` names. No `executor`
    is needed.
    """
    check_program(program, "load")
    state = load_program_state(model_path)
    for x in (*program.all_parameters(), *accumulators(program)):
        if x.name not in state:
            raise AssertionError(f"load: the checkpoint has no {x.name}")
    restore("load", program, state)
