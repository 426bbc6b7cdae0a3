"""Functions of each stored element. What is not stored stays so."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace
from typing import Any

from _oars import ops
from _oars.engine.core.dtypes import DTypeLike, as_dtype
from _oars.engine.core.errors import named
from _oars.engine.core.tensor import Tensor
from _oars.ops.arguments import as_number
from _oars.sparse.entries import distinct
from _oars.sparse.tensor import SparseTensor, as_sparse


def mapped(function: Callable[..., Tensor], x: Tensor, *args: Any) -> Tensor:
    entries = distinct(as_sparse(x))
    return entries._with_values(function(entries._values, *args))


def unary(dense: Callable[..., Tensor], what: str) -> Callable[..., Tensor]:
    def function(x: Tensor, name: str | None = None) -> Tensor:
        return mapped(dense, x)

    function.__name__ = function.__qualname__ = dense.__name__
    function.__doc__ = f"{what} of each stored element of the sparse `x`."
    return named(function)


sin = unary(ops.sin, "The sine")
tan = unary(ops.tan, "The tangent")
asin = unary(ops.asin, "The inverse sine")
atan = unary(ops.atan, "The inverse tangent")
sinh = unary(ops.sinh, "The hyperbolic sine")
tanh = unary(ops.tanh, "The hyperbolic tangent")
asinh = unary(ops.asinh, "The inverse hyperbolic sine")
atanh = unary(ops.atanh, "The inverse hyperbolic tangent")
sqrt = unary(ops.sqrt, "The square root")
square = unary(ops.square, "The square")
log1p = unary(ops.log1p, "`log(1 + v)`")
expm1 = unary(ops.expm1, "`exp(v) - 1`")
abs = unary(ops.abs, "The magnitude")
neg = unary(ops.neg, "The negative")
deg2rad = unary(ops.deg2rad, "The radians for the degrees")
rad2deg = unary(ops.rad2deg, "The degrees for the radians")
isnan = unary(ops.isnan, "The test for NaN")


@named
def pow(x: Tensor, factor: float, name: str | None = None) -> Tensor:
    """Each stored element of the sparse `x` to the power `factor`, which is a number."""
    return mapped(ops.pow, x, as_number(factor, "factor"))


@named
def cast(
    x: Tensor,
    index_dtype: DTypeLike | None = None,
    value_dtype: DTypeLike | None = None,
    name: str | None = None,
) -> Tensor:
    """A copy of the sparse `x` in other dtypes.

    Args:
        index_dtype: A signed integer type for the indices; None keeps theirs. Indices that might
            not fit it are given as int64.
        value_dtype: For the values; None keeps theirs.
    """
    x = distinct(as_sparse(x))
    pattern = replace(x._pattern, index_dtype=as_dtype(index_dtype, x._pattern.index_dtype))
    if pattern.index_dtype.numpy.kind != "i":
        raise TypeError(f"index_dtype must be a signed integer type, got {index_dtype}")
    return SparseTensor(pattern, ops.cast(x._values, as_dtype(value_dtype, x.dtype)))
