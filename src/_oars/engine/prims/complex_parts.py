"""Between complex numbers and their parts."""

from typing import Any

import numpy as np

from _oars.engine import prims
from _oars.engine.core.dtypes import BY_NUMPY
from _oars.engine.core.primitive import Primitive, Spec, View
from _oars.engine.core.tensor import Tensor
from _oars.engine.prims.families import elementwise
from _oars.engine.vector_math.complex import Pair


def _complex_array(x: np.ndarray, y: np.ndarray) -> np.ndarray:
    # Not x + 1j * y, which would make the real part NaN where y is infinite.
    result = np.empty(np.broadcast(x, y).shape, BY_NUMPY[x.dtype].complex.numpy)
    result.real, result.imag = x, y
    return result


make_complex: Primitive = elementwise(
    "make_complex",
    "x y",
    _complex_array,
    [lambda g: real_part(g), lambda g: imag_part(g)],
    dtype=lambda dtype: dtype.complex,
    lower=lambda b, x, y: Pair(x, y),
    cost=0,
)


def _part(name: str, offset: int, **rules: Any) -> View:
    return View(
        f"{name}_part",
        rule=lambda x: Spec(x.dims, x.dtype.real),
        reference=lambda x: getattr(x, name),
        layout=lambda dims, strides: (tuple(2 * stride for stride in strides), offset),
        axes=lambda dims: range(len(dims)),
        lower_complex=lambda b, z: getattr(z, name),
        **rules,
    )


real_part: View = _part(
    "real",
    0,
    gradient=lambda g: make_complex(g, prims.constant(0, g.dtype)),
    put_back=lambda x, value: make_complex(value, imag_part(x)),
)

imag_part: View = _part(
    "imag",
    1,
    gradient=lambda g: make_complex(prims.constant(0, g.dtype), g),
    put_back=lambda x, value: make_complex(real_part(x), value),
)

conjugate: Primitive = elementwise(
    "conjugate",
    "x",
    np.conjugate,
    [lambda g: conjugate(g)],
    lower_complex=lambda b, z: Pair(z.real, -z.imag),
)


def conj(x: Tensor) -> Tensor:
    """The conjugate; a real tensor is its own."""
    return conjugate(x) if x.dtype.is_complex else x
