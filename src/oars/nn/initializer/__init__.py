"""Ways to fill a new parameter."""

from oars.nn.initializer.base import Initializer, global_default, set_global_initializer
from oars.nn.initializer.plain import Assign, Constant, Normal, Uniform
from oars.nn.initializer.scaled import XavierNormal, XavierUniform

__all__ = [
    "Assign",
    "Constant",
    "Normal",
    "Uniform",
    "XavierNormal",
    "XavierUniform",
    "set_global_initializer",
]
