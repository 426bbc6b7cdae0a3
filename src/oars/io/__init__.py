"""Datasets, the order in which they are read, and the loader that makes batches of them."""

from oars.io.dataloader import *
from oars.io.dataloader import __all__
