"""Backward passes that a program calls by itself, from a `PyLayer` of its own."""

from __future__ import annotations

from _oars.engine.core.context import switched
from _oars.engine.core.errors import named
from _oars.engine.core.tensor import Tensor
from _oars.ops import arange, concat, where
from _oars.ops.arguments import as_working

_IGNORED = -100


@named
def cross_entropy_with_softmax_bwd_w_downcast(
    label: Tensor, softmax: Tensor, loss_grad: Tensor, name: str | None = None
) -> Tensor:
    """The gradient of cross entropy for its logits, in bfloat16.

    Args:
        label: The class of each row. A row whose label is -100 gets zeros.
        softmax: The softmax of the logits, with the classes along the last axis.
        loss_grad: The gradient of each row's loss.
    """
    label, loss_grad = (each.reshape([*softmax.dims[:-1], 1]) for each in (label, loss_grad))
    error = softmax.astype("float32") - (label == arange(softmax.dims[-1])).astype("float32")
    return where(label == _IGNORED, 0, error * loss_grad.astype("float32")).astype("bfloat16")


@named
def embedding_grad_add_to_(
    token_indices: Tensor, main_grad_: Tensor, out_grad: Tensor, name: str | None = None
) -> Tensor:
    """Add each row of `out_grad` to the row of `main_grad_` that `token_indices` names, in place,
    and return `main_grad_`."""
    rows = out_grad.astype(main_grad_.dtype).reshape([-1, main_grad_.dims[1]])
    with switched(grad_enabled=False):
        return main_grad_.index_add_(token_indices.flatten(), 0, rows)


@named
def fused_swiglu_weighted_bwd(
    o1: Tensor, do2_s: Tensor, unzipped_probs: Tensor, name: str | None = None
) -> tuple[Tensor, Tensor, Tensor]:
    """For `swiglu(o1)` with a weight on each row: the gradients for `o1` and for the weights, and
    that result itself.

    Args:
        o1: The gates and then the values, along the last axis.
        do2_s: The gradient of the result.
        unzipped_probs: The weight of each row.
    """
    (gate, value), grad = as_working(o1).chunk(2, -1), as_working(do2_s)
    weight, opening = unzipped_probs.reshape([*o1.dims[:-1], 1]), gate.sigmoid()
    silu = gate * opening
    slopes = [value * (opening + silu * (1 - opening)), silu]
    return (
        concat([slope * grad * weight for slope in slopes], -1).astype(o1.dtype),
        (grad * silu * value).sum(-1).reshape(unzipped_probs.dims),
        (silu * value * weight).astype(o1.dtype),
    )
