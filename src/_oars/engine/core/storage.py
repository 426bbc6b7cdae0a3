"""What tensors that share memory have in common: a count of the writes to it."""

from __future__ import annotations

import weakref
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from _oars.engine.core.tensor import Tensor


class _Loan(weakref.ref):
    """Equal only to itself, since comparing tensors is an op."""

    __slots__ = ()
    __eq__, __hash__ = object.__eq__, object.__hash__


class Storage:
    __slots__ = ("borrowers", "derived", "is_exposed", "root", "version")

    def __init__(self, root: Any) -> None:
        self.root = root  # the array that all the others are views of
        self.version = 0
        self.borrowers: set[weakref.ref[Tensor]] | None = None
        self.derived: dict[Any, Any] | None = None  # what plans have folded out of this memory
        self.is_exposed = False  # to another library, whose writes are not counted

    def lend(self, borrower: Tensor) -> None:
        """Let `borrower` read this memory until the next write, and give it a copy then."""
        if self.borrowers is None:
            self.borrowers = set()
        self.borrowers.add(_Loan(borrower, self.borrowers.discard))

    def begin_write(self) -> None:
        self.version += 1
        self.derived = None
        if self.borrowers:
            for borrower in [loan() for loan in list(self.borrowers)]:
                if borrower is not None:
                    borrower.array, borrower._storage = borrower.array.copy(), None
            self.borrowers.clear()
            self.borrowers = None
