"""In-place forms and `out=`, derived from the ops: compute the result first, then write it."""

import functools
import inspect
import warnings
from collections.abc import Callable, Sequence
from contextvars import ContextVar
from typing import Any

import numpy as np

from _oars.engine import prims
from _oars.engine.autograd.writes import FEW, check_writable, is_plain, overwrite, write_plainly
from _oars.engine.core.context import COMPILE_FROM, local, switched
from _oars.engine.core.devices import REAL, Devices
from _oars.engine.core.errors import Untraceable, name_op
from _oars.engine.core.shapes import surely_differ
from _oars.engine.core.tape import Leaf
from _oars.engine.core.tensor import Tensor
from _oars.engine.runtime.dispatch import OFF, dispatched
from _oars.engine.runtime.program import Mode, Value, deferrable, is_recording
from _oars.engine.runtime.trees import leaves, map_leaves

_LARGE = COMPILE_FROM["1"]
_donated: ContextVar[Tensor | None] = ContextVar("donated", default=None)


def is_donated(x: Tensor) -> bool:
    """Whether the op that is running is to change `x` itself, and return that."""
    return _donated.get() is x


def _tensors_in(args: tuple, kwargs: dict[str, Any]) -> list[Tensor]:
    tensors = []
    for x in (*args, *kwargs.values()):
        if isinstance(x, Tensor):
            tensors.append(x)
        elif isinstance(x, list | tuple | dict | slice):
            tensors += [each for each in leaves(x) if isinstance(each, Tensor)]
    return tensors


def _is_taped(tensors: Sequence[Tensor]) -> bool:
    return local.context.grad_enabled and any(x.history for x in tensors)


def _sparing(target: Tensor, function: Callable[..., Any], args: tuple, kwargs: dict) -> Any:
    """Call `function`, on copies of what shares memory with `target` if a gradient may need it."""
    if _is_taped(tensors := _tensors_in(args, kwargs)):
        shared = {id(x) for x in tensors if x is target or x._storage is target.storage}
        copies = {id(x): prims.copy(x) for x in tensors if id(x) in shared}
        args, kwargs = map_leaves(lambda leaf: copies.get(id(leaf), leaf), (args, kwargs))
    return function(*args, **kwargs)


def assign_to(target: Tensor, value: Tensor) -> Tensor:
    """Make `target` hold `value`: in its own memory if shape and dtype allow, else in new."""
    if is_recording():
        if isinstance(target, Value):
            if Mode.main.in_block and target.array.block is not Mode.main.calls:
                raise ValueError(
                    "a branch or loop cannot assign to a value from outside; return it"
                )
            target.array, target.dtype, target._node = value.array, value.dtype, value._node
        else:
            Mode.main.append(_update, (target, value), {}).has_effect = True
    elif not surely_differ(target.dims, value.dims) and target.dtype is value.dtype:
        overwrite(target, value)
    elif target._link is not None and target._link.path is not None and _is_partial(target):
        raise ValueError(
            f"a {value.dtype.label} result of shape {list(value.dims)} cannot be written to a "
            f"{target.dtype.label} view of shape {list(target.dims)}"
        )
    else:
        _rebind(target, prims.copy(prims.beside(value, target) if Devices.in_use else value))
    return target


def _is_partial(view: Tensor) -> bool:
    """Whether the view is a part of something larger, which its owner expects to change."""
    return view.array.size != view.storage.root.size


def _update(target: Tensor, value: Tensor) -> None:
    with switched(grad_enabled=False):
        assign_to(target, value)


def _rebind(target: Tensor, value: Tensor) -> None:
    if local.context.interpreter is not None and type(target.array) in REAL:
        raise Untraceable("it changes the shape or dtype of a tensor from outside")
    trainable = not target.stop_gradient
    target.become(value)
    if trainable and not local.context.grad_enabled:
        target._paused = None
        target.stop_gradient = False


def into(out: Any, function: Callable[..., Any], args: tuple, kwargs: dict[str, Any]) -> Any:
    targets = list(out) if isinstance(out, tuple | list) else [out]
    if not all(isinstance(target, Tensor) for target in targets):
        raise ValueError(f"{function.__name__}: out must be a Tensor, got {type(out).__name__}")
    if is_recording():
        result = function(*args, **kwargs)
    else:
        result = _sparing(targets[0], function, args, kwargs)
    try:
        for target, value in zip(targets, leaves(result), strict=True):
            # A leaf that is given a constant stays a leaf: `assign` initialises parameters so.
            stays = not is_recording() and type(target.history) is Leaf and value.history is None
            (_update if stays else assign_to)(target, value)
    except ValueError as error:
        name_op(error, function.__name__)
        raise
    return result._make(targets) if hasattr(result, "_make") else out


def in_place(function: Callable[..., Any], way: bool | str = True) -> Callable[..., Any]:
    name, first = f"{function.__name__}_", next(iter(inspect.signature(function).parameters))

    def checked(target: Tensor, value: Tensor) -> Tensor:
        if way != "reshaping" and surely_differ(value.dims, target.dims):
            shapes = f"{list(value.dims)}, but must keep the shape {list(target.dims)}"
            raise ValueError(f"the result has shape {shapes} to be written in place")
        return target if value is target else assign_to(target, value)

    @functools.partial(dispatched, writes=True)
    def directly(*args: Any, **kwargs: Any) -> Tensor:
        return checked(args[0], function(*args, **kwargs))

    def large(target: Tensor, args: tuple, kwargs: dict[str, Any]) -> Tensor | None:
        """Without a second array, where no gradient flows and nothing else shows its memory."""
        tensors, storage = _tensors_in(args, kwargs), target._storage
        others = [
            x for x in tensors[1:] if x is not target and not (storage and x._storage is storage)
        ]
        if _is_taped(tensors) or len(others) < len(tensors) - 1 or local.context.interpreter:
            return None
        if way != "partly" or FEW * sum(x.array.size for x in others) >= target.array.size:
            return directly(*args, **kwargs)
        before = _donated.get()
        try:
            _donated.set(target)
            with switched(compile_from=OFF, recording=False):
                return checked(target, function(*args, **kwargs))
        finally:
            _donated.set(before)

    @functools.wraps(function)
    def changer(*args: Any, **kwargs: Any) -> Any:
        target = args[0] if args else kwargs.get(first, kwargs.get("input"))
        if not isinstance(target, Tensor):
            raise ValueError(f"{name}: {first} must be a Tensor, got {type(target).__name__}")
        is_usual = (
            way != "view" and not Mode.static and is_plain(target, *args[1:], *kwargs.values())
        )
        if not is_usual and is_recording():
            warnings.warn(
                f"in static mode {name} returns a new value, as {name[:-1]} does", stacklevel=2
            )
            return function(*args, **kwargs)
        try:
            if is_usual and target.array.size < _LARGE:
                value, array = function(*args, **kwargs), target.array
                if value.dtype is not target.dtype or value.array.shape != array.shape:
                    return checked(target, value)
                write_plainly(target, array, value.array)
                return target
            check_writable(target)
            if way == "view":
                _rebind(target, function(*args, **kwargs))
                return target
            is_large = type(target.array) is np.ndarray and target.array.size >= _LARGE
            if is_large and args and large(target, args, kwargs) is not None:
                return target
            return checked(target, _sparing(target, function, args, kwargs))
        except Exception as error:
            name_op(error, name)
            raise

    changer.__name__ = changer.__qualname__ = name
    if function.__doc__:
        without_examples = function.__doc__.partition(">>>")[0]
        changer.__doc__ = f"In place on `{first}`, which it returns. {without_examples}"
    return deferrable(changer)
