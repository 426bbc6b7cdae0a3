"""What initializers share."""

from __future__ import annotations

from typing import Any

from _oars.engine import prims
from _oars.engine.autograd.writes import overwrite
from _oars.engine.core.context import switched
from _oars.engine.core.dtypes import DType
from _oars.engine.core.shapes import Shape
from _oars.engine.core.storage import unversioned
from _oars.engine.core.tensor import Tensor
from _oars.engine.runtime.deferred import from_thunk, thunk_for


class Initializer:
    """Called on a tensor, it overwrites the elements. Subclasses define `values` or `forward`."""

    def values(self, dims: Shape, dtype: DType) -> Tensor:
        raise NotImplementedError(f"{type(self).__name__} defines neither values nor forward")

    def forward(self, param: Tensor, block: Any = None) -> None:
        def draw() -> Tensor:
            return prims.cast(self.values(param.dims, param.dtype), param.dtype)

        thunk = thunk_for(draw) if param._is_deferred else None
        overwrite(param, from_thunk(thunk) if thunk else draw())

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
