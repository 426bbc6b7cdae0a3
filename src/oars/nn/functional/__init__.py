"""The functions under the layers."""

from oars.nn.functional.activation import gelu, log_softmax, silu, softmax
from oars.nn.functional.linear import linear
from oars.nn.functional.norm import layer_norm

__all__ = ["gelu", "layer_norm", "linear", "log_softmax", "silu", "softmax"]
