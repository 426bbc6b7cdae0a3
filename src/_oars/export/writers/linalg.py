"""The primitives of linear algebra and of Fourier transforms, as Paddle's operators."""

import functools
from types import SimpleNamespace as Arguments
from typing import Any

from _oars.engine import prims
from _oars.engine.core.dim import is_known, surely
from _oars.engine.core.primitive import Spec
from _oars.engine.core.shapes import Shape
from _oars.export import primitives
from _oars.export.emitter import Emitter, Term
from _oars.export.writers.table import (
    alike,
    direct,
    require,
    settings,
    writes,
)
from _oars.formats.pir import Tagged
from _oars.ops.linalg.decompositions import cholesky, eigh
from _oars.ops.linalg.matrix_functions import det
from _oars.ops.linalg.solvers import inverse


def _of_one_batch(e: Emitter, like: Spec, *matrices: Term) -> list[Term]:
    """Paddle would take a right side of fewer axes for a stack of vectors."""
    require(alike(*matrices))
    return [
        primitives.expanded(e, Spec(like.dims[:-2] + x.dims[-2:], x.dtype), x) for x in matrices
    ]


@primitives.writes(prims.solve)
def _solve(e: Emitter, like: Spec, a: Term, b: Term, strict: bool) -> Term:
    require(strict)  # the operator raises for a singular matrix
    return e.op("solve", _of_one_batch(e, like, a, b), like)


@primitives.writes(prims.solve_triangular)
def _solve_triangular(e: Emitter, like: Spec, a: Term, b: Term, upper: bool, unit: bool) -> Term:
    options = {"upper": upper, "transpose": False, "unitriangular": unit}
    return e.op("triangular_solve", _of_one_batch(e, like, a, b), like, **options)


direct(inverse, "inverse")
direct(det, "det")
direct(cholesky, "cholesky", lambda a: settings(a, upper=bool))


@primitives.writes(prims.svd)
def _svd(e: Emitter, like: list[Spec], x: Term, full: bool) -> list[Term]:
    require(alike(x))
    return e.several("svd", [x], like, full_matrices=full)


@primitives.writes(prims.qr)
def _qr(e: Emitter, like: list[Spec], x: Term, complete: bool) -> list[Term]:
    require(alike(x))
    return e.several("qr", [x], like, mode="complete" if complete else "reduced")


@writes(eigh)
def _eigh(e: Emitter, like: list[Spec], a: Arguments) -> list[Term]:
    require(alike(a.x))
    return e.several("eigh", [a.x], like, UPLO=a.UPLO)


def _fourier(
    name: str, e: Emitter, like: Spec, x: Term, axes: Shape, norm: str, **more: Any
) -> Term:
    return e.op(name, [x], like, axes=Tagged("i64", axes), normalization=norm, **more)


@primitives.writes(prims.fftn)
def _fftn(e: Emitter, like: Spec, x: Term, forward: bool = True, **params: Any) -> Term:
    if x.dtype.is_complex:
        return _fourier("fft_c2c", e, like, x, **params, forward=forward)
    return _fourier("fft_r2c", e, like, x, **params, forward=forward, onesided=False)


primitives.writes(prims.ifftn)(functools.partial(_fftn, forward=False))
primitives.writes(prims.rfftn)(functools.partial(_fourier, "fft_r2c", forward=True, onesided=True))


@primitives.writes(prims.irfftn)
def _irfftn(e: Emitter, like: Spec, x: Term, axes: Shape, norm: str, size: int) -> Term:
    """The operator's size is an attribute, in which 0 stands for the even one."""
    if is_known(size) or surely(size % 2 == 0):
        length = Tagged("i64", size if is_known(size) else 0)
        return _fourier("fft_c2r", e, like, x, axes, norm, forward=False, last_dim_size=length)
    # Otherwise the other half of the spectrum is written out, as the conjugate of its mirror image.
    if len(axes) > 1:
        x = _fftn(e, Spec(x.dims, x.dtype), x, False, axes=axes[:-1], norm=norm)
    axis, count = axes[-1], size - x.dims[axes[-1]]
    mirror = primitives.reversed_along(e, primitives.narrowed(e, x, axis, 1, count), axis)
    whole = Spec(like.dims, x.dtype)
    x = primitives.WRITERS["concatenate"](e, whole, x, e.op("conj", [mirror], mirror), axis=axis)
    return e.op("real", [_fftn(e, whole, x, False, axes=axes[-1:], norm=norm)], like)


@primitives.writes(prims.regroup)
def _regroup(e: Emitter, like: Spec, x: Term, source: Any, dtype: Any) -> Term:
    """Between complex numbers and pairs of reals, which lie along the last axis."""
    pairs = (*(x if source.is_complex else like).dims, 2)
    if source.is_complex:
        return e.reshape(e.op("as_real", [x], Spec(pairs, dtype)), like.dims)
    return e.op("as_complex", [e.reshape(x, pairs)], like)
