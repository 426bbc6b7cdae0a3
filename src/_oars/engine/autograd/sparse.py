"""The gradient of a table that is looked up with `sparse=True`."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from _oars.engine import prims
from _oars.engine.autograd.pieces import Pieces, Rows, joined
from _oars.engine.autograd.writes import scatter_into
from _oars.engine.core import dtypes
from _oars.engine.core.context import switched
from _oars.engine.core.primitive import Spec
from _oars.engine.core.shapes import Shape
from _oars.engine.core.tensor import EagerTensor, Tensor, wrap

_ARRAY = vars(Tensor)["array"]


class RowGradient(EagerTensor):
    """It holds some rows, and becomes a whole array if anything reads that. It knows its rows even
    then, so that looking at it changes no optimizer's step."""

    def __init__(self, like: Any, parts: Sequence[Rows] = ()) -> None:
        self._node = self._link = self._storage = self._signatures = None
        self.dtype, self._dims = like.dtype, like.dims
        self._parts, self._is_whole = list(parts), False

    @property
    def dims(self) -> Shape:
        return self.array.shape if self._is_whole else self._dims

    @property
    def array(self) -> Any:
        if not self._is_whole:
            with switched(interpreter=None, recording=False, grad_enabled=False):
                pieces = Pieces(self, *self._parts)
                self.array = (
                    pieces.whole() if self._parts else prims.copy(prims.filled(self, 0))
                ).array
        return _ARRAY.__get__(self)

    @array.setter
    def array(self, array: Any) -> None:
        _ARRAY.__set__(self, array)
        self._is_whole = True

    def __reduce_ex__(self, protocol: Any) -> Any:
        return wrap(self.array, self.dtype).__reduce_ex__(protocol)

    def accumulate(self, parts: Sequence[Rows]) -> None:
        if self._is_whole:
            for value, indices, _ in parts:
                scatter_into(self, value, indices, accumulate=True)
        self._parts += parts

    def holders(self) -> list[Tensor]:
        """The tensors that hold its elements, for whoever scales them all in place."""
        return [*(part.value for part in self._parts), *[self] * self._is_whole]

    def selected(self) -> tuple[Tensor, Tensor]:
        """The distinct rows in ascending order, and their gradients."""
        if not self._parts:
            values = np.empty((0, *self._dims[1:]), self.dtype.numpy)
            return wrap(np.empty(0, np.int64), dtypes.int64), wrap(values, self.dtype)
        value, (index,), _ = joined(self._parts).flattened()
        rows, places = (wrap(x, dtypes.int64) for x in np.unique(index.array, return_inverse=True))
        if self._is_whole:
            return rows, prims.gather(self, rows)
        zeros = prims.filled(Spec((*rows.dims, *self._dims[1:]), self.dtype), 0)
        return rows, prims.scatter_add(zeros, value, places)
