import numpy as np

import oars
from tests.ops.table import ALL, COMPLEX, FLOATS, NUMBERS, OpCase, binary, unary

CASES = [
    OpCase(oars.real, np.real, COMPLEX, unary(), special=1),
    OpCase(oars.imag, np.imag, COMPLEX, unary(), special=1),
    OpCase(oars.complex, np.vectorize(complex, [complex]), FLOATS, binary(), special=2),
    OpCase(oars.conj, lambda x: np.conj(x).astype(x.dtype), ALL, unary(), special=1),
    OpCase(oars.angle, lambda x: np.angle(x + 0.0), NUMBERS, unary(), special=1),
    OpCase(oars.polar, lambda size, angle: size * np.exp(1j * angle), FLOATS, binary()),
    OpCase(oars.isreal, np.isreal, ALL, unary(), order=0, special=1),
]
