"""Static mode: a Program is a list of op calls, replayed with real tensors when it runs."""

from __future__ import annotations

import dataclasses
import functools
import inspect
import itertools
import math
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, nullcontext
from typing import Any, ClassVar, TypeVar
from weakref import WeakValueDictionary

import numpy as np

from _oars.engine.core.context import RECORDING, Recorder, call_twin, local, switched
from _oars.engine.core.dim import Dim, is_known, unknown
from _oars.engine.core.dtypes import BY_NUMPY, DType
from _oars.engine.core.errors import Untraceable
from _oars.engine.core.shapes import Shape
from _oars.engine.core.tensor import Tensor
from _oars.engine.graph.unknown_sizes import OpenTracer
from _oars.engine.runtime.bounded import BoundedCache
from _oars.engine.runtime.trees import leaves, map_leaves

F = TypeVar("F", bound=Callable[..., Any])


class Variable:
    """Stands in for an array while a Program is built. `value` is known for constants only."""

    is_row_major = True
    default: Tensor | None = None  # for a feed whose value was stored with its model

    def __init__(self, shape: Shape, dtype: DType, value: np.ndarray | None = None) -> None:
        self.shape, self.dtype, self.value = shape, dtype.numpy, value
        self.name = ""
        self.block: list[Call] | None = None  # the calls among which it was made
        self.stop_gradient: bool | None = None  # as the user set it, if at all

    @property
    def ndim(self) -> int:
        return len(self.shape)

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    def __array__(self, dtype: Any = None, copy: Any = None) -> np.ndarray:
        if self.value is None:
            raise TypeError("a static value has no elements until an Executor runs its Program")
        return np.array(self.value, dtype)

    def __repr__(self) -> str:
        return f"%{self.name}"


class Value(Tensor):
    """What ops return in static mode: a handle on a Program's Variable."""

    def __init__(self, variable: Variable, stop_gradient: bool = True) -> None:
        self.array, self.dtype = variable, BY_NUMPY[variable.dtype]
        self._node = self._link = self._storage = self._signatures = None
        Tensor.stop_gradient.fset(self, stop_gradient)  # type: ignore[attr-defined]

    @property
    def stop_gradient(self) -> bool:
        return self._node is None

    @stop_gradient.setter
    def stop_gradient(self, stop: bool) -> None:
        Tensor.stop_gradient.fset(self, stop)  # type: ignore[attr-defined]
        self.array.stop_gradient = bool(stop)
        Mode.flags_set += 1

    @property
    def name(self) -> str:
        return self.array.name

    @name.setter
    def name(self, name: str) -> None:
        self.array.name = name

    def __repr__(self) -> str:
        described = f"shape={list(self.dims)}, dtype={self.dtype.label}"
        return f"Value(name={self.name}, {described}, stop_gradient={self.stop_gradient})"

    __str__ = __repr__


@dataclasses.dataclass(eq=False)
class Call:
    """An op's call. Variables and Dims stand in its arguments for what running will supply."""

    function: Callable[..., Any]
    args: tuple[Any, ...]
    kwargs: dict[str, Any]
    results: list[Variable]
    grad_enabled: bool
    has_effect: bool = False
    writes_state: bool = False  # to a tensor that it holds, as batch norm does in training
    needs_tape: bool = False
    is_for_training: bool = False  # so a clone for testing leaves it out
    # Called before each run, even of a plan, to bring the tensors that it holds up to date.
    preludes: tuple[Callable[[], None], ...] = ()
    optimizer: Any = None  # whose step this is, for checkpoints

    def name(self) -> str:
        return f"pd_op.{self.function.__name__}"

    def reads(self) -> Iterator[Variable]:
        pending = leaves((self.args, self.kwargs))
        while pending:
            leaf = pending.pop()
            if isinstance(leaf, Variable):
                yield leaf
            elif isinstance(leaf, Dim):
                pending += leaf.operands

    def __str__(self) -> str:
        def shown(leaf: Any) -> Any:
            if isinstance(leaf, Tensor | np.ndarray):
                return _Shown(f"<{_type_of(getattr(leaf, 'array', leaf))}>")
            return leaf

        args, kwargs = map_leaves(shown, (self.args, self.kwargs))
        arguments = ", ".join([*map(repr, args), *(f"{k}={v!r}" for k, v in kwargs.items())])
        results = ", ".join(f"{each}: {_type_of(each)}" for each in self.results)
        return f"{results}{' = ' if results else ''}{self.function.__name__}({arguments})"


class _Shown(str):
    __repr__ = str.__str__


def _type_of(array: Any) -> str:
    return f"{array.dtype.name}{list(array.shape)}"


def _size_of(tensor: Tensor, axis: int) -> int:
    return tensor.dims[axis]


class Program:
    """A recorded computation. Build it under `program_guard`, and run it with an Executor."""

    def __init__(self) -> None:
        self.feeds: list[Variable] = []
        self.calls: list[Call] = []
        self._own_calls = self.calls
        self.runners: BoundedCache[Any] = BoundedCache(32)  # the Executor's, by what is fetched
        self._numbers = itertools.count()
        # Of a startup Program: the parameters and optimizers that it has, or has not yet, started.
        self._started: WeakValueDictionary[int, Any] = WeakValueDictionary()
        self._unstarted: WeakValueDictionary[int, Any] = WeakValueDictionary()

    def add_to_startup(self, holder: Any) -> None:
        self._unstarted[id(holder)] = holder

    def start(self) -> list[tuple[Any, bool]]:
        """What this startup Program initialises, each with whether it has done so before."""
        if not (self._started or self._unstarted):
            return []
        holders = [(each, True) for each in self._started.values()]
        holders += [(x, False) for key, x in self._unstarted.items() if key not in self._started]
        self._started |= self._unstarted
        self._unstarted.clear()
        return holders

    def optimizers(self) -> list[Any]:
        return list(dict.fromkeys(call.optimizer for call in self.calls if call.optimizer))

    def variable(self, shape: Shape, dtype: DType, name: str | None = None) -> Variable:
        """A new Variable. Each unknown size becomes a Dim that reads it from this Variable."""
        variable = Variable(shape, dtype)
        sizes = enumerate(shape)
        variable.shape = tuple(n if is_known(n) else Dim(_size_of, (variable, a)) for a, n in sizes)  # type: ignore[misc]
        variable.name, variable.block = name or str(next(self._numbers)), self.calls
        return variable

    def record(self, function: Callable[..., Any], args: tuple, kwargs: dict[str, Any]) -> Any:
        """Append a call, after running it on stand-ins to check it and to learn its results."""
        tracer, held = OpenTracer(), list[Any]()

        def stand_in(leaf: Any) -> Any:
            if not isinstance(leaf, Tensor):
                return leaf
            probe = tracer.stand_in(leaf, getattr(leaf.array, "value", None))
            probe.stop_gradient = leaf.stop_gradient
            if not isinstance(leaf, Value):
                held.append((probe.array.memory, probe.array.memory.node))
            return probe

        with switched(interpreter=tracer, recording=False, autocast=None):
            probes = map_leaves(stand_in, (args, kwargs))
            try:
                result = function(*probes[0], **probes[1])
            except Untraceable as reason:
                raise TypeError(f"it cannot go into a Program, since {reason}") from None
        call = self.append(function, args, kwargs)
        call.writes_state = any(memory.node is not before for memory, before in held)

        def output(leaf: Any) -> Any:
            if not isinstance(leaf, Tensor):
                return leaf
            shape = tuple(unknown() for _ in leaf.dims) if tracer.guessed_sizes else leaf.dims
            call.results.append(self.variable(shape, leaf.dtype))
            call.results[-1].value = None if tracer.guessed_values else tracer.read(leaf).value
            return Value(call.results[-1], leaf.stop_gradient)

        return map_leaves(output, result)

    def append(self, function: Callable[..., Any], args: tuple, kwargs: dict[str, Any]) -> Call:
        def frozen(leaf: Any) -> Any:
            if isinstance(leaf, Value):
                return leaf.array
            return leaf.copy() if isinstance(leaf, np.ndarray) else leaf

        call = Call(function, *map_leaves(frozen, (args, kwargs)), [], local.context.grad_enabled)  # type: ignore[call-arg]
        self.calls.append(call)
        return call

    @property
    def in_block(self) -> bool:
        """Whether calls are going to a branch or a loop's body."""
        return self.calls is not self._own_calls

    def variables(self) -> list[Variable]:
        return [*self.feeds, *(result for call in self.calls for result in call.results)]

    def held_tensors(self) -> list[Tensor]:
        held = leaves([(call.args, call.kwargs) for call in self.calls])
        return list({id(x): x for x in held if isinstance(x, Tensor)}.values())

    def all_parameters(self) -> list[Tensor]:
        """The parameters that the calls use, in the order of their first use."""
        return [x for x in self.held_tensors() if hasattr(x, "trainable")]

    def persistables(self) -> list[Tensor]:
        """The parameters, and the other tensors that the calls use and that are `persistable`."""
        return [x for x in self.held_tensors() if x.persistable]

    def global_block(self) -> Program:
        """A Program is its own outermost block."""
        return self

    program = property(global_block)

    @property
    def ops(self) -> list[Call]:
        return self.calls.copy()

    def _prune(self, targets: Any) -> Program:
        """A copy with only what these values need."""
        program = self.clone()
        program.calls[:] = self.calls_for([each.array for each in leaves(targets)])
        return program

    def _optimized_guard(self, param_and_grads: Any) -> AbstractContextManager[None]:
        """In Paddle it marks operators as an optimizer's. Here a whole step is one call."""
        return nullcontext()

    def calls_for(self, fetches: Sequence[Variable]) -> list[Call]:
        """The calls that have effects, and those that they or `fetches` depend on."""
        needed, calls = set(fetches), []
        for call in reversed(self.calls):
            if call.has_effect or not needed.isdisjoint(call.results):
                calls.append(call)
                needed.update(call.reads())
        return calls[::-1]

    def clone(self, for_test: bool = False) -> Program:
        """A copy with the same values, to which calls can be added separately.

        With `for_test`, ops that take `training` get False, those that take a rate of `dropout` get
        0, and updates made from gradients go.
        """
        program = Program()
        program.feeds, program._numbers = self.feeds.copy(), self._numbers
        from_gradients: set[Variable] = set()
        for call in self.calls:
            if for_test and call.is_for_training:
                continue
            if for_test and (call.needs_tape or not from_gradients.isdisjoint(call.reads())):
                from_gradients.update(call.results)
                if call.has_effect:
                    continue
            program.calls.append(_for_inference(call) if for_test else call)
        return program

    def __str__(self) -> str:
        lines = [f"{each}: {_type_of(each)} = data({each.name!r})" for each in self.feeds]
        return (
            "\n    ".join(["Program {", *lines, *"\n".join(map(str, self.calls)).splitlines()])
            + "\n}"
        )

    __repr__ = __str__


_FOR_TESTING = {"training": False, "dropout": 0.0}


def _for_inference(call: Call) -> Call:
    signature = inspect.signature(call.function)
    if not (changes := {k: v for k, v in _FOR_TESTING.items() if k in signature.parameters}):
        return call
    bound = signature.bind(*call.args, **call.kwargs)
    bound.arguments.update(changes)
    return dataclasses.replace(call, args=bound.args, kwargs=bound.kwargs, writes_state=False)


class Mode:
    """Process-wide, as in Paddle."""

    static = False
    exporters: ClassVar[dict[int, Any]] = {}  # by thread, while it saves a model
    flags_set = 0  # counts changes of stop_gradient, each of which outdates the plans
    main = Program()
    startup = Program()


def is_recording() -> bool:
    return Mode.static and local.context.recording


def current_exporter() -> Any:
    """What takes this thread's ops, branches and loops, if it is saving a model."""
    return Mode.exporters.get(threading.get_ident()) if Mode.exporters else None


def current_recorder() -> Recorder | None:
    """What takes this thread's ops, if it is in a compiled function."""
    context = local.context
    return context.recorder if context.recording and not Mode.static else None


def deferrable(function: F) -> F:
    """Let a compiled function put off this one as it does an op. It must be as pure as an op is."""

    @functools.wraps(function)
    def call(*args: Any, **kwargs: Any) -> Any:
        if local.context.autocast is not None:
            return call_twin(call, args, kwargs)
        if RECORDING and (recorder := current_recorder()):
            return recorder.call(call, args, kwargs)
        return function(*args, **kwargs)

    return call  # type: ignore[return-value]
