"""Branches and loops that depend on a tensor's value. In eager mode they are plain Python."""

from __future__ import annotations

import contextlib
import functools
from collections.abc import Callable, Mapping, Sequence
from typing import Any

from _oars.engine import prims
from _oars.engine.core import dtypes
from _oars.engine.core.context import local
from _oars.engine.core.dim import is_known
from _oars.engine.core.errors import Untraceable
from _oars.engine.core.tensor import Tensor
from _oars.engine.runtime import control
from _oars.engine.runtime.program import Mode, Value, current_exporter, is_recording
from _oars.engine.runtime.trees import leaves, map_leaves, outline, with_leaves
from _oars.ops.creation.conversion import as_tensor
from _oars.programs.blocks import Block, RecordedBlock, append_call, as_value, common_dims


def _check_condition(condition: Any, caller: str) -> None:
    if not isinstance(condition, Tensor) or condition.dtype is not dtypes.bool:
        found = condition.dtype.label if isinstance(condition, Tensor) else type(condition).__name__
        raise TypeError(f"{caller}: the condition must be a bool Tensor, got {found}")
    if is_known(*condition.dims) and condition.array.size != 1:
        raise TypeError(
            f"{caller}: the condition must have one element, got shape {condition.shape}"
        )


def _are_alike(a: Sequence[Any], b: Sequence[Any]) -> bool:
    return list(map(is_known, a)) == list(map(is_known, b))


def branch(
    condition: Tensor, blocks: Sequence[Block], free: Sequence[Any], *_: Tensor
) -> list[Tensor]:
    results = cond(condition, lambda: blocks[0](free[0]), lambda: blocks[1](free[1]))
    return [prims.copy(each) for each in results]


def loop(
    state: list[Tensor], blocks: Sequence[Block], free: Sequence[Any], *_: Tensor
) -> list[Tensor]:
    state = while_loop(
        lambda *now: blocks[0](free[0], now)[0], lambda *now: blocks[1](free[1], now), state
    )
    return [prims.copy(each) for each in state]


def _tensors(tree: Any) -> list[Tensor]:
    return [as_tensor(each) for each in leaves(tree) if each is not None]


def _with_tensors(tree: Any, tensors: Sequence[Tensor]) -> Any:
    remaining = iter(tensors)
    return map_leaves(lambda leaf: leaf if leaf is None else next(remaining), tree)


def _traced(function: Callable[..., Any], *arguments: Any) -> Any:
    """An arm or a body may be wrong for these shapes, which is no error unless it runs."""
    try:
        return function(*arguments)
    except Exception as error:
        raise Untraceable(f"a branch or loop raises {error!r}") from error


def _traced_cond(pred: Any, functions: Sequence[Callable[[], Any]]) -> Any:
    trees: list[Any] = []

    def arm(function: Callable[[], Any]) -> list[Tensor]:
        trees.append(_traced(function))
        return _tensors(trees[-1])

    _check_condition(pred, "cond")
    results = control.cond(pred, *[functools.partial(arm, each) for each in functions])
    return _with_tensors(trees[0], results)


def _traced_loop(test: Callable[..., Any], body: Callable[..., Any], start: list[Any]) -> Any:
    def holds(*state: Tensor) -> Tensor:
        _check_condition(condition := _traced(test, *_with_tensors(start, state)), "while_loop")
        return condition

    def advanced(*state: Tensor) -> list[Tensor]:
        return _tensors(_traced(body, *_with_tensors(start, state)))

    return _with_tensors(start, control.while_loop(holds, advanced, _tensors(start)))


def cond(
    pred: Tensor | bool,
    true_fn: Callable[[], Any] | None = None,
    false_fn: Callable[[], Any] | None = None,
    name: str | None = None,
    return_names: Sequence[str] | None = None,
) -> Any:
    """The result of `true_fn()` or of `false_fn()`. Only the chosen one is computed.

    Args:
        pred: A bool tensor of one element.
        true_fn, false_fn: Functions whose results have one structure, or None for no result.
        return_names: Names for Paddle's error messages, which change nothing.

    >>> x = oars.to_tensor(3.0)
    >>> oars.static.nn.cond(x > 0, lambda: x * 2, lambda: -x).item()
    6.0
    """
    functions = [each or (lambda: None) for each in (true_fn, false_fn)]
    if not all(map(callable, functions)):
        raise TypeError("cond: true_fn and false_fn must be functions or None")
    if (exporter := current_exporter()) and not isinstance(pred, bool):
        return exporter.branch(pred, functions)
    if not is_recording() or isinstance(pred, bool):
        try:
            chosen = functions[not pred]
        except Untraceable:
            return _traced_cond(pred, functions)
        return chosen()
    _check_condition(pred, "cond")
    first, second = blocks = [RecordedBlock(each) for each in functions]
    if outline(first.tree, Tensor, []) != outline(second.tree, Tensor, []):
        raise ValueError(
            f"cond: the branches return different structures, {first.tree} and {second.tree}"
        )
    args = pred, blocks, [block.free for block in blocks]
    return with_leaves(
        first.tree, Tensor, append_call(branch, args, blocks, zip(first.values, second.values))
    )


def while_loop(
    cond: Callable[..., Tensor],
    body: Callable[..., Any],
    loop_vars: Sequence[Any],
    is_test: bool = False,
    name: str | None = None,
) -> Any:
    """Replace `loop_vars` by `body(*loop_vars)` for as long as `cond(*loop_vars)` holds.

    >>> start = [oars.to_tensor(1)]
    >>> oars.static.nn.while_loop(lambda x: x < 100, lambda x: [x * 3], start)[0].item()
    243
    """
    if not (callable(cond) and callable(body) and isinstance(loop_vars, list | tuple)):
        raise TypeError("while_loop: expected two functions, and a list or tuple of variables")
    if not loop_vars:
        raise ValueError("while_loop: loop_vars is empty")

    def advanced(*state: Any) -> list[Any]:
        result = body(*state)
        result = list(result) if isinstance(result, list | tuple) else [result]
        if len(leaves(result)) != len(leaves(state)):
            raise ValueError(
                f"while_loop: the body gives {len(leaves(result))} values for {len(leaves(state))}"
            )
        return result

    if exporter := current_exporter():
        return exporter.loop(cond, advanced, list(loop_vars))
    if not is_recording():
        state = list(loop_vars)
        if local.context.interpreter is not None:
            # If constants decide how often it turns, a loop that is no primitive can be unrolled.
            with contextlib.suppress(Untraceable):
                return _traced_loop(cond, advanced, state)
        while cond(*state):
            state = advanced(*state)
        return state
    start = map_leaves(as_value, list(loop_vars))

    def parameters(shapes: Sequence[Any]) -> Any:
        made = [
            Value(Mode.main.variable(dims, x.dtype), x.stop_gradient)
            for dims, x in zip(shapes, leaves(start))
        ]
        return with_leaves(start, Tensor, made)

    # A size that the body changes is unknown in it, so the body is recorded until none does.
    shapes, wider = None, [x.dims for x in leaves(start)]
    while shapes is None or not all(map(_are_alike, shapes, wider)):
        shapes, step = wider, RecordedBlock(advanced, parameters(wider))
        wider = [
            common_dims(a, b.dims) if len(a) == b.ndim else a for a, b in zip(shapes, step.values)
        ]
    test = RecordedBlock(cond, parameters(shapes))
    _check_condition(test.tree, "while_loop")
    args = leaves(start), [test, step], [test.free, step.free]
    return with_leaves(
        start, Tensor, append_call(loop, args, [test, step], zip(leaves(start), step.values))
    )


def case(
    pred_fn_pairs: Sequence[tuple[Tensor, Callable[[], Any]]],
    default: Callable[[], Any] | None = None,
    name: str | None = None,
) -> Any:
    """The result of the first function whose condition holds, else of `default` or the last one.

    Each of `pred_fn_pairs` is a bool tensor of one element, and a function with no arguments.

    >>> x = oars.to_tensor(5)
    >>> oars.static.nn.case([(x < 0, lambda: -x), (x < 9, lambda: x + 1)], lambda: x).item()
    6
    """
    if not pred_fn_pairs:
        if default is None:
            raise ValueError("case: there is nothing to choose from")
        return default()
    (pred, function), *rest = pred_fn_pairs
    return cond(pred, function, lambda: case(rest, default or pred_fn_pairs[-1][1]))


def switch_case(
    branch_index: Tensor,
    branch_fns: Mapping[int, Callable[[], Any]] | Sequence[Any],
    default: Callable[[], Any] | None = None,
    name: str | None = None,
) -> Any:
    """The result of the function with an index, else of `default` or the highest one.

    Args:
        branch_index: An integer tensor of one element.
        branch_fns: Functions with no arguments: in a dict by index, in (index, function) pairs,
            or in a list that counts from 0.

    >>> oars.static.nn.switch_case(oars.to_tensor(1), [lambda: "a", lambda: "b"])
    'b'
    """
    if not isinstance(branch_fns, Mapping):
        pairs = list(enumerate(branch_fns) if all(map(callable, branch_fns)) else branch_fns)
        if len(branch_fns := dict(pairs)) != len(pairs):
            raise ValueError("switch_case: two branches have the same index")
    return case([(branch_index == n, branch_fns[n]) for n in sorted(branch_fns)], default)
