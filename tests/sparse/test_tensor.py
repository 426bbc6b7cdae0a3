"""Sparse tensors' members, and how they meet the rest of oars."""

import copy
import io
import pickle
import subprocess
import sys

import numpy as np
import pytest

import oars
from oars import sparse
from tests.sparse.samples import FORMS, draw, normal


def test_the_forms_of_a_dense_tensor():
    x = oars.to_tensor([[[0, 1], [2, 3]], [[0, 0], [4, 0]]])
    coo, csr = x.to_sparse_coo(2), x.to_sparse_csr()
    assert isinstance(coo, oars.Tensor) and coo.is_sparse_coo() and coo.is_coalesced()
    assert (coo.sparse_dim(), coo.dense_dim(), coo.nnz(), coo.size) == (2, 1, 3, 8)
    assert coo.indices().tolist() == [[0, 0, 1], [0, 1, 1]]
    assert coo.values().tolist() == [[0, 1], [2, 3], [4, 0]]
    assert (csr.crows().tolist(), csr.cols().tolist()) == ([0, 1, 3, 0, 0, 1], [1, 0, 1, 0])
    again = sparse.sparse_csr_tensor(csr.crows(), csr.cols(), csr.values())
    for each in coo, csr, again, coo.to_sparse_csr(), csr.to_sparse_coo(3):
        assert each.to_dense().tolist() == x.tolist()


def test_values_share_memory_and_indices_do_not():
    indices, values = oars.to_tensor([[0, 2]], "int32"), oars.ones([2])
    x = sparse.sparse_coo_tensor(indices, values)
    copies = x.clone(), x.coalesce(), sparse.transpose(x, [0]), sparse.reshape(x, [3])
    values[0], x.values()[1], indices[0], x.indices()[0] = 5, 6, 9, 9
    assert x.to_dense().tolist() == [5, 0, 6] and x.indices().dtype == oars.int32
    assert [each.values().tolist() for each in copies] == [[1, 1]] * 4


def test_indices_that_outgrow_their_dtype_are_widened():
    x = sparse.sparse_coo_tensor(np.array([[99], [99]], "int8"), [1.0])
    assert sparse.reshape(x, [-1]).indices().tolist() == [[9999]]


@pytest.mark.parametrize(
    ("make", "arguments", "message"),
    [
        (sparse.sparse_coo_tensor, ([[3]], [1.0], [3]), "from 0 to 2, got 3"),
        (sparse.sparse_coo_tensor, ([[-1]], [1.0], [3]), "from 0 to 2, got -1"),
        (sparse.sparse_coo_tensor, ([[0, 1]], [1.0]), "indices must be"),
        (sparse.sparse_coo_tensor, ([[0]], [1.0], [2, 2]), "shape must be"),
        (sparse.sparse_csr_tensor, ([0, 2, 1], [0], [1.0], [2, 2]), "crows must rise"),
        (sparse.sparse_csr_tensor, ([0, 1], [0], [1.0], [2, 2]), "one more than the rows"),
        (sparse.sparse_csr_tensor, ([0, 1], [2], [1.0], [1, 2]), "from 0 to 1, got 2"),
    ],
)
def test_bad_entries_are_refused(make, arguments, message):
    with pytest.raises(ValueError, match=f"{make.__name__}: .*{message}"):
        make(*arguments)


@pytest.mark.parametrize("form", FORMS)
def test_backward_adds_up_a_sparse_gradient(form):
    x = draw(form, 3, 4)
    dense, seed = x.to_dense().numpy(), draw("coo", 3, 4, seed=1)
    sparse.square(x).backward()
    sparse.square(x).backward(seed)
    oars.autograd.backward([sparse.square(x)], [seed.to_dense()])
    assert x.is_leaf and x.grad.is_sparse_csr() == (form == "csr")
    wanted = 2 * dense * (1 + 2 * seed.to_dense().numpy())
    np.testing.assert_allclose(x.grad.to_dense().numpy(), wanted)
    x.clear_grad()
    x.register_hook(lambda grad: grad * 3)
    x.to_dense().backward()
    np.testing.assert_allclose(x.grad.to_dense().numpy(), 3 * (dense != 0))


def test_gradients_flow_and_stop_where_they_do_in_paddle():
    values, dense = normal(2), normal(2, 2)
    x = sparse.sparse_coo_tensor([[1, 0]], values, stop_gradient=False)
    (x.to_dense() * oars.to_tensor([2.0, 3.0], "float64")).backward()
    assert values.grad.tolist() == x.grad.values().tolist() == [3, 2]
    assert x.coalesce().stop_gradient and x.detach().stop_gradient
    csr = dense.to_sparse_csr()
    csr.values().backward()
    assert csr.grad.values().tolist() == [1] * 4 and dense.grad is None
    dense.to_sparse_coo(1).values().backward()
    assert dense.grad.tolist() == [[1, 1], [1, 1]]
    assert sparse.sparse_coo_tensor([[1, 0]], values).stop_gradient and values.stop_gradient


@pytest.mark.parametrize("form", ["hybrid", "csr"])
def test_copies(form):
    x = draw(form, 3, 4)
    for twin in copy.copy(x), copy.deepcopy(x), pickle.loads(pickle.dumps(x)):
        assert repr(twin) == repr(x)
        twin.values().detach().zero_()
        assert x.values().any()


def test_printing():
    assert str(sparse.sparse_coo_tensor([[0, 1], [1, 0]], [1.0, 2.0])).splitlines() == [
        "Tensor(shape=[2, 2], dtype=paddle.float32, place=Place(cpu), stop_gradient=True, ",
        "       indices=[[0, 1],",
        "                [1, 0]], ",
        "       values=[1., 2.])",
    ]


@pytest.mark.parametrize(
    "call",
    [
        oars.exp,
        oars.sum,
        oars.to_tensor,
        np.asarray,
        lambda x: x.numpy(),
        lambda x: x[0],
        lambda x: x.T,
        lambda x: x.zero_(),
        lambda x: oars.ones(x.shape) + x,
        lambda x: oars.heaviside(oars.ones(x.shape), x),
        lambda x: oars.concat([x, x]),
        lambda x: oars.save({"x": x}, io.BytesIO()),
    ],
)
def test_dense_code_refuses_a_sparse_tensor(call, path):
    with pytest.raises((TypeError, ValueError), match="a sparse tensor"):
        call(draw("coo", 3, 4).detach().astype("float32"))


@pytest.mark.parametrize("full_graph", [False, True])
def test_to_static(full_graph):
    def function(x, y):
        z = sparse.nn.functional.relu(x)
        return z, (z @ y).sum(), x.values() * 2

    compiled, y = oars.jit.to_static(function, full_graph=full_graph), normal(4, 2)
    for seed in range(4):
        x = draw("coo", 3, 4, seed=seed)
        wanted = function(x, y)
        with oars.testing.jit("1"):
            got = compiled(x, y)
        for a, b in zip(*[(z.values(), v, *oars.grad(s, y)) for z, s, v in (got, wanted)]):
            np.testing.assert_allclose(a.numpy(), b.numpy())


def test_static_mode():
    def network(indices, values, weight):
        x = sparse.sparse_coo_tensor(indices, values, [1, 4, 4, 2])
        y = sparse.nn.functional.subm_conv2d(sparse.sin(x), weight) + x
        y = sparse.nn.functional.softmax(sparse.nn.functional.conv2d(y, weight, padding=1), 1)
        y = sparse.sum(sparse.slice(y, [1], [1], [4]), -1)
        return sparse.reshape(y, [3, 4]).to_sparse_csr() @ y.to_dense().reshape([4, 3])

    x = draw("hybrid", 1, 4, 4, 2)
    given = x.indices(), x.values(), normal(3, 3, 2, 2)
    feed = {name: each.numpy() for name, each in zip("ivw", given)}
    wanted = network(*given).numpy()
    oars.enable_static()
    with oars.static.program_guard(oars.static.Program()):
        shapes = [3, None], [None, 2], [3, 3, 2, 2]
        y = network(*map(oars.static.data, feed, shapes, ["int64", "float64", "float64"]))
        np.testing.assert_allclose(oars.static.Executor().run(feed=feed, fetch_list=[y])[0], wanted)


def test_the_package_loads_on_first_use():
    program = """if True:
        import sys, oars
        assert oars.ones([2]).sparse_dim() == 0 and "_oars.sparse" not in sys.modules
        assert (-oars.ones([2]).to_sparse_coo(1)).to_dense().tolist() == [-1, -1]
    """
    subprocess.run([sys.executable, "-c", program], check=True)
