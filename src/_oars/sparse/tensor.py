"""The sparse Tensor."""

from __future__ import annotations

import copy
import dataclasses
import math
from typing import Any, NoReturn

from _oars import ops
from _oars.engine.core import dtypes
from _oars.engine.core.context import local
from _oars.engine.core.dim import surely
from _oars.engine.core.errors import named
from _oars.engine.core.places import Place
from _oars.engine.core.shapes import Shape
from _oars.engine.core.tensor import EagerTensor, Tensor
from _oars.methods.attributes import element_count
from _oars.sparse.pattern import Pattern, flat_keys, group_sum


def _refuse(*_: Any) -> NoReturn:
    raise TypeError(
        "a sparse tensor cannot stand for a dense one; use a function of paddle.sparse, "
        "its indices and values, or to_dense()"
    )


class _Refusing:
    __getattr__ = __getitem__ = __iter__ = __len__ = __array__ = _refuse


class _NoArray(_Refusing):
    """Stands in for the array, so that dense code raises as soon as it wants more than a shape."""

    strides = _Refusing()  # which can be part of a call's key, but to which no kernel can be bound

    def __init__(self, shape: Shape) -> None:
        self.shape = shape


def _of_values(name: str) -> Any:
    """A member that the stored values answer for."""
    return property(
        lambda x: getattr(x._values, name), lambda x, value: setattr(x._values, name, value)
    )


class SparseTensor(EagerTensor):
    """A Pattern, and a tensor with a row for each entry, whose other axes are the *dense* ones.

    Its history is that of the values, so its gradient has the same Pattern.
    """

    def __init__(self, pattern: Pattern, values: Tensor) -> None:
        self._parts = pattern, values
        self.array, self.dtype = _NoArray(pattern.sizes + values.dims[1:]), values.dtype
        self._link = self._storage = self._signatures = None

    @property
    def _pattern(self) -> Pattern:
        # `full_graph` tells calls apart by shapes, which say too little here. So its Python runs.
        local.context.ran_eagerly = True
        return self._parts[0]

    @property
    def _values(self) -> Tensor:
        local.context.ran_eagerly = True
        return self._parts[1]

    _node, history, stop_gradient = map(_of_values, ["_node", "history", "stop_gradient"])
    retain_grads, clear_gradient = map(_of_values, ["retain_grads", "clear_gradient"])
    clear_grad = clear_gradient
    numpy, tolist = named(Tensor.numpy), named(Tensor.tolist)  # for the errors that they raise
    storage = element_strides = is_row_major = property(_refuse)

    def _with_values(self, values: Tensor) -> SparseTensor:
        return SparseTensor(self._pattern, values)

    @property
    def size(self) -> Any:
        return element_count(math.prod(self.dims), self.dims)

    @property
    def data(self) -> Tensor:
        """The same entries with no history. Assigning a sparse tensor makes this one share its."""
        return self.detach()

    @data.setter
    def data(self, source: Tensor) -> None:
        source, stop = as_sparse(source, "data").detach(), self.stop_gradient
        SparseTensor.__init__(self, *source._parts)
        self.stop_gradient = stop

    @property
    def strides(self) -> list[int]:
        return []

    @property
    def place(self) -> Place:
        return self._values.place

    @property
    def type(self) -> None:
        return None

    def is_dense(self) -> bool:
        return False

    def is_sparse(self) -> bool:
        return True

    def is_sparse_coo(self) -> bool:
        return not self._pattern.is_csr

    def is_sparse_csr(self) -> bool:
        return self._pattern.is_csr

    def is_coalesced(self) -> bool:
        """Whether the entries are known to be distinct and in row-major order."""
        return self._pattern.is_coalesced

    def is_contiguous(self) -> bool:
        return True

    def contiguous(self) -> Tensor:
        return self

    def nnz(self) -> int:
        """How many entries are stored."""
        return self._values.shape[0]

    def sparse_dim(self) -> int:
        """How many axes have indices. That of a batch of CSR matrices does not count."""
        return 2 if self._pattern.is_csr else len(self._pattern.sizes)

    def dense_dim(self) -> int:
        """How many axes each entry's value has."""
        return self._values.ndim - 1

    def values(self) -> Tensor:
        """A view of the stored values, with a row for each entry."""
        return self._values.reshape(self._values.dims)

    def indices(self) -> Tensor:
        """Of a COO tensor: a row for each sparse axis, and a column for each entry."""
        pattern = self._require_format("indices", is_csr=False)
        return self._as_index(ops.stack(list(pattern.coordinates)), *pattern.sizes)

    def cols(self) -> Tensor:
        """Of a CSR tensor: each entry's column."""
        pattern = self._require_format("cols", is_csr=True)
        return self._as_index(pattern.coordinates[-1], self.dims[-1])

    def crows(self) -> Tensor:
        """Of a CSR tensor: for each matrix in turn, where its rows start, and its entry count."""
        pattern, sizes = self._require_format("crows", is_csr=True), self.dims[:-1]
        # A row's start is the count of the entries in the rows before it.
        sizes = (*sizes[:-1], sizes[-1] + 1)
        next_rows = flat_keys(pattern.coordinates[:-1], sizes) + 1
        counts = group_sum(ops.ones_like(next_rows), next_rows, math.prod(sizes))
        return self._as_index(counts.reshape(sizes).cumsum(-1).flatten(), self._values.dims[0] + 1)

    def _require_format(self, member: str, is_csr: bool) -> Pattern:
        if self._pattern.is_csr != is_csr:
            wanted = "csr" if is_csr else "coo"
            raise TypeError(f"{member}: needs a {wanted.upper()} tensor; use to_sparse_{wanted}")
        return self._pattern

    def _as_index(self, index: Tensor, *limits: int) -> Tensor:
        """A copy in the index dtype, unless numbers below `limits` could overflow that."""
        dtype = self._pattern.index_dtype
        overflows = any(surely(limit > 1 << (8 * dtype.itemsize - 1)) for limit in limits)
        return ops.cast(index, dtypes.int64 if overflows else dtype)

    def detach(self) -> SparseTensor:  # type: ignore[override]
        return self._with_values(self._values.detach())

    def detach_(self) -> Tensor:
        self._values.detach_()
        return self

    def clone(self) -> SparseTensor:  # type: ignore[override]
        return self._with_values(self._values.clone())

    def astype(self, dtype: dtypes.DTypeLike) -> Tensor:  # type: ignore[override]
        return self._with_values(ops.cast(self._values, dtype))

    cast = astype  # type: ignore[assignment]

    def to(self, *args: Any, **kwargs: Any) -> Tensor:
        values = self._values.to(*args, **kwargs)
        if values is self._values:
            return self
        moved = tuple(index.to(values.place) for index in self._pattern.coordinates)
        return SparseTensor(dataclasses.replace(self._pattern, coordinates=moved), values)

    def cpu(self) -> Tensor:
        return self.to("cpu")

    def __reduce_ex__(self, protocol: Any) -> tuple[Any, ...]:
        state = {key: value for key, value in vars(self).items() if key != "_parts"}
        return SparseTensor, (self._pattern, copy.copy(self._values)), state

    __deepcopy__ = None  # type: ignore[assignment]  # so that `copy` uses `__reduce_ex__`

    def __repr__(self) -> str:
        head = f"Tensor(shape={list(self.dims)}, dtype={self.dtype}, place={self.place}"
        lines = [f"{head}, stop_gradient={self.stop_gradient}"]
        for name in ["crows", "cols", "values"] if self.is_sparse_csr() else ["indices", "values"]:
            dense = repr(getattr(self, name)())
            elements = dense.partition("\n")[2].lstrip()[:-1] or dense  # a traced one has none
            lines.append(f"{name}=" + elements.replace("\n", "\n" + " " * len(f"{name}=")))
        return ", \n       ".join(lines) + ")"


SparseTensor.__name__ = "Tensor"


def as_sparse(x: Any, what: str = "x") -> SparseTensor:
    if not isinstance(x, SparseTensor):
        kind = "a dense one" if isinstance(x, Tensor) else type(x).__name__
        raise TypeError(f"{what} must be a sparse Tensor, got {kind}")
    return x


def as_dense(x: Any, what: str) -> Tensor:
    if not isinstance(x, Tensor) or x.is_sparse():
        kind = "a sparse one" if isinstance(x, Tensor) else type(x).__name__
        raise TypeError(f"{what} must be a dense Tensor, got {kind}")
    return x
