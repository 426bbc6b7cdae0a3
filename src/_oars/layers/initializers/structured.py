"""Initializers whose elements follow a pattern."""

from __future__ import annotations

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from _oars.engine.core.dtypes import DType, float64
from _oars.engine.core.shapes import Shape
from _oars.engine.core.tensor import Tensor
from _oars.layers.initializers.base import Initializer
from _oars.ops.creation.conversion import to_tensor
from _oars.ops.linalg.decompositions import qr
from _oars.ops.random.tensors import gaussian


@dataclass(eq=False)
class Orthogonal(Initializer):
    """Orthonormal rows or, if there are fewer of them, columns, drawn evenly and times `gain`."""

    gain: float = 1.0
    name: str | None = None

    def values(self, dims: Shape, dtype: DType) -> Tensor:
        if len(dims) < 2:
            raise AssertionError(f"Orthogonal: expected 2 or more dimensions, got {list(dims)}")
        rows, columns = dims[0], math.prod(dims[1:])
        q, r = qr(gaussian((max(rows, columns), min(rows, columns)), float64))
        q = q * r.diagonal().sign()  # QR's choice of signs would bias the draw
        return (q.T if rows < columns else q).reshape(dims) * self.gain


@dataclass(eq=False)
class Dirac(Initializer):
    """Filters with which a convolution of `groups` groups passes on as many channels as fit."""

    groups: int = 1
    name: str | None = None

    def values(self, dims: Shape, dtype: DType) -> Tensor:
        if not 3 <= len(dims) <= 5 or self.groups < 1 or dims[0] % self.groups:
            raise AssertionError(
                f"Dirac: expected 3 to 5 dimensions, the first a multiple of groups={self.groups}, "
                f"got {list(dims)}"
            )
        filters = np.zeros(dims)
        passed = np.eye(dims[0] // self.groups, dims[1])
        centre: list[Any] = [size // 2 for size in dims[2:]]
        filters[:, :, *centre] = np.tile(passed, (self.groups, 1))
        return to_tensor(filters)


class Bilinear(Initializer):
    """Filters with which a transposed convolution enlarges an image by linear interpolation."""

    def values(self, dims: Shape, dtype: DType) -> Tensor:
        if len(dims) != 4 or dims[2] != dims[3]:
            raise ValueError(f"Bilinear: expected square filters in 4 dimensions, got {list(dims)}")
        size = dims[3]
        tent = 1 - np.abs(np.arange(size) - (size - 1) / 2) / math.ceil(size / 2)
        return to_tensor(np.broadcast_to(np.outer(tent, tent), dims))
