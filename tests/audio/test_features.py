import numpy as np
import oars.testing
import pytest
import scipy.fft
from oars.audio import features, functional

import oars

SIGNAL = np.random.default_rng(2).random((2, 100))


@pytest.fixture(autouse=True)
def on_the_references():
    """The ops have their own tests on generated code."""
    with oars.testing.jit("0"):
        yield


@pytest.mark.parametrize(
    ("name", "options", "reference"),
    [
        ("hann", {}, np.hanning),
        ("hamming", {}, np.hamming),
        ("blackman", {}, np.blackman),
        ("bartlett", {}, np.bartlett),
        ("kaiser", {"beta": 3.0}, lambda n: np.kaiser(n, 3)),
    ],
)
def test_windows(name, options, reference):
    make = getattr(oars, f"{name}_window")
    periodic = make(6, **options, requires_grad=True)
    assert (periodic.dtype, periodic.stop_gradient) == (oars.float32, False)
    np.testing.assert_allclose(periodic.numpy(), reference(7)[:-1], atol=1e-7)
    symmetric = functional.get_window((name, *options.values()), oars.to_tensor(6), False)
    np.testing.assert_allclose(symmetric, reference(6), atol=1e-15)
    assert [make(n).tolist() for n in (0, 1)] == [[], [1]]


@pytest.mark.parametrize(
    ("window", "length"), [("nope", 4), (1.0, 4), ("kaiser", 4), ("hann", -1), ("hann", 2.5)]
)
def test_a_bad_window_is_refused(window, length):
    with pytest.raises(ValueError, match="get_window: "):
        functional.get_window(window, length)


@pytest.mark.parametrize(("htk", "mels"), [(False, [0, 7.5, 42]), (True, [0, 607.446, 2610.99])])
def test_mels(htk, mels):
    hertz = oars.to_tensor([0.0, 500, 6400], stop_gradient=False)
    found = functional.hz_to_mel(hertz, htk)
    np.testing.assert_allclose(found.numpy(), mels, 1e-5)
    assert functional.mel_to_hz(mels[2], htk) == pytest.approx(6400, 1e-5)
    np.testing.assert_allclose(oars.grad(functional.mel_to_hz(found, htk), hertz)[0], 1, 1e-5)


def test_filters_have_unit_norms():
    areas = functional.compute_fbank_matrix(8000, 4000, 6).sum(1) * 2
    np.testing.assert_allclose(areas, 1, 1e-3)
    np.testing.assert_allclose(functional.compute_fbank_matrix(8000, 64, 6, norm=1).sum(1), 1, 1e-6)


def test_an_odd_transform_stops_short_of_half_the_rate():
    np.testing.assert_allclose(functional.fft_frequencies(150, 15), np.fft.rfftfreq(15, 1 / 150))


def test_mfcc():
    layer = features.MFCC(8000, 4, 32, n_mels=6, top_db=20, dtype="float64")
    window, filters = list(layer.state_dict().values())[:0:-1]
    frames = np.lib.stride_tricks.sliding_window_view(
        np.pad(SIGNAL, [(0, 0), (16, 16)], "reflect"), 32, 1
    )[:, ::8]
    levels = 10 * np.log10(abs(np.fft.rfft(frames * window.numpy())) ** 2 @ filters.numpy().T)
    expected = scipy.fft.dct(levels.clip(levels.max() - 20), norm="ortho")[..., :4]
    np.testing.assert_allclose(layer(oars.to_tensor(SIGNAL)), expected.transpose(0, 2, 1), 1e-9)
    assert list(layer.state_dict()) == [
        "dct_matrix",
        "_log_melspectrogram._melspectrogram.fbank_matrix",
        "_log_melspectrogram._melspectrogram._spectrogram.fft_window",
    ]
