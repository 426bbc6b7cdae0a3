"""Discrete Fourier transforms over `axes`, scaled as SciPy's `norm` says.

Each is linear, so its gradient is its adjoint: the opposite transform with the same scale.
"""

from collections.abc import Callable
from typing import Any

import numpy as np

from _oars.engine import prims
from _oars.engine.core.dim import smallest
from _oars.engine.core.dtypes import BY_NUMPY
from _oars.engine.core.primitive import Primitive, Spec, always
from _oars.engine.core.shapes import Shape, replaced
from _oars.engine.core.tensor import Tensor
from _oars.engine.core.threads import threads_for

# The norm that gives the opposite transform the same scale.
OPPOSITE_NORM = {"backward": "forward", "forward": "backward", "ortho": "ortho"}


def fit_axis(x: Tensor, axis: int, size: int) -> Tensor:
    """`x` with the end of one axis cut off, or extended with zeros."""
    kept = smallest(size, x.dims[axis])
    x = x if kept == x.dims[axis] else prims.narrow(x, axis, 0, kept)
    return x if kept == size else prims.pad(x, axis, 0, size - kept)


def _transform(name: str, rule: Callable[..., Spec], gradient: Callable[..., Tensor]) -> Primitive:
    def reference(x: np.ndarray, axes: Shape, norm: str, **size: int) -> np.ndarray:
        import scipy.fft

        result = rule(Spec(x.shape, BY_NUMPY[x.dtype]), axes=axes, **size)
        if 0 in x.shape + result.dims:
            return np.zeros(result.dims, result.dtype.numpy)
        sizes = [result.dims[axis] for axis in axes] if size else None
        return getattr(scipy.fft, name)(x, sizes, axes, norm, workers=threads_for(x.size, 1 << 14))

    return Primitive(
        name, "x", rule=rule, reference=reference, gradients=[gradient], succeeds=always
    )


def _whole_spectrum(x: Spec, **_: Any) -> Spec:
    return Spec(x.dims, x.dtype.complex)


def _half_spectrum(x: Spec, axes: Shape, **_: Any) -> Spec:
    return Spec(replaced(x.dims, axes[-1], x.dims[axes[-1]] // 2 + 1), x.dtype.complex)


def _signal(x: Spec, axes: Shape, size: int, **_: Any) -> Spec:
    return Spec(replaced(x.dims, axes[-1], size), x.dtype.real)


def _fftn_gradient(g: Tensor, like: Spec, axes: Shape, norm: str) -> Tensor:
    return prims.cast(ifftn(g, axes=axes, norm=OPPOSITE_NORM[norm]), like.dtype)


def _ifftn_gradient(g: Tensor, like: Spec, axes: Shape, norm: str) -> Tensor:
    return prims.cast(fftn(g, axes=axes, norm=OPPOSITE_NORM[norm]), like.dtype)


def _rfftn_gradient(g: Tensor, like: Spec, axes: Shape, norm: str) -> Tensor:
    return _fftn_gradient(fit_axis(g, axes[-1], like.dims[axes[-1]]), like, axes, norm)


def _irfftn_gradient(g: Tensor, axes: Shape, norm: str, size: int) -> Tensor:
    half = rfftn(g, axes=axes, norm=OPPOSITE_NORM[norm])
    frequency = prims.positions(half.dims, axes[-1])
    # Every term but the constant and the Nyquist one stands for its mirror image too.
    return prims.where((frequency == 0) | (frequency * 2 == size), half, half + half)


fftn: Primitive = _transform("fftn", _whole_spectrum, _fftn_gradient)  # of real or complex x
ifftn: Primitive = _transform("ifftn", _whole_spectrum, _ifftn_gradient)
rfftn: Primitive = _transform("rfftn", _half_spectrum, _rfftn_gradient)  # halves the last of `axes`
irfftn: Primitive = _transform("irfftn", _signal, _irfftn_gradient)  # of size // 2 + 1 terms
