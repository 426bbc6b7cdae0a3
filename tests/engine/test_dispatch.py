"""A call gives the same bits however often it has been made, and a launch sees every change."""

import itertools

import numpy as np
import oars.nn.functional as F
import oars.testing
import pytest

import oars
from _oars.engine.core import dtypes
from _oars.engine.core.primitive import PRIMITIVES, Kind
from _oars.engine.core.tensor import wrap
from _oars.engine.runtime import dispatch
from tests.ops.table import Draw, all_cases

OFTEN = 20


@pytest.fixture(autouse=True)
def impatient(monkeypatch):
    monkeypatch.setattr(dispatch, "_WAIT", 0)
    with oars.testing.jit("1"):
        yield


def repeated(function):
    return [function() for _ in range(OFTEN)][-1]


def tensors_in(tree):
    if isinstance(tree, list | tuple):
        return [x for each in tree for x in tensors_in(each)]
    return [tree] if isinstance(tree, oars.Tensor) else []


def converted(tree, leaves):
    if isinstance(tree, np.ndarray):
        leaves.append(oars.to_tensor(tree))
        return leaves[-1]
    return type(tree)(converted(x, leaves) for x in tree) if type(tree) in (list, tuple) else tree


@pytest.mark.parametrize("case", all_cases()[::6], ids=lambda case: case.name)
def test_a_result_does_not_depend_on_how_often_it_was_asked_for(case):
    dtype = "float32" if "float32" in case.dtypes else case.dtypes[-1]
    sample, outcomes = next(iter(case.samples(Draw(dtype)))), []
    for _ in range(OFTEN):
        given = []
        args = converted(sample.args, given)
        kwargs = {name: converted(value, given) for name, value in sample.kwargs.items()}
        results = tensors_in(case.op(*args, **kwargs))
        shared = [np.shares_memory(x.array, y.array) for x in results for y in given]
        outcomes.append(([(x.shape, x.dtype, x.numpy().tobytes()) for x in results], shared))
    assert outcomes[0] == outcomes[-1]


@pytest.mark.parametrize(
    "turn",
    [
        lambda x, n: x[n : n + 1],
        lambda x, n: x[..., -n],
        lambda x, n: x[np.int64(n), 1:],
        lambda x, n: x[[n, 0]],
        lambda x, n: x[:, np.array([n, 1], "int32")],
        lambda x, n: x > n,
        lambda x, n: (x * 0.5 == n) & (n - x < 3),
    ],
)
def test_a_loops_counter_makes_no_new_keys(turn):
    array = np.arange(1600).reshape(40, 40)
    x = oars.to_tensor(array)
    dispatch._entries.clear()
    for n in range(40):
        np.testing.assert_array_equal(turn(x, n).numpy(), turn(array, n), strict=True)
    assert len(dispatch._entries) < 8


EXACT = [x for x in PRIMITIVES.values() if x.exact and x.kind is Kind.ELEMENTWISE]


@pytest.mark.parametrize("dtype", [dtypes.float32, dtypes.float64, dtypes.float16], ids=str)
def test_exact_primitives_give_the_references_bits(dtype):
    values = [0.0, -0.0, 0.5, -2.5, 1 / 3, 300.7, 6e4, 1e-7, 1e-40, 3e9, -1e30, np.inf, np.nan]
    with np.errstate(all="ignore"):
        pairs = np.array(list(itertools.product(values, values)), dtype.numpy).T.copy()
    x, y = (wrap(each, dtype) for each in pairs)
    special = {"clip": [((x, *(oars.full([], n, dtype) for n in (-1, 0))), {})]}
    kinds = (
        dtypes.float16,
        dtypes.bfloat16,
        dtypes.float32,
        dtypes.int64,
        dtypes.int32,
        dtypes.uint8,
    )
    special["convert"] = [((x,), {"dtype": each}) for each in kinds]
    for primitive in EXACT:
        count = primitive.gradients and len(primitive.gradients)
        count = count or primitive.reference.nin
        for inputs, params in special.get(primitive.name, [((x, y)[:count], {})]):
            outcomes = []
            for mode in "0", "always":
                with oars.testing.jit(mode):
                    result = primitive(*inputs, **params).array.astype("float64")
                outcomes.append(np.where(result == result, result, np.nan).tobytes())
            assert outcomes[0] == outcomes[1], (primitive, params)


def test_equal_arguments_that_act_differently_are_kept_apart():
    x = oars.to_tensor([1, 2])
    assert [repeated(lambda n=n: x + n).dtype for n in (1, 1.0)] == [oars.int64, oars.float32]
    y = oars.ones([1])
    assert [repeated(lambda n=n: y / n).item() for n in (0.0, -0.0)] == [np.inf, -np.inf]
    assert [repeated(lambda n=n: x[n]).shape for n in ((1,), (True,))] == [[], [1, 2]]


def test_a_launch_follows_a_tensor_that_changes():
    x = oars.arange(6.0)
    assert repeated(x.exp).shape == [6]
    x.reshape_([2, 3])
    assert x.exp().shape == [2, 3]
    x.stop_gradient = False
    assert not x.exp().stop_gradient
    x.data = oars.zeros([1], "float64")
    assert x.exp().tolist() == [1]


def test_a_launch_follows_the_modes():
    x = oars.ones([2], requires_grad=True)
    assert not repeated(lambda: x * 2).stop_gradient
    with oars.no_grad():
        assert repeated(lambda: x * 2).stop_gradient
        assert repeated(lambda: x.astype("float32")) is x
    assert repeated(lambda: oars.zeros([2])).dtype is oars.float32
    oars.set_default_dtype("float64")
    assert oars.zeros([2]).dtype is oars.float64


def test_a_launch_gives_new_memory_and_new_draws():
    repeated(lambda: oars.zeros([2])).add_(oars.ones([2]))
    assert oars.zeros([2]).tolist() == [0, 0]
    draws = []
    for _ in range(2):
        oars.seed(3)
        draws.append([F.dropout(oars.rand([5])).tolist() for _ in range(OFTEN)])
    assert draws[0] == draws[1] and draws[0][-1] != draws[0][-2]


def test_a_launched_view_shares_writes_and_history():
    def gradient():
        x, w = oars.zeros([2, 2]), oars.ones([2], requires_grad=True)
        column = x.t()[1:].reshape([2])
        column[:] = w * 3
        return x.tolist(), oars.grad((x * x).sum(), w)[0].tolist()

    assert repeated(gradient) == ([[0, 3], [0, 3]], [18, 18])


def test_a_launch_raises_at_its_own_line():
    x = oars.arange(3.0)
    repeated(lambda: x.gather(oars.to_tensor([2])))
    with pytest.raises(IndexError, match="gather: index 3 is out of range"):
        x.gather(oars.to_tensor([3]))
    w = oars.ones([3], requires_grad=True)
    y = repeated(lambda: w * x)
    x.zero_()
    with pytest.raises(RuntimeError, match=r"multiply saved a tensor .* overwritten"):
        y.backward()


def test_a_large_write_in_place_that_fails_changes_nothing():
    x, low = oars.arange(50000.0), oars.to_tensor(9.0)
    with pytest.raises(ValueError, match="clip_"):
        x.clip_(low, low - 1)
    with pytest.raises(IndexError, match="index_add_"):
        x.index_add_(oars.to_tensor([0, 50000]), 0, oars.ones([2]))
    address = x.data_ptr()
    x.scale_(2).index_add_(oars.to_tensor([1, -1, 1]), 0, oars.ones([3])).add_(x.flip(0))
    assert (x[:3].tolist(), x.data_ptr()) == ([99999, 100000, 99998], address)


def test_each_zero_keeps_its_sign():
    one = oars.ones([1])
    for zero in [0.0, -0.0, 0] * OFTEN:
        assert np.signbit((one * zero).item()) == np.signbit(zero)
