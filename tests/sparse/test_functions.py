"""Each function against the dense one."""

import numpy as np
import pytest
import scipy.sparse

import oars
from oars import sparse
from tests.sparse.samples import FORMS, check, draw, normal, stored

UNARY = "sin tan asin atan sinh tanh asinh atanh square log1p expm1 abs neg deg2rad"
each_form = pytest.mark.parametrize("form", FORMS)


@pytest.mark.parametrize("name", UNARY.split())
def test_functions_of_each_element(name):
    for form in "repeats", "csr":
        y = check(getattr(sparse, name), getattr(oars, name), draw(form, 3, 4))
        assert y.is_sparse_csr() == (form == "csr")


def test_the_other_functions_of_each_element():
    x = sparse.sparse_coo_tensor([[2, 0]], [4.0, np.nan], [3])
    assert sparse.sqrt(x).indices().tolist() == [[2, 0]]
    found = [f(x).values()[0].item() for f in (sparse.sqrt, sparse.rad2deg)]
    assert found == pytest.approx([2, 720 / np.pi])
    assert sparse.pow(x, 3).values()[0] == 64
    assert sparse.isnan(x).to_dense().tolist() == [True, False, False]
    y = sparse.cast(x, "int32", "float64")
    assert (y.indices().dtype, y.dtype) == (oars.int32, oars.float64)


@each_form
@pytest.mark.parametrize("name", ["add", "subtract", "multiply"])
def test_two_sparse_operands(form, name):
    for other in form, "coo":
        operands = draw(form, 2, 3, 4), draw(other, 2, 3, 4, seed=1)
        y = check(getattr(sparse, name), getattr(oars, name), *operands)
        assert y.is_sparse_csr() == (form == "csr")
    check(lambda x: getattr(sparse, name)(x, x), lambda x: getattr(oars, name)(x, x), operands[0])


@each_form
def test_dense_operands_and_quotients(form):
    x, y = draw(form, 3, 4), draw(form, 3, 4, seed=1)
    check(sparse.add, lambda x, bias: x + bias * stored(x), x, normal(4))
    check(lambda x, y: 2 * x * y / 3, lambda x, y: 2 * x * y / 3, x, normal(3, 1))
    check(lambda a: sparse.mask_as(a, x), lambda a: a * stored(x), normal(3, 4))
    np.testing.assert_equal((x / y).to_dense().numpy(), (x.to_dense() / y.to_dense()).numpy())


@each_form
def test_moving_entries(form):
    x = draw(form, 2, 3, 4)
    for name, *arguments in [
        ("transpose", [1, 0, 2]),
        ("transpose", [-1, 0, 1]),
        ("reshape", [6, 4]),
        ("reshape", [0, -1, 2]),
        ("slice", [1, -1], [-2, 1], [9, 3]),
        ("slice", [0], [2], [1]),
    ]:
        ours, dense = getattr(sparse, name), getattr(oars, name)
        y = check(lambda x: ours(x, *arguments), lambda x: dense(x, *arguments), x)  # noqa: B023
        assert y.is_sparse_csr() == (form == "csr")


@each_form
@pytest.mark.parametrize("axis", [None, 0, -1, [0, 2]])
def test_sum(form, axis):
    x = draw(form, 2, 3, 4)
    check(lambda x: sparse.sum(x, axis, keepdim=True), lambda x: x.sum(axis, keepdim=True), x)
    flat = sparse.sum(x, axis).to_dense().flatten()
    np.testing.assert_allclose(flat.numpy(), x.to_dense().sum(axis).flatten().numpy())


def test_sums_have_paddles_shapes():
    coo, hybrid, csr = (draw(form, 3, 4) for form in ("coo", "hybrid", "csr"))
    calls = [(coo, None), (coo, 0), (hybrid, None), (hybrid, 0), (csr, None), (csr, -1)]
    assert [sparse.sum(*x).shape for x in calls] == [[1], [4], [1], [1, 4], [1, 1], [3, 1]]
    assert sparse.sum(sparse.isnan(coo)).dtype == oars.int64


@each_form
@pytest.mark.parametrize("batch", [(), (2,)])
def test_products(form, batch):
    x, y = draw(form, *batch, 3, 4), draw(form, *batch, 4, 5, seed=1)
    a, b = normal(*batch, 3, 4), normal(*batch, 4, 5)
    for operands in (x, b), (x, normal(4, 5)), (a, y):
        assert check(sparse.matmul, oars.matmul, *operands).is_dense()
    assert check(sparse.matmul, oars.matmul, x, y).is_sparse_csr() == (form == "csr")
    mask = draw(form, *batch, 3, 5)
    check(lambda a, b: sparse.masked_matmul(a, b, mask), lambda a, b: a @ b * stored(mask), a, b)
    for operands in (mask, x, y), (normal(*batch, 3, 5), x, b):
        y = check(lambda *xs: sparse.addmm(*xs, 2, 3), lambda c, a, b: 2 * c + 3 * a @ b, *operands)
        assert y.is_sparse() == operands[0].is_sparse()
    check(sparse.mv, oars.mv, draw(form, 3, 4), normal(4))


@pytest.mark.parametrize("center", [True, False])
def test_pca_lowrank(center):
    x = draw("repeats", 7, 4)
    u, s, v = (each.numpy() for each in sparse.pca_lowrank(x, center=center))
    dense = x.to_dense().numpy()
    np.testing.assert_allclose(u * s @ v.T, dense - center * dense.mean(0), atol=1e-12)
    np.testing.assert_allclose(u.T @ u, np.eye(4), atol=1e-12)


def test_a_huge_matrix_costs_what_it_stores():
    size, rng = 10**6, np.random.default_rng(0)
    indices, values = rng.integers(0, 1000, (2, 2000)) * 999, rng.normal(size=2000)
    wanted = scipy.sparse.coo_array((values, indices), (size, size)).tocsr()
    x = sparse.sparse_coo_tensor(indices, values, [size, size], stop_gradient=False)
    y = sparse.transpose(x, [1, 0]) @ sparse.tanh(x) + x * x
    y = sparse.reshape(sparse.slice(y, [0], [0], [size // 2]), [size, -1])
    wanted = (wanted.T @ wanted.tanh() + wanted * wanted)[: size // 2].reshape(size, -1)
    np.testing.assert_allclose(sparse.sum(y, 1).to_dense().numpy(), wanted.sum(1), atol=1e-12)
    sparse.mv(sparse.nn.functional.softmax(y), oars.ones([size // 2], "float64")).backward()
    assert x.grad.shape == [size, size] and abs(x.grad.values()).max() < 1e-12


def test_the_gradient_of_a_product_costs_what_the_product_does():
    size = 70_000  # more terms than are taken at a time
    everyone, first = oars.arange(size), oars.zeros([size], "int64")
    x = sparse.sparse_coo_tensor(oars.stack([everyone, first]), oars.ones([size]), [size, size])
    x.stop_gradient = False
    (x @ x).backward()  # for which `g @ x.T` has every element
    assert x.grad.values().tolist() == [size + 1] + [1] * (size - 1)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda x: sparse.sin(x.to_dense()), "sin: x must be a sparse Tensor"),
        (lambda x: sparse.add(x, draw("coo", 4, 3)), "add: the shapes must be equal"),
        (lambda x: sparse.add(x, x.to_dense()), "add: y must be sparse"),
        (lambda x: x + normal(4), "added to a sparse tensor must be a sparse Tensor"),
        (lambda x: x @ x, r"matmul: the shapes must be .* \[3, 4\] and \[3, 4\]"),
        (lambda x: sparse.transpose(x, [0, 0]), "transpose: perm"),
        (lambda x: sparse.reshape(x.to_sparse_csr(), [12]), "reshape: a CSR tensor has 2 or 3"),
    ],
)
def test_errors(call, message):
    with pytest.raises((TypeError, ValueError), match=message):
        call(draw("coo", 3, 4))
