"""Tensor's members, operators and printing. Importing this package attaches them."""

from _oars import ops
from _oars.engine.core.tensor import Tensor
from _oars.engine.runtime.ops import OPS
from _oars.methods import (
    attributes,
    casting,
    creation,
    exchange,
    gradients,
    memory,
    operators,
    printing,
    softmax,
    views,
)

for _each in OPS:
    if _each.method:
        setattr(Tensor, _each.name, _each.function)
