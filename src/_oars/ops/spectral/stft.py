"""Short-time Fourier transforms. Bad sizes raise AssertionError, as in Paddle."""

from __future__ import annotations

from _oars.engine import prims
from _oars.engine.core.dim import smallest
from _oars.engine.core.dtypes import DType
from _oars.engine.core.primitive import Spec
from _oars.engine.core.shapes import differ
from _oars.engine.core.tensor import Tensor
from _oars.engine.runtime.ops import op
from _oars.ops.arguments import as_int, as_working
from _oars.ops.spectral.fft import fft, ifft, irfft, rfft
from _oars.ops.spectral.framing import along_time, frame_samples, overlapped
from _oars.utils.docstrings import arguments_of


def _hop_and_window(
    n_fft: int, hop_length: int | None, win_length: int | None, window: Tensor | None, dtype: DType
) -> tuple[int, Tensor]:
    """The step between frames, and the window in the middle of `n_fft` zeros."""
    hop = n_fft // 4 if hop_length is None else as_int(hop_length, "hop_length")
    size = n_fft if win_length is None else as_int(win_length, "win_length")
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
    """The spectra of overlapping frames of `x`, in shape `[..., frequencies, frames]`.

    Args:
        x: A signal, or a batch of them.
        n_fft: The size of a frame.
        hop_length: The step between frames; by default, `n_fft // 4`.
        win_length: The size of the window, which lies in the middle of a frame; by default,
            `n_fft`.
        window: The weights of a frame's samples; by default, ones.
        center: Whether the signal is padded by `n_fft // 2` at both ends.
        pad_mode: With what: "reflect" for its mirror image, or "constant" for zeros.
        normalized: Whether the spectra are divided by the square root of `n_fft`.
        onesided: Whether they have only the `n_fft // 2 + 1` terms that determine those of a real
            signal. None chooses by the dtype.

    >>> oars.signal.stft(oars.ones([16]), 8, hop_length=4).shape
    paddle.Size([5, 5])
    """
    n_fft = as_int(n_fft, "n_fft")
    if x.ndim not in (1, 2) or n_fft > x.dims[-1]:
        raise AssertionError(
            f"x must be a signal or a batch, of at least n_fft = {n_fft} samples each, "
            f"got shape {list(x.dims)}"
        )
    if center and pad_mode not in ("reflect", "constant"):
        raise AssertionError(f"pad_mode must be 'reflect' or 'constant', got {pad_mode!r}")
    x, last, margin = as_working(x), x.dims[-1] - 1, n_fft // 2 if center else 0
    hop, window = _hop_and_window(n_fft, hop_length, win_length, window, x.dtype.real)
    samples = frame_samples((last + 1 + 2 * margin - n_fft) // hop + 1, n_fft, hop)
    if pad_mode == "reflect":
        samples = last - abs(last - abs(samples - margin))
    else:
        x = prims.pad(x, x.ndim - 1, margin, margin)
    frames = prims.gather(x, *along_time(x, samples)) * window
    if onesided and frames.dtype.is_complex:
        raise AssertionError("a complex signal or window has no onesided spectrum")
    halved = not frames.dtype.is_complex if onesided is None else onesided
    spectra = (rfft if halved else fft)(frames, norm="ortho" if normalized else "backward")
    return prims.copy(prims.swap_last(spectra))


@arguments_of(stft)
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

    Args:
        onesided: Whether `x` has only the `n_fft // 2 + 1` terms of a real signal's spectra.
        return_complex: Whether the signal is complex, which needs `onesided=False`.

    >>> oars.signal.istft(oars.signal.stft(oars.ones([4]), 4), 4).tolist()
    [1.0, 1.0, 1.0, 1.0]
    """
    n_fft, length = as_int(n_fft, "n_fft"), length if length is None else as_int(length, "length")
    frequencies = n_fft // 2 + 1 if onesided else n_fft
    if x.ndim not in (2, 3) or x.dims[-2] != frequencies or x.dims[-1] == 0:
        raise AssertionError(
            f"x must have shape [{frequencies}, frames], or be a batch of such, got {list(x.dims)}"
        )
    if length is not None and length < 0:
        raise AssertionError(f"length must not be negative, got {length}")
    spectra, count = prims.swap_last(as_working(x)), x.dims[-1]
    hop, window = _hop_and_window(n_fft, hop_length, win_length, window, spectra.dtype.real)
    if onesided if return_complex else window.dtype.is_complex:
        raise AssertionError("a complex window needs return_complex, and that onesided=False")
    inverse = ifft if return_complex else irfft
    frames = inverse(spectra, n_fft, norm="ortho" if normalized else "backward") * window

    total = n_fft + hop * (count - 1)
    start = n_fft // 2 if center else 0
    size = total - 2 * start if length is None else smallest(length, total - start)

    def trimmed_sum(frames: Tensor) -> Tensor:
        return prims.narrow(overlapped(frames, hop), frames.ndim - 2, start, size)

    envelope = trimmed_sum(prims.broadcast(window * window, dims=(count, n_fft)))
    rule = "the squared windows must add up to more than 1e-11 at every sample"
    envelope = prims.ensure(envelope, abs(envelope) > 1e-11, rule=rule, error=ValueError)
    signal = trimmed_sum(frames) / envelope
    return signal if length is None else prims.fit_axis(signal, signal.ndim - 1, length)
