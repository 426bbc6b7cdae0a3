"""The kernels over rectangles agree with their references, for any bounds."""

import numpy as np
import pytest

import oars
from _oars.engine import prims
from _oars.engine.core.context import local
from _oars.engine.devices.cpu import templates
from _oars.testing import modes


def problem(seed, channels, dtype):
    """Bounds that are reversed, outside the images, or longer than their weights."""
    rng = np.random.default_rng(seed)
    x = rng.integers(-9, 9, (2, 5, 7, channels)).astype(dtype)  # sums are exact, and maxima tie
    weights = [rng.integers(-2, 3, shape).astype(dtype) for shape in [(9, 2, 4), (9, 3, 9)]]
    bounds = [rng.integers(-1, 3, 9)]
    for lines in (2, 3):
        start = rng.integers(-3, 7, (9, lines))
        bounds += start, start + rng.integers(-1, 9, start.shape)
    return x, weights, bounds


def everything(x, rows, columns, *bounds):
    sums = prims.region_sum(x, rows, columns, *bounds)
    spread = prims.region_spread(sums, rows, columns, *bounds, dims=x.dims)
    return [sums, spread, prims.region_argmax(x, *bounds)]


@pytest.mark.parametrize("threads", [1, 3])
@pytest.mark.parametrize("channels, dtype", [(1, "f4"), (64, "f4"), (150, "f4"), (37, "f8")])
def test_kernels_agree_with_the_references(channels, dtype, threads, monkeypatch):
    monkeypatch.setattr(templates, "thread_count", lambda: threads)
    monkeypatch.setattr(templates, "TASK_WORK", 1)
    x, weights, bounds = problem(channels, channels, dtype)
    x[0, 2, 3] = np.nan
    arrays = [x, *weights, *bounds]
    want = modes.eagerly(everything, arrays)
    got = local.context.compiler.fuse(object(), everything, list(map(oars.to_tensor, arrays)))
    assert np.isfinite(want[0]).any() and want[0].any()
    for result, wanted in zip(got, want, strict=True):
        np.testing.assert_array_equal(result.numpy(), wanted)
