"""Python's binary operators on tensors. There is no `__iadd__`: `x += 1` rebinds, as in Paddle."""

from collections.abc import Callable
from typing import Any

import numpy as np

from _oars.engine import prims
from _oars.engine.core.context import RECORDING, local
from _oars.engine.core.devices import Devices
from _oars.engine.core.errors import name_op
from _oars.engine.core.primitive import Binary
from _oars.engine.core.tensor import Tensor
from _oars.engine.runtime.ops import OPS, Op, op
from _oars.engine.runtime.program import Mode
from _oars.ops.arguments import NUMBERS, Operand
from _oars.ops.creation.conversion import to_tensor
from _oars.ops.elementwise import arithmetic, comparison, logic
from _oars.ops.linalg.matmul import matmul

_NO_KEYWORDS: dict[str, Any] = {}


def _operator(
    function: Callable[..., Tensor], reflected: bool, primitive: Binary | None = None
) -> Callable[[Tensor, Any], Any]:
    def method(self: Tensor, other: Any) -> Tensor:
        if RECORDING and (here := local.context).recorder and here.recording and not Mode.static:
            kind = type(other)
            if kind is float or kind is int or isinstance(other, Tensor):
                args = (other, self) if reflected else (self, other)
                return here.recorder.call(function, args, _NO_KEYWORDS)
        if isinstance(other, Tensor):
            dtype = self.dtype
            is_plain = not (Mode.static or Devices.in_use)
            if primitive and dtype is other.dtype and dtype.is_inexact and is_plain:
                try:  # the op would do nothing but call it
                    return primitive.apply(self, other)
                except Exception as error:
                    name_op(error, function.__name__)
                    raise
        else:
            if isinstance(other, np.ndarray):
                other = to_tensor(other, place=self.place) if other.ndim else other.item()
            elif not isinstance(other, NUMBERS):
                return NotImplemented
        return function(other, self) if reflected else function(self, other)

    return method


def _define(
    name: str,
    function: Callable[..., Tensor],
    primitive: Binary | None = None,
    reflects: bool = True,
) -> None:
    """Make `function` serve as `__name__`, and as `__rname__` if it `reflects`."""
    OPS.append(Op(f"__{name}__", _operator(function, False, primitive), public=False, method=True))
    if reflects:
        OPS.append(Op(f"__r{name}__", _operator(function, True), public=False, method=True))


@op(public=False)
def multiply(x: Operand, y: Operand) -> Tensor:
    """`oars.multiply` without its refusal of int8.

    >>> (oars.to_tensor([3], "int8") * oars.to_tensor([4], "int8")).tolist()
    [12]
    """
    return arithmetic.binary(prims.multiply, x, y)


_define("add", arithmetic.add, prims.add)
_define("sub", arithmetic.subtract, prims.subtract)
_define("mul", multiply, prims.multiply)
_define("truediv", arithmetic.divide, prims.divide)
_define("div", arithmetic.divide)
_define("floordiv", arithmetic.floor_divide)
_define("mod", arithmetic.remainder)
_define("pow", arithmetic.pow)
_define("matmul", matmul)
_define("and", logic.bitwise_and)
_define("or", logic.bitwise_or)
_define("xor", logic.bitwise_xor)
_define("lshift", logic.bitwise_left_shift)
_define("rshift", logic.bitwise_right_shift)
_define("eq", comparison.equal, reflects=False)
_define("ne", comparison.not_equal, reflects=False)
_define("lt", comparison.less_than, reflects=False)
_define("le", comparison.less_equal, reflects=False)
_define("gt", comparison.greater_than, reflects=False)
_define("ge", comparison.greater_equal, reflects=False)
