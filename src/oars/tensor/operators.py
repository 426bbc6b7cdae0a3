"""Python's binary operators on tensors. There is no `__iadd__`: `x += 1` rebinds, as in Paddle."""

from collections.abc import Callable
from typing import Any

import numpy as np

from oars.engine import prims
from oars.engine.core.devices import Devices
from oars.engine.core.errors import name_op
from oars.engine.core.primitive import Binary
from oars.engine.core.tensor import Tensor
from oars.engine.runtime.ops import OPS, Op, op
from oars.engine.runtime.program import Mode
from oars.tensor import arithmetic, comparison, logic
from oars.tensor.arguments import NUMBERS, Operand
from oars.tensor.conversion import to_tensor


def _operator(
    function: Callable[..., Tensor], reflected: bool, primitive: Binary | None = None
) -> Callable[[Tensor, Any], Any]:
    def method(self: Tensor, other: Any) -> Tensor:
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


def define_operator(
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


define_operator("add", arithmetic.add, prims.add)
define_operator("sub", arithmetic.subtract, prims.subtract)
define_operator("mul", multiply, prims.multiply)
define_operator("truediv", arithmetic.divide, prims.divide)
define_operator("div", arithmetic.divide)
define_operator("floordiv", arithmetic.floor_divide)
define_operator("mod", arithmetic.remainder)
define_operator("pow", arithmetic.pow)
define_operator("and", logic.bitwise_and)
define_operator("or", logic.bitwise_or)
define_operator("xor", logic.bitwise_xor)
define_operator("lshift", logic.bitwise_left_shift)
define_operator("rshift", logic.bitwise_right_shift)
define_operator("eq", comparison.equal, reflects=False)
define_operator("ne", comparison.not_equal, reflects=False)
define_operator("lt", comparison.less_than, reflects=False)
define_operator("le", comparison.less_equal, reflects=False)
define_operator("gt", comparison.greater_than, reflects=False)
define_operator("ge", comparison.greater_equal, reflects=False)
