"""Learning rates that change as training goes on."""

from oars.optimizer.lr.base import LRScheduler
from oars.optimizer.lr.cycles import (
    CosineAnnealingDecay,
    CosineAnnealingWarmRestarts,
    CyclicLR,
    OneCycleLR,
)
from oars.optimizer.lr.decays import (
    ExponentialDecay,
    InverseTimeDecay,
    LambdaDecay,
    MultiplicativeDecay,
    MultiStepDecay,
    NaturalExpDecay,
    PiecewiseDecay,
    PolynomialDecay,
    StepDecay,
)
from oars.optimizer.lr.plateau import ReduceOnPlateau
from oars.optimizer.lr.warmups import LinearLR, LinearWarmup, NoamDecay

__all__ = [
    "LRScheduler",
    "CosineAnnealingDecay",
    "CosineAnnealingWarmRestarts",
    "CyclicLR",
    "OneCycleLR",
    "ExponentialDecay",
    "InverseTimeDecay",
    "LambdaDecay",
    "MultiplicativeDecay",
    "MultiStepDecay",
    "NaturalExpDecay",
    "PiecewiseDecay",
    "PolynomialDecay",
    "StepDecay",
    "ReduceOnPlateau",
    "LinearLR",
    "LinearWarmup",
    "NoamDecay",
]
