"""Padding layers."""

from __future__ import annotations

from numbers import Integral
from typing import Any, ClassVar

from _oars.engine.core.tensor import Tensor
from _oars.layers.applying import listed
from _oars.layers.base import Layer
from _oars.ops.arguments import IntsLike
from _oars.ops.nn.padding import pad
from _oars.utils.docstrings import arguments_of
from _oars.utils.spellings import spelled

__all__ = [
    "CircularPad1D",
    "CircularPad1d",
    "CircularPad2D",
    "CircularPad2d",
    "CircularPad3D",
    "CircularPad3d",
    "ConstantPad1D",
    "ConstantPad1d",
    "ConstantPad2D",
    "ConstantPad2d",
    "ConstantPad3D",
    "ConstantPad3d",
    "Pad1D",
    "Pad2D",
    "Pad3D",
    "ReflectionPad1D",
    "ReflectionPad1d",
    "ReflectionPad2D",
    "ReflectionPad2d",
    "ReflectionPad3D",
    "ReflectionPad3d",
    "ReplicationPad1D",
    "ReplicationPad1d",
    "ReplicationPad2D",
    "ReplicationPad2d",
    "ReplicationPad3D",
    "ReplicationPad3d",
    "ZeroPad1D",
    "ZeroPad1d",
    "ZeroPad2D",
    "ZeroPad2d",
    "ZeroPad3D",
    "ZeroPad3d",
]


class _PadnD(Layer):
    _rank: ClassVar[int]

    def __init__(
        self, padding: IntsLike, mode: str, value: float, data_format: str, name: str | None
    ) -> None:
        super().__init__()
        is_one = isinstance(padding, Integral)
        self.padding: Any = [padding] * 2 * self._rank if is_one else padding
        self._mode, self.value, self._data_format, self._name = mode, value, data_format, name

    @spelled(input="x")
    def forward(self, x: Tensor) -> Tensor:
        return pad(
            x, self.padding, self._mode, self.value, self._data_format, pad_from_left_axis=False
        )

    def extra_repr(self) -> str:
        filling = listed(padding=self.padding, mode=self._mode, value=self.value)
        return f"{filling}, {listed(data_format=self._data_format, name=self._name)}"


@arguments_of(pad)
class Pad1D(_PadnD):
    """Extends signals of `[N, C, L]` at both ends.

    Args:
        padding: One size for both, or `[left, right]`. A negative one crops.
        data_format: "NCL" or "NLC".
    """

    _rank = 1

    def __init__(
        self,
        padding: IntsLike,
        mode: str = "constant",
        value: float = 0.0,
        data_format: str = "NCL",
        name: str | None = None,
    ) -> None:
        super().__init__(padding, mode, value, data_format, name)


@arguments_of(pad)
class Pad2D(_PadnD):
    """Extends images of `[N, C, H, W]` on all sides.

    Args:
        padding: One size for all, or `[left, right, top, bottom]`. A negative one crops.
        data_format: "NCHW" or "NHWC".
    """

    _rank = 2

    def __init__(
        self,
        padding: IntsLike,
        mode: str = "constant",
        value: float = 0.0,
        data_format: str = "NCHW",
        name: str | None = None,
    ) -> None:
        super().__init__(padding, mode, value, data_format, name)


@arguments_of(pad)
class Pad3D(_PadnD):
    """Extends volumes of `[N, C, D, H, W]` on all sides.

    Args:
        padding: One size for all, or `[left, right, top, bottom, front, back]`. A negative one
            crops.
        data_format: "NCDHW" or "NDHWC".
    """

    _rank = 3

    def __init__(
        self,
        padding: IntsLike,
        mode: str = "constant",
        value: float = 0.0,
        data_format: str = "NCDHW",
        name: str | None = None,
    ) -> None:
        super().__init__(padding, mode, value, data_format, name)


class ZeroPad1D(Pad1D):
    """Pads signals with zeros."""

    def __init__(
        self, padding: IntsLike, data_format: str = "NCL", name: str | None = None
    ) -> None:
        super().__init__(padding, "constant", 0.0, data_format, name)


class ZeroPad2D(Pad2D):
    """Pads images with zeros."""

    def __init__(
        self, padding: IntsLike, data_format: str = "NCHW", name: str | None = None
    ) -> None:
        super().__init__(padding, "constant", 0.0, data_format, name)


class ZeroPad3D(Pad3D):
    """Pads volumes with zeros."""

    def __init__(
        self, padding: IntsLike, data_format: str = "NCDHW", name: str | None = None
    ) -> None:
        super().__init__(padding, "constant", 0.0, data_format, name)


class ConstantPad1D(Pad1D):
    """Pads signals with `value`."""

    def __init__(
        self, padding: IntsLike, value: float, data_format: str = "NCL", name: str | None = None
    ) -> None:
        super().__init__(padding, "constant", value, data_format, name)


class ConstantPad2D(Pad2D):
    """Pads images with `value`."""

    def __init__(
        self, padding: IntsLike, value: float, data_format: str = "NCHW", name: str | None = None
    ) -> None:
        super().__init__(padding, "constant", value, data_format, name)


class ConstantPad3D(Pad3D):
    """Pads volumes with `value`."""

    def __init__(
        self, padding: IntsLike, value: float, data_format: str = "NCDHW", name: str | None = None
    ) -> None:
        super().__init__(padding, "constant", value, data_format, name)


class ReflectionPad1D(Pad1D):
    """Pads signals with a mirror image, which does not repeat the edge."""

    def __init__(
        self, padding: IntsLike, data_format: str = "NCL", name: str | None = None
    ) -> None:
        super().__init__(padding, "reflect", 0.0, data_format, name)


class ReflectionPad2D(Pad2D):
    """Pads images with a mirror image, which does not repeat the edge."""

    def __init__(
        self, padding: IntsLike, data_format: str = "NCHW", name: str | None = None
    ) -> None:
        super().__init__(padding, "reflect", 0.0, data_format, name)


class ReflectionPad3D(Pad3D):
    """Pads volumes with a mirror image, which does not repeat the edge."""

    def __init__(
        self, padding: IntsLike, data_format: str = "NCDHW", name: str | None = None
    ) -> None:
        super().__init__(padding, "reflect", 0.0, data_format, name)


class ReplicationPad1D(Pad1D):
    """Pads signals by repeating the edge."""

    def __init__(
        self, padding: IntsLike, data_format: str = "NCL", name: str | None = None
    ) -> None:
        super().__init__(padding, "replicate", 0.0, data_format, name)


class ReplicationPad2D(Pad2D):
    """Pads images by repeating the edge."""

    def __init__(
        self, padding: IntsLike, data_format: str = "NCHW", name: str | None = None
    ) -> None:
        super().__init__(padding, "replicate", 0.0, data_format, name)


class ReplicationPad3D(Pad3D):
    """Pads volumes by repeating the edge."""

    def __init__(
        self, padding: IntsLike, data_format: str = "NCDHW", name: str | None = None
    ) -> None:
        super().__init__(padding, "replicate", 0.0, data_format, name)


class CircularPad1D(Pad1D):
    """Pads signals by wrapping around."""

    def __init__(
        self, padding: IntsLike, data_format: str = "NCL", name: str | None = None
    ) -> None:
        super().__init__(padding, "circular", 0.0, data_format, name)


class CircularPad2D(Pad2D):
    """Pads images by wrapping around."""

    def __init__(
        self, padding: IntsLike, data_format: str = "NCHW", name: str | None = None
    ) -> None:
        super().__init__(padding, "circular", 0.0, data_format, name)


class CircularPad3D(Pad3D):
    """Pads volumes by wrapping around."""

    def __init__(
        self, padding: IntsLike, data_format: str = "NCDHW", name: str | None = None
    ) -> None:
        super().__init__(padding, "circular", 0.0, data_format, name)


ZeroPad1d = ZeroPad1D
ZeroPad2d = ZeroPad2D
ZeroPad3d = ZeroPad3D
ConstantPad1d = ConstantPad1D
ConstantPad2d = ConstantPad2D
ConstantPad3d = ConstantPad3D
ReflectionPad1d = ReflectionPad1D
ReflectionPad2d = ReflectionPad2D
ReflectionPad3d = ReflectionPad3D
ReplicationPad1d = ReplicationPad1D
ReplicationPad2d = ReplicationPad2D
ReplicationPad3d = ReplicationPad3D
CircularPad1d = CircularPad1D
CircularPad2d = CircularPad2D
CircularPad3d = CircularPad3D
