"""What every Tensor has of the members for sparse ones. The package loads on first use."""

from __future__ import annotations

from typing import Any, NoReturn

from _oars.engine.core.tensor import Tensor
from _oars.engine.runtime.ops import members


def _sparse_only(name: str, what: str, error: type[Exception]) -> Any:
    def member(self: Tensor) -> NoReturn:
        raise error(f"{name}: needs a sparse tensor, got a dense one")

    member.__name__, member.__doc__ = name, f"Of a sparse tensor: {what}."
    return member


@members
class SparseMembers(Tensor):
    def to_sparse_coo(self, sparse_dim: int) -> Tensor:
        """As a COO tensor. The first `sparse_dim` axes of a dense one get indices."""
        from _oars.sparse.conversion import to_sparse_coo

        return to_sparse_coo(self, sparse_dim)

    def to_sparse_csr(self) -> Tensor:
        """As a CSR matrix, or a batch of them. As in Paddle, no gradient flows back through it."""
        from _oars.sparse.conversion import to_sparse_csr

        return to_sparse_csr(self)

    def sparse_dim(self) -> int:
        """How many axes have indices."""
        return 0

    def dense_dim(self) -> int:
        """How many axes have no indices."""
        return self.ndim

    def coalesce(self, name: str | None = None) -> Tensor:
        """Of a sparse tensor: its entries merged and in order. `name` changes no result."""
        raise NotImplementedError("coalesce: needs a sparse tensor, got a dense one")

    # The errors are of Paddle's types.
    to_dense = _sparse_only("to_dense", "the ordinary tensor", NotImplementedError)
    values = _sparse_only("values", "the stored values", NotImplementedError)
    indices = _sparse_only("indices", "the COO indices", SystemError)
    crows = _sparse_only("crows", "where the CSR rows start", SystemError)
    cols = _sparse_only("cols", "the CSR columns", SystemError)
    nnz = _sparse_only("nnz", "how many entries are stored", SystemError)
    is_coalesced = _sparse_only("is_coalesced", "whether it is known to be in order", TypeError)
