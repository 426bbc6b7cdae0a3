"""The formulas that compare.py and gpu.py time, each written once for every library."""

from typing import Any, NamedTuple

import numpy as np


class Formula(NamedTuple):
    function: Any  # of a library and tensors
    inputs: Any  # a (shape, dtype) for each, given the size
    gradient: bool = False
    compiled: bool = False


def grid(dtype, count=2):
    return lambda n: [((4 * n, n), dtype)] * count


def arrays(formula, size):
    """Each with the name of its dtype, since NumPy has no bfloat16."""
    rng, made = np.random.default_rng(0), []
    for shape, dtype in formula.inputs(size):
        values = rng.uniform(0.5, 2, shape)
        if "complex" in dtype:
            values = values * np.exp(1j * rng.uniform(-3, 3, shape))
        elif "int" in dtype:
            values = values * (1000 if made else 10**6)
        made.append((values.astype(F32 if dtype == "bfloat16" else dtype), dtype))
    return made


def chain(lib, x, y):
    for _ in range(50):
        x = x * 0.5 + y
    return x.sum()


def power_law_fit(lib, amplitude, slope, energy):
    model = amplitude * lib.xp.pow(energy, -slope)
    return (lib.xp.log(lib.xp.trapezoid(model, energy) ** 2 + 1)).mean()


def rms_gate(lib, x, gate, weight):
    gated = lib.silu(gate) * x
    return (gated * weight / lib.xp.sqrt((gated * gated).mean(-1) + 1e-6)[:, None]).sum()


def beam_power(lib, a, b):
    field = a * b + b
    return (lib.xp.real(field) ** 2 + lib.xp.imag(field) ** 2).sum(-1)


F32 = "float32"
FORMULAS = {
    "pow, float32": Formula(lambda lib, x, y: x**y, grid(F32)),
    "pow, float64": Formula(lambda lib, x, y: x**y, grid("float64")),
    "pow, complex64": Formula(lambda lib, x, y: x**y, lambda n: [((n, n), "complex64")] * 2),
    "pow and its gradient": Formula(lambda lib, x, y: (x**y).sum(), grid(F32), gradient=True),
    "floor_divide, int32": Formula(lambda lib, x, y: x // y, grid("int32")),
    "floor_divide, float32": Formula(lambda lib, x, y: x // y, grid(F32)),
    "floor_divide, int64": Formula(lambda lib, x, y: x // y, grid("int64")),
    "multiply by a row": Formula(
        lambda lib, x, y: x * y, lambda n: [((4 * n, n), F32), ((n,), F32)]
    ),
    "multiply by a transpose": Formula(
        lambda lib, x, y: x * y.T, lambda n: [((4 * n, n), F32), ((n, 4 * n), F32)]
    ),
    "bfloat16 multiply and its gradient": Formula(
        lambda lib, x, y: (x * y).sum(), grid("bfloat16"), gradient=True
    ),
    "real times imaginary part": Formula(
        lambda lib, z: lib.xp.real(z) * lib.xp.imag(z), grid("complex64", 1)
    ),
    "trapezoid": Formula(lambda lib, y, x: lib.xp.trapezoid(y, x), grid(F32)),
    "column sums": Formula(lambda lib, x: x.sum(0), grid(F32, 1)),
    "softmax": Formula(lambda lib, x: lib.softmax(x, -1), grid(F32, 1)),
    "gelu and its gradient": Formula(lambda lib, x: lib.gelu(x).sum(), grid(F32, 1), gradient=True),
    "layer norm and its gradient": Formula(
        lambda lib, x, y: (lib.layer_norm(x) * y).sum(), grid(F32), gradient=True
    ),
    "matmul": Formula(lambda lib, x, y: x @ y, lambda n: [((n, n), F32)] * 2),
    "100 ops on 8 elements, and gradient": Formula(
        chain, lambda n: [((8,), F32)] * 2, gradient=True
    ),
    "compiled: power-law fit, and gradient": Formula(
        power_law_fit, lambda n: [((4 * n, 1), F32), ((4 * n, 1), F32), ((n,), F32)], True, True
    ),
    "compiled: gated RMS norm, and gradient": Formula(
        rms_gate, lambda n: [*grid(F32)(n), ((n,), F32)], True, True
    ),
    "compiled: complex beam power": Formula(
        beam_power, lambda n: [((2 * n, n), "complex64")] * 2, compiled=True
    ),
}
