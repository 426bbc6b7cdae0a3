"""Paddle's tensor arrays, which are lists. So they grow in rewritten branches and loops."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

from _oars.engine.core.dtypes import DTypeLike
from _oars.engine.core.tensor import Tensor
from _oars.engine.runtime.program import current_exporter, is_recording
from _oars.programs import control_flow
from _oars.rewriting.assertions import require
from _oars.rewriting.lists import is_growing, length
from _oars.rewriting.numbers import is_unknown, kind_of, number_of, tensor_of
from _oars.rewriting.session import explained, usable
from _oars.rewriting.subscripts import Subscripts
from _oars.rewriting.tracing import Variables, loop


class TensorArray(list[Tensor]):
    """`while_loop` lets this change its length, and holds any other list to its own."""


def _checked(caller: str, array: Any) -> list[Any]:
    if not isinstance(array, list):
        raise TypeError(f"{caller}: array must be a list, got {type(array).__name__}")
    return array


def _index(caller: str, i: Any) -> Any:
    if kind_of(i) is not int or getattr(i, "dims", ()) not in ((), (1,)):
        raise TypeError(f"{caller}: i must be one integer, got {i!r}")
    return number_of(i)


def create_array(
    dtype: DTypeLike, initialized_list: Sequence[Tensor] | None = None
) -> list[Tensor]:
    """A list of tensors, which keep their own dtypes.

    >>> oars.tensor.create_array("float32")
    []
    """
    items = [] if initialized_list is None else initialized_list
    if not isinstance(items, list | tuple) or not all(isinstance(x, Tensor) for x in items):
        raise TypeError("create_array: initialized_list must be a list or tuple of tensors")
    return TensorArray(items)


def array_write(x: Tensor, i: Tensor | int, array: list[Tensor] | None = None) -> list[Tensor]:
    """Put `x` at place `i` of the array, which may be just past its end, and return the array.

    >>> len(oars.tensor.array_write(oars.ones([2]), oars.zeros([1], "int64")))
    1
    """
    if not isinstance(x, Tensor):
        raise TypeError(f"array_write: x must be a Tensor, got {type(x).__name__}")
    items, index = (
        _checked("array_write", TensorArray() if array is None else array),
        _index("array_write", i),
    )
    count = length(items)
    require(index <= count, IndexError("array_write: i is past the end of the array"))
    if is_unknown(index) and not items:
        items.append(x)
    elif is_unknown(index) or is_growing(items):
        Subscripts(items)[index : index + 1] = [x]
    elif index == count:
        items.append(x)
    else:
        items[index] = x
    return items


def array_read(array: list[Tensor], i: Tensor | int) -> Tensor:
    """The tensor at place `i`.

    >>> oars.tensor.array_read([oars.ones([2])], oars.zeros([1], "int64")).tolist()
    [1.0, 1.0]
    """
    return Subscripts(_checked("array_read", array))[_index("array_read", i)]


def array_length(array: list[Tensor]) -> Any:
    """An int, or a tensor if only running can tell it.

    >>> oars.tensor.array_length([oars.ones([2])])
    1
    """
    count = length(_checked("array_length", array))
    return tensor_of(count) if is_unknown(count) else count


def while_loop(
    cond: Callable[..., Tensor],
    body: Callable[..., Any],
    loop_vars: Sequence[Any],
    is_test: bool = False,
    name: str | None = None,
) -> Any:
    """Replace `loop_vars` by what `body` makes of them, for as long as `cond` of them holds.

    A tensor array among them may change its length. `is_test` changes nothing.

    >>> grow = lambda n, array: [n + 1, oars.tensor.array_write(n, n, array)]
    >>> start = [oars.to_tensor(0), oars.tensor.create_array("int64")]
    >>> len(oars.static.nn.while_loop(lambda n, _: n < 3, grow, start)[1])
    3
    """
    are_valid = callable(cond) and callable(body) and isinstance(loop_vars, list | tuple)
    if not (are_valid and any(isinstance(each, TensorArray) for each in loop_vars)):
        return control_flow.while_loop(cond, body, loop_vars)
    state = list(loop_vars)

    def step() -> Any:
        nonlocal state
        result = body(*state)
        state = list(result) if isinstance(result, list | tuple) else [result]
        if len(state) != len(loop_vars):
            raise ValueError(f"while_loop: the body gives {len(state)} values for {len(loop_vars)}")
        return cond(*state)

    goes_on = cond(*state)
    if is_recording() or current_exporter():
        with explained("while_loop"):
            loop(tensor_of(goes_on, bool), step, Variables())
            return [usable(each) for each in state]
    while goes_on:
        goes_on = step()
    return state
