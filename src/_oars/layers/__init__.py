"""Layers, a module for each family, with their parameters and initializers."""

from _oars.layers.activation import *
from _oars.layers.attention import *
from _oars.layers.base import *
from _oars.layers.cells import *
from _oars.layers.containers import *
from _oars.layers.conv import *
from _oars.layers.decode import *
from _oars.layers.distance import *
from _oars.layers.dropout import *
from _oars.layers.hierarchical_loss import *
from _oars.layers.imaging import *
from _oars.layers.linear import *
from _oars.layers.loss import *
from _oars.layers.norm import *
from _oars.layers.padding import *
from _oars.layers.parameter import Parameter
from _oars.layers.pooling import *
from _oars.layers.rnn import *
from _oars.layers.shaping import *
from _oars.layers.transformer import *
