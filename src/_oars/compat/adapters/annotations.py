"""Hints for Paddle's graph passes and its allocator. None changes what a model computes."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any


@contextmanager
def name_scope(prefix: str | None = None) -> Iterator[None]:
    """Paddle labels the ops with `prefix`, for its graph viewers. No parameter's name changes."""
    yield


@contextmanager
def device_guard(device: str | None = None) -> Iterator[None]:
    """A hint for placing a Program's ops, all of which run on the Executor's place here."""
    if (device or "cpu").partition(":")[0] not in ("cpu", "gpu", "xpu"):
        raise ValueError(f"device_guard: expected cpu, gpu, xpu or None, got {device!r}")
    yield


@contextmanager
def no_check_dy2st_diff() -> Iterator[None]:
    """Turns off Paddle's refusal of writes to views under `to_static`. oars allows them anyway."""
    yield


def set_dynamic_shape(variable: Any, shape_list: Sequence[int]) -> None:
    """Tells Paddle which sizes change from one turn of a loop to the next. oars finds those."""


def unified(fn: Any = None, *, for_sot: bool = True, for_ast: bool = True) -> Any:
    """Marks a function that `to_static` need not rewrite. Rewriting it here changes nothing."""
    return unified if fn is None else fn


def use_pinned_memory(*setting: bool) -> bool:
    """False, whatever is asked for: a loader's batches are in ordinary memory."""
    return False
