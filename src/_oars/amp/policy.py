"""The settings of an `auto_cast` block, and the dtype that they give an operator."""

from __future__ import annotations

from collections.abc import Collection, Iterable
from typing import NamedTuple

from _oars.amp.lists import FLOAT32_ONLY, default_lists
from _oars.engine.core.dtypes import DType, DTypeLike, as_dtype, float32


class Policy(NamedTuple):
    level: str
    dtype: DType
    white: frozenset[str]
    black: frozenset[str]
    use_promote: bool = True

    def dtype_for(self, operators: frozenset[str], given: Collection[DType]) -> DType:
        """For operators that run as one op, on tensors of the `given` dtypes."""
        if operators & self.black or operators & FLOAT32_ONLY:
            return float32
        if operators & self.white or (self.level == "O2" and not self.use_promote):
            return self.dtype
        return float32 if self.level == "OD" or float32 in given else self.dtype


def checked_level(caller: str, level: str) -> str:
    if not isinstance(level, str) or level.upper() not in ("O0", "OD", "O1", "O2"):
        raise ValueError(f"{caller}: level must be O0, OD, O1 or O2, got {level!r}")
    return level.upper()


def dtype_label(dtype: DTypeLike) -> str:
    return dtype.lower() if isinstance(dtype, str) else as_dtype(dtype).label


def checked_dtype(caller: str, dtype: DTypeLike) -> DType:
    if (label := dtype_label(dtype)) not in ("float16", "bfloat16"):
        raise ValueError(f"{caller}: dtype must be float16 or bfloat16, got {dtype}")
    return as_dtype(label)


def make_policy(
    caller: str,
    level: str,
    dtype: DTypeLike,
    custom_white: Iterable[str] | None = None,
    custom_black: Iterable[str] | None = None,
    use_promote: bool = True,
) -> Policy:
    level, dtype = checked_level(caller, level), checked_dtype(caller, dtype)
    more_white, more_black = (
        frozenset([each] if isinstance(each, str) else each or ())
        for each in (custom_white, custom_black)
    )
    if both := sorted(more_white & more_black):
        raise ValueError(f"{caller}: {both} cannot be in both the white and the black list")
    white, black = default_lists(level, dtype)
    white, black = white - more_black | more_white, black - more_white | more_black
    return Policy(level, dtype, white, black, bool(use_promote))
