import numpy as np

import oars
from tests.ops.table import ALL, BOOL, REALS, OpCase, Sample, same_dtype


def along_one(draw):
    yield Sample(draw(2, 4))
    yield Sample(draw(3, 2), 5, 0, "ortho")
    yield Sample(draw(7), 3, norm="forward")


def along_two(draw):
    yield Sample(draw(2, 3))
    yield Sample(draw(3, 2, 2), [3, 2], [2, 0], "ortho")


def along_many(draw):
    yield Sample(draw(2, 2, 3), norm="forward")
    yield Sample(draw(2, 2, 3), [3, 2])
    yield Sample(draw(4, 2), axes=[0])


def transform(name, samples):
    """NumPy's own transforms are the reference; its Hermitian ones are 1-D, so they are chained."""

    def hermitian(x, s=None, axes=None, norm="backward"):
        axes = axes or range(-len(s or x.shape), 0)
        *others, last = zip(s or [None] * len(axes), axes)
        if name[0] == "i":
            x = np.fft.ihfft(x, *last, norm)
        for size, axis in others:
            x = (np.fft.ifft if name[0] == "i" else np.fft.fft)(x, size, axis, norm)
        return x if name[0] == "i" else np.fft.hfft(x, *last, norm)

    def reference(x, *args, **kwargs):
        return getattr(np.fft, name, hermitian)(x * 1.0, *args, **kwargs)

    def result(dtype):
        double = dtype in ("float64", "complex128")
        if name.startswith(("irfft", "hfft")):
            return "float64" if double else "float32"
        return "complex128" if double else "complex64"

    dtypes = BOOL + REALS if name.startswith(("rfft", "ihfft")) else ALL
    return OpCase(getattr(oars.fft, name), reference, dtypes, samples, result, slack=10)


def frequencies(op, reference):
    def samples(draw):
        return [Sample(*args, dtype=draw.dtype) for args in [(4,), (5, 0.1), (1, 2)]]

    floats = ("float16", "float32", "float64")
    return OpCase(op, lambda *args, dtype: reference(*args), floats, samples, same_dtype, order=0)


def shifts(draw):
    return [Sample(draw(3, 4)), Sample(draw(3, 5), axes=-1), Sample(draw(0, 3), [0, 1])]


CASES = [
    *(
        transform(kind + suffix, samples)
        for kind in ("fft", "ifft", "rfft", "irfft", "hfft", "ihfft")
        for suffix, samples in [("", along_one), ("2", along_two), ("n", along_many)]
    ),
    frequencies(oars.fft.fftfreq, np.fft.fftfreq),
    frequencies(oars.fft.rfftfreq, np.fft.rfftfreq),
    OpCase(oars.fft.fftshift, np.fft.fftshift, ALL, shifts),
    OpCase(oars.fft.ifftshift, np.fft.ifftshift, ALL, shifts),
]
