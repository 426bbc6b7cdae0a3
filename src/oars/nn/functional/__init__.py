"""The functions under the layers."""

from oars.nn.functional.activation import *
from oars.nn.functional.linear import *
from oars.nn.functional.norm import *
