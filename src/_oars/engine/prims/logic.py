"""Comparisons, bit operations and selection."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from _oars.engine import prims
from _oars.engine.core import dtypes
from _oars.engine.core.lanes import Builder, Lanes
from _oars.engine.core.primitive import Primitive
from _oars.engine.core.tensor import Tensor
from _oars.engine.prims.families import elementwise
from _oars.engine.vector_math import complex as pairs


def _predicate(name: str, inputs: str, reference: Callable[..., Any], **lowering: Any) -> Primitive:
    return elementwise(name, inputs, reference, dtype=lambda _: dtypes.bool, exact=True, **lowering)


def _finite(b: Builder, x: Lanes) -> Lanes:
    return abs(x) < math.inf


equal = _predicate(
    "equal", "x y", np.equal, lower=lambda b, x, y: x == y, lower_complex=pairs.equal
)
not_equal = _predicate(
    "not_equal",
    "x y",
    np.not_equal,
    lower=lambda b, x, y: x != y,
    lower_complex=lambda b, x, y: ~pairs.equal(b, x, y),
)
less = _predicate("less", "x y", np.less, lower=lambda b, x, y: x < y)
less_equal = _predicate("less_equal", "x y", np.less_equal, lower=lambda b, x, y: x <= y)
is_finite = _predicate(  # of floats and complex numbers
    "is_finite",
    "x",
    np.isfinite,
    lower=_finite,
    lower_complex=lambda b, z: _finite(b, z.real) & _finite(b, z.imag),
)

bitwise_and = elementwise("bitwise_and", "x y", np.bitwise_and, lower=lambda b, x, y: x & y)
bitwise_or = elementwise("bitwise_or", "x y", np.bitwise_or, lower=lambda b, x, y: x | y)
bitwise_xor = elementwise("bitwise_xor", "x y", np.bitwise_xor, lower=lambda b, x, y: x ^ y)
bitwise_not = elementwise("bitwise_not", "x", np.invert, lower=lambda b, x: ~x)

where: Primitive = elementwise(
    "where",
    "condition x y",
    np.where,
    [
        None,
        lambda g, condition: select(condition, g, 0),
        lambda g, condition: select(condition, 0, g),
    ],
    lower=lambda b, condition, x, y: b.select(condition, x, y),
    lower_complex=pairs.select,
    any_dtype=True,
)
where.borrows = "condition"


def select(condition: Tensor, x: Tensor | complex, y: Tensor | complex) -> Tensor:
    """`where`, with one of the choices allowed to be a number."""
    if not isinstance(x, Tensor):
        assert isinstance(y, Tensor)
        x = prims.constant(x, y.dtype)
    elif not isinstance(y, Tensor):
        y = prims.constant(y, x.dtype)
    return where(condition, x, y)
