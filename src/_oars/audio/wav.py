"""WAV files of integer or floating-point samples."""

from __future__ import annotations

import io
import os
import struct
import warnings
from contextlib import nullcontext
from dataclasses import dataclass
from pathlib import Path
from typing import Any, BinaryIO, TypeAlias

import numpy as np
import scipy.io.wavfile

from _oars.engine.core.tensor import Tensor
from _oars.ops.creation.conversion import to_tensor
from _oars.utils.docstrings import arguments_of
from _oars.utils.files import replacing

Source: TypeAlias = str | os.PathLike[str] | BinaryIO

BACKEND = "wave_backend"
_FULL_SCALE = 2**15  # of 16-bit samples


@dataclass
class AudioInfo:
    sample_rate: int
    num_samples: int
    num_channels: int
    bits_per_sample: int
    encoding: str


def _read(source: Any, caller: str) -> tuple[bytes, int, np.ndarray]:
    """The file, its sample rate, and its samples as `[frames, channels]`."""
    content = source.read() if hasattr(source, "read") else Path(source).read_bytes()
    try:
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "Chunk .* not understood")  # a recorder's notes
            rate, samples = scipy.io.wavfile.read(io.BytesIO(content))
    except Exception as error:  # a damaged header can make SciPy raise anything
        raise NotImplementedError(
            f"{caller}: {source} is not a WAV file of integer or floating-point samples: {error}"
        ) from None
    return content, rate, samples if samples.ndim == 2 else samples[:, None]


def _bits_per_sample(content: bytes) -> int:
    """From the format chunk, since SciPy widens 24 bits to 32 and does not tell."""
    order, at = ">" if content.startswith(b"RIFX") else "<", 12
    while not content.startswith(b"fmt ", at):
        [size] = struct.unpack_from(f"{order}I", content, at + 4)
        at += 8 + size + size % 2
    return struct.unpack_from(f"{order}H", content, at + 22)[0]


def load(
    filepath: Source,
    frame_offset: int = 0,
    num_frames: int = -1,
    normalize: bool = True,
    channels_first: bool = True,
) -> tuple[Tensor, int]:
    """The samples of a WAV file in float32, and its sample rate.

    The file may hold integers of 8, 16, 24 or 32 bits, or floats of 32 or 64.

    Args:
        filepath: A path, or a file that is open in binary mode.
        frame_offset: How many frames to skip.
        num_frames: The most frames to give, or -1 for all the rest.
        normalize: Whether full scale is 1. If not, it is 32768, whatever the file holds.
        channels_first: True if the waveform is `[channels, frames]`, and False for the reverse.
    """
    _, rate, samples = _read(filepath, "audio.load")
    samples = samples[int(frame_offset) :][: None if num_frames == -1 else int(num_frames)]
    waveform = samples.astype(np.float32)
    if samples.dtype.kind != "f":
        waveform /= 2 ** (8 * samples.itemsize - 1)
    if samples.dtype.kind == "u":
        waveform -= 1
    if not normalize:
        waveform *= _FULL_SCALE
    return to_tensor(waveform.T if channels_first else waveform), rate


@arguments_of(load)
def info(filepath: Source) -> AudioInfo:
    """A WAV file's `sample_rate`, `num_samples`, `num_channels`, `bits_per_sample` and `encoding`.

    The samples are counted for one channel. The encoding is "PCM_S" for signed integers, "PCM_U"
    for unsigned ones, and "PCM_F" for floats.
    """
    content, rate, samples = _read(filepath, "audio.info")
    encoding = {"i": "PCM_S", "u": "PCM_U", "f": "PCM_F"}[samples.dtype.kind]
    return AudioInfo(rate, len(samples), samples.shape[1], _bits_per_sample(content), encoding)


@arguments_of(load)
def save(
    filepath: Any,
    src: Tensor,
    sample_rate: int,
    channels_first: bool = True,
    encoding: str | None = None,
    bits_per_sample: int | None = 16,
) -> None:
    """Write a WAV file of 16-bit integers. A file that is there stays until the new one is whole.

    Args:
        src: A waveform of two axes: floats from -1 to 1, or integers from -32768 to 32767. Values
            beyond that are clipped.
        sample_rate: Frames for each second.
        encoding: None, "PCM_S" or "PCM_16". Any other is ignored, with a warning.
        bits_per_sample: 16 or None.
    """
    if src.ndim != 2:  # Paddle asserts
        raise AssertionError(f"audio.save: src must have two axes, got shape {list(src.shape)}")
    if bits_per_sample not in (16, None):
        raise ValueError(f"audio.save: bits_per_sample must be 16, got {bits_per_sample}")
    if encoding not in (None, "PCM_S", "PCM_16"):
        warnings.warn(f"audio.save: the file holds 16-bit integers, not {encoding}", stacklevel=2)
    samples = src.astype("float64").numpy() * (_FULL_SCALE if src.is_floating_point() else 1)
    samples = np.nan_to_num(samples).clip(-_FULL_SCALE, _FULL_SCALE - 1).astype(np.int16)
    samples = samples.T if channels_first else samples
    if not 0 < samples.shape[1] < 2**15 or not 0 < sample_rate * samples.shape[1] < 2**31:
        raise ValueError(
            f"audio.save: a WAV file cannot hold {samples.shape[1]} channels at {sample_rate} Hz; "
            f"src has shape {list(src.shape)}, and channels_first is {channels_first}"
        )
    scipy.io.wavfile.write(buffer := io.BytesIO(), round(float(sample_rate)), samples)
    with nullcontext(filepath) if hasattr(filepath, "write") else replacing(filepath) as file:
        file.write(buffer.getbuffer())


def list_available_backends() -> list[str]:
    """The names that `set_backend` takes. There is one, which reads and writes WAV files."""
    return [BACKEND]


def get_current_backend() -> str:
    """The name of what reads and writes audio files: always "wave_backend"."""
    return BACKEND


def set_backend(backend_name: str) -> None:
    """Check that `backend_name` is "wave_backend", the only one that there is."""
    if backend_name != BACKEND:
        raise NotImplementedError(f"set_backend: oars has only {BACKEND!r}, not {backend_name!r}")
