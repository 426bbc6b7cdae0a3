"""The functions under the layers."""

from oars.nn.functional.activation import *
from oars.nn.functional.adaptive_pooling import *
from oars.nn.functional.alignment_losses import *
from oars.nn.functional.binary_losses import *
from oars.nn.functional.class_losses import *
from oars.nn.functional.conv import *
from oars.nn.functional.labels import *
from oars.nn.functional.linear import *
from oars.nn.functional.margin_losses import *
from oars.nn.functional.norm import *
from oars.nn.functional.padding import *
from oars.nn.functional.patches import *
from oars.nn.functional.piecewise import *
from oars.nn.functional.pooling import *
from oars.nn.functional.random_activation import *
from oars.nn.functional.random_classes import *
from oars.nn.functional.random_dropout import *
from oars.nn.functional.random_pooling import *
from oars.nn.functional.regression_losses import *
from oars.nn.functional.resizing import *
from oars.nn.functional.shuffling import *
from oars.nn.functional.similarity import *
from oars.nn.functional.tree_losses import *
from oars.nn.functional.unpooling import *
from oars.nn.functional.warping import *
