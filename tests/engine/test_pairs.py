"""Products of bfloat16 in pairs. Where the processor has no instruction, two others stand in."""

from dataclasses import replace

import numpy as np
import oars.nn.functional as F
import oars.testing
import pytest

import oars
from _oars.engine.compiler.target import host
from _oars.engine.graph.products import is_in_pairs
from _oars.engine.runtime import plan


@pytest.fixture
def products(monkeypatch):
    """The products in pairs that are planned from now on."""
    found, simplify = [], plan.simplify

    def noting(*args):
        graph = simplify(*args)
        found.extend(filter(is_in_pairs, graph.nodes))
        return graph

    monkeypatch.setattr(plan, "host", lambda: replace(host(), multiplies_pairs=True))
    monkeypatch.setattr(plan, "simplify", noting)
    return found


def integers(*dims):
    """Any order sums their products exactly."""
    return oars.to_tensor(np.random.default_rng(dims).integers(-9, 9, dims), "bfloat16")


def agrees(function, x, w):
    def outcome(function):
        x.stop_gradient = w.stop_gradient = False
        y = function(x, w)
        return [each.numpy() for each in (y, *oars.grad(y, [x, w], integers(*y.shape)))]

    with oars.testing.jit("0"):
        expected = outcome(function)
    return all(map(np.array_equal, outcome(oars.jit.to_static(function)), expected))


def test_matrix_products_and_their_gradients(products):
    assert agrees(lambda x, w: x @ w, integers(2, 50, 1000), integers(1000, 70))
    assert len(products) == 3
    assert agrees(lambda x, w: x.mT[..., 1:] @ w.mT, integers(3, 7, 65), integers(3, 9, 6))
    assert agrees(lambda x, w: x @ w, integers(64, 5), integers(5, 7))  # an odd depth has no pairs


@pytest.mark.parametrize(("stride", "groups"), [(1, 1), (2, 2), (1, 16)])
def test_convolutions_and_their_gradients(products, stride, groups):
    x, w = integers(4, 32, 17, 16), integers(32, 32 // groups, 3, 3)
    assert agrees(lambda x, w: F.conv2d(x, w, None, stride, 1, groups=groups), x, w)
    assert len(products) == 2


def test_frozen_weights_under_auto_cast_and_the_references(products):
    layer, x = oars.nn.Linear(6, 40), integers(5, 6)
    layer.weight.set_value(integers(6, 40).astype("float32"))
    with oars.no_grad(), oars.amp.auto_cast(dtype="bfloat16"):
        y = oars.jit.to_static(lambda x: layer(x))(x)
        report = oars.jit.explain(layer, x, target="avx512-bf16")
    expected = x.astype("float32").numpy() @ layer.weight.numpy()
    assert np.array_equal(
        y.astype("float32"), oars.to_tensor(expected, "bfloat16").astype("float32")
    )
    assert any("vdpbf16ps" in kernel.assembly for kernel in report.kernels)
    pairs = np.arange(12, dtype=np.float32).astype(oars.bfloat16.numpy).reshape(3, 4).view("f4")
    rows = np.arange(12).reshape(3, 4)
    assert np.array_equal(products[0].primitive.reference(pairs, pairs.T), rows @ rows.T)
