"""In-place forms and `out=`, derived from the ops: compute the result first, then write it."""

import functools
import inspect
import warnings
from collections.abc import Callable
from typing import Any

from _oars.engine import prims
from _oars.engine.autograd.writes import check_writable, overwrite
from _oars.engine.core.context import local, switched
from _oars.engine.core.devices import REAL, Devices
from _oars.engine.core.errors import Untraceable, name_op
from _oars.engine.core.shapes import surely_differ
from _oars.engine.core.tape import Leaf
from _oars.engine.core.tensor import Tensor
from _oars.engine.runtime.program import Mode, Value, deferrable, is_recording
from _oars.engine.runtime.trees import leaves, map_leaves


def _sparing(target: Tensor, function: Callable[..., Any], args: tuple, kwargs: dict) -> Any:
    """Call `function`, on copies of what shares memory with `target` if a gradient may need it."""
    tensors = [x for x in leaves((args, kwargs)) if isinstance(x, Tensor)]
    if local.context.grad_enabled and any(x.history for x in tensors):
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
    return out


def in_place(function: Callable[..., Any], as_view: bool) -> Callable[..., Any]:
    name, first = f"{function.__name__}_", next(iter(inspect.signature(function).parameters))

    @functools.wraps(function)
    def changer(*args: Any, **kwargs: Any) -> Any:
        target = args[0] if args else kwargs.get(first, kwargs.get("input"))
        if not isinstance(target, Tensor):
            raise ValueError(f"{name}: {first} must be a Tensor, got {type(target).__name__}")
        if is_recording():
            warnings.warn(
                f"in static mode {name} returns a new value, as {name[:-1]} does", stacklevel=2
            )
            return function(*args, **kwargs)
        try:
            check_writable(target)
            if as_view:
                _rebind(target, function(*args, **kwargs))
                return target
            value = _sparing(target, function, args, kwargs)
            if surely_differ(value.dims, target.dims):
                shapes = f"{list(value.dims)}, but must keep the shape {list(target.dims)}"
                raise ValueError(f"the result has shape {shapes} to be written in place")
            return assign_to(target, value)
        except Exception as error:
            name_op(error, name)
            raise

    changer.__name__ = changer.__qualname__ = name
    changer.__doc__ = f"The in-place form of `{function.__name__}`: changes and returns `{first}`."
    return deferrable(changer)
