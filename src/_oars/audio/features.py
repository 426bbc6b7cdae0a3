"""Layers from waveforms to spectral features. Each is built on the one before it."""

from __future__ import annotations

from _oars.audio.mel import compute_fbank_matrix, create_dct, power_to_db
from _oars.audio.windows import Window, get_window
from _oars.engine.core.dtypes import DTypeLike
from _oars.engine.core.tensor import Tensor
from _oars.layers.base import Layer
from _oars.ops.spectral.stft import stft
from _oars.utils.docstrings import arguments_of


class Spectrogram(Layer):
    """The magnitudes of a signal's short-time spectra, to a power.

    It takes `[N, samples]` or `[samples]`, and gives `[..., n_fft // 2 + 1, frames]`.

    Args:
        n_fft: How many samples each frame has.
        hop_length: The samples from one frame to the next; if None, `n_fft // 4`.
        win_length: How many samples in the middle of a frame the window covers; by default, all.
        window: A window, as `get_window` names it.
        power: The exponent: 1 for amplitudes, 2 for powers.
        center: Whether the signal is padded, so that frame t is centred on sample `t * hop_length`.
        pad_mode: How it is padded: "reflect" or "constant".
        dtype: That of the waveforms: float32 or float64.

    >>> oars.audio.features.Spectrogram(16, 8)(oars.ones([2, 32])).shape
    paddle.Size([2, 9, 5])
    """

    def __init__(
        self,
        n_fft: int = 512,
        hop_length: int | None = 512,
        win_length: int | None = None,
        window: Window = "hann",
        power: float = 1.0,
        center: bool = True,
        pad_mode: str = "reflect",
        dtype: DTypeLike = "float32",
    ) -> None:
        super().__init__()
        if power <= 0:  # Paddle asserts
            raise AssertionError(f"Spectrogram: power must be positive, got {power}")
        self.power, length = power, n_fft if win_length is None else win_length
        self._framing, self._padding = (n_fft, hop_length, length), (center, pad_mode)
        self.register_buffer("fft_window", get_window(window, length, dtype=dtype))

    def forward(self, x: Tensor) -> Tensor:
        return abs(stft(x, *self._framing, self.fft_window, *self._padding)) ** self.power


@arguments_of(Spectrogram, compute_fbank_matrix)
class MelSpectrogram(Layer):
    """A `Spectrogram` summed into mel bands: from `[N, samples]` to `[N, n_mels, frames]`."""

    def __init__(
        self,
        sr: int = 22050,
        n_fft: int = 2048,
        hop_length: int | None = 512,
        win_length: int | None = None,
        window: Window = "hann",
        power: float = 2.0,
        center: bool = True,
        pad_mode: str = "reflect",
        n_mels: int = 64,
        f_min: float = 50.0,
        f_max: float | None = None,
        htk: bool = False,
        norm: str | float | None = "slaney",
        dtype: DTypeLike = "float32",
    ) -> None:
        super().__init__()
        self._spectrogram = Spectrogram(
            n_fft, hop_length, win_length, window, power, center, pad_mode, dtype
        )
        self.n_mels, self.f_min, self.f_max, self.htk, self.norm = n_mels, f_min, f_max, htk, norm
        bands = n_mels, f_min, sr // 2 if f_max is None else f_max, htk, norm
        self.register_buffer("fbank_matrix", compute_fbank_matrix(sr, n_fft, *bands, dtype))

    def forward(self, x: Tensor) -> Tensor:
        return self.fbank_matrix @ self._spectrogram(x)


@arguments_of(MelSpectrogram, power_to_db)
class LogMelSpectrogram(Layer):
    """A `MelSpectrogram` in decibels: from `[N, samples]` to `[N, n_mels, frames]`."""

    def __init__(
        self,
        sr: int = 22050,
        n_fft: int = 512,
        hop_length: int | None = None,
        win_length: int | None = None,
        window: Window = "hann",
        power: float = 2.0,
        center: bool = True,
        pad_mode: str = "reflect",
        n_mels: int = 64,
        f_min: float = 50.0,
        f_max: float | None = None,
        htk: bool = False,
        norm: str | float | None = "slaney",
        ref_value: float = 1.0,
        amin: float = 1e-10,
        top_db: float | None = None,
        dtype: DTypeLike = "float32",
    ) -> None:
        super().__init__()
        frames = n_fft, hop_length, win_length, window, power, center, pad_mode
        self._melspectrogram = MelSpectrogram(sr, *frames, n_mels, f_min, f_max, htk, norm, dtype)
        self.ref_value, self.amin, self.top_db = ref_value, amin, top_db

    def forward(self, x: Tensor) -> Tensor:
        return power_to_db(self._melspectrogram(x), self.ref_value, self.amin, self.top_db)


@arguments_of(LogMelSpectrogram, create_dct)
class MFCC(Layer):
    """Mel-frequency cepstral coefficients: from `[N, samples]` to `[N, n_mfcc, frames]`.

    They are the cosine transform of a `LogMelSpectrogram`, along its bands.
    """

    def __init__(
        self,
        sr: int = 22050,
        n_mfcc: int = 40,
        n_fft: int = 512,
        hop_length: int | None = None,
        win_length: int | None = None,
        window: Window = "hann",
        power: float = 2.0,
        center: bool = True,
        pad_mode: str = "reflect",
        n_mels: int = 64,
        f_min: float = 50.0,
        f_max: float | None = None,
        htk: bool = False,
        norm: str | float | None = "slaney",
        ref_value: float = 1.0,
        amin: float = 1e-10,
        top_db: float | None = None,
        dtype: DTypeLike = "float32",
    ) -> None:
        super().__init__()
        if n_mfcc > n_mels:  # Paddle asserts
            raise AssertionError(f"MFCC: n_mfcc must be at most n_mels, {n_mels}; got {n_mfcc}")
        frames = n_fft, hop_length, win_length, window, power, center, pad_mode
        self._log_melspectrogram = LogMelSpectrogram(
            sr, *frames, n_mels, f_min, f_max, htk, norm, ref_value, amin, top_db, dtype
        )
        self.register_buffer("dct_matrix", create_dct(n_mfcc, n_mels, dtype=dtype))

    def forward(self, x: Tensor) -> Tensor:
        return self.dct_matrix.T @ self._log_melspectrogram(x)
