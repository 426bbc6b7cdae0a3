"""The ops of neural networks, which the layers call."""

from _oars.ops.nn import attention_pattern as attention_pattern
from _oars.ops.nn.activation import *
from _oars.ops.nn.adaptive_pooling import *
from _oars.ops.nn.attention import *
from _oars.ops.nn.class_sampling import *
from _oars.ops.nn.conv import *
from _oars.ops.nn.dropout import *
from _oars.ops.nn.embedding import *
from _oars.ops.nn.flash_attention import *
from _oars.ops.nn.fractional_pooling import *
from _oars.ops.nn.gather_tree import *
from _oars.ops.nn.grid_sample import *
from _oars.ops.nn.interpolate import *
from _oars.ops.nn.linear import *
from _oars.ops.nn.losses.alignment import *
from _oars.ops.nn.losses.binary import *
from _oars.ops.nn.losses.classification import *
from _oars.ops.nn.losses.hierarchical import *
from _oars.ops.nn.losses.margin import *
from _oars.ops.nn.losses.regression import *
from _oars.ops.nn.moe import *
from _oars.ops.nn.norm import *
from _oars.ops.nn.padding import *
from _oars.ops.nn.piecewise_activation import *
from _oars.ops.nn.pooling import *
from _oars.ops.nn.random_activation import *
from _oars.ops.nn.shuffling import *
from _oars.ops.nn.similarity import *
from _oars.ops.nn.unfold import *
from _oars.ops.nn.unpooling import *
