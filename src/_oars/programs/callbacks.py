"""Calls of a Program that run Python, or whose gradient is written by hand."""

from __future__ import annotations

import itertools
from collections.abc import Callable, Sequence
from typing import Any

from _oars.autograd.py_layer import PyLayer
from _oars.engine import prims
from _oars.engine.core.context import switched
from _oars.engine.core.dim import is_known
from _oars.engine.core.errors import not_while_tracing
from _oars.engine.core.tensor import Tensor
from _oars.engine.runtime.program import Mode, Value, current_exporter, is_recording
from _oars.engine.runtime.trees import leaves, with_leaves
from _oars.ops import to_tensor
from _oars.ops.linalg.arguments import check_choice
from _oars.programs.blocks import Block, RecordedBlock


class _ByHand(PyLayer):
    """Copies of `outputs()`. `rule` takes their gradients, and gives those of the `inputs`."""

    @staticmethod
    def forward(ctx: Any, inputs: list[Tensor], outputs: Callable[[], Any], rule: Any) -> Any:
        ctx.rule, ctx.stops = rule, [x.stop_gradient for x in inputs]
        return [prims.copy(each) for each in outputs()]

    @staticmethod
    def backward(ctx: Any, *grads: Tensor) -> Any:
        found = ctx.rule(*grads)
        if len(found) != len(ctx.stops):
            raise ValueError(
                f"a backward function gave {len(found)} gradients for {len(ctx.stops)} inputs"
            )
        return [[None if stops else grad for grad, stops in zip(found, ctx.stops)]]


def _with_rule(inputs: list[Tensor], outputs: list[Tensor], rule: Any) -> list[Tensor]:
    return _ByHand.apply(inputs, lambda: outputs, rule)


def _results_like(values: Sequence[Tensor], stop_gradient: bool) -> list[Value]:
    return [Value(Mode.main.variable(x.dims, x.dtype), stop_gradient) for x in values]


def _tensors(tree: Any) -> list[Tensor]:
    return [each for each in leaves(tree) if isinstance(each, Tensor)]


def Print(
    input: Tensor,
    first_n: int = -1,
    message: str | None = None,
    summarize: int = 20,
    print_tensor_name: bool = True,
    print_tensor_type: bool = True,
    print_tensor_shape: bool = True,
    print_tensor_layout: bool = True,
    print_tensor_lod: bool = True,
    print_phase: str = "both",
) -> Tensor:
    """A copy of `input`, which is printed whenever the Program runs. A saved model prints nothing.

    Args:
        first_n: How many times to print; if negative, there is no limit.
        message: A line to print with it.
        summarize: How many elements to show; -1 for all.
        print_tensor_name, print_tensor_type, print_tensor_shape: Whether to show these too.
        print_tensor_layout, print_tensor_lod: Ignored, since a tensor has neither here.
        print_phase: "forward" for the value, "backward" for its gradient, or "both".

    >>> _ = oars.static.Print(oars.arange(5), summarize=2, print_tensor_name=False)
    Variable:
      - shape: [5]
      - dtype: int64
      - data: [0 1]
    """
    check_choice(
        phase := print_phase.lower(), ("forward", "backward", "both"), "Print: print_phase"
    )
    name, counts = input.name, {"forward": itertools.count(), "backward": itertools.count()}

    def shown(x: Tensor, when: str) -> list[Tensor]:
        not_while_tracing("it prints")
        if phase in (when, "both") and not 0 <= first_n <= next(counts[when]):
            elements = x.flatten()[: None if summarize < 0 else summarize].tolist()
            lines = {
                "message": message,
                "shape": print_tensor_shape and str(list(x.dims)),
                "dtype": print_tensor_type and x.dtype.label,
                "data": f"[{' '.join(f'{n:f}' if type(n) is float else str(n) for n in elements)}]",
            }
            title = f" {name}{'@GRAD' * (when == 'backward')}" * print_tensor_name
            print(f"Variable:{title}", *(f"  - {k}: {v}" for k, v in lines.items() if v), sep="\n")
        return [x]

    def run(x: Tensor) -> Tensor:
        if current_exporter():
            return x
        return _with_rule([x], shown(x, "forward"), lambda grad: shown(grad, "backward"))[0]

    if not is_recording():
        return run(input)
    run.__name__, [result] = "print", _results_like([input], input.stop_gradient)
    call = Mode.main.append(run, (input,), {})
    call.results, call.has_effect = [result.array], True
    return result


def _numpy_call(function: Callable[..., Any], given: Sequence[Tensor], likes: Any) -> list[Any]:
    """Its results, as tensors of the dtypes of `likes`."""
    not_while_tracing("it calls py_func's Python")
    result = function(*[each.numpy() for each in given])
    arrays = list(result) if isinstance(result, tuple | list) else [result]
    if likes and len(arrays) != len(likes):
        raise ValueError(f"py_func: expected {len(likes)} results, got {len(arrays)}")
    return [a if a is None else to_tensor(a, like.dtype) for a, like in zip(arrays, likes)]


def py_func(
    func: Callable[..., Any],
    x: Tensor | Sequence[Tensor] | None,
    out: Any,
    backward_func: Callable[..., Any] | None = None,
    skip_vars_in_backward_input: Tensor | Sequence[Tensor] | None = None,
) -> Any:
    """Have the Program call a function of NumPy arrays, and return `out`.

    Args:
        func: Takes an array for each of `x`, and returns one for each of `out`.
        x: A value, a list of them, or None.
        out: Likewise. They come from a block's `create_var`, with the results' shapes and dtypes.
        backward_func: Takes `x`, `out` and the gradients of `out`, and returns those of `x`.
            Without it, no gradient passes.
        skip_vars_in_backward_input: Those of `x` and `out` that `backward_func` does not take.
    """
    if not is_recording():
        raise AssertionError("py_func: needs static mode; in eager mode, use a PyLayer")
    inputs, outputs = _tensors(x), _tensors(out)
    if not all(isinstance(each, Value) for each in outputs):
        raise TypeError("py_func: out must be values of the Program, as create_var gives them")
    skipped = {id(each.array) for each in _tensors(skip_vars_in_backward_input)}
    are_taken = [id(each.array) not in skipped for each in inputs + outputs]
    likes = [Value(each.array) for each in outputs]

    def run(*tensors: Tensor) -> list[Tensor]:
        results = _numpy_call(func, tensors, likes)
        for result, like in zip(results, likes):
            sizes = zip(like.dims, result.dims)
            if like.ndim != result.ndim or any(is_known(m) and m != n for m, n in sizes):
                raise ValueError(f"py_func: {like} was given shape {list(result.dims)}")
        if backward_func is None or not results:
            return results
        taken = list(itertools.compress([*tensors, *results], are_taken))
        return _with_rule(
            list(tensors), results, lambda *g: _numpy_call(backward_func, [*taken, *g], tensors)
        )

    run.__name__, program = "py_func", Mode.main
    call = program.append(run, tuple(inputs), {})
    call.results, call.has_effect = [each.array for each in outputs], not outputs
    program.feeds[:] = [each for each in program.feeds if each not in call.results]
    if backward_func is not None and not all(each.stop_gradient for each in inputs):
        for each in outputs:
            each.stop_gradient = False
    return out


def pylayer(
    inputs: list[Tensor], outputs: list[Tensor], backward: Block, free: list[Tensor], gives: Any
) -> list[Tensor]:
    def rule(*grads: Tensor) -> list[Tensor | None]:
        found = iter(backward(free, grads))
        return [next(found) if is_given else None for is_given in gives]

    return _with_rule(inputs, outputs, rule)


def static_pylayer(
    forward_fn: Callable[..., Any],
    inputs: list[Any],
    backward_fn: Callable[..., Any] | None = None,
    name: str | None = None,
) -> Any:
    """The result of `forward_fn` on the list `inputs`, with a gradient that is written by hand.

    `backward_fn` takes a gradient for each tensor of the result, and returns one, or None, for each
    tensor among the inputs. Without it, none of them may need a gradient.
    """
    if not is_recording():
        raise AssertionError("static_pylayer: needs static mode; in eager mode, use a PyLayer")
    tensors = _tensors(inputs)
    stop_gradient = all(x.stop_gradient for x in tensors)
    if backward_fn is None and not stop_gradient:
        raise ValueError("static_pylayer: an input needs a gradient, so backward_fn must be given")
    with switched(grad_enabled=False):
        results = leaves(forward_fn(*inputs))
    if backward_fn is not None and (outputs := _tensors(results)):
        block = RecordedBlock(backward_fn, _results_like(outputs, True))
        gives = [each is not None for each in leaves(block.tree)]
        if len(gives) != len(tensors):
            raise ValueError(
                f"static_pylayer: backward_fn gives {len(gives)} results for {len(tensors)} inputs"
            )
        made = _results_like(outputs, stop_gradient)
        call = Mode.main.append(pylayer, (tensors, outputs, block, block.free, gives), {})
        call.results = [each.array for each in made]
        results = with_leaves(results, Tensor, made)
    return results[0] if len(results) == 1 else results
