"""`backward` and `grad`."""

from __future__ import annotations

from contextlib import nullcontext
from typing import Any

from _oars.autograd.seeds import Seeds, Tensors, as_list, seeded
from _oars.autograd.static_gradients import gradients
from _oars.engine.autograd import backward as engine
from _oars.engine.core.context import RECORDING, switched
from _oars.engine.runtime.program import Mode, deferrable, is_recording

_AS_IT_IS = nullcontext()


def refuse_graph_dump(path: str | None) -> None:
    if path is not None:
        raise ValueError("dump_backward_graph_path is not supported")


def _unrecorded() -> Any:
    return switched(recording=False) if RECORDING or Mode.static else _AS_IT_IS


def backward(
    tensors: Tensors,
    grad_tensors: Seeds = None,
    retain_graph: bool = False,
    create_graph: bool = False,
    *,
    dump_backward_graph_path: str | None = None,
) -> None:
    """Add the gradients of `tensors` to the `.grad` of each leaf that they depend on.

    Args:
        grad_tensors: The gradient of each of `tensors`, in its shape. None stands for ones.
        retain_graph: Whether the graph is kept for another backward pass.
        create_graph: Whether the gradients can be differentiated again.
        dump_backward_graph_path: Refused unless None.

    >>> x = oars.to_tensor([1.0, 2.0], stop_gradient=False)
    >>> oars.autograd.backward([x * x, x * 3])
    >>> x.grad.tolist()
    [5.0, 7.0]
    """
    refuse_graph_dump(dump_backward_graph_path)
    with _unrecorded():
        seeds = seeded(tensors, grad_tensors, "backward")
        engine.backward(seeds, retain_graph or create_graph, create_graph)


@deferrable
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
    """The gradient of the sum of `outputs` for each input, as a list. No `.grad` changes. In static
    mode this is `static.gradients`.

    Args:
        outputs, inputs: A tensor or several.
        grad_outputs: The weights in that sum: a tensor for each output, in its shape. None stands
            for ones.
        retain_graph: As in Paddle, the graph stays whatever this says, and goes with the outputs.
        create_graph: Whether the results can be differentiated again.
        only_inputs: Must be True, as in Paddle.
        allow_unused: Whether an input that the outputs do not depend on gets None, and is no error.
        no_grad_vars: Tensors through which nothing flows.
        dump_backward_graph_path: Refused unless None.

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
        return gradients(outputs, inputs, grad_outputs, blocked)
    with _unrecorded():
        seeds = seeded(outputs, grad_outputs, "grad")
        found = engine.gradients(seeds, inputs, True, create_graph, blocked, allow_unused)
    pairs: Any = zip(inputs, found)
    return [x._as_gradient(g) if g is not None and x.is_sparse() else g for x, g in pairs]


vars(grad)["walks_tape"] = True  # so its outcome depends on the calls before it
