"""Each thread's switches: who interprets primitives, whether the tape runs, what is compiled."""

from __future__ import annotations

import os
import sys
import threading
from collections.abc import Callable, Hashable, Iterator, Mapping, Sequence
from types import FrameType
from typing import TYPE_CHECKING, Any, Protocol

import numpy as np

from _oars.engine.core.numpy_versions import quiet_caller
from _oars.engine.core.overrides import Override

if TYPE_CHECKING:
    from _oars.engine.core.devices import Device
    from _oars.engine.core.dim import Dim
    from _oars.engine.core.primitive import Primitive
    from _oars.engine.core.storage import Storage
    from _oars.engine.core.tensor import Tensor

# The fewest elements that are worth generated code, for each value of OARS_JIT.
COMPILE_FROM = {"0": sys.maxsize, "1": 1 << 15, "always": 0}


class Interpreter(Protocol):
    """Takes primitives instead of NumPy, and answers with stand-ins for arrays."""

    knows_sizes: bool

    def apply(self, primitive: Primitive, inputs: Sequence[Tensor], params: dict[str, Any]) -> Any:
        """The stand-in for the result, or a tuple of them."""

    def constant(self, array: np.ndarray) -> Any:
        """The stand-in for data that comes from Python."""

    def write(self, target: Tensor, value: Tensor) -> None:
        """Overwrite the elements of `target`."""

    def before_gradients(self) -> None:
        """The tape is about to be walked."""

    def guess(self, value: Any, keeps_sizes: bool = False) -> Any:
        """Take `value` in place of one that is unknown, or raise if that would be wrong."""

    def element(self, x: Tensor, position: int) -> Any:
        """A Dim for an element that only running can tell."""

    def value_of(self, number: Dim, asker: FrameType) -> Any:
        """Answer a Condition and record the answer, or raise."""


class Compiler(Protocol):
    """Runs large eager work as generated code."""

    def compute(
        self,
        primitive: Primitive,
        inputs: Sequence[Tensor],
        params: dict,
        device: Device | None = None,
    ) -> Any:
        """One primitive's value, with nothing recorded on the tape."""

    def fuse(
        self, key: Hashable, function: Callable[..., Sequence[Tensor]], inputs: Sequence[Tensor]
    ) -> list[Tensor]:
        """`function(*inputs)` as one plan and one tape node. Equal keys mean equal functions."""


class Recorder(Protocol):
    """Puts off the ops of a compiled function, and answers with pending tensors."""

    def call(self, function: Callable[..., Any], args: tuple, kwargs: dict[str, Any]) -> Any: ...

    def flush(self, reason: str) -> None:
        """Do all the work that has been put off."""

    def before_write(self, storage: Storage) -> None:
        """Flush, if that work reads this memory."""


RECORDING: dict[Context, Recorder] = {}  # of the threads that are in a compiled function


def flush_all(reason: str) -> None:
    for recorder in list(RECORDING.values()):
        recorder.flush(reason)


def compile_from(mode: str) -> int:
    if mode not in COMPILE_FROM:
        raise ValueError(f"OARS_JIT must be 0, 1 or always, got {mode!r}")
    return COMPILE_FROM[mode]


class Context:
    __slots__ = (
        "autocast",
        "compile_from",
        "device",
        "grad_enabled",
        "interpreter",
        "is_checked",
        "is_placed",
        "keys",
        "quietly",
        "ran_eagerly",
        "recorder",
        "recording",
    )
    compiler: Compiler  # filled in by the runtime

    def __init__(self) -> None:
        self.interpreter: Interpreter | None = None
        self.grad_enabled = True
        # Under `auto_cast`, what is called in each op's place: a twin that casts its arguments.
        self.autocast: Mapping[Callable[..., Any], Callable[..., Any]] | None = None
        # Ops go to the Program in static mode, and else to any `recorder`. Never while tracing.
        self.recording = True
        self.recorder: Recorder | None = None
        self.ran_eagerly = False  # set by any work on tensors that was not recorded
        self.keys: Iterator[Tensor] | None = None  # for random ops, if they were drawn beforehand
        self.is_checked = False  # within a call whose results FLAGS_check_nan_inf looks at
        self.is_placed = False  # within a call whose place has been chosen
        self.device: Device | None = None  # that place, if it is not the host
        self.compile_from = compile_from(os.environ.get("OARS_JIT") or "1")
        self.quietly = quiet_caller()


class _Local(threading.local):
    def __init__(self) -> None:
        self.context = Context()


local = _Local()


def switched(**switches: Any) -> Override:
    """Set some of this thread's switches for a while."""
    return Override(local.context, **switches)


def call_twin(function: Callable[..., Any], args: tuple, kwargs: dict[str, Any]) -> Any:
    """Make a call under `auto_cast`, which is off within it. A twin is an op of its own, so keys,
    recordings and Programs hold the casts without knowing of them."""
    context = local.context
    twins: Any = context.autocast
    try:  # `switched` would double a small call's cost
        context.autocast = None
        return twins[function](*args, **kwargs)
    finally:
        context.autocast = twins


def sizes_are_known() -> bool:
    """False while an op runs only to tell a Program the shapes of its results."""
    interpreter = local.context.interpreter
    return interpreter is None or interpreter.knows_sizes
