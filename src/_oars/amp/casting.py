"""`auto_cast` and `decorate`, which on the CPU check their arguments and leave dtypes alone."""

from __future__ import annotations

import warnings
from collections.abc import Collection, Iterator
from contextlib import AbstractContextManager, contextmanager
from typing import Any

from _oars.engine.core.dtypes import DTypeLike, as_dtype
from _oars.engine.core.places import PlaceLike


def warn_of_no_effect(name: str, stacklevel: int) -> None:
    message = f"{name} has no effect in oars, as on the CPU in Paddle: tensors keep their precision"
    warnings.warn(message, stacklevel=stacklevel + 1)


def _check(name: str, level: str, dtype: DTypeLike | None) -> None:
    if level.upper() not in ("O0", "OD", "O1", "O2"):
        raise ValueError(f"{name}: level must be O0, OD, O1 or O2, got {level!r}")
    if dtype and not as_dtype(dtype.lower() if isinstance(dtype, str) else dtype).is_half:
        raise ValueError(f"{name}: dtype must be float16 or bfloat16, got {dtype}")


@contextmanager
def auto_cast(
    enable: bool = True,
    custom_white_list: Collection[str] | None = None,
    custom_black_list: Collection[str] | None = None,
    level: str = "O1",
    dtype: DTypeLike = "float16",
    use_promote: bool = True,
) -> Iterator[None]:
    """A block to run in mixed precision where the device has it. On the CPU it warns, as in Paddle.

    >>> with oars.amp.auto_cast(enable=False):
    ...     (oars.ones([1, 1]) @ oars.ones([1, 1])).dtype
    paddle.float32
    """
    _check("auto_cast", level, dtype if enable else None)
    if both := sorted(set(custom_white_list or ()) & set(custom_black_list or ())):
        raise ValueError(f"auto_cast: {both} cannot be in both the white and the black list")
    if enable:
        warn_of_no_effect("auto_cast", stacklevel=3)
    yield


def autocast(
    device_type: str | None,
    dtype: DTypeLike = "float16",
    enabled: bool = True,
    cache_enabled: bool = True,
) -> AbstractContextManager[None]:
    """`auto_cast` with PyTorch's parameters."""
    return auto_cast(enabled, dtype=dtype)


def decorate(
    models: Any,
    optimizers: Any = None,
    level: str = "O1",
    dtype: DTypeLike = "float16",
    master_weight: bool | None = None,
    save_dtype: DTypeLike | None = None,
    master_grad: bool = False,
    excluded_layers: Any = None,
) -> Any:
    """The models, and the optimizers if any are given. On the CPU no parameter is cast."""
    _check("decorate", level, dtype)
    return models if optimizers is None else (models, optimizers)


amp_guard, amp_decorate = auto_cast, decorate


def is_float16_supported(device: PlaceLike | None = None) -> bool:
    """Whether `auto_cast` would cast to float16. Ops take float16 tensors in any case."""
    return False


def is_bfloat16_supported(device: PlaceLike | None = None) -> bool:
    """Whether `auto_cast` would cast to bfloat16. Ops take bfloat16 tensors in any case."""
    return False


def is_autocast_enabled(device_type: PlaceLike | None = None) -> bool:
    """Whether ops are being cast, which on the CPU they are not even within `auto_cast`."""
    return False


def get_autocast_dtype(device_type: PlaceLike | None = None) -> str:
    """The dtype that ops are cast to, or the default one while they are not."""
    return "float16"


get_autocast_cpu_dtype = get_autocast_gpu_dtype = get_autocast_dtype
