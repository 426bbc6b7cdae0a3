"""Reductions. Each keeps its axes, at size 1."""

import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from _oars.engine import prims
from _oars.engine.core import dtypes
from _oars.engine.core.dtypes import BY_NUMPY, DType
from _oars.engine.core.primitive import Reduction
from _oars.engine.core.shapes import Shape
from _oars.engine.core.tensor import Tensor
from _oars.engine.prims.arithmetic import add, lower_maximum, lower_minimum, multiply


def _accumulated(function: np.ufunc) -> Callable[..., np.ndarray]:
    """Floats accumulate in double precision, here and in generated code."""

    def reference(x: np.ndarray, axes: Shape) -> np.ndarray:
        wide = BY_NUMPY[x.dtype].wide.numpy
        return function.reduce(x, axes, wide, keepdims=True).astype(x.dtype, copy=False)

    return reference


reduce_sum = Reduction(
    "reduce_sum",
    lambda dtype: 0,
    widens=True,
    reference=_accumulated(np.add),
    gradients=[lambda g: g],
    lower=add.lower,
    lower_complex=add.lower_complex,
)


def sum_to(x: Tensor, dims: Shape) -> Tensor:
    """Undo a broadcast from `dims`, or make up for one that a gradient rule left implicit."""
    extra = max(x.ndim - len(dims), 0)
    wanted = ((1,) * extra + dims)[len(dims) + extra - x.ndim :]
    axes = tuple(axis for axis, size in enumerate(x.dims) if size != 1 and wanted[axis] == 1)
    if axes:
        x = reduce_sum(x, axes=axes)
    if extra:
        x = prims.reshape(x, dims=x.dims[extra:])
    return x if x.dims == dims else prims.broadcast(x, dims=dims)


def _product_gradient(g: Tensor, x: Tensor, axes: Shape) -> Tensor:
    """The product of all the other elements, with no division, so zeros need no special case."""
    perm = (*axes, *(axis for axis in range(x.ndim) if axis not in axes))
    moved = prims.transpose(x, perm=perm)
    count = math.prod(moved.dims[: len(axes)])
    rows = prims.reshape(moved, dims=(count, *moved.dims[len(axes) :]))
    before = prims.cumulative_product(prims.shifted(rows, 0, 1, fill=1), axis=0)
    after = prims.cumulative_product(prims.shifted(prims.reverse(rows, 0), 0, 1, fill=1), axis=0)
    others = prims.reshape(before * prims.reverse(after, 0), dims=moved.dims)
    return g * prims.conj(prims.transpose(others, perm=prims.inverse_permutation(perm)))


class _Product(Reduction):
    def lowering(self, inputs: Sequence[Any]) -> Callable[..., Any] | None:
        """Where a product overflows depends on its order, so it needs a wider type's range."""
        dtype = inputs[0].dtype
        is_widest = dtype.is_complex or dtype is dtypes.float64
        return None if is_widest else self.lower


reduce_product = _Product(
    "reduce_product",
    lambda dtype: 1,
    widens=True,
    reference=_accumulated(np.multiply),
    lower=multiply.lower,
    gradients=[_product_gradient],
)


def extremes(dtype: DType) -> tuple[float, float]:
    """The lowest and the highest value of a real dtype."""
    if dtype.is_integer:
        return int(np.iinfo(dtype.numpy).min), int(np.iinfo(dtype.numpy).max)
    return (False, True) if dtype is dtypes.bool else (-math.inf, math.inf)


def _extreme_gradient(g: Tensor, x: Tensor, out: Tensor, axes: Shape, share: bool) -> Tensor:
    chosen = (x == out) | (x != x)
    if share:
        count = reduce_sum(prims.cast(chosen, dtypes.int64), axes=axes)
        wide = dtypes.float64
        g = prims.cast(prims.cast(g, wide) / prims.cast(count, wide), g.dtype)
    return prims.select(chosen, g, 0)


def _extreme(name: str, function: np.ufunc, end: int, lower: Callable[..., Any]) -> Reduction:
    """With `share`, tied elements divide the gradient; without, each gets all of it."""
    return Reduction(
        name,
        lambda dtype: extremes(dtype)[end],
        reference=lambda x, axes, share: function.reduce(x, axes, keepdims=True),
        gradients=[_extreme_gradient],
        lower=lower,
    )


reduce_max = _extreme("reduce_max", np.maximum, 0, lower_maximum)
reduce_min = _extreme("reduce_min", np.minimum, 1, lower_minimum)
