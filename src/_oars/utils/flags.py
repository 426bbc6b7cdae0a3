"""Paddle's global flags. Most tune parts that oars does not have, and are merely remembered."""

import functools
import os
import tomllib
import warnings
from collections.abc import Sequence
from importlib import resources
from typing import Any

# Another value would change what a program computes or raises in Paddle, so it gets a warning.
_FIXED = {"FLAGS_set_to_1d": False, "FLAGS_use_stride_kernel": True}
_TRUE = ("1", "true", "on", "yes")


class Flags:
    """Those that ops read on every call."""

    check_nan_inf = os.environ.get("FLAGS_check_nan_inf", "").lower() in _TRUE  # noqa: SIM112


@functools.cache
def _flags() -> dict[str, Any]:
    """Each flag's value, which starts as that of the environment variable of its name."""
    defaults = tomllib.loads(resources.files(__package__).joinpath("flags.toml").read_text())
    flags = {f"FLAGS_{name}": default for name, default in defaults.items()}
    for name in flags.keys() & os.environ.keys():
        kind, text = type(flags[name]), os.environ[name]
        try:
            flags[name] = text.lower() in _TRUE if kind is bool else kind(text)
        except ValueError:
            warnings.warn(f"ignored {name}={text}, which is no {kind.__name__}", stacklevel=2)
    return flags


def _known(name: str, caller: str) -> str:
    if name not in _flags():
        raise ValueError(f"{caller}: there is no flag {name!r}")
    return name


def set_flags(flags: dict[str, Any]) -> None:
    """Set all of `flags` or, if one of them is unknown or of the wrong type, none.

    >>> oars.set_flags({"FLAGS_eager_delete_tensor_gb": 0.0})
    """
    if not isinstance(flags, dict):
        raise TypeError(f"set_flags: expected a dict, got {type(flags).__name__}")
    values = _flags()
    for name, value in flags.items():
        if isinstance(value, str) != isinstance(values[_known(name, "set_flags")], str):
            raise TypeError(f"set_flags: {name} takes values like {values[name]!r}, got {value!r}")
        if _FIXED.get(name, value) != value:
            warnings.warn(f"set_flags: oars always acts as if {name}={_FIXED[name]}", stacklevel=2)
    values.update({name: type(values[name])(value) for name, value in flags.items()})
    Flags.check_nan_inf = values["FLAGS_check_nan_inf"] or values["FLAGS_low_precision_op_list"] > 0


def get_flags(flags: str | Sequence[str]) -> dict[str, Any]:
    """The values of the `flags`, which are one name or several, by name.

    >>> oars.get_flags("FLAGS_check_nan_inf")
    {'FLAGS_check_nan_inf': False}
    """
    if not isinstance(flags, str | list | tuple):
        raise TypeError(f"get_flags: expected a name or a list of them, got {type(flags).__name__}")
    names = [flags] if isinstance(flags, str) else flags
    return {name: _flags()[_known(name, "get_flags")] for name in names}


def disable_signal_handler() -> None:
    """Leave signals to the program. They always are, since oars installs no handler."""
