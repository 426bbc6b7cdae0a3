"""Matrices of the derivatives of a function, as `paddle.incubate.autograd` has them."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Any

from _oars import ops
from _oars.autograd import jacobians
from _oars.autograd.modes import enable_grad
from _oars.autograd.products import as_variable
from _oars.autograd.seeds import Tensors, as_list
from _oars.engine.core.tensor import Tensor


def _joined(tensors: list[Tensor], lead: int) -> Tensor:
    return ops.concat([x.reshape([*x.dims[:lead], math.prod(x.dims[lead:])]) for x in tensors], -1)


class Jacobian(jacobians.Jacobian):
    """The derivatives of a function, as [outputs, inputs]. Index it; `[:]` gives all of them.

    The elements of several inputs, or outputs, lie end to end. A row is computed when it is read.

    Args:
        func: Takes the tensors of `xs`, and gives one tensor or several.
        xs: The tensor, or tensors, at which to differentiate.
        is_batched: Whether the first axis of each has independent samples, each with a matrix.

    >>> oars.incubate.autograd.Jacobian(lambda x: x * x, oars.to_tensor([1.0, 2.0]))[:].tolist()
    [[2.0, 0.0], [0.0, 4.0]]
    """

    @enable_grad()
    def __init__(self, func: Callable[..., Any], xs: Tensors, is_batched: bool = False) -> None:
        kind, lead = type(self).__name__, int(is_batched)
        given = as_list(xs, kind, "xs")
        x = as_variable(_joined(given, lead))
        parts = x.split([math.prod(each.dims[lead:]) for each in given], -1)
        ys = func(*(part.reshape(each.dims) for part, each in zip(parts, given)))
        y = _joined(as_list(ys, kind, "the outputs"), lead)
        super().__init__(self._to_differentiate(y, x), x, is_batched)
        self.shape = tuple(self.shape)

    def _to_differentiate(self, y: Tensor, x: Tensor) -> Tensor:
        return y


class Hessian(Jacobian):
    """The second derivatives of a function that gives one number, or one for each sample, as
    [inputs, inputs]. Index it; `[:]` gives all of them.

    >>> oars.incubate.autograd.Hessian(lambda x: x.prod(), oars.ones([2]))[:].tolist()
    [[0.0, 1.0], [1.0, 0.0]]
    """

    def _to_differentiate(self, y: Tensor, x: Tensor) -> Tensor:
        if y.dims[-1] != 1:
            raise RuntimeError(f"Hessian: func must give one number, and gave {y.dims[-1]}")
        return jacobians.slope(y, x)
