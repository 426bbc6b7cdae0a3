"""Checks on values. As primitives, they trace, and are made again on every run."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from _oars.engine.core.context import local, sizes_are_known
from _oars.engine.core.errors import Untraceable
from _oars.engine.core.lanes import Builder, Lanes
from _oars.engine.core.primitive import Kind, Primitive, Spec
from _oars.engine.core.tensor import Tensor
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


def _asserted(valid: np.ndarray, *data: np.ndarray, shown: int) -> np.ndarray:
    if not valid.all():
        found = [str(x.ravel()[: None if shown < 0 else shown].tolist()) for x in data if shown]
        raise ValueError(", for ".join(["Assert: the condition does not hold", *found]))
    return valid.copy()


class _Assertion(Primitive):
    def __call__(self, *inputs: Tensor, **params: Any) -> Any:
        if local.context.interpreter is None or not sizes_are_known():
            return super().__call__(*inputs, **params)
        # A plan drops what nothing reads, so it can hold only an assertion that constants prove.
        if not np.asarray(inputs[0].array).all():
            raise Untraceable("an assertion fails")
        return inputs[0]


assertion = _Assertion(  # unlike `ensure`, it counts though nothing reads its result
    "assertion",
    "valid *data",
    Kind.EFFECT,
    rule=lambda valid, *data, shown: Spec(valid.dims, valid.dtype),
    reference=_asserted,
    any_dtype=True,
    succeeds=lambda valid: valid.all(),
)
