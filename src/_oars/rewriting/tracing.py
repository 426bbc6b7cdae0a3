"""Runs blocks of Python inside `cond` and `while_loop`, with what they change as the results."""

from __future__ import annotations

import dis
import sys
import traceback
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from types import CellType
from typing import Any, NamedTuple

from _oars import ops
from _oars.engine.core.devices import REAL
from _oars.engine.core.errors import Untraceable
from _oars.engine.core.tensor import Tensor
from _oars.engine.core.views import view_of
from _oars.formats.model import NESTING_LIMIT
from _oars.programs.control_flow import cond, while_loop
from _oars.rewriting.assertions import check_uncaught, require
from _oars.rewriting.forms import ANY, form_of
from _oars.rewriting.functions import is_rewritten, is_users
from _oars.rewriting.jumps import Jump
from _oars.rewriting.numbers import negated, tensor_of
from _oars.rewriting.session import memory_of, session, users_line
from _oars.rewriting.snapshot import Slot, Snapshot, State

Action = Callable[[], Any]
_FIELDS = "array", "_node", "_link", "_storage"


class Variables(NamedTuple):
    """Cells of the function that a block is in."""

    kept: Sequence[CellType] = ()  # those that its code does not name
    dead: Sequence[CellType] = ()  # nothing reads these after the block
    own: Sequence[CellType] = ()  # nothing reads these after a `return`
    jump: CellType | None = None


def slot_of(cell: CellType | None) -> Slot:
    return id(cell), None


class Again(BaseException):
    """The innermost block is to be traced anew, with what has been learnt about it."""


def before_write(target: Tensor) -> None:
    """A block writes to a tensor from outside by way of a copy, which it yields."""
    now = session()
    if now.blocks and now.blocks[-1].learns_of(memory_of(target)):
        raise Again
    now.aliases.write(target)


class _Block:
    def __init__(self, roots: Sequence[Any], variables: Variables) -> None:
        self.session, self.where = session(), users_line(traceback.walk_stack(sys._getframe()))
        self.session.has_traced = True
        if len(self.session.blocks) >= NESTING_LIMIT:
            raise Untraceable(f"branches and loops nest more than {NESTING_LIMIT} deep")
        self.before = Snapshot([*roots, *variables.kept])
        self.dead, self.own = (set(map(slot_of, x)) for x in (variables.dead, variables.own))
        self.jump = slot_of(variables.jump)
        self.written: list[Tensor] = []
        self._views: dict[Any, list[Tensor]] = {}
        for x in self.before.tensors:
            if type(x.array) not in REAL:
                self._views.setdefault(memory_of(x), []).append(x)

    def learns_of(self, memory: Any) -> bool:
        views = self._views.get(memory, [])
        whole = [x for x in views if len(views) == 1 or getattr(x.array, "path", None) is None]
        if not whole or any(memory_of(x) is memory for x in self.written):
            return False
        self.written.append(whole[0])
        return True

    @contextmanager
    def entered(self, contents: Sequence[Tensor]) -> Iterator[None]:
        """Within this, the tensors that are written to hold copies of `contents`."""
        aliases, moves = self.session.aliases, []
        for target, content in zip(self.written, contents, strict=True):
            aliases.identify(copy := content.clone(), aliases.identity(target))
            for x in self._views[memory_of(target)]:
                moves.append(
                    (x, copy if x is target else view_of(copy, getattr(x.array, "path", None)))
                )
        saved = [(x, [getattr(x, name) for name in _FIELDS]) for x, _ in moves]
        for x, new in moves:
            for name in _FIELDS:
                setattr(x, name, getattr(new, name))
        self.session.blocks.append(self)
        try:
            yield
        finally:
            self.session.blocks.pop()
            self.before.restore()
            for x, fields in saved:
                for name, value in zip(_FIELDS, fields):
                    setattr(x, name, value)

    def changes(self) -> State:
        self.before.check_fixed()
        return self.before.changes()

    def value(self, state: State | None, slot: Slot) -> Any:
        """Without a state, nothing that follows depends on the path."""
        if state is None or (slot in self.own and state.get(self.jump) is Jump.RETURN):
            return ANY
        return state[slot] if slot in state else self.before[slot]

    def write_back(self, contents: Sequence[Tensor]) -> None:
        for target, content in zip(self.written, contents, strict=True):
            before_write(target)
            ops.assign(content, target)


class _Layout:
    """Which slots a block yields, and as which tensors."""

    def __init__(self, block: _Block, states: Sequence[State | None], unread: set[Slot]) -> None:
        self.block = block
        slots = dict.fromkeys(slot for state in states for slot in state or ())
        is_old = lambda value: id(value) in block.before.seen  # noqa: E731
        self.forms = {
            slot: form_of([block.value(state, slot) for state in states], is_old, block.where)
            for slot in slots
            if slot not in unread
        }
        self.identities: list[Any] = []

    def flatten(self, state: State | None) -> list[Tensor]:
        aliases, value = self.block.session.aliases, self.block.value
        tensors = [x for slot, form in self.forms.items() for x in form.flatten(value(state, slot))]
        self.identities = self.identities or [object() for _ in tensors]
        for identity, x in zip(self.identities, tensors):
            aliases.may_be(identity, [aliases.identity(x)])
        return [x.clone() for x in (*tensors, *self.block.written)]

    def rebuild(self, tensors: Sequence[Tensor]) -> tuple[State, Sequence[Tensor]]:
        """The slots' values, and the contents of what is written to."""
        for identity, x in zip(self.identities, tensors):
            self.block.session.aliases.identify(x, identity)
        remaining = iter(tensors)
        return {slot: form.rebuild(remaining) for slot, form in self.forms.items()}, [*remaining]


def _never(condition: Tensor, error: Exception) -> None:
    """Where a block ends in `raise`, the model asserts that it is not entered."""
    last = error.__traceback__
    while last and last.tb_next:
        last = last.tb_next
    assert last is not None
    code = last.tb_frame.f_code
    is_meant = dis.opname[code.co_code[last.tb_lasti]] == "RAISE_VARARGS"
    if not (is_meant and is_rewritten(code) and is_users(last.tb_frame.f_globals.get("__name__"))):
        check_uncaught(error)
        raise error
    require(negated(condition), error)


def _when(condition: Tensor, arm: Action, otherwise: State | None, block: _Block) -> State:
    """One `cond`, whose other arm has no code and leaves the state `otherwise`."""
    layouts: list[_Layout] = []

    def taken() -> list[Tensor]:
        with block.entered(list(block.written)):
            arm()
            state = block.changes()
            layouts.append(_Layout(block, [state, otherwise], block.dead))
            return layouts[-1].flatten(state) or [condition]

    while True:
        try:
            results = cond(condition, taken, lambda: layouts[-1].flatten(otherwise) or [condition])
        except Again:
            continue
        state, contents = layouts[-1].rebuild(results)
        block.write_back(contents[: len(block.written)])
        return state


def branch(condition: Tensor, first: Action, second: Action | State, variables: Variables) -> None:
    """`second` is the other arm, or what it would change.

    An arm must yield what either one changes, which is known only once both have run. So each gets
    a `cond` of its own, and the second passes on the results of the first.
    """
    block = _Block([first, second], variables)
    try:
        state = _when(condition, first, None if callable(second) else second, block)
    except Exception as error:
        _never(condition, error)
        second() if callable(second) else block.before.store(second)
        return
    if callable(second):
        block = _Block([first, second, *state.values()], variables)
        try:
            state = _when(negated(condition), second, state, block)
        except Exception as error:
            _never(negated(condition), error)
    block.before.store(state)


def loop(condition: Tensor, step: Action, variables: Variables) -> None:
    """`step` runs the body, and says whether to go on. It is traced until its changes are known."""
    block, states = _Block([step], variables), list[State]([{}])
    unread = {x for x in block.dead if x[0] in block.before.seen and block.before[x] is ANY}
    layout, is_new = _Layout(block, states, unread), True

    def body(_: Tensor, *tensors: Tensor) -> list[Tensor]:
        nonlocal layout, is_new
        (start, contents), writes = layout.rebuild(tensors), block.session.aliases.writes
        with block.entered(contents):
            block.before.store(start)
            goes_on, end = tensor_of(step(), bool), block.changes()
            if (wider := _Layout(block, [*states, end], unread)).forms != layout.forms:
                layout, is_new = wider, True
                states.append(end)
                raise Again
            results = layout.flatten(end)
            # Only now is it known what a write in the next round may reach.
            if is_new and block.session.aliases.writes > writes:
                is_new = False
                raise Again
            return [goes_on, *results]

    while True:
        try:
            results = while_loop(
                lambda goes_on, *_: goes_on, body, [condition, *layout.flatten({})]
            )
        except Again:
            continue
        except Exception as error:
            return _never(condition, error)
        state, contents = layout.rebuild(results[1:])
        block.write_back(contents)
        return block.before.store(state)
