"""Products of a function's Jacobian with a vector, from either side."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from _oars import ops
from _oars.autograd.gradients import grad
from _oars.autograd.seeds import Seeds, Tensors, as_list
from _oars.engine.core.tensor import Tensor


def as_variable(x: Tensor) -> Tensor:
    """A tensor of its own, so that inputs which depend on one another get partial derivatives."""
    if not x.stop_gradient:
        return x.clone()
    x = x.detach()
    x.stop_gradient = False
    return x


def _pulled_back(ys: list[Tensor], xs: list[Tensor], seeds: Seeds) -> list[Tensor]:
    found = grad(ys, xs, seeds, create_graph=True, allow_unused=True)
    return [as_variable(ops.zeros_like(x)) if g is None else g for x, g in zip(xs, found)]


def pushed_forward(ys: list[Tensor], xs: list[Tensor], tangents: Seeds) -> list[Tensor]:
    """A backward pass is linear in its seeds, so its own backward pass is the forward product."""
    seeds = [as_variable(ops.zeros_like(y)) for y in ys]
    return _pulled_back(_pulled_back(ys, xs, seeds), seeds, tangents)


def shaped_like(given: Any, tensors: list[Tensor], kind: type = tuple) -> Any:
    return tensors[0] if isinstance(given, Tensor) else kind(tensors)


def _check(v: Seeds, like: list[Tensor], caller: str) -> None:
    shapes = [list(x.dims) for x in like]
    if v is not None and (found := [list(x.dims) for x in as_list(v, caller, "v")]) != shapes:
        raise RuntimeError(f"{caller}: v must have the shapes {shapes}, got {found}")


def vjp(func: Callable[..., Any], xs: Tensors, v: Seeds = None) -> tuple[Any, Any]:
    """What `func` gives for the tensor or tensors `xs`, and the product of `v` with its Jacobian.
    `v` is shaped as the outputs, and is ones by default.

    >>> oars.incubate.autograd.vjp(lambda x: x.cumsum(), oars.ones([2]))[1].tolist()
    [2.0, 1.0]
    """
    inputs = [as_variable(x) for x in as_list(xs, "vjp", "xs")]
    outputs = as_list(result := func(*inputs), "vjp", "the outputs")
    _check(v, outputs, "vjp")
    return result, shaped_like(xs, _pulled_back(outputs, inputs, v))


def jvp(func: Callable[..., Any], xs: Tensors, v: Seeds = None) -> tuple[Any, Any]:
    """What `func` gives for the tensor or tensors `xs`, and the product of its Jacobian with `v`.
    `v` is shaped as `xs`, and is ones by default.

    >>> oars.incubate.autograd.jvp(lambda x: x.cumsum(), oars.ones([2]))[1].tolist()
    [1.0, 2.0]
    """
    inputs = [as_variable(x) for x in as_list(xs, "jvp", "xs")]
    _check(v, inputs, "jvp")
    outputs = as_list(result := func(*inputs), "jvp", "the outputs")
    return result, shaped_like(result, pushed_forward(outputs, inputs, v))
