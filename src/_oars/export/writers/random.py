"""Random ops as Paddle's operators, which draw from the generator of whatever runs the model."""

from types import SimpleNamespace as Arguments
from typing import Any

import numpy as np

from _oars import ops
from _oars.engine import prims
from _oars.engine.core import dtypes
from _oars.engine.core.dim import is_known
from _oars.engine.core.dtypes import DType
from _oars.engine.core.primitive import Spec
from _oars.engine.core.shapes import Shape
from _oars.engine.prims.randomness import GOLDEN, LAST_SHIFT, MIXING
from _oars.export import primitives
from _oars.export.emitter import Emitter, Term
from _oars.export.writers.table import alike, plain, require, writes
from _oars.formats.pir import ANYWHERE
from _oars.ops import nn as F
from _oars.ops.arguments import as_axes

_INT32 = range(-(2**31), 2**31)


def _uniform(e: Emitter, like: Any, low: float = 0.0, high: float = 1.0) -> Term:
    inputs = [e.integers(like.dims), e.scalar(low, like.dtype), e.scalar(high, like.dtype)]
    return e.op("uniform", inputs, like, dtype=like.dtype, seed=0, place=ANYWHERE)


def _integers(e: Emitter, dims: Shape, low: int, high: int) -> Term:
    like, options = Spec(dims, dtypes.int64), {"dtype": dtypes.int64, "place": ANYWHERE}
    return e.op("randint", [e.integers(dims)], like, low=low, high=high, **options)


def _with_number(e: Emitter, name: str, x: Term, number: Any, dtype: DType | None = None) -> Term:
    other = e.constant(np.array(number, x.dtype.numpy))
    return e.op(name, [x, other], Spec(x.dims, dtype or x.dtype))


def _distinct(e: Emitter, x: Term) -> Term:
    """`x` plus a random 0. Paddle merges equal calls of a sampler, as if they gave equal draws."""
    zero = _with_number(e, "multiply", _uniform(e, Spec((1,) * x.ndim, x.dtype)), 0)
    return e.op("add", [x, zero], x)


@writes(ops.rand, ops.uniform)
def _rand(e: Emitter, like: Any, a: Arguments) -> Term:
    low, high = getattr(a, "min", 0), getattr(a, "max", 1)
    require(alike(like), plain(low, high), not getattr(a, "seed", 0))
    require(isinstance(low, int | float), isinstance(high, int | float))
    return _uniform(e, like, low, high)


@writes(ops.randn, ops.normal)
def _gaussian(e: Emitter, like: Any, a: Arguments) -> Term:
    mean, std = getattr(a, "mean", 0), getattr(a, "std", 1)
    require(alike(like), plain(mean, std))
    attributes = {"mean": float(mean), "std": float(std), "seed": 0, "dtype": like.dtype}
    return e.op("gaussian", [e.integers(like.dims)], like, **attributes, place=ANYWHERE)


@writes(ops.randint)
def _randint(e: Emitter, like: Spec, a: Arguments) -> Term:
    require(plain(a.low, a.high))
    low, high = (0, int(a.low)) if a.high is None else (int(a.low), int(a.high))
    require(low in _INT32, high in _INT32)
    return e.cast(_integers(e, like.dims, low, high), like.dtype)


@writes(ops.bernoulli)
def _bernoulli(e: Emitter, like: Spec, a: Arguments) -> Term:
    require(alike(a.x), a.p is None)
    return e.op("bernoulli", [_distinct(e, a.x)], like)


@writes(ops.multinomial)
def _multinomial(e: Emitter, like: Spec, a: Arguments) -> Term:
    require(alike(a.x), plain(a.num_samples))
    inputs = [_distinct(e, a.x), e.scalar(a.num_samples, dtypes.int32)]
    return e.op("multinomial", inputs, like, replacement=bool(a.replacement))


@writes(F.dropout)
def _dropout(e: Emitter, like: Spec, a: Arguments) -> Term:
    """Not as Paddle's `dropout`, which is switched off in a model that is loaded for inference."""
    require(a.training, alike(a.x), plain(a.p, a.axis))
    require(a.p < 1)
    axes = as_axes(a.axis, a.x.ndim)
    mask = Spec(tuple(n if axis in axes else 1 for axis, n in enumerate(like.dims)), like.dtype)
    dropped = _with_number(e, "less_than", _uniform(e, mask), a.p, dtypes.bool)
    factor = 1 / (1 - a.p) if a.mode == "upscale_in_train" else 1
    zero, kept = (
        e.constant(np.zeros((), like.dtype.numpy)),
        _with_number(e, "multiply", a.x, factor),
    )
    return primitives.WRITERS["where"](e, like, dropped, zero, kept)


@primitives.writes(prims.permutation)
def _permutation(e: Emitter, like: Spec, key: Term, size: int) -> Term:
    if is_known(size):
        return e.op("randperm", [], like, n=size, dtype=dtypes.int64, place=ANYWHERE)
    ranks = _uniform(e, Spec(like.dims, dtypes.float64))
    return primitives.WRITERS["argsort"](e, like, ranks, axis=0, descending=False, count=size)


@primitives.writes(prims.poisson)
def _poisson(e: Emitter, like: Spec, key: Term, rate: Term) -> Term:
    return e.op("poisson", [_distinct(e, rate)], like)


@primitives.writes(prims.standard_gamma)
def _standard_gamma(e: Emitter, like: Spec, key: Term, shape: Term) -> Term:
    return e.op("standard_gamma", [_distinct(e, shape)], like)


@primitives.writes(prims.binomial)
def _binomial(e: Emitter, like: Spec, key: Term, count: Term, p: Term) -> Term:
    return e.op("binomial", [e.cast(count, p.dtype), _distinct(e, p)], like)


@primitives.writes(prims.next_key)
def _key(e: Emitter, like: Spec) -> Term:
    """For any other random op, which is then the same formula over random bits as in oars."""
    high, low = (_integers(e, (1,), 0, _INT32[-1]) for _ in range(2))
    return e.reshape(e.op("add", [_with_number(e, "multiply", high, 2**31), low], low), ())


@primitives.writes(prims.random_bits)
def _random_bits(e: Emitter, like: Spec, key: Term, position: Term) -> Term:
    def times(z: Term, factor: int) -> Term:
        return _with_number(e, "multiply", z, np.uint64(factor).view(np.int64))

    def mixed(z: Term, shift: int) -> Term:
        """Paddle has no unsigned type, so the sign's copies are masked after the shift."""
        signed = _with_number(e, "floor_divide", z, 1 << shift)
        shifted = _with_number(e, "bitwise_and", signed, (1 << 64 - shift) - 1)
        return e.op("bitwise_xor", [z, shifted], like)

    z = e.op("add", [key, times(position, GOLDEN)], like)
    for shift, factor in MIXING:
        z = times(mixed(z, shift), factor)
    return mixed(z, LAST_SHIFT)
