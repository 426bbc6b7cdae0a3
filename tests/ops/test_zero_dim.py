"""NumPy 1 promotes a zero-dim array as it does a number, by its value. No result may show that."""

import itertools

import numpy as np
import pytest

import oars
from _oars.testing import modes
from tests.ops.table import Draw, all_cases

ELEMENTWISE = [case for case in all_cases() if case.special]


def outcome(case, arrays):
    try:
        return [each.ravel() for each in modes.eagerly(case.op, arrays)]
    except (ValueError, ZeroDivisionError) as error:
        return type(error)


@pytest.mark.parametrize("case", ELEMENTWISE, ids=lambda case: f"{case.family}-{case.name}")
def test_zero_dim_operands_act_as_vectors(case):
    for dtype in case.dtypes:
        operands = [Draw(dtype).of([value]) for value in (101.7, 2.6, 3.3)][: case.special]
        expected = outcome(case, operands)
        for shapes in itertools.product([(), (1,)], repeat=case.special):
            if case.family == "comparison" and "close" in case.name and len(set(shapes)) > 1:
                continue  # these do not broadcast
            found = outcome(case, [x.reshape(shape) for x, shape in zip(operands, shapes)])
            if isinstance(expected, type):
                assert found is expected
                continue
            for got, want in zip(found, expected, strict=True):
                assert got.dtype == want.dtype, (dtype, shapes)
                np.testing.assert_allclose(got, want, 1e-15, err_msg=f"{dtype}, {shapes}")


def test_numpy_still_warns_its_own_callers():
    assert oars.log(oars.zeros([1])).item() == -np.inf
    with pytest.warns(RuntimeWarning, match="divide"):
        np.log(np.zeros(1))
