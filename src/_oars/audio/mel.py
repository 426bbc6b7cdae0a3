"""The mel scale of pitch, and the matrices that take a spectrum to mel bands and to a cepstrum."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from _oars import ops
from _oars.engine.core.dtypes import DTypeLike, as_dtype
from _oars.engine.core.tensor import Tensor
from _oars.ops.arguments import as_inexact, as_number
from _oars.utils.docstrings import arguments_of

# Slaney's scale is linear up to its knee, and above it 27 mels multiply the frequency by 6.4.
_KNEE_HZ, _KNEE_MEL, _LOG_STEP = 1000.0, 15.0, math.log(6.4) / 27


def _applied(formula: Callable[[Any, Any], Any], x: Any) -> Any:
    """A formula is written once, over the library that suits `x`."""
    if isinstance(x, Tensor):
        return formula(ops, as_inexact(x))
    result = formula(np, np.asarray(x, np.float64))
    return result if np.ndim(x) else float(result)


def hz_to_mel(freq: Any, htk: bool = False) -> Any:
    """The pitch in mels of `freq`, a number or a tensor in hertz.

    Args:
        htk: True for the mel scale of HTK, which is logarithmic throughout, and False for Slaney's,
            which is linear up to 1000 Hz.

    >>> oars.audio.functional.hz_to_mel(1000)
    15.0
    """

    def mels(xp: Any, hz: Any) -> Any:
        if htk:
            return 2595 / math.log(10) * xp.log1p(hz / 700)
        above = _KNEE_MEL + xp.log(hz.clip(min=_KNEE_HZ) / _KNEE_HZ) / _LOG_STEP
        return xp.where(hz > _KNEE_HZ, above, hz * _KNEE_MEL / _KNEE_HZ)

    return _applied(mels, freq)


@arguments_of(hz_to_mel)
def mel_to_hz(mel: Any, htk: bool = False) -> Any:
    """The frequency in hertz of `mel`, a number or a tensor in mels.

    >>> oars.audio.functional.mel_to_hz(oars.to_tensor([3.0])).tolist()
    [200.0]
    """

    def hertz(xp: Any, mels: Any) -> Any:
        if htk:
            return 700 * xp.expm1(mels * (math.log(10) / 2595))
        above = _KNEE_HZ * xp.exp((mels - _KNEE_MEL) * _LOG_STEP)
        return xp.where(mels > _KNEE_MEL, above, mels * _KNEE_HZ / _KNEE_MEL)

    return _applied(hertz, mel)


def _mel_grid(count: int, low: float, high: float, htk: bool) -> np.ndarray:
    first, last = (hz_to_mel(as_number(each), htk) for each in (low, high))
    return mel_to_hz(np.linspace(first, last, int(count)), htk)


@arguments_of(hz_to_mel)
def mel_frequencies(
    n_mels: int = 64,
    f_min: float = 0.0,
    f_max: float = 11025.0,
    htk: bool = False,
    dtype: DTypeLike = "float32",
) -> Tensor:
    """`n_mels` frequencies in `dtype`, from `f_min` to `f_max` hertz, evenly spaced in mels.

    >>> oars.audio.functional.mel_frequencies(3, 0, 400).tolist()
    [0.0, 200.0, 400.0]
    """
    return ops.to_tensor(_mel_grid(n_mels, f_min, f_max, htk), as_dtype(dtype))


def fft_frequencies(sr: float, n_fft: int, dtype: DTypeLike = "float32") -> Tensor:
    """The frequency, in `dtype`, of each term of the `rfft` of `n_fft` samples at the rate `sr`.

    >>> oars.audio.functional.fft_frequencies(8000, 4).tolist()
    [0.0, 2000.0, 4000.0]
    """
    return ops.to_tensor(np.fft.rfftfreq(int(n_fft)) * float(sr), as_dtype(dtype))


@arguments_of(hz_to_mel)
def compute_fbank_matrix(
    sr: float,
    n_fft: int,
    n_mels: int = 64,
    f_min: float = 0.0,
    f_max: float | None = None,
    htk: bool = False,
    norm: str | float | None = "slaney",
    dtype: DTypeLike = "float32",
) -> Tensor:
    """Triangular filters that are evenly spaced in mels, as `[n_mels, n_fft // 2 + 1]`.

    Args:
        sr: The sample rate, in hertz.
        n_fft: How many samples each Fourier transform takes.
        n_mels: How many mel bands there are.
        f_min: Where the lowest band starts, in hertz.
        f_max: Where the highest band ends; by default, at half the sample rate.
        norm: "slaney" gives each filter an area of 1, a number p gives it a p-norm of 1, and None
            leaves its peak at 1.
        dtype: A floating-point dtype.

    >>> oars.audio.functional.compute_fbank_matrix(800, 8, 1, norm=None).tolist()
    [[0.0, 0.5, 1.0, 0.5, 0.0]]
    """
    edges = _mel_grid(n_mels + 2, f_min, sr / 2 if f_max is None else f_max, htk)[:, None]
    low, peak, high = edges[:-2], edges[1:-1], edges[2:]
    # Up to half the rate even for an odd size, since models were trained on Paddle's filters.
    hz = np.linspace(0, float(sr) / 2, int(n_fft) // 2 + 1)
    weights = np.minimum((hz - low) / (peak - low), (high - hz) / (high - peak)).clip(min=0)
    if norm == "slaney":
        weights *= 2 / (high - low)
    elif norm is not None and not isinstance(norm, str):
        weights /= np.linalg.norm(weights, float(norm), 1, keepdims=True).clip(min=1e-12)
    return ops.to_tensor(weights, as_dtype(dtype))


def power_to_db(
    spect: Tensor, ref_value: float = 1.0, amin: float = 1e-10, top_db: float | None = 80.0
) -> Tensor:
    """The powers `spect` in decibels.

    Args:
        ref_value: The power that is 0 dB.
        amin: The least power. Smaller ones are raised to it, so that no logarithm is infinite.
        top_db: How far a result may lie below the greatest in the whole tensor; None for no limit.

    >>> oars.audio.functional.power_to_db(oars.to_tensor([100.0, 0.0]), top_db=30).tolist()
    [20.0, -10.0]
    """
    if amin <= 0 or ref_value <= 0 or (top_db is not None and top_db < 0):
        raise ValueError(
            "power_to_db: amin and ref_value must be positive, and top_db not negative; "
            f"got {amin}, {ref_value} and {top_db}"
        )
    powers = as_inexact(spect)
    powers = ops.maximum(ops.full([], amin, powers.dtype), powers)
    levels = 10 * ops.log10(powers) - 10 * math.log10(max(ref_value, amin))
    return levels if top_db is None else ops.maximum(levels, levels.max() - top_db)


def create_dct(
    n_mfcc: int, n_mels: int, norm: str | None = "ortho", dtype: DTypeLike = "float32"
) -> Tensor:
    """The matrix of the discrete cosine transform of type II, as `[n_mels, n_mfcc]`.

    Args:
        n_mfcc: How many cepstral coefficients to keep.
        n_mels: How many mel bands are transformed.
        norm: "ortho" for columns of length 1, or None for twice the plain cosines.
        dtype: A floating-point dtype.

    >>> oars.audio.functional.create_dct(1, 4).tolist()
    [[0.5], [0.5], [0.5], [0.5]]
    """
    if norm not in ("ortho", None):  # Paddle asserts
        raise AssertionError(f"create_dct: norm must be 'ortho' or None, got {norm!r}")
    bands, orders = int(n_mels), np.arange(int(n_mfcc))
    cosines = np.cos(np.outer(np.arange(bands) + 0.5, orders) * np.pi / bands)
    scale = 2 if norm is None else np.sqrt(np.where(orders, 2, 1) / bands)
    return ops.to_tensor(cosines * scale, as_dtype(dtype))
