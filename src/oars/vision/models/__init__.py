"""Image classifiers, with Paddle's state-dict keys. None comes with trained weights."""

from oars.vision.models.lenet import *
from oars.vision.models.mobilenetv2 import *
from oars.vision.models.mobilenetv3 import *
from oars.vision.models.resnet import *
