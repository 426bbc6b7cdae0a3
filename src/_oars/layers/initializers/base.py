"""What initializers share."""

from __future__ import annotations

import math
from typing import Any

from _oars.engine import prims
from _oars.engine.autograd.writes import overwrite
from _oars.engine.core.context import switched
from _oars.engine.core.dtypes import DType
from _oars.engine.core.shapes import Shape
from _oars.engine.core.storage import unversioned
from _oars.engine.core.tensor import Tensor
from _oars.engine.runtime.deferred import from_thunk, thunk_for


def fans(dims: Shape) -> tuple[int, int]:
    """Inputs and outputs per unit. Paddle's matrices are [in, out], its filters [out, in, ...]."""
    if len(dims) <= 2:
        return (dims[0], dims[-1]) if dims else (1, 1)
    field = math.prod(dims[2:])
    return dims[1] * field, dims[0] * field


class Initializer:
    """Called on a tensor, it overwrites the elements. Subclasses define `values` or `forward`."""

    def values(self, dims: Shape, dtype: DType) -> Tensor:
        raise NotImplementedError(f"{type(self).__name__} defines neither values nor forward")

    def forward(self, param: Tensor, block: Any = None) -> None:
        def draw() -> Tensor:
            return prims.cast(self.values(param.dims, param.dtype), param.dtype)

        thunk = thunk_for(draw) if param._is_deferred else None
        overwrite(param, from_thunk(thunk) if thunk else draw())

    def _compute_fans(self, var: Tensor) -> tuple[int, int]:
        """Initializers that libraries write call this."""
        return fans(var.dims)

    def __getattr__(self, name: str) -> Any:
        """Paddle keeps each setting under its name with an underscore first."""
        setting = "std" if name == "_std_dev" else name.removeprefix("_")
        if setting == name or setting not in vars(self):
            raise AttributeError(f"{type(self).__name__!r} object has no attribute {name!r}")
        return vars(self)[setting]

    def __call__(self, param: Tensor, block: Any = None) -> None:
        with switched(recording=False, grad_enabled=False, autocast=None), unversioned([param]):
            self.forward(param, block)


_defaults: dict[bool, Initializer | None] = {False: None, True: None}


def set_global_initializer(
    weight_init: Initializer | None, bias_init: Initializer | None = None
) -> None:
    """Overrides each layer's own default initializers, wherever a ParamAttr names none.

    Args:
        weight_init, bias_init: For the weights and the biases that are made from now on. None
            restores the defaults.
    """
    if not all(isinstance(each, Initializer | None) for each in (weight_init, bias_init)):
        raise TypeError(
            f"set_global_initializer: expected initializers, got {weight_init!r}, {bias_init!r}"
        )
    _defaults.update({False: weight_init, True: bias_init})


def global_default(is_bias: bool) -> Initializer | None:
    return _defaults[bool(is_bias)]
