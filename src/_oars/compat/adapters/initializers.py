"""The older initializers, which Paddle keeps as the bases of today's."""

from __future__ import annotations

from dataclasses import dataclass

from _oars.engine import prims
from _oars.engine.core.dtypes import DType
from _oars.engine.core.shapes import Shape
from _oars.engine.core.tensor import Tensor
from _oars.layers import initializers as current


class _Older(current.Initializer):
    """Fills as its `equivalent` does. A `seed` other than 0 gives the same values every time."""

    def __init__(self, equivalent: current.Initializer, seed: int = 0) -> None:
        self.equivalent, self._seed = equivalent, seed

    def values(self, dims: Shape, dtype: DType) -> Tensor:
        if not self._seed:
            return self.equivalent.values(dims, dtype)
        state = prims.default_generator.get_state()
        try:
            prims.default_generator.manual_seed(self._seed)
            return self.equivalent.values(dims, dtype)
        finally:
            prims.default_generator.set_state(state)


@dataclass(eq=False)
class ConstantInitializer(current.Constant):
    """Fills a parameter with one `value`, which `force_cpu` does not change."""

    force_cpu: bool = False


class NormalInitializer(_Older):
    def __init__(self, loc: float = 0.0, scale: float = 1.0, seed: int = 0) -> None:
        super().__init__(current.Normal(loc, scale), seed)


class TruncatedNormalInitializer(_Older):
    def __init__(
        self, loc: float = 0.0, scale: float = 1.0, seed: int = 0, a: float = -2.0, b: float = 2.0
    ) -> None:
        super().__init__(current.TruncatedNormal(loc, scale, a, b), seed)


class UniformInitializer(_Older):
    def __init__(self, low: float = -1.0, high: float = 1.0, seed: int = 0) -> None:
        super().__init__(current.Uniform(low, high), seed)


class XavierInitializer(_Older):
    def __init__(
        self,
        uniform: bool = True,
        fan_in: float | None = None,
        fan_out: float | None = None,
        seed: int = 0,
        gain: float = 1.0,
    ) -> None:
        kind = current.XavierUniform if uniform else current.XavierNormal
        super().__init__(kind(fan_in, fan_out, gain), seed)


class MSRAInitializer(_Older):
    def __init__(
        self,
        uniform: bool = True,
        fan_in: float | None = None,
        seed: int = 0,
        negative_slope: float = 0,
        nonlinearity: str = "relu",
        mode: str = "fan_in",
    ) -> None:
        kind = current.KaimingUniform if uniform else current.KaimingNormal
        super().__init__(kind(fan_in, negative_slope, nonlinearity, mode), seed)
