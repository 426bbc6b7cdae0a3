"""Gradients of slices and lookups, and sparse ones, cost what their pieces do."""

import tracemalloc

import numpy as np
import oars.testing
import pytest

import oars
from _oars.engine.autograd.pieces import Pieces
from _oars.engine.devices.cpu import memory
from oars import nn

CUTS = [np.s_[n] for n in (0, 5, 2, 5)] + [np.s_[:, n : n + 2] for n in (3, 0, 1, 5)]
CUTS += [np.s_[::2], np.s_[1, 2], np.s_[[4, 4, 0]], np.s_[[1]], np.s_[[1, 2], [0, 0]], np.s_[...]]


def loss(x):
    return sum((x[cut] ** 3).sum() * (n + 1) for n, cut in enumerate(CUTS))


@pytest.mark.parametrize("function", [loss, oars.jit.to_static(loss)], ids=["eager", "compiled"])
@pytest.mark.parametrize("create_graph", [False, True])
def test_pieces_add_up(path, function, create_graph):
    values, counts = np.arange(42.0).reshape(6, 7), np.zeros((6, 7))
    for n, cut in enumerate(CUTS):
        np.add.at(counts, cut, n + 1)
    x = oars.to_tensor(values, stop_gradient=False)
    (grad,) = oars.grad(function(x), x, create_graph=create_graph)
    np.testing.assert_allclose(grad, 3 * values**2 * counts)
    if create_graph:
        np.testing.assert_allclose(oars.grad(grad, x)[0], 6 * values * counts)


def test_a_seed_is_not_added_to():
    x, seed = oars.ones([2, 2], requires_grad=True), oars.ones([2, 2])
    oars.autograd.backward([x + 0, x[0], x[1], x + 1], [seed, seed[0], seed[1], seed])
    assert (seed.tolist(), x.grad.tolist()) == ([[1, 1]] * 2, [[3, 3]] * 2)


def test_many_pieces_make_one_whole_array(monkeypatch):
    x, made = oars.ones([300, 200], requires_grad=True), []
    rows = [*x.unbind(), *(x[oars.to_tensor([n])] for n in range(20))]
    total = sum(row.sum() for row in rows)
    borrow = memory._take_back
    monkeypatch.setattr(memory, "_take_back", lambda: made.append(borrow()))
    total.backward()
    assert len(made) < 6
    assert x.grad[18:22, 0].tolist() == [2, 2, 1, 1]


def trained(make, sparse, compiles=False, looks=False, batches=([0, 2, 2], [2], [1, 2])):
    oars.seed(0)
    table, head = nn.Embedding(4, 3, sparse=sparse), nn.Linear(3, 1)
    optimizer = make([*table.parameters(), *head.parameters()])

    def forward(ids):
        return head(table(ids) * table(ids[:1])).sum()

    for ids in batches:
        for _ in range(2):
            (oars.jit.to_static(forward) if compiles else forward)(oars.to_tensor(ids)).backward()
            assert not looks or table.weight.grad.numpy().shape == (4, 3)
        optimizer.step()
        optimizer.clear_grad()
    return table.weight.numpy()


@pytest.mark.parametrize("name", ["SGD", "Momentum", "Adam"])
def test_a_sparse_gradient_steps_as_a_dense_one(path, name):
    def make(parameters):
        clip = nn.ClipGradByGlobalNorm(0.1)
        return getattr(oars.optimizer, name)(0.1, parameters=parameters, grad_clip=clip)

    np.testing.assert_allclose(trained(make, True), trained(make, False), atol=1e-6)


@pytest.mark.parametrize(("compiles", "looks"), [(False, False), (True, False), (False, True)])
def test_lazy_mode_moves_only_the_rows_that_were_named(path, compiles, looks):
    def make(parameters):
        return oars.optimizer.AdamW(0.1, parameters=parameters, lazy_mode=True)

    first, last = trained(make, True, batches=[[0, 2, 2]]), trained(make, True, compiles, looks)
    np.testing.assert_allclose(last[[0, 3]], first[[0, 3]], atol=1e-6)
    assert (last[1:3] != first[1:3]).all()


def test_a_sparse_step_and_a_write_to_rows_make_no_table():
    table = nn.Embedding(100_000, 16, sparse=True)
    optimizer, ids = oars.optimizer.SGD(0.1, table.parameters()), oars.to_tensor([3, 9, 3])

    def step():
        table(ids).sum().backward()
        optimizer.step()
        optimizer.clear_grad()
        with oars.no_grad():
            table.weight[ids] = 1.0
            table.weight.scatter_(ids, oars.zeros([3, 16]))

    step()
    oars.device.empty_cache()
    tracemalloc.start()
    step()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 1 << 20
    assert not table.weight[ids].any()


def test_a_write_to_a_few_rows_is_on_the_tape():
    x, w = oars.ones([50, 2], requires_grad=True), oars.ones([2, 2], requires_grad=True)
    y = x * 2
    y[oars.to_tensor([7, 7])] = w * 3
    y.sum().backward()
    assert (x.grad[6:8].tolist(), w.grad.tolist()) == ([[2, 2], [0, 0]], [[0, 0], [3, 3]])


@pytest.mark.parametrize("shapes", [((3, 4), (5, 4, 2)), ((2, 1, 3, 4), (5, 4, 2))])
def test_a_broadcast_matrix_gets_one_product(path, shapes):
    a, b = (np.random.default_rng(0).normal(size=shape) for shape in shapes)
    x, y = (oars.to_tensor(each, stop_gradient=False) for each in (a, b))
    got = oars.grad((x @ y).sin(), [x, y])
    expected = oars.grad((x.unsqueeze(-1) * y.unsqueeze(-3)).sum(-2).sin(), [x, y])
    for pair in zip(got, expected):
        np.testing.assert_allclose(*pair)


def test_sparse_lookups_of_one_table_share_a_scatter_where_the_gradient_is_dense(monkeypatch):
    table, wholes, whole = oars.nn.Embedding(50, 2, sparse=True), [], Pieces.whole
    monkeypatch.setattr(Pieces, "whole", lambda self: wholes.append(self) or whole(self))
    oars.enable_static()
    with oars.static.program_guard(oars.static.Program()), oars.testing.jit("0"):
        ids = [oars.static.data(name, [1], "int64") for name in "abc"]
        slopes = oars.static.gradients(oars.add_n([table(x) for x in ids]), table.weight)
        (got,) = oars.static.Executor().run(feed={"a": [1], "b": [1], "c": [2]}, fetch_list=slopes)
    assert got[:4, 0].tolist() == [0, 2, 1, 0] and len(wholes) == 1
