"""From the key of an eager call to a ready launch.

An op is traced once for all sizes, and runs as one plan. But compiling takes milliseconds, NumPy
rounds some things otherwise, and no result may depend on how often code has run. So a call *waits*
on NumPy, until it has been made often, only if it is small and both ways give the same bits.
"""

from __future__ import annotations

import functools
import sys
from collections.abc import Callable, Sequence
from typing import Any, TypeVar

from _oars.engine.core import dtypes
from _oars.engine.core.context import COMPILE_FROM, RECORDING, call_twin, local
from _oars.engine.core.devices import Devices
from _oars.engine.core.errors import Untraceable, name_op
from _oars.engine.core.nan_check import call_checked
from _oars.engine.core.symbols import Binding
from _oars.engine.core.tensor import EagerTensor, Tensor
from _oars.engine.runtime.bounded import BoundedCache
from _oars.engine.runtime.keys import RAW, describe, describe_keywords, without_sizes
from _oars.engine.runtime.program import Mode
from _oars.engine.runtime.routes import Route, Trace
from _oars.engine.runtime.signatures import Signature, signed
from _oars.utils.flags import Flags

F = TypeVar("F", bound=Callable[..., Any])

OFF = sys.maxsize
assert COMPILE_FROM["0"] == OFF
_LAUNCHES = 1 << 12  # that the table holds, before it starts anew
_WAIT = 512  # primitives that a Trace runs on NumPy, at any sizes, before it is worth compiling
_REPEATS = 16  # calls with one key, before a Trace that waits is bound to it

# By key. A launch takes the call's tensors; False stands for a call that cannot be traced.
LAUNCHES: dict[tuple[Any, ...], Any] = {}


class _Entry:
    """A key that has no launch yet."""

    __slots__ = ("binding", "bound", "calls", "trace")

    def __init__(self, trace: Trace | None, binding: Binding | None) -> None:
        self.trace, self.binding, self.calls = trace, binding, 0
        self.bound: Trace | None = None


_entries: BoundedCache[_Entry] = BoundedCache(2048, on_trial=512)
_routes: BoundedCache[Route] = BoundedCache(4096)


def signature_now(x: Tensor, tensors: list[Tensor]) -> Signature:
    tensors.append(x)
    return (x._signatures or signed(x))[(x._node if x._link is None else x.history) is not None]


def dispatched(plain: F, is_op: bool = False, writes: bool = False) -> F:
    """`plain` is a pure function of tensors, which runs primitive by primitive.

    One that `is_op` is put off by a recorder, and names itself in errors. It sees to static mode
    and to places by itself, with `by_plan`. One that `writes` may overwrite an argument that has
    no history, and whose memory no other argument shows.
    """
    if writes:
        vars(plain)["writes"] = True

    @functools.wraps(plain)
    def call(*args: Any, **kwargs: Any) -> Any:
        context = local.context
        if context.autocast is not None:
            return call_twin(call, args, kwargs)
        if Flags.check_nan_inf and not context.is_checked:
            return call_checked(call, args, kwargs)
        if RECORDING and is_op and context.recorder and context.recording and not Mode.static:
            return context.recorder.call(call, args, kwargs)
        if context.interpreter is not None or context.compile_from == OFF:
            return plain(*args, **kwargs)
        if Mode.static or Devices.in_use:
            return plain(*args, **kwargs) if is_op else by_plan(plain, args, kwargs)
        parts, tensors = [call, context.grad_enabled, dtypes.default_float], []
        try:
            for x in args:
                kind = type(x)
                if kind in RAW:
                    parts.append(x)
                elif kind is not list and isinstance(x, Tensor):  # `signature_now`, written out
                    node = x._node if x._link is None else x.history
                    parts.append((x._signatures or signed(x))[node is not None])
                    tensors.append(x)
                elif kind is list and len(x) < 8:  # and `describe`, for shapes and for joining
                    parts.append((list, len(x)))
                    for item in x:
                        if type(item) is int:
                            parts.append(item)
                        elif type(item) is EagerTensor and item._link is None and item._signatures:
                            parts.append(item._signatures[item._node is not None])
                            tensors.append(item)
                        else:
                            describe(item, parts, tensors, signature_now)
                else:
                    describe(x, parts, tensors, signature_now)
            if kwargs:
                describe_keywords(kwargs, parts, tensors, signature_now)
        except Untraceable:
            launch: Any = False
        else:
            launch = LAUNCHES.get(key := tuple(parts))
        if launch is False:
            return plain(*args, **kwargs)
        context.ran_eagerly = True
        try:
            return launch(*tensors) if launch else _warm_up(plain, key, tensors, args, kwargs)
        except Exception as error:
            if is_op:
                name_op(error, plain.__name__)
            raise

    return call  # type: ignore[return-value]


def _entry_for(plain: Callable[..., Any], key: tuple[Any, ...], arguments: Any) -> _Entry:
    sizeless, sizes, given = without_sizes(key)
    # What is folded from a weight cannot depend on Symbols, so each shape of one has its own Route.
    weights = [each.dims for each in given if each.is_packed(local.context.grad_enabled)]
    route = _routes.get((sizeless, *weights), lambda: Route(plain, arguments))
    return _Entry(*route.trace(sizes, given))


def _warm_up(
    plain: Callable[..., Any],
    key: tuple[Any, ...],
    tensors: Sequence[Tensor],
    args: tuple,
    kwargs: dict[str, Any],
    may_launch: bool = True,
) -> Any:
    entry = _entries.get(key, lambda: _entry_for(plain, key, (args, kwargs)))
    trace, context = entry.trace, local.context
    entry.calls += 1
    if trace is None:
        if may_launch and entry.calls > 1:
            _publish(key, False)
        return plain(*args, **kwargs)
    trace.waited += trace.cost
    is_new = trace.needs_plan and (entry.calls < _REPEATS or trace.waited < _WAIT)
    if trace.may_wait and (is_new or not may_launch) and not _compiles_all():
        before = context.compile_from
        try:  # `switched` would double a small call's cost
            context.compile_from = OFF  # the ops within it are as exact
            return plain(*args, **kwargs)
        finally:
            context.compile_from = before
    if entry.bound is None:
        entry.bound = trace if entry.binding is None else trace.bind(entry.binding)
    result = entry.bound(tensors)
    if may_launch and entry.calls > 1:
        _publish(key, entry.bound.launch(result, functools.partial(_publish, key)))
    return result


def _compiles_all() -> bool:
    """As with OARS_JIT=always, and on a GPU."""
    context = local.context
    return not context.compile_from or bool(context.device and context.device.generates_code)


def _publish(key: tuple[Any, ...], launch: Any) -> None:
    if len(LAUNCHES) >= _LAUNCHES:
        LAUNCHES.clear()
    LAUNCHES[key] = launch


def by_plan(plain: Callable[..., Any], args: tuple, kwargs: dict[str, Any]) -> Any:
    """The same choices in static mode and with devices, where no launch is kept."""
    context = local.context
    if context.interpreter is not None or context.compile_from == OFF:
        return plain(*args, **kwargs)
    parts = [plain, context.grad_enabled, dtypes.default_float, (Mode.static, context.device)]
    tensors: list[Tensor] = []
    try:
        describe(args, parts, tensors, signature_now)
        describe_keywords(kwargs, parts, tensors, signature_now)
    except Untraceable:
        return plain(*args, **kwargs)
    context.ran_eagerly = True
    return _warm_up(plain, tuple(parts), tensors, args, kwargs, may_launch=False)
