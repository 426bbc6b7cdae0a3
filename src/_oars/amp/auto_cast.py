"""`auto_cast`, and the questions that a program may ask about it."""

from __future__ import annotations

from collections.abc import Collection, Iterator
from contextlib import AbstractContextManager
from types import SimpleNamespace
from typing import Any

from _oars.amp.policy import Policy, dtype_label, make_policy
from _oars.amp.twins import twins_for
from _oars.engine.core.context import local, switched
from _oars.engine.core.dtypes import DTypeLike
from _oars.engine.core.overrides import restoring
from _oars.engine.core.places import PlaceLike

# The dtype of the latest block outlives it, since GradScaler asks afterwards.
_GLOBAL_STATE = SimpleNamespace(amp_dtype="float32", use_master_grad=False)


@restoring
def auto_cast(
    enable: bool = True,
    custom_white_list: Collection[str] | None = None,
    custom_black_list: Collection[str] | None = None,
    level: str = "O1",
    dtype: DTypeLike = "float16",
    use_promote: bool = True,
) -> Iterator[None]:
    """A block in which this thread's ops cast their tensors, to `dtype` or to float32.

    Operators on the white list run in `dtype`, and those on the black list in float32. Any other op
    runs in float32 if one of its tensors is float32.

    Args:
        enable: False turns casting off, also within another block.
        custom_white_list, custom_black_list: Operators to move to that list, by Paddle's names for
            them, such as "elementwise_add".
        level: "O1"; "O2", which has a shorter black list; "OD", which runs all but the white list
            in float32; or "O0", for no casting.
        dtype: "float16" or "bfloat16".
        use_promote: If False, "O2" runs the ops that are on neither list in `dtype`.

    >>> with oars.amp.auto_cast(dtype="bfloat16"):
    ...     y = oars.ones([1, 1]) @ oars.ones([1, 1])
    ...     y.dtype, y.exp().dtype
    (paddle.bfloat16, paddle.float32)
    """
    lists = custom_white_list, custom_black_list
    policy = make_policy("auto_cast", level, dtype if enable else "float16", *lists, use_promote)
    if enable or local.context.autocast is None:
        _GLOBAL_STATE.amp_dtype = dtype_label(dtype)
    with switched(autocast=twins_for(policy) if enable else None):
        yield


def autocast(
    device_type: str | None,
    dtype: DTypeLike = "float16",
    enabled: bool = True,
    cache_enabled: bool = True,
) -> AbstractContextManager[None]:
    """`auto_cast` to `dtype`, if `enabled`, with PyTorch's parameters. It holds on every device,
    whatever `device_type`, and `cache_enabled` changes nothing.
    """
    return auto_cast(enabled, dtype=dtype)


def current_policy() -> Policy | None:
    return getattr(local.context.autocast, "policy", None)


def is_autocast_enabled(device_type: PlaceLike | None = None) -> bool:
    """Whether this thread's ops are being cast, which is the same for each `device_type`."""
    return local.context.autocast is not None


def get_autocast_dtype(device_type: PlaceLike | None = None) -> str:
    """The dtype that ops are cast to, for each `device_type`, or "float16" while they are not."""
    return policy.dtype.label if (policy := current_policy()) else "float16"


def is_half_supported(device: PlaceLike | None = None) -> bool:
    """True: every device computes in float16 and in bfloat16."""
    return True


def amp_state() -> dict[str, Any] | None:
    """The settings of the `auto_cast` block that is casting, if any."""
    if (policy := current_policy()) is None:
        return None
    level, dtype, white, black, use_promote = policy
    lists = {"custom_white_list": set(white), "custom_black_list": set(black)}
    return dict(enable=True, level=level, dtype=dtype.label, use_promote=use_promote, **lists)


def amp_global_state() -> SimpleNamespace:
    """Its `amp_dtype` is the dtype that the latest `auto_cast` of any thread was given."""
    return _GLOBAL_STATE
