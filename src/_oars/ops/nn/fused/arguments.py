"""Checks that the fused functions share."""

from __future__ import annotations

from typing import Any

from _oars.engine.core.tensor import Tensor


def refuse(caller: str, **options: Any) -> None:
    """Raise for any of `options` that is set."""
    for name, value in options.items():
        if isinstance(value, Tensor) or value:
            raise NotImplementedError(f"{caller}: {name} needs Paddle's own GPU kernel")
