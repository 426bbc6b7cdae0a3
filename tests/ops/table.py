"""The table of ops. Each file in cases/ has a list, CASES, and test_table.py checks every row."""

import importlib
import pkgutil
from collections.abc import Callable
from dataclasses import dataclass, field, replace

import numpy as np
from oars.testing import convert_float_to_uint16

import oars

BOOL = ("bool",)
INTS = ("uint8", "int8", "int16", "int32", "int64")
FLOATS = ("float16", "bfloat16", "float32", "float64")
COMPLEX = ("complex64", "complex128")
INEXACT = FLOATS + COMPLEX
REALS = INTS + FLOATS
NUMBERS = INTS + INEXACT
ALL = BOOL + NUMBERS


def stored(values, dtype):
    """`values` as the NumPy array that stands for a tensor of `dtype`."""
    if dtype == "bfloat16":
        return convert_float_to_uint16(values)
    with np.errstate(all="ignore"):
        return np.asarray(values).astype(dtype)


class Draw:
    """Makes random inputs of one dtype: `draw(2, 3)`, or `draw(5, low=1)`."""

    def __init__(self, dtype):
        self.dtype = dtype
        self.rng = np.random.default_rng(7)

    def __call__(self, *shape, low=-3, high=3, nonzero=False):
        if self.dtype == "bool":
            return np.asarray(self.rng.random(shape) < (1 if nonzero else 0.5))
        if self.dtype in INTS:
            lowest = max(np.ceil(low), np.iinfo(self.dtype).min)
            values = self.rng.integers(lowest, np.floor(high) + 1, shape)
            return stored(np.where((values == 0) & nonzero, 1, values), self.dtype)
        real, imag = self.rng.uniform(low, high, (2, *shape))
        real = np.where((abs(real) < 0.3) & nonzero, real + 1, real)
        return stored(real + 1j * imag if self.dtype in COMPLEX else real, self.dtype)

    def of(self, values):
        """Given values, in this dtype."""
        return stored(values, self.dtype)


class Sample:
    """One call's arguments. Each NumPy array in them, even within a list, becomes a tensor."""

    def __init__(self, *args, **kwargs):
        self.args, self.kwargs = args, kwargs


@dataclass
class OpCase:
    """An op, and an independent reference that takes the same arguments as NumPy arrays.

    The reference gets floats in double precision. A float that it returns is expected in the
    precision under test (float32, for integer input), unless `result` names another dtype.
    """

    op: Callable
    reference: Callable
    dtypes: tuple
    samples: Callable  # from a Draw to Samples; include empty and zero-dim input where it is legal
    result: Callable | None = None  # from the dtype under test to that of the result
    order: int = 2  # of the derivatives to check; 0 if there are none
    special: int = 0  # for an elementwise op, its operand count: it is tried on extreme values
    slack: float = 1  # times the usual tolerance
    name: str = ""
    family: str = ""  # its file in cases/, which `pytest -k` can choose
    # Checks that are known to fail, with the reason: {"unknown_sizes": "..."}. They must fail.
    exceptions: dict = field(default_factory=dict)

    def __post_init__(self):
        self.name = self.name or self.op.__name__


def unary(**limits):
    def samples(draw):
        return [Sample(draw(*shape, **limits)) for shape in [(2, 3), (), (37,), (0, 2)]]

    return samples


def binary(x=None, y=None):
    """`x` and `y` are the limits for each operand."""
    shapes = [((2, 3), (2, 3)), ((2, 1, 2), (3, 1)), ((), (3,)), ((19,), ()), ((1, 2), (0, 1))]

    def samples(draw):
        return [Sample(draw(*a, **x or {}), draw(*b, **y or {})) for a, b in shapes]

    return samples


def over_axes(empty=True, **limits):
    """For reductions. With `empty`, one of them folds no elements."""

    def samples(draw):
        yield Sample(draw(2, 3, 2, **limits))
        yield Sample(draw(2, 3, 2, **limits), axis=1)
        yield Sample(draw(2, 3, 2, **limits), axis=[0, -1], keepdim=True)
        yield Sample(draw(**limits))
        yield Sample(draw(0, 3, **limits), axis=-1)
        if empty:
            yield Sample(draw(0, 3, **limits), axis=0)

    return samples


def reducing(function):
    """A NumPy reduction, taking Paddle's arguments."""

    def reference(x, axis=None, keepdim=False):
        return function(x, axis=tuple(axis) if isinstance(axis, list) else axis, keepdims=keepdim)

    return reference


def same_dtype(dtype):
    return dtype


def all_cases():
    package = importlib.import_module("tests.ops.cases")
    families = [each.name for each in pkgutil.iter_modules(package.__path__)]
    modules = {name: importlib.import_module(f"{package.__name__}.{name}") for name in families}
    return [replace(case, family=name) for name, module in modules.items() for case in module.CASES]


def method(name):
    return getattr(oars.Tensor, name)
