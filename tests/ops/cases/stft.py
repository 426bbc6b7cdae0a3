import numpy as np

import oars
from tests.ops.table import COMPLEX, NUMBERS, OpCase, Sample


def centred(window, n_fft):
    spare = 0 if window is None else n_fft - len(window)
    return np.ones(n_fft) if window is None else np.pad(window, (spare // 2, spare - spare // 2))


def stft(
    x, n_fft, hop, win_length=None, window=None, center=True, pad_mode="reflect", normalized=False
):
    if center:
        x = np.pad(x, [(0, 0)] * (x.ndim - 1) + [(n_fft // 2, n_fft // 2)], pad_mode)
    transform = np.fft.fft if np.iscomplexobj(x) else np.fft.rfft
    frames = [x[..., at : at + n_fft] for at in range(0, x.shape[-1] - n_fft + 1, hop)]
    spectra = np.stack([transform(each * centred(window, n_fft)) for each in frames], -1)
    return spectra / np.sqrt(n_fft) if normalized else spectra


def istft(
    x, n_fft, hop, window=None, center=True, length=None, return_complex=False, onesided=True
):
    window, total = centred(window, n_fft), n_fft + hop * (x.shape[-1] - 1)
    signal, envelope = np.zeros((*x.shape[:-2], total), complex), np.zeros(total, complex)
    for frame in range(x.shape[-1]):
        span = slice(frame * hop, frame * hop + n_fft)
        signal[..., span] += (np.fft.irfft if onesided else np.fft.ifft)(
            x[..., frame], n_fft
        ) * window
        envelope[span] += window**2
    start = n_fft // 2 if center else 0
    signal = (signal / envelope)[..., start : start + length if length else total - start]
    return signal if return_complex else signal.real


def signals(draw):
    yield Sample(draw(7), 4, 2, 3, draw(3))
    yield Sample(draw(2, 6), 5, 3, pad_mode="constant", normalized=True)
    yield Sample(draw(2, 7), 4, 1, center=False)


def spectra(draw):
    yield Sample(draw(3, 3), 4, 2, window=draw(4, low=1).real.copy())
    yield Sample(draw(2, 3, 2), 5, 2, length=4)
    yield Sample(draw(4, 2), 4, 3, center=False, onesided=False, return_complex=True)


def frame(x, length, hop, axis=-1):
    starts = range(0, x.shape[axis] - length + 1, hop)
    return np.stack([np.take(x, range(at, at + length), axis) for at in starts], axis)


def framings(draw):
    return [Sample(draw(7), 3, 2), Sample(draw(2, 1, 5), 2, 3), Sample(draw(5, 2), 3, 1, 0)]


def overlap_add(x, hop, axis=-1):
    frames = x if axis == 0 else x.T
    total = np.zeros((frames.shape[1] + hop * (len(frames) - 1), *frames.shape[2:]), x.dtype)
    for n, each in enumerate(frames):
        total[n * hop :][: len(each)] += each
    return total if axis == 0 else total.T


def overlaps(draw):
    return [Sample(draw(3, 2), 2), Sample(draw(2, 1, 2, 2), 3), Sample(draw(2, 3, 2), 1, 0)]


CASES = [
    OpCase(oars.signal.frame, frame, NUMBERS, framings),
    OpCase(oars.signal.overlap_add, overlap_add, NUMBERS, overlaps),
    OpCase(oars.signal.stft, stft, ("float32", "float64", *COMPLEX), signals, slack=10),
    OpCase(oars.signal.istft, istft, COMPLEX, spectra, slack=10),
]
