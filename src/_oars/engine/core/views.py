"""Keeps the histories of a tensor and its views in step.

They share an Origin. A differentiable write to any of them gives the Origin a new history, and
each of the others derives its own from that when it is next used.
"""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from _oars.engine.core.context import switched
from _oars.engine.core.tensor import Tensor

if TYPE_CHECKING:
    from _oars.engine.core.primitive import Primitive


class ViewStep:
    """A view primitive, applied after `before`."""

    __slots__ = ("before", "params", "primitive")

    def __init__(
        self, before: ViewStep | None, primitive: Primitive, params: dict[str, Any]
    ) -> None:
        self.before, self.primitive, self.params = before, primitive, params


def unrolled(step: ViewStep | None) -> list[ViewStep]:
    steps = []
    while step is not None:
        steps.append(step)
        step = step.before
    return steps[::-1]


def view_of(base: Tensor, path: ViewStep | None) -> Tensor:
    for step in unrolled(path):
        base = step.primitive(base, **step.params)
    return base


def with_view_replaced(base: Tensor, path: ViewStep | None, value: Tensor) -> Tensor:
    """What `base` would be after writing `value` to its view: a write as a pure function."""
    steps, parents = unrolled(path), [base]
    for step in steps[:-1]:
        parents.append(step.primitive(parents[-1], **step.params))
    for step, parent in zip(reversed(steps), reversed(parents)):
        value = step.primitive.put_back(parent, value, **step.params)
    return value


class Origin:
    __slots__ = ("base", "epoch")

    def __init__(self, base: Tensor) -> None:
        self.base = base.alias(base._node)  # not the user's tensor, which reshape_ may rebind
        self.epoch = 0


class Link:
    __slots__ = ("epoch", "origin", "path")

    def __init__(self, origin: Origin, path: ViewStep | None) -> None:
        self.origin = origin
        self.path = path
        self.epoch = origin.epoch

    def copy(self) -> Link:
        return Link(self.origin, self.path)

    def renew(self, tensor: Tensor) -> None:
        base, epoch = self.origin.base, self.origin.epoch
        with switched(grad_enabled=True):
            node = view_of(base.alias(base._node), self.path)._node
        if self.path is None:  # a retained gradient stays that of the value before the write
            tensor._node = node
        else:
            tensor.set_history(node)
        self.epoch = epoch  # last, so that after Ctrl-C it is renewed again


def link_view(view: Tensor, source: Tensor, primitive: Primitive, params: dict[str, Any]) -> None:
    link = source._link
    if link is None:
        link = source._link = Link(Origin(source), None)
    view._link = Link(link.origin, ViewStep(link.path, primitive, params))
