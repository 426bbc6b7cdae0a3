"""What the losses share: reading their arguments, guarded terms, and the last reduction."""

from __future__ import annotations

import functools

from _oars.engine import prims
from _oars.engine.core import dtypes
from _oars.engine.core.dtypes import DType
from _oars.engine.core.errors import IndexOutOfRange
from _oars.engine.core.promotion import promote
from _oars.engine.core.shapes import differ
from _oars.engine.core.tensor import Tensor
from _oars.ops.arguments import drop_axes, require
from _oars.ops.linalg.arguments import check_choice
from _oars.ops.reductions.basic import mean

REDUCTIONS = ("mean", "sum", "none")


def result_dtype(input: Tensor, *others: Tensor | None) -> DType:
    """The widest float type among the tensors. The first must be a float; labels need not be."""
    floats = [each.dtype for each in others if each is not None and each.dtype.is_inexact]
    dtype = require(input, dtypes.FLOATS, "the input").dtype
    dtype = functools.reduce(lambda a, b: promote(a, 1, b, 1), floats, dtype)
    if dtype.is_complex:
        raise ValueError(f"a loss takes real tensors, got one of {dtype.label}")
    return dtype


def working(dtype: DType, *tensors: Tensor) -> list[Tensor]:
    """The tensors in the type in which a result of `dtype` is computed."""
    return [prims.cast(each, dtypes.float32 if dtype.is_half else dtype) for each in tensors]


def check_same_shape(**tensors: Tensor) -> None:
    first, *others = tensors.values()
    if any(differ(first.dims, each.dims) for each in others):
        shapes = " and ".join(f"{name} {list(each.dims)}" for name, each in tensors.items())
        raise ValueError(f"the shapes must be the same, got {shapes}")


def as_indices(x: Tensor, limit: int, what: str, unused: Tensor | None = None) -> Tensor:
    """`x` as int64, checked to be from 0 to below `limit`. Where it is `unused`, it becomes 0."""
    if not x.dtype.is_integer:
        raise ValueError(f"{what} must be integers, got {x.dtype.label}")
    x = prims.cast(x, dtypes.int64)
    x = x if unused is None else prims.select(unused, 0, x)
    rule = f"{what} must be from 0 to {limit - 1}"
    return prims.ensure(x, (x >= 0) & (x < limit), rule=rule, error=IndexOutOfRange)


def class_weights(weight: Tensor, like: Tensor, axis: int) -> Tensor:
    """One weight for each class along `axis` of `like`, in its dtype."""
    if differ(weight.dims, (like.dims[axis],)):
        raise ValueError(f"weight has shape {list(weight.dims)}, for {like.dims[axis]} classes")
    return prims.cast(weight, like.dtype)


def picked(x: Tensor, classes: Tensor, axis: int) -> Tensor:
    """The entries at `classes`, kept at size 1. Unlike a gather, this fuses in both directions."""
    chosen = prims.positions(x.dims, axis) == classes
    return prims.reduce_sum(prims.select(chosen, x, 0), axes=(axis,))


def sum_last(x: Tensor) -> Tensor:
    axes = (x.ndim - 1,) if x.ndim else ()
    return drop_axes(prims.reduce_sum(x, axes=axes), axes)


def times(factor: Tensor, logarithm: Tensor) -> Tensor:
    """Their product, in which 0 times infinity is 0: what never happens costs nothing."""
    return factor * prims.select((factor == 0) & (abs(logarithm) == float("inf")), 0, logarithm)


def hinge(x: Tensor) -> Tensor:
    return prims.select(x <= 0, 0, x)


def logistic_losses(logit: Tensor) -> tuple[Tensor, Tensor]:
    """`-log(sigmoid(logit))` and `-log(1 - sigmoid(logit))`, neither of which overflows."""
    positive = logit > 0  # one test for all three, so that their kinks at 0 cancel
    tail = prims.log1p(prims.exp(prims.select(positive, -logit, logit)))
    return prims.select(positive, 0, -logit) + tail, prims.select(positive, logit, 0) + tail


def with_gradient_scaled(x: Tensor, factor: Tensor | float) -> Tensor:
    """The values of `x`, whose gradient is multiplied by `factor` on its way back."""
    finite = prims.select(prims.is_finite(x), x, 0)
    return prims.detach(x) + (finite - prims.detach(finite)) * factor


def reduced(loss: Tensor, reduction: str, dtype: DType) -> Tensor:
    check_choice(reduction, REDUCTIONS, "reduction")
    if reduction != "none":
        loss = mean(loss) if reduction == "mean" else loss.sum()
    return prims.cast(loss, dtype)
