"""Images: reading them, transforming them, and models for them."""

from oars.vision.image import get_image_backend, image_load, set_image_backend
from oars.vision.models import *
from oars.vision.transforms import *
