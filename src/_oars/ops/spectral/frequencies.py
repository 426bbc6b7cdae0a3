"""The helpers of `oars.fft`: the frequency of each term of a spectrum, and their order."""

from __future__ import annotations

from _oars.engine import prims
from _oars.engine.core import dtypes
from _oars.engine.core.dtypes import DTypeLike, as_dtype
from _oars.engine.core.places import PlaceLike
from _oars.engine.core.tensor import Tensor
from _oars.engine.runtime.ops import op
from _oars.ops.arguments import IntsLike, as_axes, as_int, as_number, truncated
from _oars.ops.creation.filled import placed, zeros
from _oars.utils.docstrings import arguments_of


def _frequencies(n: int, d: float, dtype: DTypeLike | None, half: bool) -> Tensor:
    n, d = as_int(truncated(n), "n"), as_number(d, "d")
    if n < 1 or d == 0:
        raise ValueError(f"n must be positive and d non-zero, got {n} and {d}")
    cycles = prims.iota(size=n // 2 + 1 if half else n)
    cycles = cycles if half else prims.where(cycles * 2 < n, cycles, cycles - n)
    return prims.cast(prims.cast(cycles, dtypes.float64) / (n * d), as_dtype(dtype))


@arguments_of(zeros)
@op(public=False)
def fftfreq(
    n: int,
    d: float = 1.0,
    dtype: DTypeLike | None = None,
    name: str | None = None,
    *,
    device: PlaceLike | None = None,
    requires_grad: bool = False,
) -> Tensor:
    """The frequency of each term of the `fft` of `n` samples that are `d` apart.

    >>> oars.fft.fftfreq(4).tolist()
    [0.0, 0.25, -0.5, -0.25]
    """
    return placed(_frequencies(n, d, dtype, half=False), device, requires_grad)


@arguments_of(zeros)
@op(public=False)
def rfftfreq(
    n: int,
    d: float = 1.0,
    dtype: DTypeLike | None = None,
    name: str | None = None,
    *,
    device: PlaceLike | None = None,
    requires_grad: bool = False,
) -> Tensor:
    """The frequency of each term of the `rfft` of `n` samples that are `d` apart.

    >>> oars.fft.rfftfreq(4).tolist()
    [0.0, 0.25, 0.5]
    """
    return placed(_frequencies(n, d, dtype, half=True), device, requires_grad)


def _halves_swapped(x: Tensor, axes: IntsLike | None, round_up: bool) -> Tensor:
    for axis in (chosen := as_axes(axes, x.ndim)):
        cut = (x.dims[axis] + round_up) // 2
        halves = prims.narrow(x, axis, cut, x.dims[axis] - cut), prims.narrow(x, axis, 0, cut)
        x = prims.concatenate(*halves, axis=axis)
    return x if chosen else prims.copy(x)


@op(public=False, spellings={"dim": "axes"})
def fftshift(x: Tensor, axes: IntsLike | None = None, name: str | None = None) -> Tensor:
    """The spectrum `x` with the zero frequency in the middle of each of `axes`: by default, all.

    >>> oars.fft.fftshift(oars.to_tensor([0, 1, -1])).tolist()
    [-1, 0, 1]
    """
    return _halves_swapped(x, axes, round_up=True)


@op(public=False, spellings={"dim": "axes"})
def ifftshift(x: Tensor, axes: IntsLike | None = None, name: str | None = None) -> Tensor:
    """The spectrum `x` with the zero frequency back at the start of each of `axes`, or of all.

    >>> oars.fft.ifftshift(oars.to_tensor([-1, 0, 1])).tolist()
    [0, 1, -1]
    """
    return _halves_swapped(x, axes, round_up=False)
