"""Tensor's members that are not ops: its description, and its elements as Python data."""

from __future__ import annotations

import itertools
import math
from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np

from _oars.engine.autograd.writes import overwrite
from _oars.engine.core import dtypes
from _oars.engine.core.context import local, sizes_are_known, switched
from _oars.engine.core.devices import REAL, device_among
from _oars.engine.core.dim import is_known
from _oars.engine.core.errors import not_while_tracing
from _oars.engine.core.places import Place, PlaceLike, place_of
from _oars.engine.core.storage import unversioned
from _oars.engine.core.tensor import Tensor
from _oars.engine.runtime import keys
from _oars.engine.runtime.ops import members
from _oars.ops.arguments import as_shape
from _oars.ops.creation.conversion import are_sizes, as_elements_for, as_tensor, to_tensor
from _oars.utils.spellings import spelled

_numbers = itertools.count()


class Size(list[int]):
    """A shape: a list of the sizes in `iterable` that also equals the tuple of them."""

    def numel(self) -> int:
        return math.prod(self)

    def __eq__(self, other: object) -> bool:
        return list(self) == (list(other) if isinstance(other, tuple) else other)

    def __ne__(self, other: object) -> bool:
        return not self == other

    def __add__(self, other: Any) -> Any:
        return Size([*self, *other]) if isinstance(other, list | tuple) else NotImplemented

    def __radd__(self, other: Any) -> Any:
        return Size([*other, *self]) if isinstance(other, list | tuple) else NotImplemented

    def __getitem__(self, index: Any) -> Any:
        item = super().__getitem__(index)
        return Size(item) if isinstance(index, slice) else item

    def __repr__(self) -> str:
        return f"paddle.Size({super().__repr__()})"


class ElementCount(int):
    """`x.size` is the number of elements, and `x.size()` the shape."""

    shape: Size

    def __call__(self, dim: int | None = None) -> Any:
        return self.shape if dim is None else self.shape[dim]


keys.SEQUENCES.add(Size)
keys.TAGGED.append(ElementCount)


def element_count(count: int, dims: Iterable[int]) -> ElementCount:
    result = ElementCount(count)
    result.shape = Size(dims)
    return result


def _readable(x: Tensor) -> Any:
    """The array. While tracing, only a stand-in knows whether its elements will stay the same."""
    if type(x.array) in REAL:
        not_while_tracing("Python code reads a tensor's value")
    return x.array


def _elements(x: Tensor) -> np.ndarray:
    """The values, in a dtype that NumPy turns into Python numbers."""
    array = np.asarray(_readable(x))
    return array.astype(np.float32) if x.dtype in dtypes.BITS else array


def _only_element(x: Tensor, purpose: str) -> Any:
    elements = _elements(x)
    if elements.size != 1:
        raise AssertionError(f"{purpose} needs a tensor of one element, got shape {list(x.dims)}")
    return elements.item()


@members
class Description(Tensor):
    @spelled(data="value")
    def __init__(
        self,
        *args: Any,
        value: Any = (),
        place: PlaceLike | None = None,
        device: PlaceLike | None = None,
        name: str | None = None,
        persistable: bool = False,
        stop_gradient: bool = True,
        zero_copy: bool = False,
    ) -> None:
        """A tensor's memory; a copy of an array; float32 from a list; or zeros, given sizes.

        An array is copied even with `zero_copy`. Loaders pass that for weights, and a weight that
        NumPy could write to would be packed anew for every product.
        """
        if are_sizes(args):
            value = np.zeros(as_shape(args), np.float32)
        elif len(args) > 2:
            raise TypeError(f"Tensor: expected sizes, or data and a place, got {len(args)} values")
        elif args:
            value, place = args[0], args[1] if args[1:] else place
        with switched(recording=False):
            dtype = "float32" if isinstance(value, list | tuple) else None
            made = to_tensor(value, dtype, device or place)
        self.array, self.dtype = made.array, made.dtype
        self._node = self._link = self._storage = self._signatures = None
        if isinstance(value, Tensor) and type(value.array) is type(made.array) is np.ndarray:
            self.array, self._storage = value.array, value.storage
        if name is not None:
            self.name = name
        if persistable:
            self.persistable = True
        if not stop_gradient:
            self.stop_gradient = False

    def dim(self) -> int:
        """The number of axes."""
        return self.ndim

    ndimension = dim

    @property
    def shape(self) -> list[int]:
        """The sizes. In a static value, one that is unknown shows as -1."""
        if type(self.array) is np.ndarray or not sizes_are_known():
            return Size(self.array.shape)
        return Size(size if is_known(size) else -1 for size in self.dims)

    @property
    def size(self) -> Any:
        if not (is_known(*self.dims) or sizes_are_known()):
            return self.array.size
        return element_count(self.array.size if is_known(*self.dims) else -1, self.shape)

    @property
    def strides(self) -> list[int]:
        return list(self.element_strides)

    @property
    def place(self) -> Place:
        is_real = type(self.array) in REAL
        return place_of(device_among([self]) if is_real else local.context.device)

    @property
    def name(self) -> str:
        if "name" not in self.__dict__:
            self.name = f"generated_tensor_{next(_numbers)}"
        return self.__dict__["name"]

    @name.setter
    def name(self, name: str) -> None:
        self.__dict__["name"] = name

    @property
    def persistable(self) -> bool:
        """Whether the tensor is part of a model's state, as a parameter is."""
        return self.__dict__.get("persistable", False)

    @persistable.setter
    def persistable(self, persistable: bool) -> None:
        self.__dict__["persistable"] = persistable

    def is_contiguous(self) -> bool:
        """Whether the elements lie side by side in memory, in row-major order."""
        return self.is_row_major

    def __len__(self) -> int:
        if not self.ndim:
            raise TypeError("len: a zero-dim tensor has no length")
        return self.dims[0]

    def __iter__(self) -> Iterator[Tensor]:
        return (self[index] for index in range(len(self)))


@members
class PythonData(Tensor):
    def numpy(self, _legacy: bool = False, /, *, force: bool = True) -> np.ndarray:
        """A copy of the elements. bfloat16 comes as its bits in uint16, and float8 in int8.

        It is made from any device, and whether or not a gradient is needed: so `force` is idle.
        """
        array = np.array(_readable(self), order="C")
        return array.view(dtypes.BITS[self.dtype]) if self.dtype in dtypes.BITS else array

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> np.ndarray:
        if copy is False:
            raise ValueError("a Tensor gives NumPy a copy; np.from_dlpack shares its memory")
        if dtype is None or (self.dtype is dtypes.bfloat16 and np.dtype(dtype) == np.uint16):
            return self.numpy()
        return _elements(self).astype(dtype)

    def item(self, *args: int) -> Any:
        """The only element, or the one at a flat or full index, as a Python number."""
        elements = _elements(self)
        if not args and elements.size != 1:
            raise ValueError(f"item: needs an index, or one element, got shape {list(self.dims)}")
        return elements.item(*args)

    def tolist(self) -> Any:
        """The elements as nested lists of Python numbers; for a zero-dim tensor, a number."""
        return _elements(self).tolist()

    def set_value(self, value: Any) -> None:
        """Overwrite the elements, off the tape, with `value`: data of the same shape and dtype."""
        with switched(grad_enabled=False, recording=False):
            source = as_tensor(as_elements_for(value, self.dtype))
            if (source.dims, source.dtype) != (self.dims, self.dtype):
                raise ValueError(
                    f"set_value: expected {self.dtype.label} of shape {list(self.dims)}, "
                    f"got {source.dtype.label} of shape {list(source.dims)}"
                )
            with unversioned([self]):
                overwrite(self, source)

    def __bool__(self) -> bool:
        return bool(_only_element(self, "a condition"))

    def __int__(self) -> int:
        return int(_only_element(self, "int()"))

    def __float__(self) -> float:
        return float(_only_element(self, "float()"))

    def __complex__(self) -> complex:
        return complex(_only_element(self, "complex()"))

    def __index__(self) -> int:
        if self.dtype.is_complex or self.array.size != 1:
            found = f"{self.dtype.label} of shape {list(self.dims)}"
            raise TypeError(f"only a tensor of one real number can be an index, got {found}")
        return int(self)

    def __format__(self, spec: str) -> str:
        if self.ndim == 0 or (spec and self.array.size == 1):
            return format(self.item(), spec) if type(self.array) in REAL else str(self)
        return format(str(self), spec)
