"""The functions and layers of `sparse.nn`, against dense ones."""

import numpy as np
import pytest
from oars.nn import functional as dense
from oars.sparse.nn import functional as F

import oars
from oars import sparse
from tests.sparse.samples import FORMS, check, draw, normal, stored


def masked_softmax(x, mask, axis=-1):
    return dense.softmax(x - 1e3 * (1 - mask), axis) * mask


@pytest.mark.parametrize("form", FORMS)
def test_activations(form):
    x = draw(form, 2, 3, 4)
    check(sparse.nn.ReLU(), dense.relu, x)
    check(lambda x: sparse.nn.ReLU6()(x * 20), lambda x: dense.relu6(x * 20), x)
    check(sparse.nn.LeakyReLU(0.3), oars.nn.LeakyReLU(0.3), x)
    check(sparse.nn.Softmax(), lambda x: masked_softmax(x, stored(x)), x)
    check(sparse.nn.Softmax(1), lambda x: masked_softmax(x, stored(x), 1), x)


def test_attention():
    pattern = draw("csr", 4, 3, 3)
    keys, pairs = oars.to_tensor([[1.0, 1, 0], [0, 0, 0]]), oars.tril(oars.ones([3, 3]))
    mask = stored(pattern).reshape([2, 2, 3, 3]) * keys[:, None, None] * pairs
    check(
        lambda *qkv: F.attention(*qkv, pattern, keys, pairs),
        lambda q, k, v: masked_softmax(q @ k.mT / 2, mask) @ v,
        *(normal(2, 2, 3, 4, seed=seed) for seed in range(3)),
    )


def convolved(x, weight, bias=None, **options):
    rank = x.ndim - 2
    function, layout = (dense.conv2d, "NHWC") if rank == 2 else (dense.conv3d, "NDHWC")
    weight = weight.transpose([rank + 1, rank, *range(rank)])
    return function(x, weight, bias, data_format=layout, **options)


def sites(x):
    return stored(x).max(-1, keepdim=True)


@pytest.mark.parametrize(
    ("form", "kernel", "options"),
    [
        ("hybrid", (3, 3), {}),
        ("repeats", (2, 3), {"stride": 2, "padding": [1, 0, 0, 2]}),
        ("hybrid", (3, 2), {"stride": [2, 1], "padding": "SAME"}),
        ("hybrid", (2, 1, 2), {"dilation": 2, "padding": 1}),
        ("empty", (2, 2), {}),
    ],
)
def test_convolutions(form, kernel, options):
    def twin(x, weight, bias):
        reached = convolved(sites(x), oars.ones([*kernel, 1, 1], "float64"), **options) > 0.5
        return convolved(x, weight, bias, **options) * reached.astype("float64")

    function = F.conv2d if len(kernel) == 2 else F.conv3d
    inputs = draw(form, 2, *[4, 5, 3][: len(kernel)], 2), normal(*kernel, 2, 3), normal(3)
    check(lambda *xs: function(*xs, **options), twin, *inputs)


@pytest.mark.parametrize(("kernel", "dilation"), [((3, 3), 2), ((1, 3, 3), 1), ((2, 3), 1)])
def test_submanifold_convolutions(kernel, dilation):
    padding = [side * dilation for size in kernel for side in (size // 2, (size - 1) // 2)]
    function = F.subm_conv2d if len(kernel) == 2 else F.subm_conv3d_igemm
    check(
        lambda *xs: function(*xs, stride=2, dilation=dilation),
        lambda x, *rest: convolved(x, *rest, padding=padding, dilation=dilation) * sites(x),
        *(draw("hybrid", 2, *[4, 5, 3][: len(kernel)], 2), normal(*kernel, 2, 3), normal(3)),
    )


@pytest.mark.parametrize("options", [{}, {"stride": 1, "padding": 1}, {"ceil_mode": True}])
def test_max_pool(options):
    def twin(x):
        y = dense.max_pool3d(x - 9 * (1 - stored(x)), 2, data_format="NDHWC", **options)
        return y * (y > -1).astype("float64")

    check(sparse.nn.MaxPool3D(2, **options), twin, draw("hybrid", 1, 3, 4, 3, 2))


def test_batch_norm_measures_the_sites():
    x = draw("hybrid", 1, 3, 3, 2).astype("float32")
    network, twin = oars.nn.Sequential(sparse.nn.BatchNorm(2)), oars.nn.BatchNorm1D(2)
    np.testing.assert_allclose(network(x).values().numpy(), twin(x.values()).numpy())
    network.append(oars.nn.BatchNorm1D(2))
    synced = sparse.nn.SyncBatchNorm.convert_sync_batchnorm(network).eval()
    assert list(map(type, synced)) == [sparse.nn.SyncBatchNorm, oars.nn.SyncBatchNorm]
    np.testing.assert_allclose(synced[0](x).values().numpy(), twin.eval()(x.values()).numpy())


def test_a_point_cloud_in_a_huge_grid_trains():
    nn, rng = sparse.nn, np.random.default_rng(0)
    points = rng.integers(0, 6, (4, 50)) * [[0], [1], [1], [1]] + [[0], [999_000], [5], [0]]
    x = sparse.sparse_coo_tensor(points, oars.randn([50, 2]), [1, *[10**6] * 3, 2])
    layers = nn.SubmConv3D(2, 4, 3), nn.BatchNorm(4), nn.ReLU(), nn.Conv3D(4, 1, 2, 2)
    network = oars.nn.Sequential(*layers, nn.MaxPool3D(2))
    assert network[0].weight.shape == [3, 3, 3, 2, 4]
    optimizer, losses = oars.optimizer.SGD(0.02, network.parameters()), []
    for _ in range(4):
        losses.append((y := network(x)).values().square().mean())
        losses[-1].backward()
        optimizer.step()
        optimizer.clear_grad()
    assert y.shape == [1, *[250_000] * 3, 1] and losses[-1] < losses[0]
