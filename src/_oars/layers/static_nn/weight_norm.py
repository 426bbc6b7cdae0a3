"""Weight normalisation, asked for where a weight is made."""

from __future__ import annotations

import copy
from collections.abc import Callable
from typing import Any

from _oars.engine.core.context import switched
from _oars.engine.core.dtypes import DType
from _oars.engine.core.tensor import Tensor
from _oars.engine.runtime.program import is_recording
from _oars.layers.parameter import ParamAttr, create_parameter
from _oars.ops.arguments import IntsLike, as_axis
from _oars.utils import unique_name


class WeightNormParamAttr(ParamAttr):
    """Makes a weight in a Program from two parameters: its direction `_v`, and its length `_g`.

    There is a length for each position along `dim`, or with None one for the whole weight. In eager
    mode, use `nn.utils.weight_norm`.
    """

    def __init__(
        self,
        dim: int | None = None,
        name: str | None = None,
        initializer: Callable[..., Any] | None = None,
        learning_rate: float = 1.0,
        regularizer: Any = None,
        trainable: bool = True,
        do_model_average: bool = False,
        need_clip: bool = True,
    ) -> None:
        super().__init__(
            name, initializer, learning_rate, regularizer, trainable, do_model_average, need_clip
        )
        self.dim = dim

    def _lengths(self, v: Tensor) -> Tensor:
        kept = None if self.dim is None else as_axis(self.dim, v.ndim)
        others = [axis for axis in range(v.ndim) if axis != kept]
        return v.square().sum(others, keepdim=True).sqrt() if others else v.abs()

    def _derived(self, shape: IntsLike, dtype: DType, default_initializer: Any) -> Tensor:
        """What `create_parameter` gives in place of a parameter."""
        if not is_recording():
            raise AssertionError("WeightNormParamAttr: needs static mode; use nn.utils.weight_norm")
        name, attr = self.name or unique_name.generate("weight_norm"), copy.copy(self)
        attr.__class__, attr.name = ParamAttr, f"{name}_v"  # type: ignore[assignment]
        v = create_parameter(shape, dtype, None, attr, False, default_initializer)
        attr.name, attr.initializer = f"{name}_g", lambda g: g.set_value(self._lengths(v))
        with switched(recording=False):
            dims = self._lengths(v).dims
        return v * (create_parameter(dims, dtype, None, attr) / self._lengths(v))
