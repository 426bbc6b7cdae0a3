import numpy as np
import pytest

import oars
from _oars.engine import prims
from _oars.engine.graph.graph import ancestors
from _oars.engine.graph.tracing import trace


def test_random_equations_agree_with_numpy():
    rng = np.random.default_rng(0)
    for _ in range(200):
        sizes = dict(zip("abcd", rng.integers(1, 4, 4)))
        terms = [
            "".join(rng.choice(list(sizes), rng.integers(4))) for _ in range(rng.integers(1, 5))
        ]
        used = rng.permutation(sorted(set("".join(terms))))
        equation = f"{','.join(terms)}->{''.join(used[: rng.integers(4)])}"
        arrays = []
        for term in terms:
            own = {label: size if rng.random() < 0.8 else 1 for label, size in sizes.items()}
            arrays.append(np.asarray(rng.integers(-3, 4, [own[label] for label in term])))
        tensors = [oars.to_tensor(each) for each in arrays]
        got = oars.einsum(equation, *tensors)
        np.testing.assert_array_equal(
            got.numpy(), np.einsum(equation, *arrays), equation, strict=True
        )
        assert got.is_contiguous() and not any(
            np.shares_memory(got.array, x.array) for x in tensors
        )


def test_operands_are_multiplied_in_a_cheap_order():
    operands = [oars.ones([50, 50]), oars.ones([50, 50]), oars.ones([50])]
    graph = trace(lambda *x: [oars.einsum("ij,jk,k->i", *x)], operands)
    products = [node.size for node in ancestors(graph.outputs) if node.primitive is prims.matmul]
    assert products == [50, 50]


def test_a_repeated_label_in_the_result_is_a_diagonal():
    assert oars.einsum("i->ii", oars.to_tensor([np.inf, 2])).tolist() == [[np.inf, 0], [0, 2]]


@pytest.mark.parametrize(
    ("equation", "kind", "message"),
    [
        ("ij", AssertionError, "names 1 operands"),
        ("i,ij", AssertionError, "2 dimensions"),
        ("i1,ij", AssertionError, "must be letters"),
        ("ij,ij->k", ValueError, "in no operand"),
        ("ij,jk", ValueError, "label 'j' has sizes 3 and 2"),
    ],
)
def test_bad_equations(equation, kind, message):
    with pytest.raises(kind, match=message):
        oars.einsum(equation, oars.ones([2, 3]), oars.ones([2, 3]))


@pytest.mark.parametrize("axes", [[1, 0], [[1, 0]], [[1, 0], [1]], np.array([[0, 1], [0, 1]])])
def test_tensordot_continues_the_shorter_axes(axes):
    x = oars.to_tensor([[1, 2], [3, 4]])
    assert oars.tensordot(x, x, axes).item() == 30


def test_a_factor_of_zero_leaves_its_term_out(path):
    ones, nans = oars.ones([1, 1]), oars.full([1, 1], np.nan)
    assert oars.addmm(nans, ones, ones, beta=0).item() == 1
    assert oars.addmm(ones, nans, ones, alpha=0).item() == 1


def test_dot_survives_large_products(path):
    x = oars.to_tensor([1e30, 1e30])
    assert oars.dot(x, x * oars.to_tensor([1.0, -1.0])).item() == 0


@pytest.mark.parametrize(
    ("op", "shapes", "kind"),
    [
        (oars.bmm, [[1, 2, 2], [3, 2, 2]], ValueError),
        (oars.mv, [[2, 2], [2, 2]], ValueError),
        (oars.dot, [[2], [1]], RuntimeError),
        (oars.inner, [[2], [3]], ValueError),
        (oars.addmm, [[3, 2, 2], [2, 2], [2, 2]], ValueError),
    ],
)
def test_bad_shapes(op, shapes, kind):
    with pytest.raises(kind, match=f"{op.__name__}: .*shape"):
        op(*map(oars.ones, shapes))


@pytest.mark.parametrize(
    ("left", "right", "dtype", "value"),
    [
        ("float32", "float64", "float32", 6.25),
        ("float64", "float32", "float64", 6.25),
        ("int64", "float64", "float64", 5.5),
        ("int64", "bool", "int64", 3),
        ("float64", "complex64", "complex128", 6.25),
    ],
)
def test_the_operator_takes_two_dtypes(left, right, dtype, value):
    x, y = (np.array([1.5, 2]).astype(each) for each in (left, right))
    for other in y, oars.to_tensor(y):
        product = oars.to_tensor(x) @ other
        assert (product.numpy().dtype, product.item()) == (dtype, value)
