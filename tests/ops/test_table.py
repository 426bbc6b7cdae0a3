"""Every generic check, for every row of the table."""

import inspect
import itertools
import re
import warnings

import numpy as np
import pytest
from oars.testing import assert_close, check_gradients

import oars
from _oars.engine.runtime.ops import OPS
from _oars.engine.runtime.trees import leaves, map_leaves, with_leaves
from _oars.testing import modes
from _oars.testing.gradients import is_differentiable
from tests.ops.table import COMPLEX, FLOATS, INTS, Draw, Sample, all_cases, stored

CASES = all_cases()


def rows(check, keep=lambda case: True):
    def row(case):
        reason = case.exceptions.get(check)
        marks = [pytest.mark.xfail(reason=reason)] if reason else []
        return pytest.param(case, id=f"{case.family}-{case.name}", marks=marks)

    return pytest.mark.parametrize("case", [row(case) for case in CASES if keep(case)])


def as_function(op, sample):
    """The call as a function of its tensors alone, and those tensors' values."""
    tree = sample.args, sample.kwargs

    def function(*tensors):
        args, kwargs = with_leaves(tree, np.ndarray, tensors)
        return op(*args, **kwargs)

    return function, [leaf for leaf in leaves(tree) if isinstance(leaf, np.ndarray)]


def expected(case, sample, dtype):
    def widened(leaf):
        return modes.widened(leaf) if isinstance(leaf, np.ndarray) else leaf

    args, kwargs = map_leaves(widened, (sample.args, sample.kwargs))
    with warnings.catch_warnings(action="ignore"):
        results = [np.asarray(each) for each in leaves(case.reference(*args, **kwargs))]
    precision = dtype if dtype in FLOATS + COMPLEX else "float32"
    double = precision in ("float64", "complex128")
    real = precision if precision in FLOATS else "float64" if double else "float32"
    by_kind = {"f": real, "c": "complex128" if double else "complex64"}
    named = case.result and case.result(dtype)
    return [
        stored(each, named or by_kind.get(each.dtype.kind, each.dtype.name)) for each in results
    ]


def compare(case, got, want, what):
    assert len(got) == len(want), what
    for result, wanted in zip(got, want):
        rtol, atol = modes.TOLERANCES.get(result.dtype.name, (0, 0))
        assert_close(result, wanted, what, rtol * case.slack, atol * case.slack)


def check(case, run, dtypes, count=None):
    for dtype in dtypes:
        for number, sample in enumerate(list(case.samples(Draw(dtype)))[:count]):
            got = run(*as_function(case.op, sample))
            compare(case, got, expected(case, sample, dtype), f"{dtype}, sample {number}")


def main_dtype(case):
    return [
        next((d for d in ("float32", "int64", "complex64") if d in case.dtypes), case.dtypes[0])
    ]


@rows("values")
def test_values_and_dtypes(case):
    check(case, modes.eagerly, case.dtypes)


@rows("compiled")
def test_compiled(case):
    check(case, modes.compiled, main_dtype(case))
    # Other dtypes differ in their lowerings, which one fused plan each is enough to reach.
    check(case, modes.decomposed, case.dtypes, count=1)


@rows("strided")
def test_strided_inputs(case):
    check(case, modes.on_strided_inputs, main_dtype(case))
    check(case, modes.MODES["compiled strided"], main_dtype(case), count=1)


@rows("static")
def test_static(case):
    check(case, modes.statically, main_dtype(case))


@rows("unknown_sizes")
def test_static_with_unknown_sizes(case):
    check(case, lambda *call: modes.statically(*call, unknown=True), main_dtype(case))


# The parameters that Paddle holds constant, by op.
CONSTANTS = {
    "bincount": "weights",
    "binary_cross_entropy": "label",
    "binary_cross_entropy_with_logits": "label pos_weight",
    "clip": "min max",
    "cross_entropy": "label",
    "cumulative_trapezoid": "dx",
    "diag_embed": "input",
    "diagonal_scatter": "y",
    "eigvals": "x",
    "fill_diagonal_tensor": "y",
    "gaussian_nll_loss": "variance",
    "kl_div": "label",
    "label_smooth": "prior_dist",
    "lerp": "weight",
    "log_loss": "label",
    "lstsq": "x y",
    "nanquantile": "q",
    "nll_loss": "weight",
    "quantile": "q",
    "scale": "scale bias",
    "sigmoid_focal_loss": "label",
    "trapezoid": "dx",
}


def constants_in(case, sample):
    """The ids of the sample's arrays that get no gradient."""
    names = CONSTANTS.get(getattr(case.op, "__name__", None), "").split()
    given = names and inspect.signature(case.op).bind(*sample.args, **sample.kwargs).arguments
    return {id(given.get(name)) for name in names}


@rows("constants", lambda case: getattr(case.op, "__name__", None) in CONSTANTS)
def test_constants_get_no_gradient(case):
    for sample in case.samples(Draw("float64" if "float64" in case.dtypes else case.dtypes[0])):
        function, arrays = as_function(case.op, sample)
        tensors = [oars.to_tensor(x, stop_gradient=not is_differentiable(x)) for x in arrays]
        leaves(function(*tensors))[0].abs().sum().backward()
        # Here a label also weighs the loss, and gets that share of the gradient.
        weighs = case.name == "sigmoid_focal_loss" or (
            case.name == "cross_entropy" and sum(map(is_differentiable, arrays)) == 3
        )
        constants = constants_in(case, sample)
        assert weighs or all(x.grad is None for x, a in zip(tensors, arrays) if id(a) in constants)


@rows("gradients", lambda case: case.order)
def test_gradients(case):
    dtypes = [dtype for dtype in ("float64", "complex128") if dtype in case.dtypes]
    assert dtypes, "an op with derivatives is checked in double precision"
    for dtype in dtypes:
        for number, sample in enumerate(case.samples(Draw(dtype))):
            function, arrays = as_function(case.op, sample)
            constants = constants_in(case, sample)
            varied = [
                n for n, x in enumerate(arrays) if is_differentiable(x) and id(x) not in constants
            ]
            if not varied:
                continue
            small = sum(each.size for each in arrays) <= 16
            allowed = 1e-6 * case.slack
            order = case.order if small or not number else 1
            options = {"positions": varied, "allowed_error": allowed}
            check_gradients(function, arrays, order, modes={"eager": modes.eagerly}, **options)
            if not number:
                others = {"static": modes.statically, "decomposed": modes.decomposed}
                check_gradients(function, arrays, modes=others, **options)


def special_values(dtype):
    if dtype in INTS:
        limits = np.iinfo(dtype)
        values = {limits.min, limits.min + 1, -7, -2, -1, 1, 2, 3, 7, limits.max - 1, limits.max}
        return np.array(sorted(each for each in values if each >= limits.min and each), dtype)
    if dtype in COMPLEX:
        return stored([1, -1, 1j, -2j, 0.5 - 3j, 1e-3 + 1e3j], dtype)
    limits = np.finfo("float32" if dtype == "bfloat16" else dtype)
    sizes = [
        0.0,
        limits.smallest_subnormal,
        limits.tiny,
        0.5,
        1,
        2,
        3,
        1000,
        limits.max / 2,
        np.inf,
    ]
    return stored([*sizes, *(-float(size) for size in sizes), np.nan], dtype)


@rows("special", lambda case: case.special)
def test_special_values(case):
    """Each combination, in a row that is no whole number of vectors: forwards, and backwards."""
    for dtype in (each for each in case.dtypes if each != "bool"):
        values = special_values(dtype)
        picks = list(itertools.product(range(len(values)), repeat=case.special))
        picks = np.array(picks * (1 + 64 // len(picks)) + picks[::-1][: 64 + 31]).T
        arrays = [values[row] for row in picks]
        want = expected(case, Sample(*arrays), dtype)
        for run in (modes.eagerly, modes.compiled):
            compare(case, run(case.op, arrays), want, f"{dtype}, {run.__name__}")
        for start in range(0, picks.shape[1] - 7, 7):
            got = modes.compiled(case.op, [each[start : start + 7] for each in arrays])
            compare(case, got, [each[start : start + 7] for each in want], f"{dtype}, in the tail")


def in_place_form(case):
    name = f"{case.op.__name__}_"
    return getattr(oars.Tensor, name, None) if case.name == case.op.__name__ else None


@rows("in_place", in_place_form)
def test_in_place_form(case):
    (dtype,) = main_dtype(case)
    sample = next(iter(case.samples(Draw(dtype))))
    function, arrays = as_function(in_place_form(case), sample)
    tensors = [oars.to_tensor(each) for each in arrays]
    changed = function(*tensors)
    assert any(changed is tensor for tensor in tensors)
    compare(case, [changed.numpy()], expected(case, sample, dtype), dtype)


def test_every_op_has_a_row():
    covered = {case.op for case in CASES}
    # Random ops have no reference; other tests check their distributions.
    random = re.compile("random|dropout|lowrank|class_sampling|fractional_pooling")
    listed = {x.function for x in OPS if x.recorded and not random.search(x.function.__module__)}
    assert not sorted(function.__name__ for function in listed - covered)
