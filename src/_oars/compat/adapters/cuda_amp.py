"""`paddle.cuda.amp`, which is where PyTorch's programs look for `autocast`."""

from contextlib import AbstractContextManager
from types import SimpleNamespace

from _oars.amp.auto_cast import auto_cast
from _oars.engine.core.dtypes import DTypeLike


def autocast(
    enabled: bool = True, dtype: DTypeLike = "float16", cache_enabled: bool = True
) -> AbstractContextManager[None]:
    """`auto_cast` to a `dtype`, if it is `enabled`. `cache_enabled` changes no result."""
    return auto_cast(enabled, dtype=dtype)


amp = SimpleNamespace(autocast=autocast, autocast_mode=SimpleNamespace(autocast=autocast))
