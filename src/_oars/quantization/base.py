"""Quanters and observers, and the factories that make one for each layer."""

from __future__ import annotations

import sys
from abc import ABCMeta, abstractmethod
from collections.abc import Callable
from typing import Any, TypeVar

from _oars.engine.core.tensor import Tensor
from _oars.layers.base import Layer

T = TypeVar("T", bound=type)


class BaseQuanter(Layer, metaclass=ABCMeta):
    """A layer that simulates the quantization of a weight or an activation.

    A subclass takes the layer that it serves as its first argument. Its other methods tell
    `convert` how to quantize for inference.
    """

    def __init__(self) -> None:
        super().__init__()

    @abstractmethod
    def forward(self, input: Tensor) -> Tensor:
        """`input`, rounded to its levels."""

    @abstractmethod
    def scales(self) -> Any:
        """The value of the highest level: one, or one for each channel."""

    @abstractmethod
    def zero_points(self) -> Any:
        """The level that stands for 0, or None if that is 0."""

    @abstractmethod
    def quant_axis(self) -> Any:
        """The axis of the channels, or -1 for one scale."""

    @abstractmethod
    def bit_length(self) -> Any:
        """The bits of a level; or, for float8, those of its exponent and of its mantissa."""


class BaseObserver(BaseQuanter):
    """A quanter that only measures its input, and passes it on unchanged."""

    @abstractmethod
    def cal_thresholds(self) -> None:
        """Work out the scales from what has been measured."""


class QuanterFactory(metaclass=ABCMeta):
    """Keeps the arguments of the class that `_get_class` gives, but for its first, the layer."""

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        self.args, self.kwargs = args, kwargs

    @abstractmethod
    def _get_class(self) -> type: ...

    def _instance(self, layer: Layer) -> Any:
        return self._get_class()(layer, *self.args, **self.kwargs)

    def __repr__(self) -> str:
        shown = [*map(str, self.args), *(f"{key}={value}" for key, value in self.kwargs.items())]
        return f"{type(self).__name__}({','.join(shown)})"


def instance(factory: QuanterFactory | None, layer: Layer) -> Any:
    return None if factory is None else factory._instance(layer)


def quanter(class_name: str) -> Callable[[T], T]:
    """Decorate a quanter's class, to define its factory beside it, under `class_name`.

    >>> @oars.quantization.quanter("Passing")
    ... class PassingLayer(oars.nn.Identity):
    ...     pass
    >>> Passing(bits=4)
    Passing(bits=4)
    """
    module = sys._getframe(1).f_globals

    def declare(target: T) -> T:
        members = {"_get_class": lambda self: target, "__module__": target.__module__}
        module[class_name] = type(class_name, (QuanterFactory,), members)
        module.get("__all__", []).append(class_name)
        return target

    return declare
