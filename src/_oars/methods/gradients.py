"""Tensor's members that concern gradients."""

from __future__ import annotations

import itertools
import weakref
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from _oars.autograd.gradients import backward
from _oars.engine import prims
from _oars.engine.autograd.backward import grad_dtype
from _oars.engine.autograd.sparse import RowGradient
from _oars.engine.autograd.writes import overwrite
from _oars.engine.core.context import switched
from _oars.engine.core.devices import REAL
from _oars.engine.core.errors import not_while_tracing
from _oars.engine.core.primitive import Application
from _oars.engine.core.tape import Leaf, TapeNode
from _oars.engine.core.tensor import Tensor, wrap
from _oars.engine.runtime.ops import members

_hook_numbers = itertools.count()


class HookHandle:
    """A new key of `hooks`, which libraries read as `_hook_id` to add a hook of their own."""

    def __init__(self, hooks: dict[int, Any], *, extra_hook_dict: Any = None) -> None:
        extras = extra_hook_dict if isinstance(extra_hook_dict, list) else [extra_hook_dict]
        self._hooks, self._extras = hooks, [each for each in extras if each is not None]
        self._hook_id = next(n for n in _hook_numbers if n not in hooks)  # a pickle brings its own

    def remove(self) -> bool:
        """Whether the hook was still there."""
        for each in self._extras:
            each.pop(self._hook_id, None)
        return self._hooks.pop(self._hook_id, None) is not None


@dataclass(frozen=True)
class GradNode:
    """A read-only look at one step on the tape."""

    _node: TapeNode

    def name(self) -> str:
        node = self._node
        if isinstance(node, Application):
            return node.primitive.name
        return getattr(node, "name", type(node).__name__)

    @property
    def next_functions(self) -> list[GradNode]:
        return [GradNode(node) for node in self._node.inputs if node is not None]


@members
class Gradients(Tensor):
    @property
    def grad(self) -> Tensor | Any:  # not `| None`, which every use would have to rule out
        """What `backward` has added up, for a leaf or a tensor that retains its gradient."""
        not_while_tracing("it uses .grad")
        if self._grad is None and self._grad_is_zero:
            dtype = grad_dtype(self)
            self._grad = prims.beside(wrap(np.zeros(self.dims, dtype.numpy), dtype), self)
        return self._grad

    @grad.setter
    def grad(self, grad: Tensor | None) -> None:
        not_while_tracing("it uses .grad")
        if grad is not None and (
            grad.dims != self.dims or grad.dtype not in (self.dtype, grad_dtype(self))
        ):
            raise ValueError(
                f"grad: expected {self.dtype.label} of shape {list(self.dims)}, "
                f"got {grad.dtype.label} of shape {list(grad.dims)}"
            )
        with switched(grad_enabled=False):
            self._grad = grad if grad is None else prims.beside(prims.copy(grad), self)
        self._grad_is_zero = False

    grad_ = grad

    @property
    def requires_grad(self) -> bool:
        return not self.stop_gradient

    @requires_grad.setter
    def requires_grad(self, required: bool) -> None:
        self.stop_gradient = not required

    def requires_grad_(self, requires_grad: bool = True) -> Tensor:
        """Set `requires_grad`, the opposite of `stop_gradient`, and return this tensor."""
        if not isinstance(requires_grad, bool):
            raise TypeError(f"requires_grad_: expected True or False, got {requires_grad!r}")
        self.stop_gradient = not requires_grad
        return self

    def detach_(self) -> Tensor:
        """Drop this tensor's history for good; setting stop_gradient only pauses it."""
        if type(self.array) in REAL:
            not_while_tracing("it detaches a tensor from outside")
        self.stop_gradient, self._paused = True, None
        return self

    @property
    def grad_fn(self) -> Any:
        """The step on the tape that this tensor's gradient goes to, or None."""
        return self.history and GradNode(self.history)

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
        """Add the gradient of this tensor to each leaf's `.grad`.

        Args:
            grad_tensor: The gradient with respect to this tensor; by default, ones.
            retain_graph: Whether to keep what the tape saved, for another backward pass.
            dump_backward_graph_path: It must be None: oars writes no such file.
        """
        backward(self, grad_tensor, retain_graph, dump_backward_graph_path=dump_backward_graph_path)

    def retain_grads(self) -> None:
        """Have `backward` fill `.grad`, though this is no leaf."""
        not_while_tracing("it uses retain_grads")
        if self.history is not None:
            self.history.keeper = weakref.ref(self)

    def clear_gradient(self, set_to_zero: bool = True) -> None:
        """Fill `.grad` with zeros or, without `set_to_zero`, drop it."""
        not_while_tracing("it uses .grad")
        self._grad_is_zero = set_to_zero and (self._grad_is_zero or self._grad is not None)
        if not set_to_zero:
            self._grad = None
        elif type(self._grad) is RowGradient:
            self._grad = RowGradient(self)
            return
        elif self._grad is not None and self._grad._storage is None:
            # Let it go: zeros need writing only if it lives on, in someone else's hands.
            survivor, self._grad = weakref.ref(self._grad), None
            self._grad = survivor()
        if self._grad is not None:
            with switched(grad_enabled=False):
                self._grad = prims.detach(self._grad) if self._grad.history else self._grad
                overwrite(self._grad, prims.filled(self._grad, 0))

    clear_grad = clear_gradient

    def register_hook(self, hook: Callable[[Tensor], Tensor | None]) -> HookHandle:
        """Call `hook` with this tensor's gradient; what it returns, if anything, replaces that."""
        not_while_tracing("it uses a gradient hook")
        node = self.history
        if node is None:
            raise RuntimeError("register_hook: the tensor has stop_gradient=True")
        if node.hooks is None:
            node.hooks = {}
        node.hooks[(handle := HookHandle(node.hooks))._hook_id] = hook
        return handle

    def _register_backward_hook(self, hook: Callable[[], Any]) -> None:
        """Call `hook`, with no arguments, after each backward pass that adds to this `.grad`."""
        if self.stop_gradient or not self.is_leaf:
            raise ValueError("_register_backward_hook: needs a leaf with stop_gradient=False")
        self._backward_hooks += (hook,)
