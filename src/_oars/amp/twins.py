"""Under `auto_cast` each op has a *twin*: an op that casts its tensors and then calls it.

A twin is traced like any op, so its casts are part of its plan.
"""

from __future__ import annotations

import functools
import inspect
import itertools
from collections.abc import Callable
from typing import Any

from _oars.amp.operators import FOLLOWED_BY, KEPT, LOOKUPS, UNCAST, operators_of
from _oars.amp.policy import Policy
from _oars.engine import prims
from _oars.engine.core.context import local
from _oars.engine.core.dtypes import DType, bfloat16, float16, float32
from _oars.engine.core.tensor import Tensor
from _oars.engine.runtime.ops import DECLARATIONS
from _oars.engine.runtime.trees import leaves, map_leaves

Function = Callable[..., Any]

_CASTABLE = (float32, float16, bfloat16)


def _is_castable(x: Any) -> bool:
    return isinstance(x, Tensor) and x.dtype in _CASTABLE


def _cast(tree: Any, dtype: DType) -> Any:
    if all(x.dtype is dtype for x in leaves(tree) if _is_castable(x)):
        return tree
    return map_leaves(lambda x: prims.cast(x, dtype) if _is_castable(x) else x, tree)


def _dtypes_in(tree: Any) -> set[DType]:
    return {x.dtype for x in leaves(tree) if _is_castable(x)}


def _needs_gradient(tree: Any) -> bool:
    return local.context.grad_enabled and any(x.history for x in leaves(tree) if _is_castable(x))


def _casting(op: Function, policy: Policy) -> Function:
    name, code = op.__name__, inspect.unwrap(op).__code__
    parameters = code.co_varnames[: code.co_argcount]
    second, addend = FOLLOWED_BY.get(name, ("", None))
    kept = {*KEPT.get(name, ()), addend}

    @functools.wraps(inspect.unwrap(op))
    def body(*args: Any, **kwargs: Any) -> Any:
        positional = dict(zip(itertools.chain(parameters, itertools.count()), args))
        given = positional | kwargs
        found = _dtypes_in([x for key, x in given.items() if key not in kept])
        if not found:
            return op(*args, **kwargs)
        dtype = policy.dtype_for(operators_of(name, given), found)
        if name in LOOKUPS and not _needs_gradient(given):  # which must add up in `dtype`
            return _cast(op(*args, **kwargs), dtype)
        result = op(
            *[x if key in kept else _cast(x, dtype) for key, x in positional.items()],
            **{key: x if key in kept else _cast(x, dtype) for key, x in kwargs.items()},
        )
        if added := _dtypes_in(given.get(addend)):
            return _cast(result, policy.dtype_for(frozenset([second]), {dtype, *added}))
        return result

    vars(body)["policy"] = policy  # for the operator statistics
    return body


def _widening(op: Function) -> Function:
    """As in Paddle, the lists do not reach in-place ops. But a float32 target takes half values."""

    @functools.wraps(inspect.unwrap(op))
    def body(*args: Any, **kwargs: Any) -> Any:
        if args and getattr(args[0], "dtype", None) is float32:
            args, kwargs = _cast((args, kwargs), float32)
        return op(*args, **kwargs)

    return body


class Twins(dict[Function, Function]):
    """By op, made on first use. Anything else that is called is its own twin."""

    __hash__ = object.__hash__  # type: ignore[assignment]
    __eq__, __ne__ = object.__eq__, object.__ne__

    def __init__(self, policy: Policy) -> None:
        self.policy = policy

    def __missing__(self, function: Function) -> Function:
        op, declare = DECLARATIONS.get(function, (function, None))
        if declare is None or op.__name__ in UNCAST:
            return function
        body = _casting(op, self.policy) if function is op else _widening(op)
        return self.setdefault(function, declare(body))


@functools.lru_cache(maxsize=256)
def twins_for(policy: Policy) -> Twins | None:
    """Equal blocks share their twins, and so their plans. None stands for no casting."""
    return None if policy.level == "O0" else Twins(policy)
