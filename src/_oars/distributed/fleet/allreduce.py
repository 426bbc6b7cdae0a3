"""Averaging gradients by hand, after `no_sync`."""

from collections.abc import Iterable
from typing import Any

from _oars.communication.groups import whole_job
from _oars.distributed.buckets import average_gradients
from _oars.engine.core.tensor import Tensor

_BUCKET_BYTES = 25 << 20


def fused_allreduce_gradients(parameter_list: Iterable[Tensor], hcg: Any) -> None:
    if channel := whole_job("fused_allreduce_gradients").channel:
        trained = [each for each in parameter_list if not each.stop_gradient]
        average_gradients(trained, channel, _BUCKET_BYTES)
