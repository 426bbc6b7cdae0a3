import copy
import pickle

import numpy as np
import pytest
from oars.nn import functional as F

import oars
from oars import nn


def slopes(function, values):
    x = oars.to_tensor(values, stop_gradient=False)
    return oars.grad(function(x).sum(), x)[0].tolist()


@pytest.mark.parametrize(
    ("function", "corners", "wanted"),
    [
        (F.relu, [0.0], [0]),
        (F.relu6, [0.0, 6], [0, 0]),
        (F.leaky_relu, [0.0], [1]),
        (F.hardtanh, [-1.0, 1], [0, 0]),
        (F.hardswish, [-3.0, 3, -np.inf, np.inf], [0, 1, 0, 1]),
        (F.elu, [-1e3, 1e3], [0, 1]),
        (F.softplus, [-1e3, 0, 1e3], [0, 0.5, 1]),
        (F.mish, [-1e3, 1e3], [0, 1]),
        (lambda x: F.maxout(x, 2, 0), [1.0, 1], [1, 0]),
    ],
)
def test_slopes_at_corners_and_far_out(function, corners, wanted, path):
    assert slopes(function, corners) == wanted


@pytest.mark.parametrize(
    ("layer", "function"),
    [
        (nn.ReLU(), F.relu),
        (nn.LeakyReLU(0.5), lambda x: F.leaky_relu(x, 0.5)),
        (nn.SELU(2, 3), lambda x: F.selu(x, 2, 3)),
        (nn.GELU(True), lambda x: F.gelu(x, True)),
        (nn.Hardtanh(0, 0.5), lambda x: x.clip(0, 0.5)),
        (nn.Softshrink(lambd=1), lambda x: F.softshrink(x, 1)),
        (nn.GLU(dim=1), lambda x: F.glu(x, 1)),
        (nn.Softmax2D(), lambda x: F.softmax(x, 0)),
        (nn.RReLU(0.25, 0.75).eval(), lambda x: F.leaky_relu(x, 0.5)),
        (nn.PReLU(2, 0.5), lambda x: F.leaky_relu(x, 0.5)),
        (nn.Flatten(), lambda x: x.reshape([3, 8])),
        (nn.Unflatten(2, [2, -1]), lambda x: x.reshape([3, 2, 2, 2])),
    ],
    ids=lambda each: type(each).__name__,
)
def test_layers_pass_their_settings_on(layer, function):
    x = oars.randn([3, 2, 4])
    for each in (layer, copy.deepcopy(layer)):
        assert each(x).tolist() == function(x).tolist()


def test_a_setting_can_be_changed():
    layer = pickle.loads(pickle.dumps(nn.LeakyReLU()))
    layer._negative_slope = 2
    assert layer(oars.to_tensor(-1.0)).item() == -2
    assert repr(layer) == "LeakyReLU(negative_slope=2)"


def test_in_place_forms(path):
    x = oars.to_tensor([-1.0, 2.0], stop_gradient=False)
    y = x * 3
    assert F.relu_(y) is y
    assert (y.tolist(), oars.grad(y.sum(), x)[0].tolist()) == ([0, 6], [0, 3])
    assert nn.Silu(inplace=True)(y) is y


def test_rrelu_draws_slopes_between_its_bounds():
    drawn = -F.rrelu(-oars.ones([2000]), 0.25, 0.75).numpy()
    assert 0.25 <= drawn.min() < 0.26 and 0.74 < drawn.max() <= 0.75


def test_gumbel_softmax_draws_by_the_logits():
    logits = oars.to_tensor([0.2, 0.8]).log().tile([4000, 1])
    logits.stop_gradient = False
    drawn = F.gumbel_softmax(logits, hard=True)
    assert set(drawn.flatten().tolist()) == {0, 1}
    np.testing.assert_allclose(drawn.mean(0).numpy(), [0.2, 0.8], atol=0.02)
    assert (oars.grad(drawn[:, 0].sum(), logits)[0][:, 0] >= 0).all()


@pytest.mark.parametrize(
    ("call", "error", "words"),
    [
        (lambda x: F.celu(x, 0), ZeroDivisionError, "alpha"),
        (lambda x: F.glu(x), ValueError, "even size"),
        (lambda x: F.maxout(x, 2), ValueError, "divide"),
        (lambda x: F.prelu(x, oars.ones([2])), ValueError, "3 elements"),
        (lambda x: F.rrelu(x, 0.5, 0.25), ValueError, "lower <= upper"),
        (lambda x: nn.GLU(axis=0, dim=0), ValueError, "alias"),
    ],
)
def test_bad_arguments(call, error, words):
    with pytest.raises(error, match=words):
        call(oars.ones([2, 3]))
