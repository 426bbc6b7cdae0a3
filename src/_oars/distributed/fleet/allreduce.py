"""Averaging gradients by hand, after `no_sync`."""

from collections.abc import Iterable
from typing import Any

from _oars.communication.groups import Group, whole_job
from _oars.distributed.buckets import average_gradients
from _oars.engine.core.tensor import Tensor

_BUCKET_BYTES = 25 << 20


def fused_allreduce_gradients(parameter_list: Iterable[Tensor], hcg: Any) -> None:
    """Replace each parameter's gradient by its average over all ranks."""
    job = whole_job("fused_allreduce_gradients")
    fused_allreduce_gradients_with_group(parameter_list, job)


def fused_allreduce_gradients_with_group(
    parameter_list: Iterable[Tensor],
    group: Group | None,
    bucket_size: int = _BUCKET_BYTES,
    scale: float | None = None,
) -> None:
    """Sum each gradient over `group`, and divide it by `scale`, or else by the count of ranks."""
    group = group or whole_job("fused_allreduce_gradients_with_group")
    trained = [each for each in parameter_list if not each.stop_gradient]
    if group.channel:
        average_gradients(trained, group.channel, bucket_size)
    if scale not in (None, group.nranks):
        for parameter in trained:
            if (grad := getattr(parameter, "main_grad", parameter.grad)) is not None:
                grad.scale_(group.nranks / scale)


def obtain_optimizer_parameters_list(optimizer: Any) -> list[Tensor]:
    """An optimizer's parameters, out of their groups if it has any."""
    listed = optimizer._param_groups
    return [x for each in listed for x in (each["params"] if isinstance(each, dict) else [each])]


def unwrap_optimizer(optimizer: Any, optimizer_instances: tuple[type, ...] = ()) -> Any:
    """The optimizer within any wrappers of those classes."""
    while isinstance(optimizer, optimizer_instances):
        optimizer = optimizer._inner_opt  # type: ignore[attr-defined]
    return optimizer
