"""Tensor's members that concern gradients."""

from __future__ import annotations

import itertools
import weakref
from collections.abc import Callable
from typing import Any

import numpy as np

from oars.autograd.gradients import backward
from oars.engine import prims
from oars.engine.autograd.writes import overwrite
from oars.engine.core.context import local, switched
from oars.engine.core.errors import Untraceable
from oars.engine.core.tape import Leaf
from oars.engine.core.tensor import Tensor
from oars.engine.runtime.ops import members

_hook_numbers = itertools.count()


class HookHandle:
    def __init__(self, hooks: dict[int, Any], number: int) -> None:
        self._hooks, self._number = hooks, number

    def remove(self) -> bool:
        """Whether the hook was still there."""
        return self._hooks.pop(self._number, None) is not None


def _not_while_tracing(what: str) -> None:
    if local.context.interpreter is not None:
        raise Untraceable(f"it uses {what}")


@members
class Gradients(Tensor):
    @property
    def grad(self) -> Tensor | None:
        """What `backward` has added up, for a leaf or a tensor that retains its gradient."""
        _not_while_tracing(".grad")
        return self._grad

    @grad.setter
    def grad(self, grad: Tensor | None) -> None:
        _not_while_tracing(".grad")
        if grad is not None and (grad.dims, grad.dtype) != (self.dims, self.dtype):
            raise ValueError(
                f"grad: expected {self.dtype.label} of shape {list(self.dims)}, "
                f"got {grad.dtype.label} of shape {list(grad.dims)}"
            )
        with switched(grad_enabled=False):
            self._grad = grad if grad is None else prims.copy(grad)

    @property
    def requires_grad(self) -> bool:
        return not self.stop_gradient

    @requires_grad.setter
    def requires_grad(self, required: bool) -> None:
        self.stop_gradient = not required

    @property
    def is_leaf(self) -> bool:
        return self.history is None or isinstance(self.history, Leaf)

    def gradient(self) -> np.ndarray | None:
        """`grad` as a NumPy array."""
        return None if self.grad is None else self.grad.numpy()

    def backward(
        self,
        grad_tensor: Tensor | None = None,
        retain_graph: bool = False,
        *,
        dump_backward_graph_path: str | None = None,
    ) -> None:
        """Add this tensor's gradient, seeded with ones by default, to each leaf's `.grad`."""
        backward(self, grad_tensor, retain_graph, dump_backward_graph_path=dump_backward_graph_path)

    def retain_grads(self) -> None:
        """Have `backward` fill `.grad`, though this is no leaf."""
        _not_while_tracing("retain_grads")
        if self.history is not None:
            self.history.keeper = weakref.ref(self)

    def clear_gradient(self, set_to_zero: bool = True) -> None:
        """Fill `.grad` with zeros, or drop it."""
        if self.grad is not None and set_to_zero:
            with switched(grad_enabled=False):
                self._grad = prims.detach(self.grad) if self.grad.history else self.grad
                overwrite(self._grad, prims.filled(self, 0))
        else:
            self._grad = None

    clear_grad = clear_gradient

    def register_hook(self, hook: Callable[[Tensor], Tensor | None]) -> HookHandle:
        """Call `hook` with this tensor's gradient; what it returns, if anything, replaces that."""
        _not_while_tracing("a gradient hook")
        node = self.history
        if node is None:
            raise RuntimeError("register_hook: the tensor has stop_gradient=True")
        if node.hooks is None:
            node.hooks = {}
        node.hooks[number := next(_hook_numbers)] = hook
        return HookHandle(node.hooks, number)
