import io
import struct
import wave

import numpy as np
import pytest

import oars
from tests.utils.serving import publish, server, zipped  # noqa: F401

FRAMES = np.array([[-1, 0.5], [0, -0.25], [0.75, 0]])
GUID = bytes.fromhex("000000001000800000aa00389b71")


def wav(bits=16, is_float=False, extensible=False):
    """With a chunk of notes before the format, as field recorders write."""
    tag, width = 3 if is_float else 1, bits // 8
    levels = (FRAMES.ravel() + (bits == 8)) * 2.0 ** (bits - 1)
    data = b"".join(int(x).to_bytes(width, "little", signed=bits > 8) for x in levels)
    data = FRAMES.astype(f"<f{width}").tobytes() if is_float else data
    form = struct.pack("<HIIHH", 2, 8000, 16000 * width, 2 * width, bits)
    extension = struct.pack("<HHIH", 22, bits, 3, tag) + GUID if extensible else b""
    form = struct.pack("<H", 0xFFFE if extensible else tag) + form + extension
    chunks = [(b"bext", b"fmt 1"), (b"fmt ", form), (b"data", data)]
    body = b"".join(k + struct.pack("<I", len(x)) + x + bytes(len(x) % 2) for k, x in chunks)
    return b"RIFF" + struct.pack("<I", len(body) + 4) + b"WAVE" + body


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("extensible", [False, True])
@pytest.mark.parametrize(
    ("bits", "encoding"),
    [(8, "PCM_U"), (16, "PCM_S"), (24, "PCM_S"), (32, "PCM_S"), (32, "PCM_F"), (64, "PCM_F")],
)
def test_every_encoding_gives_the_same_waveform(tmp_path, bits, encoding, extensible):
    (path := tmp_path / "a.wav").write_bytes(content := wav(bits, encoding == "PCM_F", extensible))
    waveform, rate = oars.audio.load(path)
    assert (waveform.tolist(), waveform.dtype, rate) == (FRAMES.T.tolist(), oars.float32, 8000)
    assert list(vars(oars.audio.info(path)).values()) == [8000, 3, 2, bits, encoding]
    rest, _ = oars.audio.load(io.BytesIO(content), 1, normalize=False, channels_first=False)
    assert rest.tolist() == (FRAMES[1:] * 32768).tolist()


@pytest.mark.parametrize("content", [b"", b"ID3 an MP3 file", wav()[:40]])
def test_another_kind_of_file_is_refused(content):
    with pytest.raises(NotImplementedError, match=r"audio\.load: .* is not a WAV file"):
        oars.audio.load(io.BytesIO(content))


@pytest.mark.parametrize(
    ("dtype", "values"), [("float64", [1, -2, 0.5]), ("int32", [40000, -40000, 16384])]
)
def test_saving_clips(tmp_path, dtype, values):
    oars.audio.save(path := str(tmp_path / "a.wav"), oars.to_tensor([values], dtype), 8000)
    with wave.open(path) as file:
        assert file.getparams()[:4] == (1, 2, 8000, 3)
        assert struct.unpack("<3h", file.readframes(3)) == (32767, -32768, 16384)


def test_saving_along_the_wrong_axis_loses_nothing(tmp_path):
    (path := tmp_path / "a.wav").write_bytes(b"mine")
    with pytest.raises(ValueError, match="40000 channels"):
        oars.audio.save(path, oars.zeros([40000, 1]), 8000)
    assert path.read_bytes() == b"mine"


def test_there_is_one_backend():
    [name] = oars.audio.backends.list_available_backends()
    oars.audio.backends.set_backend(name)
    assert oars.audio.backends.get_current_backend() == "wave_backend"
    with pytest.raises(NotImplementedError, match="soundfile"):
        oars.audio.backends.set_backend("soundfile")


def test_datasets_are_downloaded_once_and_split_by_fold(server):  # noqa: F811
    oars.audio.save(mono := io.BytesIO(), oars.to_tensor([[0.5] * 8]), 8000)
    table = b"filename,fold,target,category\r\na.wav,1,3,cow\r\nb.wav,2,4,frog\r\n"
    sounds = {f"ESC-50-master/audio/{x}.wav": mono.getvalue() for x in "ab"}
    names = "OAF_a_sad", "OAF_b_fear", "._OAF_b_fear"
    speech = {f"TESS_Toronto_emotional_speech_set/OAF/{x}.wav": mono.getvalue() for x in names}
    for name, files, labels in [
        ("ESC50", sounds | {"ESC-50-master/meta/esc50.csv": table}, (4, 3)),
        ("TESS", speech, (2, 6)),
    ]:
        kind = getattr(oars.audio.datasets, name)
        archive = dict(zip(("url", "md5"), publish(server, f"{name}.zip", zipped(files))))
        [(waveform, trained)] = kind(archive=archive)
        [(spectra, held_out)] = kind("dev", feat_type="spectrogram", archive=archive, n_fft=4)
        assert (waveform.tolist(), spectra.shape) == ([0.5] * 8, [3, 1])
        assert (trained, held_out) == labels
    assert len(server.requests) == 2
