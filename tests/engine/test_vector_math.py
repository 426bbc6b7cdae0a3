"""Generated arithmetic against exact references."""

import itertools
import math

import numpy as np
import pytest

import oars
from _oars.testing import modes
from benchmarks.accuracy import FUNCTIONS, worst_error
from tests.ops.table import INTS, stored

LIMITS = {"float32": 1, "float64": 2}
SPECIAL = [
    0.0,
    -0.0,
    1,
    -1,
    0.5,
    -0.5,
    2,
    -2,
    3,
    -3,
    2.5,
    -2.5,
    1e30,
    -1e30,
    np.inf,
    -np.inf,
    np.nan,
]


def assert_same_bits(got, want):
    got, want = modes.as_values(got), modes.as_values(want)
    np.testing.assert_array_equal(got, want)
    np.testing.assert_array_equal(
        np.signbit(got) | np.isnan(got), np.signbit(want) | np.isnan(want)
    )


@pytest.mark.parametrize("dtype", LIMITS)
@pytest.mark.parametrize("name", FUNCTIONS)
def test_error_in_ulps(name, dtype):
    allowed = LIMITS[dtype] if name in ("pow", "exp", "log") else 6
    assert worst_error(name, dtype, 1500) <= allowed


def c99_pow(x, y):
    try:
        return math.pow(x, y)
    except OverflowError:
        return -math.inf if x < 0 and y % 2 == 1 else math.inf
    except ValueError:
        return math.nan if x else math.copysign(math.inf, x if y % 2 == 1 else 1)


@pytest.mark.parametrize("dtype", LIMITS)
def test_pow_has_the_special_values_of_c99(dtype, path):
    x, y = np.array(list(itertools.product(SPECIAL, SPECIAL)), dtype).T
    want = stored([c99_pow(a, b) for a, b in zip(x.tolist(), y.tolist())], dtype)
    exact = ~np.isfinite(want) | (want == 0) | (abs(want) == 1)
    assert_same_bits((oars.to_tensor(x) ** oars.to_tensor(y)).numpy()[exact], want[exact])
    assert_same_bits((oars.to_tensor([-0.0, -np.inf], dtype) ** 0.5).numpy(), [0, np.inf])


@pytest.mark.parametrize("dtype", LIMITS)
def test_pow_is_exact_where_the_result_fits(dtype):
    x, y = (each.ravel().astype(dtype) for each in np.mgrid[1:200, 0:4])
    assert_same_bits(modes.compiled(oars.pow, [x, y])[0], np.round(x.astype(float) ** y))


def any_bits(dtype, seed, count=20011):
    """Every exponent, subnormals and NaNs, and pairs of ordinary values too."""
    rng, numpy = np.random.default_rng(seed), np.dtype("uint16" if dtype == "bfloat16" else dtype)
    wild = np.frombuffer(rng.bytes(count * numpy.itemsize), numpy)
    if dtype in INTS:
        return wild >> rng.integers(0, 8 * numpy.itemsize, count).astype(dtype)
    return np.concatenate([wild, stored(np.round(rng.normal(0, 30, count), 1), dtype)])


@pytest.mark.parametrize("dtype", ["float16", "bfloat16", "float32", "float64"])
@pytest.mark.parametrize(
    "name", ["add", "subtract", "multiply", "divide", "floor_divide", "remainder"]
)
def test_both_paths_give_the_same_bits(name, dtype):
    op, arrays = getattr(oars, name), [any_bits(dtype, 1), any_bits(dtype, 2)]
    assert_same_bits(modes.compiled(op, arrays)[0], modes.eagerly(op, arrays)[0])


@pytest.mark.parametrize("dtype", INTS)
def test_integer_division_is_exact_over_the_whole_range(dtype):
    x, y = any_bits(dtype, 1), any_bits(dtype, 2)
    y = np.where(y == 0, np.ones_like(y), y)
    got = modes.compiled(lambda a, b: (a // b, a % b), [x, y])
    pairs = [divmod(a, b) for a, b in zip(x.tolist(), y.tolist())]
    np.testing.assert_array_equal(got, np.array(pairs).astype(dtype).T)


@pytest.mark.parametrize("at", [0, 40000, -1])
@pytest.mark.parametrize("dtype", INTS)
def test_an_integer_zero_divisor_raises(dtype, at, path):
    y = np.ones(70001, dtype)
    y[at] = 0
    for op in (oars.floor_divide, oars.remainder):
        with pytest.raises(ZeroDivisionError, match=op.__name__):
            op(oars.ones([70001], dtype), oars.to_tensor(y))


@pytest.mark.parametrize("source", ["float32", "float64", "int64"])
@pytest.mark.parametrize("target", ["float16", "bfloat16", "float32"])
def test_casts_round_alike(source, target):
    arrays = [any_bits(source, 3)]
    cast = lambda x: x.cast(target)  # noqa: E731
    assert_same_bits(modes.compiled(cast, arrays)[0], modes.eagerly(cast, arrays)[0])


@pytest.mark.parametrize("dtype", ["complex64", "complex128"])
def test_complex_powers_at_the_edges(dtype):
    values = [0, 1, -1, 2, 1j, 1 + 2j, -0.5j, 1e30j, np.inf, complex(np.nan, 1)]
    for x, y in itertools.product(values, values[:7]):
        arrays = [np.full(3, x, dtype), np.full(3, y, dtype)]
        want = modes.eagerly(oars.pow, arrays)[0]
        np.testing.assert_allclose(
            modes.compiled(oars.pow, arrays)[0], want, 1e-6, err_msg=f"{x}, {y}"
        )


def test_long_float32_sums_do_not_drift(path):
    x = oars.full([1_000_000, 2], 0.1)
    assert x.sum(0).tolist() == [100000, 100000]
    assert x.sum().item() == 200000
