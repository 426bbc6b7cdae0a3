"""Neural networks."""

from oars.nn import functional, initializer
from oars.nn.layer.base import Layer
from oars.nn.layer.linear import Linear
from oars.nn.parameter import Parameter

__all__ = ["Layer", "Linear", "Parameter"]
