"""Seeded random programs of every dtype give the same bits on NumPy, op by op, and as one plan.

Their steps are those that round once or not at all, so no tolerance hides a fault. Inputs are
overwritten too, through views.
"""

import operator
import random

import numpy as np
import pytest

import oars
from _oars.engine import prims
from _oars.testing import modes
from tests.engine.test_random_programs import COUNT, SIZES, partner, pick, some_axes, some_slices
from tests.ops.table import ALL, COMPLEX, FLOATS, INTS, NUMBERS, REALS, Draw
from tests.ops.test_table import special_values


def as_type(x, dtype):
    """A float beyond an integer type's range has no defined value, so none is converted."""
    if x.dtype.is_complex and dtype not in COMPLEX:
        x = x.imag()
    if x.dtype.is_inexact and dtype in INTS:
        x = oars.where(x.abs() < 100, x.abs(), oars.ones_like(x))
    return x if x.dtype.label == dtype else x.astype(dtype)


def within(rng, x, dtypes):
    return x if x.dtype.label in dtypes else as_type(x, rng.choice(dtypes))


def like(rng, x, values):
    return as_type(partner(rng, x, values), x.dtype.label)


def unary(function, dtypes):
    return lambda rng, x, values: function(within(rng, x, dtypes))


def binary(function, dtypes):
    def step(rng, x, values):
        x = within(rng, x, dtypes)
        return function(*rng.sample([x, like(rng, x, values)], 2))

    return step


def dividing(function):
    return lambda x, y: function(x, oars.where(y == 0, oars.ones_like(y), y))


def reducing(name, dtypes):
    def step(rng, x, values):
        x = within(rng, x, dtypes)
        if name in ("max", "min") and not x.size:
            return x
        return unsigned_zeros(getattr(x, name)(some_axes(rng, x), keepdim=rng.random() < 0.5))

    return step


def unsigned_zeros(x):
    """Either of 0 and -0 is the larger."""
    return x + 0.0 if x.dtype.is_inexact else x


def view(rng, x, values):
    x = x[some_slices(rng, x)]
    return x.transpose(rng.sample(range(x.ndim), x.ndim)) if rng.random() < 0.4 else x


def write(rng, x, values):
    """Into a value that others may be views of, from one that may overlap it."""
    if x.size and any(by == 0 and size > 1 for by, size in zip(x.strides, x.dims)):
        return x
    part = view(rng, x, values)
    flipped = part[(np.s_[::-1],) * part.ndim]
    source = rng.choice([flipped, like(rng, part, values)])
    if rng.random() < 0.5 or x.dtype is oars.bool:
        part[...] = source
    else:
        part.subtract_(source)
    return rng.choice([x, part])


def put(rng, x, values):
    if not x.ndim or not x.size:
        return x
    y, rows = x.clone(), rng.sample(range(x.dims[0]), min(x.dims[0], 3))
    y[rows] = like(rng, y[0], values)
    return y


def joined(rng, x, values):
    if not x.ndim or x.size > 100_000:
        return x
    axis = rng.randrange(x.ndim)
    other = like(rng, x, values).broadcast_to(x.dims)
    parts = [x, other[(np.s_[:],) * axis + (np.s_[: rng.randint(0, 5)],)], x][: rng.randint(2, 3)]
    return oars.concat(parts, axis)


def with_number(rng, x, values):
    x, number = within(rng, x, REALS), rng.choice([2, 3, 7, 0.1, -1.5])
    names = "add", "sub", "mul", "truediv", "floordiv", "mod", "lt"
    return getattr(operator, rng.choice(names))(x, number)


def along(function, dtypes):
    def step(rng, x, values):
        return function(within(rng, x, dtypes), rng.randrange(x.ndim)) if x.ndim else x

    return step


def chosen(rng, x, values):
    return oars.where(as_type(partner(rng, x, values), "bool"), x, like(rng, x, values))


_COMPARISONS = operator.lt, operator.le, operator.eq, operator.ne
STEPS = [
    *(binary(each, NUMBERS) for each in (operator.add, operator.sub)),
    binary(operator.mul, REALS),
    binary(operator.truediv, FLOATS),
    *(binary(each, FLOATS) for each in (operator.floordiv, operator.mod)),
    *(binary(dividing(each), INTS) for each in (operator.floordiv, operator.mod)),
    *(binary(each, REALS) for each in _COMPARISONS),
    *(binary(each, ("bool", *INTS)) for each in (operator.and_, operator.xor)),
    *(binary(each, INTS) for each in (operator.lshift, operator.rshift, operator.pow)),
    binary(lambda x, y: unsigned_zeros(oars.maximum(x, y)), REALS),
    binary(lambda x, y: unsigned_zeros(oars.fmin(x, y)), REALS),
    binary(oars.complex, ("float32", "float64")),
    unary(operator.neg, NUMBERS),
    unary(operator.invert, ("bool", *INTS)),
    *(unary(each, REALS) for each in (oars.abs, oars.sign, oars.square)),
    *(unary(each, FLOATS) for each in (oars.sqrt, oars.floor, oars.round, oars.trunc, oars.isnan)),
    *(unary(each, COMPLEX) for each in (oars.real, oars.conj, oars.as_real)),
    *(reducing(name, INTS) for name in ("sum", "prod")),
    *(reducing(name, REALS) for name in ("max", "min")),
    *(reducing(name, ("bool",)) for name in ("any", "all")),
    along(oars.cumsum, INTS),
    along(oars.flip, ALL),
    along(lambda x, axis: x.roll(2, axis), ALL),
    along(lambda x, axis: x.argmax(axis) if x.size else x, REALS),
    along(lambda x, axis: x.unsqueeze(axis).repeat_interleave(2, axis) if x.ndim < 4 else x, ALL),
    lambda rng, x, values: x.broadcast_to([3, *x.dims]) if x.ndim < 3 else x,
    lambda rng, x, values: prims.reshape(x, dims=rng.choice([(int(x.size),), x.dims[::-1]])),
    *[lambda rng, x, values: as_type(x, rng.choice(ALL))] * 4,
    *[view, write, with_number] * 4,
    *[pick, put, joined, chosen] * 2,
]


def program(seed):
    def run(*inputs):
        rng, values = random.Random(seed), list(inputs)
        for _ in range(rng.randint(2, 9)):
            values.append(rng.choice(STEPS)(rng, rng.choice(values[-3:]), values))
        return [values[-1], rng.choice(values[3:]), *inputs]

    return run


def inputs(seed, resized=False):
    """`resized`, they mostly lead to a plan of the same structure, which is then shared."""
    rng, arrays = random.Random(-seed), []
    dims = [rng.choice([0, *SIZES * 3]) for _ in range(rng.choice([0, 1, 1, 2, 2, 2, 3, 3]))]
    if seed % 10 == 0:  # several tasks
        dims = rng.choice([[70001], [3, 40001], [9001, 13], [300, 301], [5, 130, 131]])
    if resized:
        other = random.Random(seed)
        dims = [size if size < 2 else other.choice([size, size + 1, *SIZES[1:5]]) for size in dims]
    for shape in ([rng.choice([size, 1]) for size in dims], dims[1:], dims):
        draw = Draw(dtype := rng.choice(ALL))
        draw.rng = np.random.default_rng(rng.getrandbits(32))
        arrays.append(array := np.array(draw(*shape, low=-9, high=9)))
        if dtype != "bool" and seed % 2:
            spots = draw.rng.random(shape) < 0.3
            array[spots] = draw.rng.choice(special_values(dtype), spots.sum())
    return arrays


def bits(array):
    """With every NaN made the same."""
    values = modes.widened(array).reshape(-1)
    values = values.view(np.float64) if values.dtype.kind == "c" else values
    if values.dtype.kind != "f":
        return values
    return np.where(np.isnan(values), np.nan, values).view(np.int64)


@pytest.mark.parametrize("seed", range(2 * COUNT))
def test_the_same_bits(seed):
    function = program(seed)
    runs = [(modes.compiled, False), (modes.decomposed, False), (modes.decomposed, True)]
    for run, resized in runs:
        arrays = inputs(seed, resized)
        for got, want in zip(run(function, arrays), modes.eagerly(function, arrays), strict=True):
            modes.assert_close(got, want, rtol=0, atol=0)
            np.testing.assert_array_equal(bits(got), bits(want), "the sign of a zero")
