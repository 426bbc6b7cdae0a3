import numpy as np
import pytest
from oars.nn import functional as F

import oars
from oars import nn


def test_the_gradient_follows_the_draw(path):
    x = oars.ones([5000])
    x.stop_gradient = False
    y = F.dropout(x, 0.75)
    assert set(y.tolist()) == {0, 4}
    assert y.mean().item() == pytest.approx(1, abs=0.08)
    assert oars.grad(y.sum(), x)[0].tolist() == y.tolist()


def test_modes():
    x, layer = oars.ones([200]), nn.Dropout(0.25, mode="downscale_in_infer")
    assert set(layer(x).tolist()) == {0, 1}
    assert set(layer.eval()(x).tolist()) == {0.75}
    assert set(nn.Dropout().eval()(x).tolist()) == set(F.dropout(x, 0).tolist()) == {1}


def test_everything_can_be_dropped(path):
    x = oars.to_tensor([np.inf, np.nan, 1], stop_gradient=False)
    y = F.dropout(x, oars.to_tensor(1.0))
    assert y.tolist() == oars.grad(y.sum(), x)[0].tolist() == [0, 0, 0]


@pytest.mark.parametrize(
    ("layer", "shared"),
    [
        (nn.Dropout(axis=[0, 2]), (1, 3)),
        (nn.Dropout2D(), (2, 3)),
        (nn.Dropout2D(data_format="NHWC"), (1, 2)),
        (nn.FeatureAlphaDropout(), (2, 3)),
    ],
)
def test_draws_are_shared_along_the_other_axes(layer, shared):
    y = layer(oars.ones([6, 6, 6, 6])).numpy()
    assert [axis for axis in range(4) if not np.ptp(y, axis).any()] == list(shared)


def test_alpha_dropout_keeps_the_moments():
    y = nn.AlphaDropout(0.3)(oars.randn([20000])).numpy()
    np.testing.assert_allclose([y.mean(), y.std()], [0, 1], atol=0.03)


def test_a_traced_call_draws_afresh():
    traced, x = oars.jit.to_static(nn.Dropout()), oars.ones([64])
    assert len({tuple(traced(x).tolist()) for _ in range(3)}) == 3


@pytest.mark.parametrize("p", [-0.1, 1.5, oars.to_tensor(2.0)])
def test_p_is_a_probability(p):
    with pytest.raises(ValueError, match=r"p must be in \[0, 1\]"):
        F.dropout(oars.ones([2]), p)
