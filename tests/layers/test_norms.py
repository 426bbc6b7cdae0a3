import numpy as np
import pytest
from oars.nn import functional as F

import oars
from oars import nn

BATCH = np.float32([[0, 1], [4, 9]])  # means 2 and 5, biased variances 4 and 16


def statistics(layer):
    return layer._mean.tolist(), layer._variance.tolist()


def test_running_statistics(path):
    layer, x = nn.BatchNorm1D(2, 0.75, 0.0), oars.to_tensor(BATCH, stop_gradient=False)
    (layer(x) + layer(x)).sum().backward()  # the second write must not spoil the first's gradient
    assert statistics(layer) == ([0.875, 2.1875], [2.3125, 7.5625])
    assert layer._mean.stop_gradient and layer._mean.grad is None
    assert layer.eval()(x)[0, 1].item() == pytest.approx((1 - 2.1875) / 2.75)
    assert statistics(layer) == ([0.875, 2.1875], [2.3125, 7.5625])


def test_running_statistics_when_traced():
    layer = nn.BatchNorm1D(2, 0.75)
    traced = oars.jit.to_static(layer)
    for _ in range(2):
        traced(oars.to_tensor(BATCH)).sum().backward()
    assert statistics(layer) == ([0.875, 2.1875], [2.3125, 7.5625])


def test_running_statistics_in_a_program():
    oars.enable_static()
    with oars.static.program_guard(program := oars.static.Program()):
        layer = nn.BatchNorm1D(2, 0.75)
        y = layer(oars.static.data("x", [None, 2]))
    for each in (program, program.clone(for_test=True), program):
        oars.static.Executor().run(each, {"x": BATCH}, [y])
    oars.disable_static()
    assert statistics(layer) == ([0.875, 2.1875], [2.3125, 7.5625])


@pytest.mark.parametrize(
    ("layer", "moves"),
    [
        (nn.BatchNorm1D(2, use_global_stats=True), False),
        (nn.BatchNorm1D(2, use_global_stats=False).eval(), True),
        (nn.BatchNorm(2), True),
        (nn.BatchNorm(2).eval(), False),
        (nn.BatchNorm(2, is_test=True), False),
        (nn.BatchNorm(2, trainable_statistics=True).eval(), True),
    ],
)
def test_what_overrides_the_mode(layer, moves):
    layer(oars.to_tensor(BATCH))
    assert layer._mean.any().item() is moves


@pytest.mark.parametrize("rows", [0, 1])
def test_too_small_a_batch_passes_through(rows):
    layer = nn.BatchNorm1D(2)
    (y := layer(oars.to_tensor(BATCH[:rows]))).sum().backward()
    assert (y.tolist(), layer.bias.grad.tolist()) == (BATCH[:rows].tolist(), [0, 0])
    assert statistics(layer) == ([0, 0], [1, 1])


def test_a_large_mean_does_not_swamp_the_variance(path):
    x = np.float32(np.random.default_rng(0).normal(1e6, 1, (64, 2, 100)))
    layer = nn.BatchNorm1D(2, momentum=0.0)
    layer(oars.to_tensor(x))
    np.testing.assert_allclose(layer._variance.numpy(), np.float64(x).var((0, 2)), rtol=1e-6)


def test_names_in_checkpoints():
    with oars.utils.unique_name.guard():
        layers = nn.BatchNorm2D(2), nn.InstanceNorm2D(2), nn.GroupNorm(1, 2, bias_attr=False)
    assert [{key: each.name for key, each in layer.state_dict().items()} for layer in layers] == [
        {
            "weight": "batch_norm2d_0.w_0",
            "bias": "batch_norm2d_0.b_0",
            "_mean": "batch_norm2d_0.w_1",
            "_variance": "batch_norm2d_0.w_2",
        },
        {"scale": "instance_norm2d_0.w_0", "bias": "instance_norm2d_0.b_0"},
        {"weight": "group_norm_0.w_0"},
    ]


def test_conversion_keeps_the_parameters():
    model = nn.Sequential(nn.Sequential(nn.BatchNorm1D(2)), nn.ReLU())
    before = model.parameters()
    model = nn.SyncBatchNorm.convert_sync_batchnorm(model)
    assert type(model[0][0]) is nn.SyncBatchNorm
    assert list(map(id, model.parameters())) == list(map(id, before))


def test_spectral_norm_converges():
    weight = oars.randn([2, 3, 4])
    result = nn.SpectralNorm(weight.shape, dim=1, power_iters=200)(weight).numpy()
    assert np.linalg.norm(result.swapaxes(0, 1).reshape(3, 8), 2) == pytest.approx(1, abs=1e-3)


def test_vectors_of_extreme_length(path):
    x = oars.to_tensor([[3e30, 4e30], [0, 0]], stop_gradient=False)
    np.testing.assert_allclose(F.normalize(x).numpy(), [[0.6, 0.8], [0, 0]], rtol=1e-6)
    similarity = F.cosine_similarity(x, x)
    np.testing.assert_allclose(similarity.numpy(), [1, 0], rtol=1e-6)
    assert oars.grad(similarity.sum(), x)[0].isfinite().all()


@pytest.mark.parametrize(
    ("layer", "words"),
    [
        (nn.BatchNorm2D(2), "expected 4 dimensions"),
        (nn.BatchNorm1D(3), "running_mean must have 2 elements"),
        (nn.GroupNorm(3, 2), "must divide the 2 channels"),
        (nn.LayerNorm(3), "must end with"),
    ],
)
def test_input_that_does_not_fit(layer, words):
    with pytest.raises(ValueError, match=words):
        layer(oars.to_tensor(BATCH))
