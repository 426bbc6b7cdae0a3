"""Lists of places, as an Executor or a DataLoader is given them."""

from __future__ import annotations

import os
from collections.abc import Sequence

from _oars.engine.core.places import CPUPlace, CUDAPlace
from _oars.engine.core.places import device_count as count_devices
from _oars.engine.runtime.trees import leaves


def cpu_places(device_count: int | None = None) -> list[CPUPlace]:
    """The CPU, `device_count` times: by default as often as the variable CPU_NUM says, or once.

    >>> oars.static.cpu_places(2)
    [Place(cpu), Place(cpu)]
    """
    return [CPUPlace()] * int(os.getenv("CPU_NUM", 1) if device_count is None else device_count)


def cuda_places(device_ids: Sequence[int] | int | None = None) -> list[CUDAPlace]:
    """The GPUs with these `device_ids`: by default those in FLAGS_selected_gpus, or else all."""
    if not (count := count_devices("gpu")):
        raise AssertionError("cuda_places: there is no GPU; `oars doctor` says why")
    if device_ids is None:
        selected = os.getenv("FLAGS_selected_gpus")  # noqa: SIM112
        device_ids = list(map(int, selected.split(",") if selected else range(count)))
    return list(map(CUDAPlace, leaves(device_ids)))
