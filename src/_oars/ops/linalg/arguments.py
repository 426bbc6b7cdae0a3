"""Reads the arguments of linear algebra: matrices, or stacks of them, in a type that LAPACK has."""

from __future__ import annotations

from collections.abc import Collection
from typing import Any

from _oars.engine import prims
from _oars.engine.core.dtypes import DType
from _oars.engine.core.shapes import broadcast_shapes
from _oars.engine.core.tensor import Tensor
from _oars.ops.arguments import as_working, operands


def as_matrix(x: Tensor, what: str = "x") -> Tensor:
    if x.ndim < 2:
        raise ValueError(f"{what} must have at least 2 dimensions, got shape {list(x.dims)}")
    return as_working(x)


def as_square(x: Tensor, what: str = "x") -> Tensor:
    x = as_matrix(x, what)
    if x.dims[-1] != x.dims[-2]:
        raise ValueError(f"{what} must hold square matrices, got shape {list(x.dims)}")
    return x


def as_hermitian(x: Tensor, upper: bool = False) -> Tensor:
    return prims.mirror_triangle(as_square(x), upper=bool(upper))


def as_system(a: Tensor, b: Tensor, square: bool = True) -> tuple[Tensor, Tensor, DType]:
    """Both sides of `a @ solution = b`, and the dtype in which they meet."""
    a, b = operands(a, b)
    dtype = a.dtype
    a, b = (as_square if square else as_matrix)(a, "the matrix"), as_matrix(b, "the right side")
    if a.dims[-2] != b.dims[-2]:
        shapes = f"{list(a.dims)} and {list(b.dims)}"
        raise ValueError(f"the matrix and the right side need equally many rows, got {shapes}")
    broadcast_shapes(a.dims[:-2], b.dims[:-2])
    return a, b, dtype


def rounded(result: Tensor, dtype: DType) -> Tensor:
    """Back in the input's dtype, if that was a half type."""
    return prims.cast(result, dtype) if dtype.is_half and not result.dtype.is_complex else result


def check_choice(value: Any, choices: Collection[Any], what: str) -> None:
    if value not in choices:
        raise ValueError(f"{what} must be one of {', '.join(map(repr, choices))}, got {value!r}")
