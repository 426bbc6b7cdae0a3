"""Reads the outputs of a backward pass, and the gradients that it starts from."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, TypeAlias

from _oars.engine import prims
from _oars.engine.core.devices import Devices
from _oars.engine.core.tensor import Tensor
from _oars.engine.runtime.program import Value

Tensors: TypeAlias = Tensor | Sequence[Tensor]


Seeds: TypeAlias = Tensor | Sequence[Tensor | None] | None


def as_list(tensors: Any, caller: str, what: str) -> list[Tensor]:
    found = list(tensors) if isinstance(tensors, list | tuple | set) else [tensors]
    if not found or not all(isinstance(each, Tensor) for each in found):
        kinds = ", ".join(type(each).__name__ for each in found) or "nothing"
        raise AssertionError(f"{caller}: {what} must be one or more Tensors, got {kinds}")
    return found


def seeded(outputs: Tensors, seeds: Seeds, caller: str) -> list[tuple[Tensor, Tensor]]:
    """Each output with its gradient, which is ones unless it was given."""
    outputs = as_list(outputs, caller, "the outputs")
    given = [seeds] if isinstance(seeds, Tensor) else list(seeds or [None] * len(outputs))
    if len(given) != len(outputs):
        raise AssertionError(f"{caller}: got {len(given)} gradients for {len(outputs)} outputs")
    pairs = []
    for output, seed in zip(outputs, given):
        if output.is_sparse():  # the tape knows only its stored values
            output, seed = output._seeded(seed, caller)  # type: ignore[attr-defined]
        if isinstance(output, Value):
            raise TypeError(f"{caller}: takes eager tensors; use static.gradients in a Program")
        if seed is None:
            one = prims.constant(1, output.dtype)
            one = prims.beside(one, output) if Devices.in_use else one
            seed = prims.broadcast(one, dims=output.dims) if output.ndim else one
        elif (
            not isinstance(seed, Tensor)
            or seed.array.size != output.array.size
            or (seed.dims != output.dims and output.array.size != 1)
        ):
            found = list(seed.dims) if isinstance(seed, Tensor) else type(seed).__name__
            raise ValueError(
                f"{caller}: an output of shape {list(output.dims)} got a gradient of {found}"
            )
        elif seed.dims != output.dims:
            seed = prims.reshape(seed, dims=output.dims)
        pairs.append((output, prims.cast(seed, output.dtype)))
    return pairs
