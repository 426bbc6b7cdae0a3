"""Checks on values. As primitives, they trace, and are made again on every run."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from _oars.engine.core.lanes import Builder, Lanes
from _oars.engine.core.primitive import Kind, Primitive
from _oars.engine.prims.families import same


def _ensured(x: np.ndarray, valid: np.ndarray, rule: str, error: type[Exception]) -> np.ndarray:
    if not valid.all():
        raise error(f"{rule}, got {x[~valid][0]}")
    return x.copy()


def _lower_ensured(b: Builder, x: Lanes, valid: Lanes, **_: Any) -> Lanes:
    b.give_up_if(~valid)
    return x


class _Check(Primitive):
    def lowering(self, inputs: Sequence[Any]) -> Callable[..., Any] | None:
        """A kernel of floats may write over its input, so it must not give up half way."""
        return self.lower if inputs[0].dtype.is_integer else None


ensure = _Check(  # x, provided that `valid`, a mask of the same shape, holds everywhere
    "ensure",
    "x valid",
    Kind.ELEMENTWISE,
    rule=same,
    reference=_ensured,
    gradients=[lambda g: g, None],
    lower=_lower_ensured,
    succeeds=lambda valid: valid.all(),
)
