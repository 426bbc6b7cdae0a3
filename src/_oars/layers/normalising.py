"""What the layers that normalise have in common."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from _oars.engine.core.places import PlaceLike
from _oars.engine.core.tensor import Tensor
from _oars.layers.base import Layer
from _oars.layers.initializers import Constant


class Normalising(Layer):
    """A layer with a trained scale and shift.

    Args:
        weight_attr: A `ParamAttr`, an initializer or a name for the scale; False for no scale.
    """

    _ranks: Sequence[int] = range(2, 6)

    def _affine(
        self, size: int, weight_attr: Any, bias_attr: Any, device: PlaceLike | None = None
    ) -> tuple[Any, Any]:
        """A weight of ones and a bias of zeros. An attr of False gives None."""
        self._weight_attr, self._bias_attr = weight_attr, bias_attr
        return (
            self.create_parameter([size], weight_attr, None, False, Constant(1.0), device),
            self.create_parameter([size], bias_attr, None, True, Constant(0.0), device),
        )

    def _check_input_dim(self, x: Tensor) -> None:
        if x.ndim not in self._ranks:
            ranks, shape = " or ".join(map(str, self._ranks)), list(x.dims)
            raise ValueError(
                f"{type(self).__name__}: expected {ranks} dimensions, got shape {shape}"
            )
