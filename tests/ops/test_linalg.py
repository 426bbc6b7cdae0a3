import numpy as np
import pytest
from numpy.testing import assert_allclose
from oars.testing import check_gradients

import oars
from _oars.engine.runtime.trees import leaves
from _oars.testing import modes
from oars import linalg

SINGULAR = [[1.0, 2.0], [2.0, 4.0]]
SPECTRAL = [linalg.svd, linalg.svdvals, linalg.eig, linalg.eigvals, linalg.eigh, linalg.eigvalsh]


def check_eagerly(function, values, order):
    check_gradients(function, [np.array(values)], order, modes={"eager": modes.eagerly})


@pytest.mark.parametrize(
    "values",
    [
        SINGULAR,
        np.zeros((2, 2)),
        np.arange(9.0).reshape(3, 3),
        np.ones((3, 3)),
        [[1j, 1], [1, -1j]],
    ],
)
def test_derivatives_of_a_singular_determinant(values):
    check_eagerly(linalg.det, values, 2)


def test_determinant_survives_pivots_that_leave_the_range():
    x = oars.to_tensor(np.diag([1e200, 1e200, 1e-200, 1e-200]))
    assert_allclose(linalg.det(x).item(), 1)


@pytest.mark.parametrize(
    "function",
    [
        linalg.pinv,
    ],
)
def test_gradient_with_repeated_singular_values(function):
    check_eagerly(function, np.eye(3, 2), 2)


@pytest.mark.parametrize(
    "function",
    [lambda x: linalg.eigh(x + x.T)[1][:, 2] ** 2, lambda x: linalg.svd(x)[0][:, 0] ** 2],
)
def test_unused_vectors_may_be_ill_defined(function):
    check_eagerly(function, np.diag([0.0, 0.0, 3.0]), 1)


def test_both_triangles_share_a_hermitian_gradient():
    x = oars.to_tensor([[4.0, np.nan], [2.0, 10.0]], stop_gradient=False)
    oars.cholesky(x)[1, 0].backward()
    assert_allclose(x.grad, [[-0.125, 0.25], [0.25, 0]])


@pytest.mark.parametrize("bad", [np.nan, np.inf])
@pytest.mark.parametrize("function", [*SPECTRAL, linalg.qr, linalg.pinv, linalg.matrix_exp])
def test_only_the_matrix_that_is_not_finite_gives_nan(function, bad):
    x = oars.to_tensor([[[2.0, 1.0], [bad, 3.0]], [[2.0, 1.0], [1.0, 3.0]]])
    for result, alone in zip(leaves(function(x)), leaves(function(x[1])), strict=True):
        assert np.isnan(result[0].numpy()).all()
        assert_allclose(result[1], alone)


@pytest.mark.parametrize("dtype", ["float16", "bfloat16"])
@pytest.mark.parametrize("function", SPECTRAL)
def test_half_types_round_the_float32_result(function, dtype):
    x = oars.to_tensor([[2.0, 1.0], [0.5, 3.0]])
    for half, single in zip(leaves(function(x.astype(dtype))), leaves(function(x)), strict=True):
        wanted = single if single.dtype.is_complex else single.astype(dtype)
        assert (half.dtype, half.tolist()) == (wanted.dtype, wanted.tolist())


@pytest.mark.parametrize(
    ("dtype", "scale"), [("float32", 1e20), ("float32", 1e-20), ("complex128", 1e300)]
)
@pytest.mark.parametrize("function", [linalg.eigvals, linalg.eigvalsh, linalg.svdvals])
def test_values_scale_with_the_matrix(function, dtype, scale):
    values = function(oars.to_tensor(np.array([[2.0, 1], [1, 2]]) * scale, dtype))
    assert_allclose(np.sort(values.numpy().real), [scale, 3 * scale], 1e-6)


def test_singular_input_that_is_no_error():
    x = oars.to_tensor([SINGULAR, [[2.0, 0.0], [0.0, 4.0]]], stop_gradient=False)
    assert linalg.lu(x, get_infos=True)[2].tolist() == [2, 0]
    both = linalg.slogdet(x)
    assert both[:, 0].tolist() == [0, -np.inf]
    both[1].sum().backward()
    assert_allclose(x.grad, [np.full((2, 2), np.nan), [[0.5, 0], [0, 0.25]]])
    assert_allclose(linalg.lstsq(x[0], x[0, :, :1])[0], [[0.2], [0.4]], 1e-6)


def test_solve_takes_a_vector_for_each_matrix():
    x = oars.to_tensor([[[2.0, 0], [0, 2]], [[4.0, 0], [0, 4]]])
    assert linalg.solve(x, oars.to_tensor([[2.0, 4], [4, 12]])).tolist() == [[1, 2], [1, 3]]


def test_rank_takes_a_tolerance_for_each_matrix():
    x = oars.to_tensor([[[3.0, 0], [0, 1]]] * 2)
    assert linalg.matrix_rank(x, oars.to_tensor([0.5, 2.0])).tolist() == [2, 1]
    assert linalg.matrix_rank(x, atol=oars.to_tensor([0.0, 3.0])).tolist() == [2, 0]


def test_integer_powers_are_exact():
    assert linalg.matrix_power(oars.to_tensor([[1, 1], [1, 0]]), 90)[0, 1] == 2880067194370816120


def test_multi_dot_chooses_the_cheap_order():
    column, row = oars.ones([200_000, 1]), oars.ones([1, 200_000])  # together, 160 GB
    assert linalg.multi_dot([column, row, column])[0].item() == 200_000


def test_householder_product_leaves_its_input():
    x = oars.full([2, 2], 5.0)
    linalg.householder_product(x, oars.ones([2]))
    assert x.tolist() == [[5, 5], [5, 5]]


@pytest.mark.parametrize("dtype", ["float64", "complex128"])
@pytest.mark.parametrize("shape", [(2, 9, 5), (5, 9)])
def test_a_sketch_recovers_a_low_rank_matrix(path, shape, dtype):
    x = oars.randn([*shape[:-1], 2], dtype) @ oars.randn([2, shape[-1]], dtype)
    u, s, v = linalg.svd_lowrank(x + 1, q=3, M=oars.ones([1], dtype))
    assert_allclose(oars.matmul(u * s.unsqueeze(-2), v.conj(), False, True), x, atol=1e-10)
    centred = x.numpy() - x.numpy().mean(-2, keepdims=True)
    assert_allclose(linalg.pca_lowrank(x, 2)[1], np.linalg.svd(centred)[1][..., :2])


def test_a_sketch_in_a_program_with_unknown_sizes():
    x = np.outer([1.0, 2, 2], [3.0, 4])
    (values,) = modes.statically(lambda x: linalg.svd_lowrank(x)[1], [x], unknown=True)
    assert_allclose(values, [15, 0], atol=1e-12)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (oars.inverse, "inverse: the matrix is singular"),
        (lambda x: oars.inverse(oars.stack([x + 1, x])), r"at \[1\] is singular"),
        (lambda x: oars.inverse(x * np.nan), "holds NaN"),
        (lambda x: linalg.solve(x, x[0]), "singular"),
        (lambda x: linalg.solve(x, x[:1, :1]), "equally many rows"),
        (lambda x: linalg.matrix_power(x, -1), "singular"),
        (lambda x: oars.cholesky(-x), "not positive definite"),
        (lambda x: linalg.det(x[:1]), "square"),
        (lambda x: linalg.svd(x[0]), "at least 2 dimensions"),
        (lambda x: linalg.qr(x, "thin"), "mode must be one of"),
        (lambda x: linalg.eigh(x, "X"), "UPLO must be one of"),
        (lambda x: linalg.lu(x, pivot=False), "pivot must be True"),
        (lambda x: linalg.lu_unpack(x, oars.to_tensor([0, 2])), "from 1 to 2"),
        (lambda x: linalg.lu_solve(x, x, oars.to_tensor([1])), "expected 2 pivots"),
        (lambda x: linalg.matrix_rank(x, 1.0, atol=1.0), "either tol"),
        (lambda x: linalg.cov(x, fweights=x[0] / 2), "whole numbers"),
        (lambda x: linalg.cov(x, aweights=-x[0]), "not be negative"),
        (lambda x: linalg.cov(x, aweights=x[0] * 0), "positive sum"),
        (lambda x: linalg.multi_dot([x, x[0], x]), "vectors at the ends"),
        (lambda x: linalg.svd_lowrank(x, 3), "q must be from 0 to 2"),
        (lambda x: oars.cross(x, x), "size 3"),
    ],
)
def test_errors(call, message):
    with pytest.raises(ValueError, match=message):
        call(oars.to_tensor(SINGULAR))
