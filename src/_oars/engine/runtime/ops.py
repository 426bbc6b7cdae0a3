"""The `op` decorator, which makes a plain function over primitives into part of Paddle's API."""

from __future__ import annotations

import functools
import inspect
import sys
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from types import FunctionType
from typing import Any, TypeVar

import numpy as np

from _oars.engine.autograd.writes import check_writable
from _oars.engine.core.context import call_twin, local
from _oars.engine.core.devices import Devices
from _oars.engine.core.errors import name_op
from _oars.engine.core.nan_check import call_checked
from _oars.engine.core.tensor import Tensor
from _oars.engine.runtime.dispatch import by_plan, dispatched
from _oars.engine.runtime.mutation import in_place, into
from _oars.engine.runtime.placing import placed_call
from _oars.engine.runtime.program import Mode, current_exporter, current_recorder
from _oars.utils.docstrings import COMMON, completed
from _oars.utils.flags import Flags
from _oars.utils.spellings import Order, Spellings

F = TypeVar("F", bound=Callable[..., Any])

# Other keywords that Paddle takes for a parameter, in any op that has it.
SPELLINGS = {"input": "x", "other": "y", "dim": "axis", "size": "shape", "tensors": "x"}


@dataclass(frozen=True)
class Op:
    name: str
    function: Callable[..., Any]
    public: bool  # as oars.<name>
    method: bool  # as Tensor.<name>
    recorded: bool = False  # it is an op proper, and not derived from one or merely registered


OPS: list[Op] = []
MEMBERS: dict[str, Any] = {}
# For each op and in-place form: the op, and what declares another body in the same way.
DECLARATIONS: dict[Callable[..., Any], tuple[Callable[..., Any], Callable[[Any], Any]]] = {}


def op(
    *,
    method: bool = False,
    inplace: bool | str = False,
    fuse: bool = True,
    public: bool = True,
    also: str = "",
    operators: str = "",
    spellings: Mapping[str, str] | None = None,
    order: Order | None = None,
    defaults: Mapping[str, Any] | None = None,
    gathers: str | None = None,
) -> Callable[[F], F]:
    """Declare an op. It then records itself in static mode, names itself in errors, and has `out=`.

    `method` makes it a Tensor method too, and `public=False` keeps it out of the top namespace.
    `inplace` adds the form with a trailing underscore: True writes the result into the first
    argument, "reshaping" lets that change its shape, "partly" lets the op do the writing itself,
    and "view" makes that argument the result.
    Its primitives `fuse` into one plan; turn that off where the plain arguments are data, since
    each call would have a key of its own. `also` lists other names for it, `operators` the special
    methods that it serves as, and `spellings`, `order` and `defaults` are its
    `Spellings`. The parameter that it `gathers` may be given as separate ints, as in
    `x.reshape(2, 3)`. A parameter named `inplace` is honoured here, so the function ignores it.
    """

    def declare(function: F) -> F:
        def wrap(body: Callable[..., Any]) -> Any:
            declared = Spellings(SPELLINGS | dict(spellings or {}), order, defaults or {})
            return _wrapped(body, fuse, declared, gathers)

        wrapper = wrap(function)
        DECLARATIONS[wrapper] = wrapper, wrap
        names = [function.__name__, *also.split()]
        OPS.extend(Op(name, wrapper, public, method, True) for name in names)
        OPS.extend(Op(name, wrapper, False, True) for name in operators.split())
        if inplace:
            changer = in_place(wrapper, inplace)
            DECLARATIONS[changer] = wrapper, lambda body: in_place(wrap(body), inplace)
            OPS.extend(Op(f"{name}_", changer, public, True) for name in names)
        return wrapper

    return declare


def register(*, method: bool = False, public: bool = True) -> Callable[[F], F]:
    """Export a function that is no op: it runs at once, even in static mode."""

    def declare(function: F) -> F:
        OPS.append(Op(function.__name__, function, public, method))
        return function

    return declare


def members(holder: type) -> None:
    """Attach the methods and properties of a class to Tensor."""
    for name, member in vars(holder).items():
        if isinstance(member, property | FunctionType):
            setattr(Tensor, name, member)
            MEMBERS[name] = member


def _wrapped(
    function: Callable[..., Any], fuse: bool, declared: Spellings, gathers: str | None
) -> Any:
    name, code = function.__name__, inspect.unwrap(function).__code__
    parameters = code.co_varnames[: code.co_argcount + code.co_kwonlyargcount]
    aliases = {
        k: v for k, v in declared.keywords.items() if v in parameters and k not in parameters
    }
    spellings = Spellings(aliases, order := declared.order, declared.defaults)
    strict = [function.__annotations__.get(each) in (Tensor, "Tensor") for each in parameters]
    first_is_tensor = bool(code.co_argcount) and strict[0]
    out_position = (
        parameters.index("out") if "out" in parameters[: code.co_argcount] else sys.maxsize
    )
    gathered = parameters.index(gathers) if gathers else sys.maxsize
    switch = parameters.index("inplace") if "inplace" in parameters else sys.maxsize
    # More positional arguments than this need a closer look.
    plain_count = min(out_position, gathered + 1, switch)

    def check_tensors(args: tuple, kwargs: dict[str, Any], has_failed: bool = False) -> None:
        """Some ops take more than a tensor where one is optional, so only a failure is blamed."""
        given = dict(zip(parameters[: code.co_argcount], args)) | kwargs
        for parameter, required in zip(parameters, strict):
            if has_failed and given.get(parameter) is not None:
                required |= function.__annotations__.get(parameter) == "Tensor | None"
            if required and parameter in given and not isinstance(given[parameter], Tensor):
                kind = type(given[parameter]).__name__
                error = ValueError(f"{parameter} must be a Tensor, got {kind}")
                name_op(error, name)
                raise error from None

    def standardise(args: tuple, kwargs: dict[str, Any]) -> tuple[tuple, Any]:
        """Replace other spellings in `kwargs`, and take `out` away from the arguments."""
        args = spellings.respell(name, args, kwargs)
        if len(args) > gathered + 1 and isinstance(args[gathered + 1], int | Tensor | np.integer):
            args = (*args[:gathered], list(args[gathered:]))
        check_tensors(args, kwargs)
        if switch < sys.maxsize and (
            kwargs.pop("inplace", False) or any(args[switch : switch + 1])
        ):
            check_writable(target := args[0] if args else kwargs[parameters[0]])
            return (*args[:switch], False, *args[switch + 1 :])[: len(args)], target
        if len(args) > out_position:
            return (*args[:out_position], None, *args[out_position + 1 :]), args[out_position]
        return args, kwargs.pop("out", None)

    has_place = next((each for each in ("place", "device") if each in parameters), "")

    def placed(args: tuple, kwargs: dict[str, Any]) -> Any:
        place = (dict(zip(parameters, args)) | kwargs).get(has_place)
        if place is None and not Devices.in_use:
            return body(*args, **kwargs)
        return placed_call(lambda: body(*args, **kwargs), (args, kwargs), place)

    def body(*args: Any, **kwargs: Any) -> Any:
        is_usual = not (Mode.static or Devices.in_use)  # and then it has been dispatched already
        return (
            function(*args, **kwargs) if is_usual or not fuse else by_plan(function, args, kwargs)
        )

    @functools.wraps(function)
    def plain(*args: Any, **kwargs: Any) -> Any:
        if kwargs or len(args) > plain_count or (order and order.is_of(args)):
            args, out = standardise(args, kwargs)
            if out is not None:
                return into(out, wrapper, args, kwargs)
        elif first_is_tensor and args and not isinstance(args[0], Tensor):
            check_tensors(args, kwargs)
        try:
            if Mode.static and local.context.recording:
                return Mode.main.record(wrapper, args, kwargs)
            if Mode.exporters and (exporter := current_exporter()):
                return exporter.op(wrapper, function, args, kwargs)
            if Devices.in_use or has_place:
                return placed(args, kwargs)
            return body(*args, **kwargs) if Mode.static else function(*args, **kwargs)
        except Exception as error:
            check_tensors(args, kwargs, has_failed=isinstance(error, AttributeError))
            name_op(error, name)
            raise

    wrapper = dispatched(plain, is_op=True) if fuse else _recorded(plain)
    wrapper.__doc__ = completed(function.__doc__, (*parameters, "out"), COMMON)
    if "out" not in parameters:
        wrapper.__signature__ = _signature_with_out(function)  # type: ignore[attr-defined]
    return wrapper


def _recorded(plain: Callable[..., Any]) -> Callable[..., Any]:
    @functools.wraps(plain)
    def call(*args: Any, **kwargs: Any) -> Any:
        if local.context.autocast is not None:
            return call_twin(call, args, kwargs)
        if Flags.check_nan_inf and not local.context.is_checked:
            return call_checked(call, args, kwargs)
        recorder = current_recorder()
        return recorder.call(call, args, kwargs) if recorder else plain(*args, **kwargs)

    return call


_OUT = inspect.Parameter("out", inspect.Parameter.KEYWORD_ONLY, default=None, annotation="Any")


def _signature_with_out(function: Callable[..., Any]) -> inspect.Signature:
    signature = inspect.signature(function)
    parameters = sorted([*signature.parameters.values(), _OUT], key=lambda each: each.kind)
    return signature.replace(parameters=parameters)
