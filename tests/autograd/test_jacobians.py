import numpy as np
import pytest
from oars.autograd import hessian, jacobian

import oars
from tests.autograd.test_py_layer import leaf

MATRIX = np.arange(6, dtype="float32").reshape(3, 2)


@pytest.mark.parametrize("index", [np.s_[:], 1, -1, np.s_[::-2, 1], np.s_[2, 0], np.s_[3:], ...])
def test_indexing(index):
    x = leaf()
    got = jacobian(oars.to_tensor(MATRIX) @ x, x)[index]
    np.testing.assert_array_equal(got.numpy(), MATRIX[index], strict=True)


def test_only_the_rows_that_are_read_are_computed_and_only_once():
    x, passes = leaf(), []
    y = oars.to_tensor(MATRIX) @ x
    y.register_hook(passes.append)
    matrix = jacobian(y, x)
    assert (matrix[1, 0].item(), matrix[1, 1].item(), len(passes)) == (2, 3, 1)
    with pytest.raises(IndexError):
        matrix[3]


def test_batches():
    x = leaf([1.0, 2.0], [3.0, 4.0])
    assert jacobian(x * x, x, 0)[:, 1].tolist() == [[0, 4], [0, 8]]
    assert jacobian(x.prod(1), x, 0)[:].tolist() == [[[2, 1]], [[4, 3]]]
    assert hessian((x**3).sum(1, keepdim=True), x, 0)[1].tolist() == [[18, 0], [0, 24]]


def test_lists_unused_inputs_and_arithmetic():
    x, other = leaf(), leaf(3.0)
    ((by_x, by_other),) = jacobian([x * x], [x, other])
    assert (by_other.shape, by_other.tolist()) == ([2, 1], [[0], [0]])
    assert (2 * by_x - by_x).tolist() == [[2, 0], [0, 4]]
    assert hessian((x * x).sum() * other, [x, other])[0][1][:].tolist() == [[2], [4]]


def test_entries_have_gradients():
    x = leaf()
    hessian((x**4).sum(), x)[1, 1].backward()
    assert x.grad.tolist() == [0, 48]


def test_bad_shapes():
    x = leaf([1.0, 2.0])
    with pytest.raises(ValueError, match="numbers or vectors"):
        jacobian(x, x)
    with pytest.raises(ValueError, match="batch_axis"):
        jacobian(x, x, 1)
    with pytest.raises(ValueError, match="one element per sample"):
        hessian(x, x, 0)
