"""Ways to fill a new parameter."""

from oars.nn.initializer.base import Initializer, global_default, set_global_initializer
from oars.nn.initializer.plain import Assign, Constant, Normal, TruncatedNormal, Uniform
from oars.nn.initializer.scaled import (
    KaimingNormal,
    KaimingUniform,
    XavierNormal,
    XavierUniform,
    calculate_gain,
)
from oars.nn.initializer.structured import Bilinear, Dirac, Orthogonal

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
