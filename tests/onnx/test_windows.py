"""Seeded random settings of the ops where ONNX's operators differ from Paddle's at the edges."""

import os
import random

import numpy as np
import pytest
from oars.nn import functional as F
from oars.static import InputSpec

import oars
from _oars.testing import modes
from tests.onnx.running import Exported, assert_agree

SEEDS = range(300) if os.environ.get("OARS_ONNX_SWEEP") else [*range(5), 262]
CHANNELS = 16  # enough for the runtime's blocked layout


def padding(rng):
    return rng.choice([0, 0, 1, "SAME", [rng.randint(0, 2) for _ in range(4)]])


def pooling(rng):
    name = rng.choice(["max_pool2d", "avg_pool2d"])
    options = {"exclusive": rng.random() < 0.5} if name == "avg_pool2d" else {}
    window = [rng.randint(2, 4), rng.randint(1, 3)], rng.randint(1, 3), padding(rng)
    return name, window, {"ceil_mode": rng.random() < 0.5, **options}


def adaptive_pooling(rng):
    name = rng.choice(["adaptive_max_pool2d", "adaptive_avg_pool2d"])
    return name, [[rng.choice([1, 1, 2, 3, None]) for _ in range(2)]], {}


def convolution(rng):
    weight = oars.randn([CHANNELS, CHANNELS // 2, rng.randint(1, 4), rng.randint(1, 3)]) / 9
    options = {"stride": rng.randint(1, 3), "padding": padding(rng), "dilation": rng.randint(1, 2)}
    if (name := rng.choice(["conv2d", "conv2d_transpose"])) != "conv2d":
        gap = 1 if options["padding"] == "SAME" else options["dilation"]
        options["output_padding"] = rng.randrange(max(options["stride"], gap))
    return name, [weight, oars.randn([CHANNELS])], {"groups": 2, **options}


def resizing(rng):
    mode = rng.choice(["nearest", "bilinear", "bicubic"])
    options = {"align_corners": mode != "nearest" and rng.random() < 0.3}
    if rng.random() < 0.5:
        options["size"] = [rng.choice([1, 3, 14]), rng.choice([2, 9, 41])]
    else:
        options["scale_factor"] = rng.choice([2, 3, 0.5, 0.7, 1.5, [1.1, 2]])
    return "interpolate", [], {"mode": mode, "align_mode": rng.randint(0, 1), **options}


@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.parametrize("draw", [pooling, adaptive_pooling, convolution, resizing])
def test_it_agrees_at_fixed_and_at_dynamic_sizes(draw, seed, tmp_path):
    name, args, kwargs = draw(random.Random(seed))

    def function(x):
        return getattr(F, name)(x, *args, **kwargs)

    dynamic = Exported(function, [InputSpec([None, CHANNELS, None, None])], tmp_path)
    rng, compared = np.random.default_rng(seed), []
    for sizes in (12, 10), (7, 9), (1, 5), (2, 1), (3, 6):
        x = rng.normal(size=(2, CHANNELS, *sizes)).astype("float32")
        try:
            is_filled = modes.eagerly(function, [x])[0].size
        except ValueError:
            continue
        if is_filled:
            assert_agree(dynamic, function, x)
            compared.append(x)
    for x in compared[0], compared[-1]:
        assert_agree(Exported(function, [InputSpec(x.shape)], tmp_path), function, x)


@pytest.mark.parametrize("value", [0, -1])
@pytest.mark.parametrize("pool", [F.max_pool2d, F.avg_pool2d])
@pytest.mark.parametrize("own", [0, 1])
def test_padding_before_a_pool_is_not_taken_for_the_pools_own(pool, value, own, tmp_path):
    def function(x):
        return pool(F.pad(x, [1, 1, 1, 1], value=value), 3, 2, own)

    x = -np.arange(2, 38, dtype="float32").reshape(1, 1, 6, 6)
    assert_agree(Exported(function, [InputSpec(x.shape)], tmp_path), function, x)


@pytest.mark.parametrize("mode", ["nearest", "bilinear", "bicubic"])
def test_resizing_to_the_size_of_another_tensor(mode, tmp_path):
    def function(x, y):
        sizes = y.shape[2:], oars.shape(y)[2:]
        return [F.interpolate(x, size, mode=mode) for size in sizes]

    model = Exported(function, [InputSpec([None, 2, None, None])] * 2, tmp_path)
    for before, after in ((3, 5), (7, 4)), ((2, 2), (82, 82)), ((4, 4), (1, 4)), ((41, 3), (41, 3)):
        x, y = (oars.rand([1, 2, *sizes]).numpy() for sizes in (before, after))
        assert_agree(model, function, x, y)
