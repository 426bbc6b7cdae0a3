"""Optimizers, and in `lr` the schedules of their learning rates."""

from oars.optimizer import lr
from oars.optimizer.adam import Adam, Adamax, AdamW, Lamb, NAdam, RAdam
from oars.optimizer.adaptive import Adadelta, Adagrad, RMSProp, Rprop
from oars.optimizer.lbfgs import LBFGS
from oars.optimizer.optimizer import Optimizer
from oars.optimizer.sgd import ASGD, SGD, Momentum

__all__ = [
    "ASGD",
    "LBFGS",
    "SGD",
    "Adadelta",
    "Adagrad",
    "Adam",
    "AdamW",
    "Adamax",
    "Lamb",
    "Momentum",
    "NAdam",
    "Optimizer",
    "RAdam",
    "RMSProp",
    "Rprop",
]
