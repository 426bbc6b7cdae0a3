"""Where ONNX leaves a result open, or ONNX Runtime's differs from Paddle's."""

import numpy as np
import pytest
from oars.nn import functional as F
from oars.static import InputSpec

import oars
from tests.export.test_random_ops import DRAWS
from tests.onnx.running import Exported, assert_agree, specs_of

NAN, INF = np.nan, np.inf
ROWS = np.float32([[1, NAN, INF, 1, NAN, -INF], [0, -0.0, 3e38, INF, 0, 2], [NAN, 2, 2, 1, 1, 0]])
ROWS = np.tile(ROWS, 7)  # longer than a vector
ON_ROWS = {
    "max": lambda x: [x.max(1), x.min(0), x.max()],
    "argmax": lambda x: [x.argmax(1), x.argmin(1), x.argmax(0)],
    "argsort": lambda x: [x.argsort(1), x.argsort(0, descending=True), x.sort()],
    "topk": lambda x: [x.topk(9), x.topk(9, largest=False)],
    "cummax": lambda x: [x.cummax(1), x.cummin(0)],
    "unique": lambda x: oars.unique(x, True, True, True),
    "isin": lambda x: oars.isin(x, x[0]),
    "clip": lambda x: [x.clip(0, 1), x.clip(min=1), F.relu(x), F.relu6(x)],
    "casts": lambda x: [
        x.astype(each).astype("float32") for each in ("bool", "bfloat16", "float16")
    ],
    "bfloat16": lambda x: (x.astype("bfloat16").T[1:] * 1.1).expand([2, -1, -1]).astype("float32"),
}


@pytest.mark.parametrize("name", ON_ROWS)
def test_nan_and_ties(name, tmp_path):
    model = Exported(ON_ROWS[name], specs_of([ROWS]), tmp_path)
    assert_agree(model, ON_ROWS[name], ROWS)


def test_large_integers_keep_their_digits(tmp_path):
    def function(x):
        running = x.cumsum(1), x.cumprod(1), x.sort(), x.argmax(1), x @ x.T
        return x.sum(1), x.prod(0), x.max(1), x.min(), x**3, x // 7, x % -7, x.abs(), *running

    x = np.tile([[2**62 + 1, 3, -(2**61) - 5, 2**31], [2**53 + 1, 2**53, -1, 2**32 + 1]], 5)
    assert_agree(Exported(function, specs_of([x]), tmp_path), function, x)


def test_a_cast_in_the_middle_is_kept(tmp_path):
    def function(x):
        small = x.astype("int32").astype("int8")
        return (small * small + 1).astype("int64"), x.astype("int64").astype("float32") + 1

    x = np.float32([1.7, -2.5, 100.2, 300])
    assert_agree(Exported(function, specs_of([x]), tmp_path), function, x)


def test_the_last_of_repeated_updates_stays(tmp_path):
    def function(x, rows):
        return [oars.scatter(x[:3], rows, x, overwrite=each) for each in (True, False)]

    x, rows = np.arange(4000, dtype="float32").reshape(-1, 2), np.arange(2000) % 3
    assert_agree(Exported(function, specs_of([x, rows]), tmp_path), function, x, rows)


def test_a_negative_id_is_not_counted_from_the_end(tmp_path):
    model = Exported(oars.nn.Embedding(5, 2), [InputSpec([None], "int64")], tmp_path)
    with pytest.raises(Exception, match="out of data bounds"):
        model(np.int64([-2]))


@pytest.mark.parametrize("step", [1, 2, -1, -3])
def test_slices_of_unknown_sizes(step, tmp_path):
    def function(x):
        bounds = [None, 0, 2, -4, 9, x.shape[0] // 2]
        return [x[a:b:step] for a in bounds for b in bounds]

    model = Exported(function, [InputSpec([None], "int64")], tmp_path)
    for size in (0, 1, 3, 12):
        assert_agree(model, function, np.arange(size))


def test_a_range_between_tensors(tmp_path):
    def function(x):
        return oars.arange(x[0], x[1], x[2], "float32"), oars.arange(0.5, x.shape[0] / 2, 0.25)

    model = Exported(function, [InputSpec([None])], tmp_path)
    for limits in [0, 1, 0.1], [3, -200, -0.3, 0], [2, 1, 1]:
        assert_agree(model, function, np.float32(limits))


@pytest.mark.parametrize("name", sorted(DRAWS.keys() - {"poisson"}))
def test_a_model_draws_anew_on_each_run(name, tmp_path):
    function, x = DRAWS[name][1], np.full(4000, 0.25, "float32")
    model = Exported(lambda x: [function(x), function(x)], [InputSpec([None])], tmp_path)
    wanted, (first, second), (third, _) = function(oars.to_tensor(x)).numpy(), model(x), model(x)
    assert (first.dtype, first.shape) == (wanted.dtype, wanted.shape)
    assert (first != second).any() and (first != third).any()
    moments = [[each.mean(), each.std()] for each in (first, wanted)]
    np.testing.assert_allclose(*moments, atol=0.2 * wanted.std())
