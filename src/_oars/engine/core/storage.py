"""What tensors that share memory have in common: a count of the writes to it."""

from __future__ import annotations

import weakref
from collections.abc import Iterable, Iterator
from typing import TYPE_CHECKING, Any

from _oars.engine.core.context import RECORDING
from _oars.engine.core.overrides import restoring

if TYPE_CHECKING:
    from _oars.engine.core.tensor import Tensor


class _Loan(weakref.ref):
    """Equal only to itself, since comparing tensors is an op."""

    __slots__ = ()
    __eq__, __hash__ = object.__eq__, object.__hash__


class Storage:
    __slots__ = ("borrowers", "derived", "is_exposed", "root", "version", "writes")

    def __init__(self, root: Any) -> None:
        self.root = root  # the array that all the others are views of
        self.writes = 0
        self.version = 0  # the writes that a backward pass refuses; see `unversioned`
        self.borrowers: set[weakref.ref[Tensor]] | None = None
        self.derived: dict[Any, Any] | None = None  # what plans have folded out of this memory
        self.is_exposed = False  # to another library, whose writes are not counted

    def lend(self, borrower: Tensor) -> None:
        """Let `borrower` read this memory until the next write, and give it a copy then."""
        if self.borrowers is None:
            self.borrowers = set()
        self.borrowers.add(_Loan(borrower, self.borrowers.discard))

    def settle(self) -> None:
        """Have any recorded work that reads this memory done now."""
        for recorder in list(RECORDING.values()):
            recorder.before_write(self)

    def begin_write(self, is_versioned: bool = True) -> None:
        if RECORDING:
            self.settle()
        self.writes += 1
        self.derived = None
        if self.borrowers:
            self._end_loans(self.borrowers)
        self.version += is_versioned

    def expose(self) -> None:
        """From now on, another library may write to this memory at any time."""
        self.is_exposed = True
        if self.borrowers:
            self._end_loans(self.borrowers)

    def _end_loans(self, loans: set[weakref.ref[Tensor]]) -> None:
        for borrower in [loan() for loan in list(loans)]:
            if borrower is not None:
                borrower.array = borrower.array.copy()
                borrower._storage = borrower._signatures = None
                borrower.storage.version = self.version
        loans.clear()
        self.borrowers = None


@restoring
def unversioned(tensors: Iterable[Tensor]) -> Iterator[None]:
    """A backward pass overlooks the writes made in here, and reads the new values.

    Paddle treats an optimizer's step and `set_value` so, and GAN training loops count on it.
    """
    versions = [(x._storage, x._storage.version) for x in tensors if x._storage]
    try:
        yield
    finally:
        for storage, version in versions:
            storage.version = version
