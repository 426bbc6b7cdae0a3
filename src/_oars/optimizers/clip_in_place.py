"""Clipping `.grad` in place, between `backward` and the optimizer's step."""

from __future__ import annotations

from collections.abc import Iterable

from _oars import ops
from _oars.autograd.modes import no_grad
from _oars.engine.core.tensor import Tensor
from _oars.ops.arguments import as_working
from _oars.ops.linalg.norms import vector_norm
from _oars.programs.building import in_dynamic_mode


def _gradients(parameters: Tensor | Iterable[Tensor]) -> list[Tensor]:
    if not in_dynamic_mode():
        raise RuntimeError("static mode has no .grad to clip; give the optimizer a grad_clip")
    distinct = dict.fromkeys([parameters] if isinstance(parameters, Tensor) else parameters)
    return [each.grad for each in distinct if each.grad is not None]


@no_grad()
def clip_grad_norm_(
    parameters: Tensor | Iterable[Tensor],
    max_norm: float,
    norm_type: float = 2.0,
    error_if_nonfinite: bool = False,
) -> Tensor:
    """Scale the gradients so that their joint norm is at most `max_norm`. Returns the old norm.

    Args:
        parameters: A tensor or several, whose `.grad` is changed in place.
        norm_type: The order of the norm, which may be infinite.
        error_if_nonfinite: Whether a norm that is NaN or infinite raises.

    >>> x = oars.to_tensor([3.0, 4.0], stop_gradient=False)
    >>> (x * x / 2).sum().backward()
    >>> oars.nn.utils.clip_grad_norm_(x, 1).item(), x.grad.norm().round(5).item()
    (5.0, 1.0)
    """
    gradients, order = _gradients(parameters), float(norm_type)
    if not gradients:
        return ops.zeros([])
    norms = [vector_norm(as_working(each), order) for each in gradients]
    widest = max((each.dtype for each in norms), key=lambda dtype: dtype.itemsize)
    total = vector_norm(ops.stack([each.astype(widest) for each in norms]), order)
    if error_if_nonfinite and not total.isfinite():
        raise RuntimeError(f"clip_grad_norm_: the gradients' norm is {total.item()}")
    factor = (max_norm / (total + 1e-6)).clip(max=1)
    for gradient in gradients:
        ops.assign((as_working(gradient) * factor).astype(gradient.dtype), gradient)
    return total


@no_grad()
def clip_grad_value_(parameters: Tensor | Iterable[Tensor], clip_value: float) -> None:
    """Bring each element of the gradients of `parameters`, a tensor or several, within `clip_value`
    of 0, in place.

    >>> x = oars.to_tensor([-3.0, 0.5], stop_gradient=False)
    >>> (x * x / 2).sum().backward()
    >>> oars.nn.utils.clip_grad_value_(x, 1)
    >>> x.grad.tolist()
    [-1.0, 0.5]
    """
    for gradient in _gradients(parameters):
        gradient.clip_(-clip_value, clip_value)
