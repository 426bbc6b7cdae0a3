"""Short-time Fourier transforms. Bad sizes raise AssertionError, as in Paddle."""

from __future__ import annotations

from _oars.engine import prims
from _oars.engine.core.dim import smallest
from _oars.engine.core.dtypes import DType
from _oars.engine.core.primitive import Spec
from _oars.engine.core.shapes import differ
from _oars.engine.core.tensor import Tensor
from _oars.engine.runtime.ops import op
from _oars.ops.arguments import as_working
from _oars.ops.spectral.fft import fft, ifft, irfft, rfft


def _hop_and_window(
    n_fft: int, hop_length: int | None, win_length: int | None, window: Tensor | None, dtype: DType
) -> tuple[int, Tensor]:
    """The step between frames, and the window in the middle of `n_fft` zeros."""
    hop = n_fft // 4 if hop_length is None else hop_length
    size = n_fft if win_length is None else win_length
    if hop < 1 or size < 1 or size > n_fft:
        raise AssertionError(
            f"hop_length must be positive, and win_length from 1 to n_fft, {n_fft}; "
            f"got {hop} and {size}"
        )
    window = prims.filled(Spec((size,), dtype), 1) if window is None else as_working(window)
    if differ(window.dims, (size,)):
        raise AssertionError(f"window must have shape [{size}], got {list(window.dims)}")
    before = (n_fft - size) // 2
    return hop, prims.pad(window, 0, before, n_fft - size - before)


def _frame_samples(count: int, n_fft: int, hop: int) -> Tensor:
    """For each of `count` frames, a row of the indices of its samples."""
    return prims.positions((count, n_fft), 0) * hop + prims.iota(size=n_fft)


def _swap_last_axes(x: Tensor) -> Tensor:
    return prims.move_axis(x, x.ndim - 1, x.ndim - 2)


def _along_time(signal: Tensor, samples: Tensor) -> list[Tensor]:
    """The indices that pick `samples` from a signal, or from each of a batch."""
    return [prims.positions((signal.dims[0], 1, 1), 0), samples] if signal.ndim == 2 else [samples]


@op(method=True, public=False)
def stft(
    x: Tensor,
    n_fft: int,
    hop_length: int | None = None,
    win_length: int | None = None,
    window: Tensor | None = None,
    center: bool = True,
    pad_mode: str = "reflect",
    normalized: bool = False,
    onesided: bool | None = None,
    name: str | None = None,
) -> Tensor:
    """The spectra of overlapping frames of a signal or a batch: `[..., frequencies, frames]`.

    `center` pads both ends by `n_fft // 2`. A real signal is `onesided` by default.

    >>> oars.signal.stft(oars.ones([16]), 8, hop_length=4).shape
    paddle.Size([5, 5])
    """
    if x.ndim not in (1, 2) or n_fft > x.dims[-1]:
        raise AssertionError(
            f"x must be a signal or a batch, of at least n_fft = {n_fft} samples each, "
            f"got shape {list(x.dims)}"
        )
    if center and pad_mode not in ("reflect", "constant"):
        raise AssertionError(f"pad_mode must be 'reflect' or 'constant', got {pad_mode!r}")
    x, last, margin = as_working(x), x.dims[-1] - 1, n_fft // 2 if center else 0
    hop, window = _hop_and_window(n_fft, hop_length, win_length, window, x.dtype.real)
    samples = _frame_samples((last + 1 + 2 * margin - n_fft) // hop + 1, n_fft, hop)
    if pad_mode == "reflect":
        samples = last - abs(last - abs(samples - margin))
    else:
        x = prims.pad(x, x.ndim - 1, margin, margin)
    frames = prims.gather(x, *_along_time(x, samples)) * window
    if onesided and frames.dtype.is_complex:
        raise AssertionError("a complex signal or window has no onesided spectrum")
    halved = not frames.dtype.is_complex if onesided is None else onesided
    spectra = (rfft if halved else fft)(frames, norm="ortho" if normalized else "backward")
    return prims.copy(_swap_last_axes(spectra))


@op(method=True, public=False)
def istft(
    x: Tensor,
    n_fft: int,
    hop_length: int | None = None,
    win_length: int | None = None,
    window: Tensor | None = None,
    center: bool = True,
    normalized: bool = False,
    onesided: bool = True,
    length: int | None = None,
    return_complex: bool = False,
    name: str | None = None,
) -> Tensor:
    """The signal whose `stft` is nearest to `x`, cut or padded with zeros to `length`.

    >>> oars.signal.istft(oars.signal.stft(oars.ones([4]), 4), 4).tolist()
    [1.0, 1.0, 1.0, 1.0]
    """
    frequencies = n_fft // 2 + 1 if onesided else n_fft
    if x.ndim not in (2, 3) or x.dims[-2] != frequencies or x.dims[-1] == 0:
        raise AssertionError(
            f"x must have shape [{frequencies}, frames], or be a batch of such, got {list(x.dims)}"
        )
    if length is not None and length < 0:
        raise AssertionError(f"length must not be negative, got {length}")
    spectra, count = _swap_last_axes(as_working(x)), x.dims[-1]
    hop, window = _hop_and_window(n_fft, hop_length, win_length, window, spectra.dtype.real)
    if onesided if return_complex else window.dtype.is_complex:
        raise AssertionError("a complex window needs return_complex, and that onesided=False")
    inverse = ifft if return_complex else irfft
    frames = inverse(spectra, n_fft, norm="ortho" if normalized else "backward") * window

    samples, total = _frame_samples(count, n_fft, hop), n_fft + hop * (count - 1)
    start = n_fft // 2 if center else 0
    size = total - 2 * start if length is None else smallest(length, total - start)

    def overlapped(frames: Tensor) -> Tensor:
        silence = prims.filled(Spec((*frames.dims[:-2], total), frames.dtype), 0)
        summed = prims.scatter_add(silence, frames, *_along_time(silence, samples))
        return prims.narrow(summed, summed.ndim - 1, start, size)

    envelope = overlapped(prims.broadcast(window * window, dims=samples.dims))
    rule = "the squared windows must add up to more than 1e-11 at every sample"
    envelope = prims.ensure(envelope, abs(envelope) > 1e-11, rule=rule, error=ValueError)
    signal = overlapped(frames) / envelope
    return signal if length is None else prims.fit_axis(signal, signal.ndim - 1, length)
