"""Tensor's members that give or rebind a view."""

from __future__ import annotations

from _oars.engine.core.tensor import Tensor
from _oars.engine.runtime.ops import members
from _oars.ops.shaping.transpose import matrix_transpose, transpose


@members
class Transposes(Tensor):
    @property
    def T(self) -> Tensor:
        """A view with all the axes in reverse order."""
        return transpose(self, list(reversed(range(self.ndim))))

    @property
    def mT(self) -> Tensor:
        """A view with the last two axes swapped."""
        return matrix_transpose(self)


@members
class Sharing(Tensor):
    def _is_shared_buffer_with(self, other: Tensor) -> bool:
        """Whether both are views of one buffer, be it of different parts."""
        return self.storage is other.storage
