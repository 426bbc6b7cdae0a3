"""Paddle's switch for differentiating Programs through primitives, and what it makes available."""

from __future__ import annotations

from typing import Any

from _oars.autograd import gradients
from _oars.autograd.products import pushed_forward, shaped_like
from _oars.autograd.seeds import Seeds, Tensors, as_list


class _Switch:
    is_on = False


def enable_prim() -> None:
    """Make `prim_enabled` True. Every op of oars is made of primitives, whatever that says."""
    _Switch.is_on = True


def disable_prim() -> None:
    """Make `prim_enabled` False. `forward_grad` and `grad` work all the same."""
    _Switch.is_on = False


def prim_enabled() -> bool:
    """Whether `enable_prim` was called, and no `disable_prim` since."""
    return _Switch.is_on


def forward_grad(outputs: Tensors, inputs: Tensors, grad_inputs: Seeds = None) -> Any:
    """How fast `outputs` change as `inputs` move along `grad_inputs`, which are ones by default.

    >>> x = oars.to_tensor([1.0, 2.0], stop_gradient=False)
    >>> oars.incubate.autograd.forward_grad(x.cumsum(), x).tolist()
    [1.0, 2.0]
    """
    ys, xs = as_list(outputs, "forward_grad", "outputs"), as_list(inputs, "forward_grad", "inputs")
    return shaped_like(outputs, pushed_forward(ys, xs, grad_inputs), list)


def grad(outputs: Tensors, inputs: Tensors, grad_outputs: Seeds = None) -> Any:
    """The gradients of `outputs`, weighted by `grad_outputs`, for `inputs`: a tensor for a tensor,
    and a list for a list. They can be differentiated again.

    >>> x = oars.to_tensor([1.0, 2.0], stop_gradient=False)
    >>> oars.incubate.autograd.grad(x.cumsum(), x).tolist()
    [2.0, 1.0]
    """
    found = gradients.grad(outputs, inputs, grad_outputs, create_graph=True, allow_unused=True)
    return shaped_like(inputs, found, list)
