"""The shape and dtype that an input is declared to have."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from _oars.engine.core.dtypes import DTypeLike, as_dtype
from _oars.engine.core.tensor import Tensor


class InputSpec:
    """Describes an input of a model.

    Args:
        shape: A size of None or -1 may be anything.
        dtype: That of its elements.
        name: Its name in a saved model; by default, that of its parameter.
        stop_gradient: Kept as an attribute. Each call goes by its own tensor's.

    >>> oars.static.InputSpec([None, 3], "int64", "ids")
    InputSpec(shape=(-1, 3), dtype=paddle.int64, name=ids, stop_gradient=False)
    """

    def __init__(
        self,
        shape: Sequence[int | None],
        dtype: DTypeLike = "float32",
        name: str | None = None,
        stop_gradient: bool = False,
    ) -> None:
        if not isinstance(shape, list | tuple) or not all(isinstance(n, int | None) for n in shape):
            raise TypeError(f"InputSpec: shape must be a list of ints and None, got {shape!r}")
        self.shape = tuple(-1 if size is None or size < 0 else size for size in shape)
        self.dtype, self.name, self.stop_gradient = as_dtype(dtype), name, stop_gradient

    @classmethod
    def from_tensor(cls, tensor: Tensor, name: str | None = None) -> InputSpec:
        return cls(list(tensor.shape), tensor.dtype, name or tensor.name)

    @classmethod
    def from_numpy(cls, ndarray: np.ndarray, name: str | None = None) -> InputSpec:
        return cls(ndarray.shape, ndarray.dtype, name)

    def batch(self, batch_size: int | Sequence[int]) -> InputSpec:
        """Put a size in front."""
        (size,) = batch_size if isinstance(batch_size, Sequence) else (batch_size,)
        self.shape = (size, *self.shape)
        return self

    def unbatch(self) -> InputSpec:
        if not self.shape:
            raise ValueError("unbatch: the shape has no size to take away")
        self.shape = self.shape[1:]
        return self

    def check(self, x: Tensor) -> None:
        """Only the rank is binding, since each call is compiled for its own sizes and dtype."""
        if x.ndim != len(self.shape):
            raise ValueError(f"to_static: a tensor of shape {list(x.dims)} does not fit {self}")

    def __eq__(self, other: object) -> bool:
        return isinstance(other, InputSpec) and vars(self) == vars(other)

    def __hash__(self) -> int:
        return hash((self.shape, self.dtype))

    def __repr__(self) -> str:
        return f"InputSpec({', '.join(f'{key}={value}' for key, value in vars(self).items())})"
