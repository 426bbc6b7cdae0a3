"""The calls that have been put off since the last flush, and the tensors that they take."""

from __future__ import annotations

from sys import getrefcount
from typing import Any

from _oars.compile import pending
from _oars.compile.calls import CallNode
from _oars.compile.outcomes import TABLE, Modes, Outcome
from _oars.engine.core.context import local
from _oars.engine.core.devices import REAL
from _oars.engine.core.errors import Untraceable
from _oars.engine.core.storage import Storage
from _oars.engine.core.tape import TapeNode
from _oars.engine.core.tensor import Tensor, wrap
from _oars.engine.runtime import keys
from _oars.engine.runtime.signatures import SIGNATURES, Signature, interned, signature_of

# A tensor from outside, with its array and history as an op found them, and its slot.
Input = tuple[Tensor, Any, TapeNode | None, Storage, Signature, int]


class RunNow(Exception):
    """The call cannot be put off, for the reason given."""


def _referred_to(things: list[Any], times: int) -> list[Any]:
    return [x for x in things if getrefcount(x) > times]


# The count for a thing that only the list holds, which differs among Pythons.
_UNUSED = next(times for times in range(9) if not _referred_to([object()], times))


class Recording:
    """Only its own thread adds to it."""

    __slots__ = (
        "call",
        "held",
        "inputs",
        "keys",
        "known",
        "modes",
        "recorder",
        "results",
        "steps",
        "table",
        "tracked",
        "tracker",
    )

    def __init__(self, recorder: Any, modes: Modes, root: CallNode) -> None:
        self.recorder, self.modes, self.call = recorder, modes, root
        self.table = TABLE.get(modes) or TABLE.setdefault(modes, {})
        self.steps: list[Any] = []  # each call's Outcome, and then its result if that is plain
        self.results: list[Any] = []  # of the other calls
        self.inputs: list[Input] = []
        self.known: dict[Tensor, Input] = {}  # the latest for each tensor
        self.keys: list[Tensor] = []
        self.held: list[Tensor] = []  # the inputs that wait for a write
        self.tracked: list[Tensor] = []  # and those that are pending only for their sizes' sake
        self.tracker: Any = None

    def input(self, x: Any) -> Input:
        array, node = x.array, x._node if x._link is None else x.history
        known = self.known.get(x)
        if known is not None and known[1] is array and known[2] is node:
            return known
        storage = x._storage or x.storage
        if storage.is_exposed or type(array) not in REAL:
            raise RunNow("another library can write to one of its tensors")
        is_frozen = (node is None or not local.context.grad_enabled) and x.persistable
        key: Any = array.shape, array.strides, x.dtype, type(node), is_frozen
        if (signature := SIGNATURES.get(key)) is None:
            signature = SIGNATURES[key] = interned(signature_of(x)._replace(is_frozen=is_frozen))
        known = x, array, node, storage, signature, ~len(self.inputs)
        self.inputs += (known,)
        self.known[x] = known
        return known

    def describe(self, value: Any, key: list[Any], slots: list[int]) -> None:
        """Add to `key` all that an op may know of an argument, and its tensors to `slots`."""
        try:
            keys.describe(value, key, slots, self._signature)
        except Untraceable as refusal:
            raise RunNow(*refusal.args) from None

    def describe_keywords(self, kwargs: dict[str, Any], key: list[Any], slots: list[int]) -> None:
        try:
            keys.describe_keywords(kwargs, key, slots, self._signature)
        except Untraceable as refusal:
            raise RunNow(*refusal.args) from None

    def _signature(self, x: Any, slots: list[int]) -> Signature:
        if pending.is_pending(x):
            if x._recording is not self:
                raise RunNow("another thread is computing one of its tensors")
            signature, slot = x._signature, x._slot
        elif type(x).__hash__ is not object.__hash__:
            raise RunNow(f"it is given a {type(x).__name__}")
        else:
            signature, slot = self.input(x)[4:]
        slots.append(slot)
        return signature

    def values(self) -> dict[int, Tensor]:
        """The inputs by slot, as they were when an op took them."""
        values = {}
        for x, array, node, storage, signature, slot in self.inputs:
            if (self.held and pending.is_pending(x)) or x.array is not array or x._node is not node:
                x = wrap(array, signature.dtype)
                x._node, x._storage = node, storage
            values[slot] = x
        return values

    def is_private(self, x: Tensor) -> bool:
        """Whether an input's memory can be read through that tensor alone."""
        # The references are those of `x`, of its Input, and of the argument here.
        return getrefcount(self.known[x][3]) == 3

    def outcomes(self, call: CallNode) -> list[Outcome]:
        return self.steps[: 2 * call.depth : 2]

    def survivors(self, call: CallNode) -> dict[int, Tensor]:
        """The results, up to `call`, that the program still refers to."""
        self.results += self.steps[1 : 2 * call.depth : 2]
        self.steps[1 : 2 * call.depth : 2] = [None] * call.depth
        found = _referred_to(self.results, _UNUSED)
        return {x._slot: x for x in found if x is not None and x._slot < call.end}
