"""Short-time Fourier transforms."""

from oars.tensor.spectrograms import istft, stft

__all__ = ["istft", "stft"]
