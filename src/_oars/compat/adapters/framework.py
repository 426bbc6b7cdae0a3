"""The helpers of `base.framework` and `pir_utils`: modes, and tensors for operators to fill."""

import functools
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

from _oars import ops
from _oars.engine.core.dtypes import DTypeLike
from _oars.engine.core.tensor import Tensor
from _oars.engine.runtime.program import is_recording
from _oars.ops.arguments import IntsLike
from _oars.programs.building import disable_static, enable_static


def non_static_only(func: Callable[..., Any]) -> Callable[..., Any]:
    """Makes a function refuse to run while a Program is built."""

    @functools.wraps(func)
    def checked(*args: Any, **kwargs: Any) -> Any:
        if is_recording():
            raise AssertionError(f"{func.__name__}: needs eager mode; call disable_static first")
        return func(*args, **kwargs)

    return checked


@contextmanager
def static_mode() -> Iterator[None]:
    """Static mode for a block, after which the mode is what it was."""
    was_eager = not is_recording()
    enable_static()
    try:
        yield
    finally:
        if was_eager:
            disable_static()


def use_pir_api() -> bool:
    """True: static mode is that of Paddle 3, and never the older one."""
    return True


def create_tensor(
    type: Any = None,
    name: str | None = None,
    shape: IntsLike | None = None,
    dtype: DTypeLike | None = None,
    persistable: bool | None = None,
) -> Tensor:
    """Dense zeros, whatever the `type`, for one of `_legacy_C_ops` to write its result to."""
    tensor = ops.zeros(shape or [], dtype or "float32")
    tensor.name, tensor.persistable = name or tensor.name, bool(persistable)
    return tensor
