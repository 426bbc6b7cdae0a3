"""The tape: a node for each value that a gradient can reach."""

from __future__ import annotations

import itertools
import weakref
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from _oars.engine.core.dtypes import DType
    from _oars.engine.core.shapes import Shape
    from _oars.engine.core.tensor import Tensor

next_order = itertools.count().__next__


class TapeNode:
    """One value's step on the tape. `order` grows with time, so inputs always come earlier."""

    __slots__ = ("__weakref__", "dims", "dtype", "hooks", "inputs", "keeper", "order")

    def __init__(self, inputs: Sequence[TapeNode | None], dims: Shape, dtype: DType) -> None:
        self.inputs = inputs
        self.dims = dims
        self.dtype = dtype
        self.order = next_order()
        self.keeper: weakref.ref[Tensor] | None = None  # the tensor whose .grad gets the gradient
        self.hooks: dict[int, Callable[[Tensor], Tensor | None]] | None = None

    def pull_back(self, grad: Any, wanted: Sequence[TapeNode | None]) -> Sequence[Any]:
        """A gradient (or None) for each input. `wanted` is `inputs` less those nobody asks for."""
        return ()

    def release(self) -> None:
        """Let go of what was saved for `pull_back`."""


class Leaf(TapeNode):
    __slots__ = ()

    def __init__(self, tensor: Tensor) -> None:
        super().__init__((), tensor.dims, tensor.dtype)
        self.keeper = weakref.ref(tensor)


class Parts(dict[int, "Tensor"]):
    """The gradients of a step's several results, by position."""


class Results:
    """The nodes of a step's several results, held weakly since they point back at the step."""

    __slots__ = ("_nodes", "count")

    def __init__(self, count: int) -> None:
        self.count = count
        self._nodes: dict[int, weakref.ref[TapeNode]] = {}

    def node(self, step: TapeNode, position: int, value: Tensor) -> TapeNode:
        node = self._nodes[position]() if position in self._nodes else None
        if node is None:
            node = _Result(step, position, value)
            self._nodes[position] = weakref.ref(node)
        return node

    def living(self) -> set[int]:
        return {position for position, node in self._nodes.items() if node() is not None}


class _Result(TapeNode):
    __slots__ = ("position",)

    def __init__(self, step: TapeNode, position: int, value: Tensor) -> None:
        super().__init__((step,), value.dims, value.dtype)
        self.position = position

    def pull_back(self, grad: Tensor, wanted: Sequence[TapeNode | None]) -> Sequence[Parts]:
        return (Parts({self.position: grad}),)


def writes_to(tensors: Sequence[Tensor]) -> int:
    """Versions only grow, so this sum changes if any of the tensors is written to."""
    total = 0
    for tensor in tensors:
        total += tensor._storage.version  # type: ignore[union-attr]
    return total


def check_saved(name: str, saved: Sequence[Tensor] | None, writes: int) -> None:
    """Raise unless the saved tensors are still there, and `writes_to` them is as it was."""
    if saved is None:
        raise RuntimeError(
            f"backward: what {name} saved was freed by an earlier backward pass; "
            "give that pass retain_graph=True"
        )
    if writes_to(saved) != writes:
        shapes = " or ".join(str(list(each.dims)) for each in saved if each.storage.version)
        raise RuntimeError(
            f"backward: {name} saved a tensor of shape {shapes} for its gradient, "
            "and it has since been overwritten in place"
        )
