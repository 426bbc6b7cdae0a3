"""Ways to fill a new parameter."""

from _oars.layers.initializers.base import Initializer, global_default, set_global_initializer
from _oars.layers.initializers.plain import Assign, Constant, Normal, TruncatedNormal, Uniform
from _oars.layers.initializers.scaled import (
    KaimingNormal,
    KaimingUniform,
    XavierNormal,
    XavierUniform,
    calculate_gain,
)
from _oars.layers.initializers.structured import Bilinear, Dirac, Orthogonal

__all__ = [
    "Assign",
    "Bilinear",
    "Constant",
    "Dirac",
    "KaimingNormal",
    "KaimingUniform",
    "Normal",
    "Orthogonal",
    "TruncatedNormal",
    "Uniform",
    "XavierNormal",
    "XavierUniform",
    "calculate_gain",
    "set_global_initializer",
]
