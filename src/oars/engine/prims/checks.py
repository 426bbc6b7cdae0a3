"""Checks on values. As primitives, they trace, and are made again on every run."""

import numpy as np

from oars.engine.core.primitive import Primitive
from oars.engine.prims.families import same


def _ensured(x: np.ndarray, valid: np.ndarray, rule: str, error: type[Exception]) -> np.ndarray:
    if not valid.all():
        raise error(f"{rule}, got {x[~valid][0]}")
    return x.copy()


ensure = Primitive(  # x, provided that `valid`, a mask of the same shape, holds everywhere
    "ensure", "x valid", rule=same, reference=_ensured, gradients=[lambda g: g, None]
)
