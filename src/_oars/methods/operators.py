"""Python's binary operators on tensors. There is no `__iadd__`: `x += 1` rebinds, as in Paddle."""

from collections.abc import Callable
from typing import Any

import numpy as np

from _oars.engine import prims
from _oars.engine.core import dtypes
from _oars.engine.core.context import RECORDING, local
from _oars.engine.core.devices import Devices
from _oars.engine.core.errors import name_op
from _oars.engine.core.tensor import EagerTensor, Tensor
from _oars.engine.runtime.dispatch import LAUNCHES, OFF
from _oars.engine.runtime.ops import OPS, Op, op
from _oars.engine.runtime.program import Mode
from _oars.ops.arguments import NUMBERS, Operand
from _oars.ops.creation.conversion import to_tensor
from _oars.ops.elementwise import arithmetic, comparison, logic
from _oars.ops.linalg.matmul import matmul

_NO_KEYWORDS: dict[str, Any] = {}
_FLOATS = (dtypes.float32, dtypes.float64)  # no number promotes them
_SCALARS: dict[dtypes.DType, dict[Any, Tensor]] = {x: {} for x in (*_FLOATS, dtypes.int64)}
_KEPT_SCALARS = 256


def _operator(
    function: Callable[..., Tensor], reflected: bool, takes_scalars: bool
) -> Callable[[Tensor, Any], Any]:
    def method(self: Tensor, other: Any) -> Tensor:
        context, kind = local.context, type(other)
        is_number = kind is float or kind is int
        if not (is_number or kind is EagerTensor or isinstance(other, Tensor)):
            if isinstance(other, np.ndarray):
                other = to_tensor(other, place=self.place) if other.ndim else other.item()
            elif not isinstance(other, NUMBERS):
                return NotImplemented
        elif context.autocast is not None:
            pass  # the op itself finds its twin
        elif RECORDING and context.recorder and context.recording and not Mode.static:
            args = (other, self) if reflected else (self, other)
            return context.recorder.call(function, args, _NO_KEYWORDS)
        elif not (context.interpreter or Mode.static or Devices.in_use):
            if (is_number and takes_scalars) and (
                self.dtype in _FLOATS
                or (self.dtype is dtypes.int64 and kind is int and abs(other) < 1 << 31)
            ):
                other, is_number = _scalar(other, self.dtype), False
            x, y = (other, self) if reflected else (self, other)
            # The key that the op would make, in half the time.
            if not is_number and x._signatures and y._signatures and context.compile_from != OFF:
                launch = LAUNCHES.get(
                    (
                        function,
                        context.grad_enabled,
                        dtypes.default_float,
                        x._signatures[(x._node if x._link is None else x.history) is not None],
                        y._signatures[(y._node if y._link is None else y.history) is not None],
                    )
                )
                if launch:
                    context.ran_eagerly = True
                    try:
                        return launch(x, y)
                    except Exception as error:
                        name_op(error, function.__name__)
                        raise
            return function(x, y)
        return function(other, self) if reflected else function(self, other)

    return method


def _scalar(number: float, dtype: dtypes.DType) -> Tensor:
    """As a tensor, so that one launch serves every value. Nothing writes to it."""
    known, key = _SCALARS[dtype], number or repr(number)  # 0.0 equals -0.0
    if (scalar := known.get(key)) is None:
        if len(known) >= _KEPT_SCALARS:
            known.clear()
        scalar = prims.constant(number, dtype)
        if abs(number) < 1 << 53:  # a larger int may round otherwise
            known[key] = scalar
    return scalar


def _define(
    name: str, function: Callable[..., Tensor], takes_scalars: bool = False, reflects: bool = True
) -> None:
    """Make `function` serve as `__name__`, and as `__rname__` if it `reflects`.

    One that `takes_scalars` gives the same for a number as for a zero-dim tensor that holds it.
    """
    for prefix in ("", "r") if reflects else ("",):
        method = _operator(function, bool(prefix), takes_scalars)
        OPS.append(Op(f"__{prefix}{name}__", method, public=False, method=True))


def _define_matmul(name: str, reflected: bool) -> None:
    """`@` takes two dtypes. As in Paddle, floats keep theirs; but none is truncated."""
    product = _operator(matmul, reflected, takes_scalars=False)

    def method(self: Tensor, other: Any) -> Any:
        if isinstance(other, np.ndarray):
            other = to_tensor(other, place=self.place)
        if isinstance(other, Tensor) and other.dtype is not self.dtype:
            if self.dtype.category < other.dtype.category:
                self = self if other.dtype.is_complex else self.astype(other.dtype)
            elif not self.dtype.is_complex and local.context.autocast is None:
                other = other.astype(self.dtype)
        return product(self, other)

    OPS.append(Op(name, method, public=False, method=True))


@op(public=False)
def multiply(x: Operand, y: Operand) -> Tensor:
    """`oars.multiply` without its refusal of int8.

    >>> (oars.to_tensor([3], "int8") * oars.to_tensor([4], "int8")).tolist()
    [12]
    """
    return arithmetic.binary(prims.multiply, x, y)


_define("add", arithmetic.add, takes_scalars=True)
_define("sub", arithmetic.subtract, takes_scalars=True)
_define("mul", multiply, takes_scalars=True)
_define("truediv", arithmetic.divide, takes_scalars=True)
_define("div", arithmetic.divide)
_define("floordiv", arithmetic.floor_divide)
_define("mod", arithmetic.remainder)
_define("pow", arithmetic.pow)
_define_matmul("__matmul__", reflected=False)
_define_matmul("__rmatmul__", reflected=True)
_define("and", logic.bitwise_and)
_define("or", logic.bitwise_or)
_define("xor", logic.bitwise_xor)
_define("lshift", logic.bitwise_left_shift)
_define("rshift", logic.bitwise_right_shift)
_define("eq", comparison.equal, takes_scalars=True, reflects=False)
_define("ne", comparison.not_equal, takes_scalars=True, reflects=False)
_define("lt", comparison.less_than, takes_scalars=True, reflects=False)
_define("le", comparison.less_equal, takes_scalars=True, reflects=False)
_define("gt", comparison.greater_than, takes_scalars=True, reflects=False)
_define("ge", comparison.greater_equal, takes_scalars=True, reflects=False)
