"""Between a sparse tensor's gradient and that of its values, which is the one on the tape."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from _oars import ops
from _oars.engine.core.shapes import differ
from _oars.engine.core.tensor import Tensor
from _oars.methods.gradients import HookHandle
from _oars.sparse.entries import distinct, sampled
from _oars.sparse.tensor import SparseTensor


def seeded(x: SparseTensor, seed: Any, caller: str) -> tuple[Tensor, Tensor | None]:
    """The values and their gradient, from one for `x`, which is sparse, dense or None."""
    if seed is not None and (not isinstance(seed, Tensor) or differ(seed.dims, x.dims)):
        found = list(seed.dims) if isinstance(seed, Tensor) else type(seed).__name__
        raise ValueError(f"{caller}: a tensor of shape {list(x.dims)} got a gradient of {found}")
    return x._values, None if seed is None else sampled(seed, x._pattern)


def as_gradient(x: SparseTensor, of_values: Tensor) -> Tensor:
    """Each entry at a position gets its whole gradient, so those must not add up."""
    entries = x._with_values(of_values)
    if (merged := distinct(entries)) is entries:
        return entries
    counts = distinct(x._with_values(ops.ones_like(of_values)))
    return merged._with_values(merged._values / counts._values)


def _get_grad(x: SparseTensor) -> Tensor | None:
    return None if x._values.grad is None else as_gradient(x, x._values.grad)


def _set_grad(x: SparseTensor, value: Tensor | None) -> None:
    x._values.grad = seeded(x, value, "grad")[1]


grad = property(_get_grad, _set_grad, doc="What `backward` has added up, as a sparse tensor.")


def register_hook(x: SparseTensor, hook: Callable[[Tensor], Tensor | None]) -> HookHandle:
    """Call `hook` with the sparse gradient; what it returns, if anything, replaces that."""
    like = x.detach()  # the history holds the hook, which therefore must not hold the history
    return x._values.register_hook(
        lambda of_values: seeded(like, hook(as_gradient(like, of_values)), "register_hook")[1]
    )
