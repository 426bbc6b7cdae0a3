"""The transforms: objects that hold the arguments of an image operation, or draw them."""

from oars.vision.transforms.transforms.base import *
from oars.vision.transforms.transforms.boxes import *
from oars.vision.transforms.transforms.fixed import *
from oars.vision.transforms.transforms.jitter import *
from oars.vision.transforms.transforms.warps import *
