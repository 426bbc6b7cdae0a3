"""Follows what a function's Python does with sizes, so that it can be skipped for other sizes too.

While it is tracked, `x.shape` gives numbers that log their arithmetic, and the outcome of whatever
else is asked of them. The log can be replayed on other sizes, or on Symbols.
"""

from __future__ import annotations

import math
import operator
from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from _oars.engine.core.errors import Untraceable
from _oars.engine.core.shapes import Shape
from _oars.engine.core.tensor import Tensor
from _oars.engine.runtime.keys import is_number
from _oars.engine.runtime.program import current_recorder
from _oars.engine.runtime.trees import leaves, map_leaves

_NUMBERS = (int, float, bool)


class _Entry(NamedTuple):
    """With no `function`, it reads the size at a slot and an axis."""

    function: Callable[..., Any] | None
    operands: tuple[Any, ...]
    outcome: bool | None = None  # of a comparison


class Tracked:
    """It passes for an int or a float."""

    __slots__ = ("entry", "tracker", "value")

    def __init__(self, tracker: Tracker, entry: _Entry, value: Any) -> None:
        self.tracker, self.entry, self.value = tracker, len(tracker.log), value
        tracker.log.append(entry)

    @property  # type: ignore[misc]
    def __class__(self) -> type:
        return type(self.value)

    def pinned(self) -> Any:
        """The value, on the condition that it is the same next time."""
        if self.tracker.is_open:
            self.tracker.log.append(_Entry(operator.eq, (self, self.value), True))
        return self.value

    def __getattr__(self, name: str) -> Any:
        getattr(self.value, name)  # a name that numbers lack tells nothing of this one
        return getattr(self.pinned(), name)

    def __bool__(self) -> bool:
        return self != 0

    def __reduce_ex__(self, protocol: Any) -> tuple[Any, ...]:
        return type(self.value), (self.pinned(),)


def untracked(leaf: Any) -> Any:
    return leaf.pinned() if type(leaf) is Tracked else leaf


def _logged(function: Callable[..., Any], reflected: bool = False) -> Callable[..., Any]:
    def method(self: Tracked, *others: Any) -> Any:
        if any(isinstance(each, Tensor) for each in others):
            return NotImplemented
        operands, tracker = (*others, self) if reflected else (self, *others), self.tracker
        is_own = [each.tracker is tracker for each in operands if type(each) is Tracked]
        if not (tracker.is_open and all(is_own) and all(x.__class__ in _NUMBERS for x in others)):
            return function(*map(untracked, operands))
        value = function(*[each.value if type(each) is Tracked else each for each in operands])
        if type(value) is not bool:
            return Tracked(tracker, _Entry(function, operands), value)
        tracker.log.append(_Entry(function, operands, value))
        return value

    return method


def _pinning(function: Callable[..., Any]) -> Callable[..., Any]:
    return lambda self, *args, **kwargs: function(self.pinned(), *map(untracked, args), **kwargs)


for _name in "add sub mul floordiv truediv mod pow lshift rshift and or xor".split():  # noqa: SIM905
    setattr(Tracked, f"__{_name}__", _logged(getattr(operator, f"__{_name}__")))
    setattr(Tracked, f"__r{_name}__", _logged(getattr(operator, f"__{_name}__"), reflected=True))
for _name in "neg pos abs invert eq ne lt le gt ge".split():  # noqa: SIM905
    setattr(Tracked, f"__{_name}__", _logged(getattr(operator, _name)))
for _function in (int, float, complex, hash, repr, str, format, round, divmod, operator.index):
    setattr(Tracked, f"__{_function.__name__}__", _pinning(_function))
for _function in (math.floor, math.ceil, math.trunc, np.array):  # type: ignore[assignment]
    setattr(Tracked, f"__{_function.__name__}__", _pinning(_function))


class Tracker:
    """Stands between the ops and the recorder, which gets plain numbers."""

    def __init__(self, recorder: Any) -> None:
        self._recorder, self.is_open = recorder, True
        self.flush, self.before_write = recorder.flush, recorder.before_write
        self.log: list[_Entry] = []
        self.numbers: list[Any] = []  # that the ops were given
        self.saw_strides = False
        self._dims: dict[int, Shape] = {}

    def dims(self, slot: int, dims: Shape) -> Shape:
        """The sizes of a pending tensor: tracked for the program, and plain within an op."""
        if not self.is_open or current_recorder() is not self:
            return dims
        if slot not in self._dims:
            sizes: Any = (Tracked(self, _Entry(None, (slot, n)), x) for n, x in enumerate(dims))
            self._dims[slot] = tuple(sizes)
        return self._dims[slot]

    def call(self, function: Callable[..., Any], args: tuple, kwargs: dict[str, Any]) -> Any:
        def plain(leaf: Any) -> Any:
            is_own = type(leaf) is Tracked and leaf.tracker is self and is_number(leaf.value)
            value = leaf.value if is_own else untracked(leaf)
            if is_number(value):
                self.numbers.append(leaf if is_own else value)
            return value

        if any(type(leaf) is Tracked for leaf in leaves((args, kwargs))):
            args, kwargs = map_leaves(plain, (args, kwargs))
        else:
            self.numbers += filter(is_number, leaves((args, kwargs)))
        return self._recorder.call(function, args, kwargs)


class Replay:
    """The numbers that the ops get. `tensors` is filled, by slot, as the calls are made."""

    def __init__(self, log: Sequence[_Entry], tensors: dict[int, Tensor]) -> None:
        self._log, self._tensors, self._values = log, tensors, list[Any]()

    def _value(self, number: Any) -> Any:
        if type(number) is not Tracked:
            return number
        self.advance(number.entry + 1)
        return self._values[number.entry]

    def advance(self, end: int) -> None:
        """Raises if the Python would have taken another way."""
        for function, operands, outcome in self._log[len(self._values) : end]:
            if function is None:
                value = self._tensors[operands[0]].dims[operands[1]]
            else:
                value = function(*map(self._value, operands))
            if outcome is not None and value != outcome:
                raise Untraceable("the function takes another way for these sizes")
            self._values.append(value)

    def numbers(self, given: Sequence[Any]) -> Iterator[Any]:
        return map(self._value, given)
