"""What the table of ops does not reach: random draws, ties, errors and exports."""

import collections
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose
from oars.static import InputSpec
from scipy import stats

import oars
from oars import geometric, incubate, to_tensor

ROW, COLPTR = np.array([10, 11, 12, 20, 30, 31, 32, 33]), np.array([0, 3, 4, 4, 8])


@pytest.fixture(autouse=True)
def on_references():
    with oars.testing.jit("0"):
        yield


def test_every_set_of_neighbours_is_as_likely():
    row, nodes = to_tensor(ROW, "int32"), to_tensor([3, 2, 1] * 3000, "int32")
    found, counts, edges = incubate.graph_sample_neighbors(
        row, to_tensor(COLPTR, "int32"), nodes, oars.arange(8), sample_size=2, return_eids=True
    )
    assert (found.dtype, counts.tolist()) == (oars.int32, [2, 0, 1] * 3000)
    assert found.tolist() == row[edges].tolist()
    sets = collections.Counter(map(frozenset, found.reshape([-1, 3]).tolist()))
    assert len(sets) == 6 and all(len(each) == 3 and min(each) == 20 for each in sets)
    assert stats.chisquare(list(sets.values())).pvalue > 0.01


def test_draws_follow_the_weights_that_are_left():
    weights, nodes = to_tensor([1.0, 2, 5, 1, 1, 1, 1, 1]), oars.zeros([4000], "int64")
    found, _ = geometric.weighted_sample_neighbors(
        *map(to_tensor, (ROW, COLPTR)), weights, nodes, 2
    )
    left_out = np.bincount(23 - found.reshape([-1, 2]).sum(1).numpy())
    chances = np.array([2 * 5 / 6 + 5 * 2 / 3, 5 / 7 + 5 / 3, 2 / 7 + 2 / 6]) / 8
    assert stats.chisquare(left_out, chances * 4000).pvalue > 0.01


def test_hops_give_true_edges_once():
    rng = np.random.default_rng(0)
    sources, targets = rng.integers(0, 30, 90), np.sort(rng.integers(0, 30, 90))
    graph = to_tensor(sources), to_tensor(np.searchsorted(targets, np.arange(31)))
    found = incubate.graph_khop_sampler(*graph, to_tensor([7, 2]), [2] * 4, oars.arange(90), True)
    src, dst, nodes, seeds, edges = (each.numpy() for each in found)
    assert (nodes[src[:, 0]] == sources[edges]).all() and (nodes[dst[:, 0]] == targets[edges]).all()
    assert len(set(edges)) == len(edges) > 10 and np.bincount(dst[:, 0]).max() == 2
    assert len(set(nodes)) == len(nodes) and nodes[seeds].tolist() == [7, 2]


def test_rows_that_tie_each_get_the_gradient():
    x = to_tensor([1.0, 1.0, 0.0], stop_gradient=False)
    incubate.segment_max(x, oars.zeros([3], "int32")).backward()
    assert x.grad.tolist() == [1, 1, 0]


def test_shapes_and_odd_arguments():
    x, edges = oars.ones([3]), (to_tensor([[0], [1]]), to_tensor([[2], [2]]))
    assert incubate.graph_send_recv(x, *edges, "sum", np.int64(4)).tolist() == [0, 0, 2, 0]
    assert geometric.send_ue_recv(x, oars.ones([2, 4, 5]), *edges, out_size=-1).shape == [3, 4, 5]
    assert geometric.send_uv(x * 0, x * 0, *edges, "div").tolist() == [[0], [0]]
    ids = oars.zeros([3], "int64")
    assert geometric.segment_mean(oars.full([3], 6e4, "float16"), ids).item() == 6e4


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda x, i: geometric.send_u_recv(x, i, i, "prod"), "send_u_recv: the reduction must"),
        (lambda x, i: geometric.send_u_recv(x, i, i - 1), "send_u_recv: indices must be from 0"),
        (lambda x, i: geometric.send_uv(x, x, i + 1, i), "send_uv: indices must be from 0 to 1"),
        (lambda x, i: geometric.send_ue_recv(x, x[:1], i, i), "y has 1 rows, but there are 2"),
        (lambda x, i: geometric.segment_sum(x, x), "segment_ids must be a Tensor of integers"),
        (lambda x, i: incubate.graph_reindex(i, i, i), "graph_reindex: count sums to 1"),
        (lambda x, i: geometric.sample_neighbors(i, i, i), "indices must be from 0 to 0"),
        (lambda x, i: geometric.sample_neighbors(i, i, i[:1], return_eids=True), "needs the edges"),
    ],
)
def test_errors(call, message):
    with pytest.raises(ValueError, match=message):
        call(oars.ones([2]), oars.arange(2))


def test_a_saved_model_takes_any_graph(tmp_path):
    def model(x, src, dst):
        return geometric.send_u_recv(x, src, dst, "max"), geometric.segment_mean(x[src], dst)

    specs = [InputSpec([None, 2]), InputSpec([None], "int64"), InputSpec([None], "int64")]
    oars.jit.save(model, tmp_path / "model", specs)
    graph = oars.randn([3, 2]), to_tensor([0, 1, 2, 0]), to_tensor([0, 0, 2, 2])
    assert_allclose(oars.jit.load(tmp_path / "model")(*graph), model(*graph))


def test_a_model_that_paddle_exported():
    prefix = Path(__file__).parents[1] / "export" / "fixtures" / "graphs"
    arrays = list(np.load(f"{prefix}.npz").values())
    inputs, wanted = arrays[:4], arrays[4:]
    for got, each in zip(oars.jit.load(prefix)(*map(to_tensor, inputs)), wanted, strict=True):
        assert_allclose(got.numpy(), each, 1e-6, strict=True)
