"""Networks inside a plan: channels-last, fused epilogues, and weights that are folded once."""

import os
import random
import re

import numpy as np
import oars.nn.functional as F
import pytest
from oars.testing import jit

import oars
from _oars.engine.compiler import llvm, matmul
from _oars.engine.compiler.target import TARGETS
from _oars.testing.gradients import pulled_back, random_seeds
from oars import nn
from tests.engine.test_random_programs import STEPS, assert_agree

COUNT = int(os.environ.get("OARS_RANDOM_PROGRAMS", 60)) // 2


def weight(rng, x, *dims):
    """Made from `x`, so that it has a gradient too."""
    values = np.random.default_rng(rng.randrange(99)).uniform(-0.3, 0.3, dims)
    return oars.to_tensor(values) * (1 + x.mean())


def convolution(rng, x, values):
    size, channels = rng.choice([1, 2, 3]), x.dims[1]
    groups, filters = rng.choice([(1, 3), (1, 18), (channels, channels)])
    kernel = weight(rng, x, filters, channels // groups, size, size)
    return F.conv2d(x, kernel, None, rng.choice([1, 1, 2]), size // 2, groups=groups)


def normalised(rng, x, values):
    statistics = oars.zeros([x.dims[1]], x.dtype), oars.ones([x.dims[1]], x.dtype)
    return F.batch_norm(x, *statistics, training=rng.random() < 0.7, epsilon=0.1)


def resized(rng, x, values):
    mode = rng.choice(["nearest", "bilinear", "bicubic"])
    if rng.random() < 0.5:
        return F.interpolate(x, scale_factor=rng.choice([2, 1.3]), mode=mode)
    corners = mode != "nearest" and rng.random() < 0.5
    size = [rng.randint(1, 20), rng.randint(1, 20)]
    return F.interpolate(x, size, None, mode, corners, rng.randrange(2))


def channels_last(rng, x, values):
    kernel = weight(rng, x, 5, x.dims[1], 3, 3)
    y = F.conv2d(x.transpose([0, 2, 3, 1]), kernel, padding=1, data_format="NHWC")
    return F.relu(y + weight(rng, x, 5)).transpose([0, 3, 1, 2])


IMAGE_STEPS = [
    *[convolution] * 4,
    normalised,
    resized,
    channels_last,
    lambda rng, x, values: F.conv2d_transpose(x, weight(rng, x, x.dims[1], 4, 3, 2), stride=2),
    lambda rng, x, values: F.max_pool2d(x, 3, rng.choice([1, 2, 3]), 1),
    lambda rng, x, values: F.avg_pool2d(x, 3, 2, 1, exclusive=rng.random() < 0.5),
    lambda rng, x, values: F.adaptive_avg_pool2d(x, rng.choice([1, 2, 3, 5])),
    lambda rng, x, values: oars.concat([x, x * x], rng.randrange(4)),
    lambda rng, x, values: x * F.sigmoid(x.mean([2, 3], keepdim=True)),
    lambda rng, x, values: x.flatten(2).transpose([0, 2, 1]),
]


def network(seed):
    def run(x):
        rng, values = random.Random(seed), [x]
        values.append(convolution(rng, x, values))
        for _ in range(rng.randint(2, 7)):
            x = rng.choice(values[-2:])
            steps = IMAGE_STEPS if x.ndim == 4 and rng.random() < 0.65 else STEPS
            values.append(rng.choice(steps)(rng, x, values))
        return [values[-1], rng.choice(values[1:])]

    return run


@pytest.mark.parametrize("seed", [*range(COUNT), 163])
def test_random_networks(seed):
    draw = np.random.default_rng(seed)
    dims = draw.integers(1, [4, 20, 14, 14]) if seed % 7 else (2, 17, 40, 33)
    function, arrays = network(seed), [draw.uniform(-1, 1, dims)]
    outputs = assert_agree(function, arrays)
    assert_agree(pulled_back(function, 1, [0]), arrays + random_seeds(outputs))


class Residual(nn.Layer):
    def __init__(self):
        super().__init__()
        self.stem = nn.Sequential(nn.Conv2D(3, 16, 1), nn.BatchNorm2D(16), nn.ReLU())
        self.depthwise = nn.Sequential(nn.Conv2D(16, 16, 3, 1, 1, groups=16), nn.Hardswish())
        self.mix = nn.Sequential(nn.Conv2D(16, 16, 1), nn.BatchNorm2D(16))

    def forward(self, x):
        x = self.stem(x)
        return F.relu(self.mix(self.depthwise(x)) * 0.5 + x)


@oars.no_grad()
def test_inference_is_one_kernel_for_each_convolution():
    kernels = oars.jit.explain(Residual().eval(), oars.ones([2, 3, 20, 20])).kernels
    assert [kernel.ops.count("convolve") for kernel in kernels] == [0, 1, 1, 1]
    assert kernels[0].ops == ["arrange"]  # the one change of layout; the last is in an epilogue
    assert not any("rsqrt" in kernel.ops for kernel in kernels)


def test_batch_norm_trains_in_two_passes_each_way():
    model, x = nn.Sequential(nn.Conv2D(8, 32, 1), nn.BatchNorm2D(32)), oars.ones([8, 8, 32, 32])
    report = oars.jit.explain(lambda x: F.relu(model(x)), x)
    for kernels in (report.kernels, report.backward_kernels):
        passes = [k for k in kernels if "reduce_sum" in k.ops or "[8, 32, 32, 32]" in k.results]
        assert len([k for k in passes if "convolve" not in k.ops]) == 2


@pytest.mark.parametrize("compile", [oars.jit.to_static, lambda model: model])
@oars.no_grad()
def test_folded_weights_follow_every_kind_of_change(compile):
    model, x = Residual().eval(), oars.randn([1, 3, 9, 9])
    run, (conv, norm) = compile(model), model.mix
    shared = []
    changes = [
        lambda: None,
        lambda: conv.weight.set_value(oars.randn(conv.weight.shape)),
        lambda: conv.weight[3].scale_(2),
        lambda: norm._variance.detach().add_(oars.ones([16])),
        lambda: setattr(conv.weight, "data", oars.randn(conv.weight.shape)),
        lambda: model.set_state_dict(Residual().state_dict()),
        lambda: shared.append(np.from_dlpack(conv.weight.detach())),
        lambda: shared[0].fill(0.25),
    ]
    for change in changes:
        change()
        with jit("always"):
            got = run(x).numpy()
        with jit("0"):
            np.testing.assert_allclose(got, run(x).numpy(), 1e-4, 1e-4)


@oars.no_grad()
def test_an_eager_layer_packs_its_matrix_once_for_each_value():
    layer, x = nn.Linear(256, 256, bias_attr=False), oars.ones([9, 256])
    for value in 1, 2:
        layer.weight.set_value(oars.full([256, 256], value))
        assert (layer(x) == 256 * value).all()
        with oars.profiler.Profiler() as profiler:
            layer(oars.ones([11, 256]))
        assert [event.name for event in profiler.events if "arrange" in event.name] == []
        assert layer.weight.storage.derived


@oars.no_grad()
def test_weights_are_folded_once_for_all_sizes():
    model = Residual().eval()
    run = oars.jit.to_static(model)
    run(oars.ones([1, 3, 8, 8]))
    x = oars.ones([2, 3, 9, 11])  # which may take a kernel of its own
    with oars.profiler.Profiler() as profiler:
        run(x)
    assert len(profiler.events) == 4


@oars.no_grad()
def test_a_result_made_of_weights_alone_is_the_callers_own():
    layer = nn.Linear(3, 3)
    run = oars.jit.to_static(lambda x: (layer.weight.exp(), layer.weight.exp() + x))
    run(oars.zeros([3]))[0].zero_()
    for each in run(oars.zeros([3])):
        np.testing.assert_allclose(each.numpy(), np.exp(layer.weight.numpy()), 1e-6)


@pytest.mark.parametrize("target", ["avx2", "avx512"])
@pytest.mark.parametrize("columns", [24, 256])
def test_the_tile_stays_in_registers(target, columns):
    tile = matmul.tile_for(columns, oars.float32, TARGETS[target])
    variant = matmul.Variant(oars.float32, None, None, tile, tile.columns, streams=True)
    assembly = llvm.assembly(matmul.matmul_ir(variant, TARGETS[target]), TARGETS[target])
    loops = [block for block in re.split(r"\n\.LBB|\n\tj", assembly) if "vfmadd" in block]
    assert loops
    assert not any(re.search(r"vmov\w+\t%[yz]mm\d+, [^%]", loop) for loop in loops)
