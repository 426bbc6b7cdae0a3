"""The states of cells and decoders, which are tensors nested in tuples, lists and dicts."""

from collections.abc import Callable, Sequence
from typing import Any

from _oars.engine.core.tensor import Tensor
from _oars.engine.runtime.trees import leaves, with_leaves
from _oars.ops import stack, where


def map_together(function: Callable[..., Any], *nests: Any) -> Any:
    """A nest like the first, of `function` on the tensors that are at the same place in each."""
    groups = zip(*map(leaves, nests), strict=True)
    return with_leaves(nests[0], object, [function(*group) for group in groups])


def stacked(nests: Sequence[Any]) -> Any:
    return map_together(lambda *each: stack(each), *nests)


def choose_rows(chosen: Tensor, new: Any, old: Any) -> Any:
    """Of two nests of states, the rows of `new` that are `chosen`, and the others of `old`."""

    def choose(new: Tensor, old: Tensor) -> Tensor:
        return where(chosen[..., *[None] * (new.ndim - chosen.ndim)], new, old)

    return map_together(choose, new, old)
