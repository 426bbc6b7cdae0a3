"""`backward` and `grad`."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, TypeAlias

from oars.engine import prims
from oars.engine.autograd import backward as engine
from oars.engine.core.context import switched
from oars.engine.core.devices import Devices
from oars.engine.core.tensor import Tensor
from oars.engine.runtime.program import Value, is_recording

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
        if isinstance(output, Value):
            raise TypeError(f"{caller}: takes eager tensors; use static.gradients in a Program")
        if seed is None:
            one = prims.constant(1, output.dtype)
            seed = prims.broadcast(
                prims.beside(one, output) if Devices.in_use else one, dims=output.dims
            )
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


def refuse_graph_dump(path: str | None) -> None:
    if path is not None:
        raise ValueError("dump_backward_graph_path is not supported")


def backward(
    tensors: Tensors,
    grad_tensors: Seeds = None,
    retain_graph: bool = False,
    create_graph: bool = False,
    *,
    dump_backward_graph_path: str | None = None,
) -> None:
    """Add the gradients of `tensors` to the `.grad` of each leaf that they depend on.

    >>> x = oars.to_tensor([1.0, 2.0], stop_gradient=False)
    >>> oars.autograd.backward([x * x, x * 3])
    >>> x.grad.tolist()
    [5.0, 7.0]
    """
    refuse_graph_dump(dump_backward_graph_path)
    with switched(recording=False):
        seeds = seeded(tensors, grad_tensors, "backward")
        engine.backward(seeds, retain_graph or create_graph, create_graph)


def grad(
    outputs: Tensors,
    inputs: Tensors,
    grad_outputs: Seeds = None,
    retain_graph: bool | None = None,
    create_graph: bool = False,
    only_inputs: bool = True,
    allow_unused: bool = False,
    no_grad_vars: Tensors | None = None,
    *,
    dump_backward_graph_path: str | None = None,
) -> list[Any]:
    """The gradient of the sum of `outputs` for each input. No `.grad` changes.

    With `create_graph`, the results can be differentiated again. An input that the outputs do not
    depend on is an error or, with `allow_unused`, gets None. Nothing flows through `no_grad_vars`.
    The graph can be used again, unless `retain_graph` is False. In static mode this is
    `static.gradients`.

    >>> x = oars.to_tensor(3.0, stop_gradient=False)
    >>> (slope,) = oars.grad(x**3, x, create_graph=True)
    >>> slope.item(), oars.grad(slope, x)[0].item()
    (27.0, 18.0)
    """
    refuse_graph_dump(dump_backward_graph_path)
    if not only_inputs:
        raise AssertionError("grad: only_inputs=False is not supported, as in Paddle")
    inputs = as_list(inputs, "grad", "inputs")
    nothing = no_grad_vars is None or (
        isinstance(no_grad_vars, list | tuple | set) and not no_grad_vars
    )
    blocked = [] if nothing else as_list(no_grad_vars, "grad", "no_grad_vars")
    if is_recording():
        from oars.static.derivatives import gradients  # which is built on this function

        return gradients(outputs, inputs, grad_outputs, blocked)
    retain = retain_graph is None or retain_graph  # Paddle programs count on the graph staying
    with switched(recording=False):
        seeds = seeded(outputs, grad_outputs, "grad")
        return engine.gradients(seeds, inputs, retain, create_graph, blocked, allow_unused)
