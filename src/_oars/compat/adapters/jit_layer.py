"""`jit.layer.Layer`, which stands for the class that Paddle's C++ programs load a model with."""

import functools
from collections.abc import Callable
from typing import Any

from _oars.device.selection import device_guard
from _oars.engine.core.places import PlaceLike, as_place
from _oars.engine.core.tensor import Tensor
from _oars.export import translated
from _oars.formats.model_files import PathLike


def _listing(method: Callable[..., Any], *inputs: Tensor) -> list[Tensor]:
    results = method(*inputs)
    return [results] if isinstance(results, Tensor) else results


class Layer:
    """After `load`, it has each method that was saved. All of them return lists."""

    def __init__(self) -> None:
        self.functions: dict[str, Callable[..., list[Tensor]]] = {}

    def load(self, load_path: PathLike, place: PlaceLike) -> None:
        """Read what `jit.save` wrote at `load_path`, with the weights on `place`."""
        with device_guard(as_place(place)):
            model = translated.load(load_path)
        for name in model._functions:
            self.functions[name] = functools.partial(_listing, getattr(model, name))
        vars(self).update(self.functions)
