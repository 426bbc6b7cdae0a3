"""Python's branches and loops: as Python runs them while it can, and traced from then on."""

from __future__ import annotations

import itertools
from collections.abc import Callable, Iterator, Sized
from contextlib import contextmanager, suppress
from types import CellType
from typing import Any

from _oars.engine.core.errors import Untraceable
from _oars.engine.core.overrides import Override
from _oars.engine.core.tensor import Tensor
from _oars.rewriting import jumps, lists, numbers
from _oars.rewriting.iteration import Items, is_uncounted, items_of
from _oars.rewriting.jumps import AnyJump, Jump
from _oars.rewriting.numbers import tensor_of
from _oars.rewriting.session import session, usable
from _oars.rewriting.tracing import Action, Variables, branch, loop, slot_of

_UNROLLED = 8  # rounds of a range that are better unrolled than looped over
_MOST_UNROLLED = 1000  # of an iterator, which may have no end


def truth(value: Any) -> Any:
    if isinstance(value, Items):
        value = value.count
    return numbers.truth(
        lists.length(value) if lists.is_growing(value) else lists.check_keys(value)
    )


def choose(condition: Any, first: Action, second: Action) -> Any:
    if not isinstance(condition, Tensor):
        return first() if condition else second()
    result = CellType()

    def kept(arm: Action) -> Action:
        return lambda: setattr(result, "cell_contents", arm())

    branch(condition, kept(first), kept(second), Variables())
    return usable(result.cell_contents)


def and_(left: Any, right: Action) -> Any:
    return choose(truth(left), right, lambda: left)


def or_(left: Any, right: Action) -> Any:
    return choose(truth(left), lambda: left, right)


class Scope:
    """One call of a function. `own` and `dead` are functions whose closures have some variables."""

    def __init__(self, own: Any = None) -> None:
        self._own, self._jump, self._result = own, CellType(Jump.NONE), CellType()

    @property
    def jump(self) -> AnyJump:
        return self._jump.cell_contents

    @jump.setter
    def jump(self, jump: AnyJump) -> None:
        self._jump.cell_contents = jump

    def _variables(self, dead: Any) -> Variables:
        dead, own = (getattr(each, "__closure__", None) or () for each in (dead, self._own))
        return Variables([self._jump, self._result], dead, own, self._jump)

    def leave(self, kind: str, value: Any = None) -> None:
        self.jump = Jump[kind]
        if self.jump is Jump.RETURN:
            self._result.cell_contents = value

    def outcome(self) -> Any:
        return self._result.cell_contents

    @contextmanager
    def finishing(self) -> Iterator[None]:
        """A `finally` block runs whatever the jump."""
        with Override(self, jump=Jump.NONE):
            yield

    def if_(self, condition: Any, body: Action, orelse: Action | None, dead: Any) -> None:
        if isinstance(condition, Tensor):
            branch(condition, body, orelse or {}, self._variables(dead))
        elif arm := body if condition else orelse:
            arm()

    def _resumed(self, action: Action) -> Action:
        def resumed() -> Any:
            self.jump = Jump.NONE
            return action()

        return resumed

    def unless_left(self, rest: Action, dead: Any) -> None:
        if isinstance(condition := jumps.is_none(self.jump), Tensor):
            otherwise = {slot_of(self._jump): jumps.taken(self.jump)}
            branch(condition, self._resumed(rest), otherwise, self._variables(dead))
        elif condition:
            rest()

    def _goes_on(self, test: Action | None) -> Any:
        self.jump = jumps.landed(self.jump, Jump.CONTINUE)
        condition = jumps.is_none(self.jump)
        return condition if test is None else and_(condition, test)

    def while_(self, test: Action | None, body: Action, orelse: Action | None, dead: Any) -> None:
        """Without a test, only a jump ends it."""
        self._repeat(test, body, dead)
        if test is None:
            self.jump = jumps.taken(self.jump)
        self._finish(orelse, dead)

    def _repeat(self, test: Action | None, body: Action, dead: Any) -> None:
        def step() -> Any:
            body()
            return self._goes_on(test)

        condition = self._goes_on(test)
        while condition is True:
            condition = step()
        if condition is not False:
            loop(condition, self._resumed(step), self._variables(dead))

    def _finish(self, orelse: Action | None, dead: Any) -> None:
        ran_out, self.jump = jumps.is_none(self.jump), jumps.landed(self.jump, Jump.BREAK)
        if orelse:
            self.if_(ran_out, self._resumed(orelse), None, dead)

    def _count(self, items: Items, body: Callable[[Any], None], dead: Any) -> None:
        position: Any = 0

        def step() -> Any:
            nonlocal position
            item, position = items.item(position), position + 1
            body(item)
            self.jump = jumps.landed(self.jump, Jump.CONTINUE)
            return goes_on()

        def goes_on() -> Tensor:
            has_more = True if items.count is None else position < items.count
            return tensor_of(has_more, bool) & tensor_of(jumps.is_none(self.jump), bool)

        loop(goes_on(), self._resumed(step), self._variables(dead))

    def for_(self, source: Any, body: Callable[[Any], None], orelse: Any, dead: Any) -> None:
        if is_uncounted(source):
            self._count(items_of(source), body, dead)
        else:
            self._unroll(lists.check_keys(source), body, dead)
        self._finish(orelse, dead)

    def _unroll(self, source: Any, body: Callable[[Any], None], dead: Any) -> None:
        unknown_rounds = 0
        for done, item in enumerate(source, 1):
            self.unless_left(lambda: body(item), None)  # noqa: B023
            self.jump = jumps.landed(self.jump, Jump.CONTINUE)
            if Jump.NONE not in jumps.possible_of(self.jump):
                return
            unknown_rounds += self.jump is not Jump.NONE
            if unknown_rounds == 1 and self._loops_over_rest(source, done, body, dead):
                return
            if unknown_rounds > _MOST_UNROLLED and not isinstance(source, Sized):
                raise Untraceable("only running can tell when it leaves a loop over an iterator")

    def _loops_over_rest(self, source: Any, done: int, body: Any, dead: Any) -> bool:
        """A long range that may be left early becomes a loop, unless the body needs its numbers."""
        if isinstance(source, itertools.count):
            first, second = next(source), next(source)
            self._count(Items(None, lambda n: first + n * (second - first)), body, dead)
            self.jump = jumps.taken(self.jump)
            return True
        if isinstance(source, range) and len(source) - done > _UNROLLED:
            with suppress(Untraceable, Exception), Override(session(), can_unroll=True):
                self._count(items_of(source[done:]), body, dead)
                return True
        return False


def comprehension(source: Any, over: Callable[[Any], Any]) -> Any:
    """`over(source)`, a list or a generator. For an unknown count of items, it is a list."""
    if not is_uncounted(source):
        return over(lists.check_keys(source))
    result: list[Any] = []
    Scope().for_(source, lambda item: result.extend(over([item])), None, None)
    return result


def fold(function: Callable[[Any, Any], Any], source: Any, start: Any) -> Any:
    """`functools.reduce`, for any count of items."""
    result = start

    def step(item: Any) -> None:
        nonlocal result
        result = function(result, item)

    Scope().for_(source, step, None, None)
    return result
