"""What is no longer needed goes at once, with no help from the cycle collector."""

import gc
import io

import pytest

import oars
from _oars.engine.runtime.bounded import BoundedCache
from oars import nn


def traced(folder):
    return oars.jit.to_static(nn.Linear(4, 2))


def untraceable(folder):
    return oars.jit.to_static(lambda x: x if x.sum() > 0 else -x)


def exported(folder):
    oars.jit.save(nn.Linear(4, 2), folder / "model", [oars.static.InputSpec([None, 4])])
    return oars.jit.load(folder / "model")


def recurrent(folder):
    return nn.LSTMCell(4, 2)


def chained(folder):
    return lambda x: oars.linalg.multi_dot([x, x.T, x])


def reloaded(folder):
    def through_a_file(x):
        oars.save({"x": [x]}, file := io.BytesIO())
        return oars.load(io.BytesIO(file.getvalue()))

    return through_a_file


@pytest.mark.filterwarnings("ignore:to_static")
@pytest.mark.parametrize("make", [traced, untraceable, exported, recurrent, chained, reloaded])
def test_a_call_with_a_new_shape_leaves_no_cycle(make, tmp_path):
    function = make(tmp_path)
    function(oars.ones([2, 4]))
    gc.collect()
    gc.disable()
    try:
        for rows in range(3, 103):
            function(oars.ones([rows, 4]))
        assert gc.collect() < 100  # loading a kernel may leave a few of ctypes's
    finally:
        gc.enable()


def test_keys_that_never_recur_do_not_fill_a_cache():
    cache = BoundedCache(64, on_trial=8)
    for key in range(200):
        cache.get(key, list)
    assert len(cache) == 8


def test_keys_that_recur_are_made_at_most_twice():
    cache, made = BoundedCache(64, on_trial=8), []
    for turn in range(20):
        for key in [*range(40), ("once", turn)]:
            cache.get(key, lambda key=key: made.append(key) or True)
    assert max(map(made.count, range(40))) == 2
