"""Neural networks."""

import sys as _sys

from oars.lazy import add_paddle_modules as _add_paddle_modules
from oars.nn import functional, initializer, layer
from oars.nn.clip import *
from oars.nn.decode import *
from oars.nn.layer import loss
from oars.nn.layer.activation import *
from oars.nn.layer.attention import *
from oars.nn.layer.base import *
from oars.nn.layer.cells import *
from oars.nn.layer.containers import *
from oars.nn.layer.conv import *
from oars.nn.layer.distance import *
from oars.nn.layer.dropout import *
from oars.nn.layer.imaging import *
from oars.nn.layer.linear import *
from oars.nn.layer.loss import *
from oars.nn.layer.norm import *
from oars.nn.layer.padding import *
from oars.nn.layer.pooling import *
from oars.nn.layer.rnn import *
from oars.nn.layer.shaping import *
from oars.nn.layer.transformer import *
from oars.nn.layer.tree_loss import *
from oars.nn.parameter import Parameter

_add_paddle_modules(functional, functional, "common extension input loss vision")
_add_paddle_modules(layer, _sys.modules[__name__], "common container layers vision")
