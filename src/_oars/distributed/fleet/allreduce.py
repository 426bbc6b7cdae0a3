"""Averaging gradients by hand, after `no_sync`."""

from collections.abc import Iterable
from typing import Any

from _oars.communication.groups import Group, whole_job
from _oars.distributed.buckets import average_gradients
from _oars.distributed.stepping import gradient_of
from _oars.engine.core.tensor import Tensor

_BUCKET_BYTES = 25 << 20


def fused_allreduce_gradients(parameter_list: Iterable[Tensor], hcg: Any) -> None:
    """Average each gradient over the data-parallel ranks of `hcg` or, if that is None, over all."""
    group = hcg.get_data_parallel_group() if hcg else whole_job("fused_allreduce_gradients")
    fused_allreduce_gradients_with_group(parameter_list, group)


def fused_allreduce_gradients_with_group(
    parameter_list: Iterable[Tensor],
    group: Group | None,
    bucket_size: int = _BUCKET_BYTES,
    scale: float | None = None,
) -> None:
    """Sum each gradient over `group`, and multiply it by `scale`. By default it is averaged."""
    group = group or whole_job("fused_allreduce_gradients_with_group")
    trained = [each for each in parameter_list if not each.stop_gradient]
    if group.channel:
        average_gradients(trained, group.channel, bucket_size)
    if scale is not None and scale * group.nranks != 1:
        for parameter in trained:
            if (grad := gradient_of(parameter)) is not None:
                grad.scale_(group.nranks * scale)


def obtain_optimizer_parameters_list(optimizer: Any) -> list[Tensor]:
    """An optimizer's parameters, out of their groups if it has any."""
    listed = optimizer._param_groups
    return [x for each in listed for x in (each["params"] if isinstance(each, dict) else [each])]


def unwrap_optimizer(optimizer: Any, optimizer_instances: tuple[type, ...] = ()) -> Any:
    """The optimizer within any wrappers of those classes."""
    while isinstance(optimizer, optimizer_instances):
        optimizer = optimizer._inner_opt  # type: ignore[attr-defined]
    return optimizer
