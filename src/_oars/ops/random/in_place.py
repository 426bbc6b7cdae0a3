"""Filling a tensor with random numbers, in place. Its old elements get a zero gradient."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Any

from _oars.engine import prims
from _oars.engine.core import dtypes
from _oars.engine.core.tensor import Tensor
from _oars.engine.runtime.dispatch import dispatched
from _oars.engine.runtime.mutation import in_place
from _oars.engine.runtime.ops import op, register
from _oars.ops.arguments import Operand, as_number, as_operand, require
from _oars.ops.random import sampling as random_sampling
from _oars.ops.random import tensors as draws
from _oars.ops.shaping.broadcast import broadcast


def _fill(public: bool = True, **spellings: str) -> Callable[[Callable[..., Tensor]], Any]:
    """Export a function that gives new elements for `x` in its in-place form alone."""

    def declare(function: Callable[..., Tensor]) -> Any:
        changer = in_place(draw := op(public=False, spellings=spellings)(function))
        changer.__doc__ = draw.__doc__
        return register(method=True, public=public)(changer)

    return declare


def _unit(x: Tensor, allowed: frozenset[dtypes.DType] = dtypes.FLOATS) -> Tensor:
    """Uniform on the open interval (0, 1), in double precision, for each element of `x`."""
    return _open_unit(draws.fresh_keys(require(x, allowed).dims))


@dispatched
def _open_unit(keys: Tensor) -> Tensor:
    return prims.cast((draws.bits(keys) & (2**53 - 1)) | 1, dtypes.float64) * 2.0**-53


def _for_each(value: Operand, x: Tensor) -> Tensor:
    """A distribution's parameter, in double precision, for each element of `x`."""
    return broadcast(prims.detach(as_operand(value, dtypes.float64)), x.dims)


@_fill(public=False, **{"from": "min", "to": "max"})
def uniform(
    x: Tensor, min: float = 0, max: float = 1.0, seed: int = 0, name: str | None = None
) -> Tensor:
    """Fill `x` uniformly from `min` up to `max`. A `seed` other than 0 always gives the same.

    >>> bool((oars.zeros([9]).uniform_(2, 3) >= 2).all())
    True
    """
    return draws.uniform(x.dims, x.dtype, min, max, seed)


@_fill()
def normal(x: Tensor, mean: complex = 0.0, std: float = 1.0, name: str | None = None) -> Tensor:
    """Fill `x` with normal numbers, of that `mean` and standard deviation `std`.

    >>> oars.zeros([2]).normal_(3.0, 0.0).tolist()
    [3.0, 3.0]
    """
    return prims.cast(_scaled_normal(x, mean, std), x.dtype)


def _scaled_normal(x: Tensor, mean: complex, std: float) -> Tensor:
    working = dtypes.float32 if x.dtype.is_half else x.dtype
    return draws.gaussian(x.dims, working) * as_number(std, "std") + as_number(mean, "mean")


@_fill()
def log_normal(x: Tensor, mean: float = 1.0, std: float = 2.0, name: str | None = None) -> Tensor:
    """Fill `x` with numbers whose logarithm is normal, with that `mean` and `std`.

    >>> oars.zeros([2]).log_normal_(0.0, 0.0).tolist()
    [1.0, 1.0]
    """
    return prims.cast(prims.exp(_scaled_normal(x, mean, std)), x.dtype)


@_fill()
def bernoulli(x: Tensor, p: float | Tensor = 0.5, name: str | None = None) -> Tensor:
    """Set each element of `x` to 1 with probability `p`, and otherwise to 0.

    >>> oars.zeros([2]).bernoulli_(oars.to_tensor([1.0, 0.0])).tolist()
    [1.0, 0.0]
    """
    return prims.cast(_unit(x, dtypes.REALS) < _for_each(p, x), x.dtype)


@_fill()
def cauchy(x: Tensor, loc: Operand = 0, scale: Operand = 1, name: str | None = None) -> Tensor:
    """Fill `x` from the Cauchy distribution with median `loc` and quartiles `scale` away.

    >>> oars.zeros([2]).cauchy_(3, 0).tolist()
    [3.0, 3.0]
    """
    angle = (_unit(x) - 0.5) * math.pi
    slope = prims.sin(angle) / prims.cos(angle)
    return prims.cast(slope * _for_each(scale, x) + _for_each(loc, x), x.dtype)


@_fill()
def geometric(x: Tensor, probs: float | Tensor, name: str | None = None) -> Tensor:
    """Fill `x` with waits for a success of probability `probs`; their ceilings count the trials.

    >>> oars.ones([2]).geometric_(1.0).tolist()
    [0.0, 0.0]
    """
    chance = random_sampling.as_probability(_for_each(probs, x), "probs")
    return prims.cast(prims.log(_unit(x)) / prims.log1p(-chance), x.dtype)


@_fill(public=False, lambd="lam")
def exponential(x: Tensor, lam: float = 1.0, name: str | None = None) -> Tensor:
    """Fill `x` from the exponential distribution with rate `lam`, whose mean is `1 / lam`.

    >>> bool((oars.zeros([9]).exponential_() > 0).all())
    True
    """
    if (rate := as_number(lam, "lam")) < 0:
        raise ValueError(f"lam must not be negative, got {rate}")
    return prims.cast(-prims.log(_unit(x)) / rate, x.dtype)


@_fill(public=False)
def random(
    x: Tensor, from_: int = 0, to: int | None = None, *, generator: prims.Generator | None = None
) -> Tensor:
    """Fill `x` with integers from `from_` up to but not including `to`.

    With one bound, they run from 0 up to that; with none, up to the highest that the dtype can
    count to. `generator` can only be the one that all random ops share.

    >>> oars.zeros([2]).random_(4, 5).tolist()
    [4.0, 4.0]
    """
    if generator not in (None, prims.default_generator):
        raise TypeError(f"generator must come from Generator(), got {type(generator).__name__}")
    if to is None and from_ == 0:
        exact = draws.PRECISION.get(require(x, dtypes.REALS).dtype)
        to = 2**exact if exact else int(prims.extremes(x.dtype)[1]) + 1
    return draws.randint(from_, to, x.dims, x.dtype)
