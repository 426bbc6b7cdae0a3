import copy

import numpy as np
import pytest
from oars.nn import utils

import oars
from oars import nn


@pytest.mark.parametrize(("dim", "shape"), [(0, [2]), (1, [3]), (None, []), (-1, [])])
def test_weight_norm_splits_and_rejoins(dim, shape):
    layer = nn.Linear(2, 3)
    before = layer.weight.numpy()
    layer = copy.deepcopy(utils.weight_norm(layer, dim=dim))
    assert layer.weight_g.shape == shape
    layer(oars.ones([2])).sum().backward()
    # The length of v does not matter, so its gradient is at right angles to it.
    assert abs((layer.weight_v * layer.weight_v.grad).sum()) < 1e-5
    layer.weight_g.set_value(layer.weight_g * 2)
    np.testing.assert_allclose(utils.remove_weight_norm(layer).weight, before * 2, rtol=1e-5)
    with pytest.raises(ValueError, match="has no weight_norm"):
        utils.remove_weight_norm(layer)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("prepare", [lambda f: f, oars.jit.to_static], ids=["eager", "traced"])
def test_spectral_norm_converges_while_training(prepare):
    layer, x = utils.spectral_norm(nn.Linear(4, 3), n_power_iterations=3, dim=1), oars.ones([4])
    call = prepare(lambda x: layer(x).sum())
    sum(call(x) for _ in range(10)).backward()
    assert np.linalg.norm(layer.weight.numpy(), 2) == pytest.approx(1, rel=1e-4)
    assert layer.weight_orig.grad is not None
    layer.eval().weight_u.fill_(1)
    call(x)
    assert layer.weight_u.tolist() == [1, 1, 1]


def test_vectors_round_trip():
    source, target = nn.Linear(2, 3), nn.Linear(2, 3)
    utils.vector_to_parameters(utils.parameters_to_vector(source.parameters()), target.parameters())
    assert target.weight.tolist() == source.weight.tolist() and target.weight.is_leaf
    with pytest.raises(ValueError, match=r"expected shape \[9\]"):
        utils.vector_to_parameters(oars.ones([8]), target.parameters())


@pytest.mark.parametrize(("order", "norm"), [(1, 9), (2, 3), ("inf", 1)])
def test_clipping_by_norm(order, norm):
    layer = nn.Linear(2, 3)
    layer(oars.ones([2])).sum().backward()
    assert utils.clip_grad_norm_(layer.parameters(), 100, order).item() == pytest.approx(norm)
    utils.clip_grad_norm_(layer.parameters(), 0.5, order)
    np.testing.assert_allclose(layer.bias.grad, 0.5 / norm, rtol=1e-5)
    layer.bias.grad[0] = oars.inf
    with pytest.raises(RuntimeError, match="norm is inf"):
        utils.clip_grad_norm_(layer.parameters(), 1, order, error_if_nonfinite=True)
