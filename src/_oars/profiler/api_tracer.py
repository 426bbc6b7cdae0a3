"""A log of calls to chosen functions, with their tensors' shapes and dtypes."""

from __future__ import annotations

import functools
import pkgutil
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np

from _oars.engine.core.dtypes import DType
from _oars.engine.core.tensor import Tensor
from _oars.utils.checks import try_import


def _shown(value: Any) -> str:
    """As Paddle's tools for testing operators read it."""
    if isinstance(value, Tensor):
        return f'Tensor({value.shape},"{value.dtype.label}")'
    if isinstance(value, DType):
        return f"Dtype({value.label})"
    if isinstance(value, list | tuple):
        items = "".join(f"{_shown(each)}," for each in value)
        return f"list[{items}]" if isinstance(value, list) else f"tuple({items})"
    if isinstance(value, slice):
        return f"slice({value.start},{value.stop},{value.step})"
    if isinstance(value, str):
        return '"' + value.encode("unicode_escape").decode().replace('"', '\\"') + '"'
    return repr(value.tolist() if isinstance(value, np.generic | np.ndarray) else value)


def _logging(function: Callable[..., Any], name: str, path: Path) -> Callable[..., Any]:
    @functools.wraps(function)
    def call(*args: Any, **kwargs: Any) -> Any:
        result = function(*args, **kwargs)
        given = [*map(_shown, args), *(f"{key}={_shown(x)}" for key, x in kwargs.items())]
        with path.open("a", encoding="utf-8") as file:
            print(f"{name}({''.join(f'{each}, ' for each in given)})", file=file)
        return result

    return call


def start_api_tracer(api_path: str | Path, save_config_path: str | Path) -> None:
    """From now on, add a line to the file `save_config_path` for each call of some functions.

    `api_path` is a YAML file that lists them under "apis", as in `paddle.nn.functional.relu`.
    Reading it needs PyYAML.
    """
    yaml, found = try_import("yaml", "start_api_tracer: needs PyYAML: pip install pyyaml"), []
    for name in yaml.safe_load(Path(api_path).read_bytes())["apis"]:
        holder, _, attribute = name.removeprefix("paddle").rpartition(".")
        try:
            owner = pkgutil.resolve_name(f"oars{holder}")
            found.append((owner, attribute, getattr(owner, attribute), name))
        except AttributeError:
            raise ValueError(f"start_api_tracer: there is no {name}") from None
    for owner, attribute, function, name in found:
        setattr(owner, attribute, _logging(function, name, Path(save_config_path).absolute()))
