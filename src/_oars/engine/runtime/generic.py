"""Makes a thing once for all sizes, when it turns out that the sizes change."""

from __future__ import annotations

import functools
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import islice
from operator import itemgetter
from typing import Any, Generic, NamedTuple, TypeVar

from _oars.engine.core.dtypes import DType
from _oars.engine.core.errors import Untraceable
from _oars.engine.core.shapes import Shape
from _oars.engine.core.symbols import Binding, Scope
from _oars.engine.core.tape import TapeNode
from _oars.engine.core.tensor import Tensor

T = TypeVar("T")

VARIANTS = 16  # that are kept
_PATIENCE = 6  # variants that may be made in vain, before sizes are left as they are


class _Variant(NamedTuple):
    pick_fixed: Callable[[Sequence[Any]], Any]
    fixed: Any
    scope: Scope
    made: Any


class Generalised(Generic[T]):
    """A number becomes a Symbol when it first changes."""

    def __init__(self, varying: Iterable[int] = ()) -> None:
        """The numbers at the `varying` positions are Symbols from the start."""
        self._first: Sequence[Any] | None = None
        self._varying = set(varying)
        self._variants: list[_Variant] = []
        self._credit = _PATIENCE
        self._plain: tuple[Sequence[Any], T] | None = None

    def get(
        self, numbers: Sequence[Any], make: Callable[[Sequence[Any]], T]
    ) -> tuple[T, Binding | None]:
        """`make(numbers)`; or what it made of Symbols, with the values that those now have."""
        if (plain := self._plain) is not None and plain[0] == numbers:
            return plain[1], None
        for pick_fixed, fixed, scope, made in self._variants:
            if pick_fixed(numbers) == fixed and (values := scope.evaluate(numbers)) is not None:
                self._credit = min(self._credit + 1, _PATIENCE)
                return made, Binding(scope, numbers, values)
        first = self._first = numbers if self._first is None else self._first
        self._varying |= {n for n, (a, b) in enumerate(zip(first, numbers)) if a != b}
        if self._varying and self._credit > 0:
            self._credit -= 1
            scope = Scope()
            try:
                made = make(scope.symbols(numbers, sorted(self._varying)))
            except (Untraceable, Exception):
                pass  # If the Symbols were not at fault, the plain numbers raise it again.
            else:
                others = [n for n in range(len(numbers)) if n not in self._varying]
                pick = itemgetter(*others) if others else len
                variant = _Variant(pick, pick(numbers), scope, made)
                self._variants = [variant, *self._variants[: VARIANTS - 1]]
                return made, Binding(scope, numbers, scope.examples())
        self._plain = numbers, (made := make(numbers))
        return made, None


class Like(NamedTuple):
    """What a tracer asks of an input."""

    dims: Shape
    element_strides: Shape
    dtype: DType
    history: TapeNode | None


@functools.lru_cache(maxsize=1024)
def _in_elements(strides: Shape, itemsize: int) -> Shape:
    return tuple([stride // itemsize for stride in strides])


def sizes_of(tensors: Sequence[Tensor]) -> list[int]:
    """The sizes, and then the strides, of each in turn."""
    sizes: list[int] = []
    for x in tensors:
        sizes += x.array.shape
        sizes += _in_elements(x.array.strides, x.dtype.itemsize)
    return sizes


def stand_ins_for(tensors: Sequence[Tensor], sizes: Iterator[int]) -> list[Any]:
    """The tensors as a tracer sees them, with other `sizes_of` them."""
    return [
        Like(tuple(islice(sizes, x.ndim)), tuple(islice(sizes, x.ndim)), x.dtype, x.history)
        for x in tensors
    ]
