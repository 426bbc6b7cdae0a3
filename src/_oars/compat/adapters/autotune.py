"""Paddle's tuning of kernels, layouts and workers, none of which changes a result."""

import json
from pathlib import Path
from typing import Any

from _oars.utils.flags import set_flags


def set_config(config: dict[str, Any] | str | None = None) -> None:
    """Note whether kernels are to be tuned, in `FLAGS_use_autotune`.

    oars times nothing as it runs: its compiler chooses kernels and layouts by the sizes alone, and
    a `DataLoader` has the workers that it was given.

    Args:
        config: A dict, or the path of a JSON file, with settings under "kernel", "layout" and
            "dataloader". None enables all.
    """
    settings = json.loads(Path(config).read_bytes()) if isinstance(config, str) else config
    kernel = {"enable": True} if settings is None else settings.get("kernel", {})
    if "enable" in kernel:
        set_flags({"FLAGS_use_autotune": kernel["enable"]})
