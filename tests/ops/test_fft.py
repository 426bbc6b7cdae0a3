import numpy as np
import pytest

import oars
from oars import fft, signal


@pytest.mark.parametrize("n_fft", [7, 8])
@pytest.mark.parametrize("normalized", [False, True])
def test_istft_inverts_stft(n_fft, normalized, path):
    x = oars.randn([2, 41])
    options = {"hop_length": 2, "window": oars.rand([n_fft]) + 0.5, "normalized": normalized}
    restored = x.stft(n_fft, **options).istft(n_fft, length=41, **options)
    np.testing.assert_allclose(restored.numpy(), x.numpy(), atol=1e-5)


def test_istft_pads_to_a_longer_length():
    assert oars.ones([4]).stft(4, center=False).istft(4, center=False, length=6).tolist() == [
        1,
        1,
        1,
        1,
        0,
        0,
    ]


def test_empty_input():
    assert fft.fft(oars.zeros([0])).shape == [0]
    assert fft.fft(oars.zeros([0]), 2).tolist() == [0, 0]
    assert fft.rfft(oars.zeros([0, 4])).shape == [0, 3]
    assert fft.irfft(oars.zeros([1])).shape == [0]


def test_dim_names_the_axis_or_axes():
    x = oars.ones([4, 6])
    assert fft.rfft(input=x, dim=0).shape == fft.rfftn(x, dim=[1, 0]).shape == [3, 6]


@pytest.mark.parametrize(
    ("call", "error", "message"),
    [
        (lambda x: fft.fft(x, 0), ValueError, "positive size"),
        (lambda x: fft.fft(x, norm="none"), ValueError, "norm must be"),
        (lambda x: fft.fftn(x[0]), ValueError, "distinct axes"),
        (lambda x: fft.fft(x[0]), ValueError, "distinct axes"),
        (lambda x: fft.fftn(x, axes=[0, -1]), ValueError, "distinct axes"),
        (lambda x: fft.fft2(x), ValueError, "out of range"),
        (lambda x: fft.rfft(x * 1j), RuntimeError, "complex64"),
        (lambda x: fft.irfft(x[:0]), ValueError, "no frequencies"),
        (lambda x: fft.fftfreq(4, 0), ValueError, "non-zero"),
        (lambda x: signal.stft(x, 16), AssertionError, "n_fft = 16"),
        (lambda x: signal.stft(x, 4, window=x), AssertionError, "window must have shape"),
        (lambda x: signal.stft(x * 1j, 4, onesided=True), AssertionError, "onesided"),
        (lambda x: x.stft(8).istft(8, window=x * 0), ValueError, "squared windows"),
    ],
)
def test_errors(call, error, message):
    with pytest.raises(error, match=message):
        call(oars.ones([8]))
