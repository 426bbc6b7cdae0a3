"""A Predictor's named inputs and outputs."""

from __future__ import annotations

import math
import operator
from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from _oars.engine import prims
from _oars.engine.core import dtypes, tensor
from _oars.engine.core.context import switched
from _oars.engine.core.dim import is_known
from _oars.engine.core.shapes import Shape
from _oars.engine.runtime.program import Variable
from _oars.inference.enums import DataType
from _oars.inference.exchange import Exchange
from _oars.inference.lod import Lod, as_lod
from _oars.inference.refusals import with_refusals
from _oars.methods.memory import DenseTensor
from _oars.ops import reshape
from _oars.ops.creation.conversion import as_array


@dataclass
class Held:
    """What a handle holds for one thread. `dims` are those of `data`, until `reshape` is called."""

    data: tensor.Tensor
    dims: Shape
    lod: Lod = ()  # an output's

    def is_filled(self) -> bool:
        return math.prod(self.dims) == math.prod(self.data.dims)

    def shaped(self) -> tensor.Tensor:
        if self.dims == self.data.dims:
            return self.data
        with switched(recording=False):
            return reshape(self.data, self.dims)


def held(data: tensor.Tensor, lod: Lod = ()) -> Held:
    return Held(data, data.dims, lod)


def lod_key(name: str) -> Hashable:
    """An input's LoD is set apart from its data, before it or after, and outlasts it."""
    return name, "lod"


@with_refusals
class Tensor:
    """A Predictor's handle on an input or an output, as `get_input_handle` gives it.

    It stays valid from run to run, and may be taken before the first.

    Args:
        declared, dtype: The model's value that it stands for, and the dtype that users see.
        exchange: Where the Predictor keeps each thread's data.
        is_input: Whether that value is an input.
    """

    def __init__(
        self, declared: Variable, dtype: dtypes.DType, exchange: Exchange[Any], is_input: bool
    ) -> None:
        self._name, self._dtype = declared.name, dtype
        self._dims = tuple(size if is_known(size) else -1 for size in declared.shape)
        self._exchange, self._is_input = exchange, is_input

    def _held(self, is_read: bool = False) -> Held | None:
        if self._is_input:
            return self._exchange.input(self._name)
        return self._exchange.output(self._name, is_read)

    def _require_input(self, method: str) -> None:
        if not self._is_input:
            raise ValueError(f"{method}: {self._name!r} is an output, which only a run can set")

    def name(self) -> str:
        return self._name

    def reshape(self, shape: Sequence[int]) -> None:
        """There is no need to call it, since `copy_from_cpu` takes its array's shape."""
        try:
            self._dims = dims = tuple(map(operator.index, shape))
        except TypeError:
            raise TypeError(f"reshape: expected a list of integers, got {shape!r}") from None
        if self._is_input and (own := self._exchange.own_input(self._name)):
            own.dims = dims

    def shape(self) -> list[int]:
        return list(found.dims if (found := self._held()) else self._dims)

    def type(self) -> DataType:
        dtype = found.data.dtype if (found := self._held()) else self._dtype
        if dtype.label.upper() not in DataType.__members__:
            raise TypeError(f"type: {self._name!r} is {dtype.label}, which DataType lacks")
        return DataType[dtype.label.upper()]

    def copy_from_cpu(self, data: np.ndarray) -> None:
        self._require_input("copy_from_cpu")
        if not isinstance(data, np.ndarray):
            raise TypeError(f"copy_from_cpu: expected a NumPy array, got {type(data).__name__}")
        try:
            array = as_array(data)
        except (TypeError, ValueError):
            raise TypeError(f"copy_from_cpu: no model takes an array of {data.dtype}") from None
        self._exchange.set_input(self._name, held(tensor.wrap(array, dtypes.BY_NUMPY[array.dtype])))

    def share_external_data(self, data: tensor.Tensor | DenseTensor) -> None:
        """Each run reads what the tensor then holds."""
        self._require_input("share_external_data")
        data = data._tensor if isinstance(data, DenseTensor) else data
        if not isinstance(data, tensor.Tensor) or isinstance(data.array, Variable):
            found = type(data).__name__
            raise TypeError(f"share_external_data: expected an eager Tensor, got {found}")
        with switched(recording=False):
            self._exchange.set_input(self._name, held(prims.detach(data)))

    def copy_to_cpu(self) -> np.ndarray:
        found = self._held(is_read=True)
        if found is None or not found.is_filled():
            until = "copy_from_cpu gives it one" if self._is_input else "a run has succeeded"
            raise RuntimeError(f"copy_to_cpu: {self._name!r} has no value until {until}")
        return found.shaped().numpy()

    def set_lod(self, lod: Lod) -> None:
        self._require_input("set_lod")
        self._exchange.set_input(lod_key(self._name), as_lod(lod))

    def lod(self) -> list[list[int]]:
        if self._is_input:
            lod = self._exchange.input(lod_key(self._name))
        else:
            lod = found.lod if (found := self._held()) else None
        return [list(level) for level in lod or ()]
