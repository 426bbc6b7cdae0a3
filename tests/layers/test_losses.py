import inspect
import math
import re

import numpy as np
import pytest
from oars.nn import functional as F

import oars
from _oars.layers import loss as loss_layers
from oars import nn

T = oars.to_tensor
LOGITS = [[1.0, 2.0, 3.0], [0.0, 1.0, 0.5]]


def with_gradient(loss, values, *args, **kwargs):
    x = T(values, stop_gradient=False)
    result = loss(x, *args, **kwargs)
    result.sum().backward()
    return result.tolist(), x.grad.tolist()


def test_cross_entropy_of_huge_logits(path):
    assert with_gradient(F.cross_entropy, [[200.0, 0.0]], T([1])) == (200, [[1, -1]])
    assert F.cross_entropy(T([[3e9] * 3]), T([2])).item() == pytest.approx(math.log(3))


def test_masked_classes_and_ignored_rows_give_no_nan(path):
    rows = [[0.0, -math.inf], [math.nan, math.nan]]
    assert with_gradient(F.cross_entropy, rows, T([0, -100])) == (0, [[0, 0], [0, 0]])
    soft = T([[1.0, 0.0]])
    assert with_gradient(F.cross_entropy, rows[:1], soft, soft_label=True) == (0, [[0, 0]])
    assert with_gradient(F.cross_entropy, [[1.0, 0.0]], T([0]), use_softmax=False) == (0, [[-1, 0]])


def test_what_the_mean_divides_by():
    x = T([[0.0, 8e3], [0.0, 0.0]])
    assert F.cross_entropy(x, T([0, -100])).item() == 4e3
    assert F.cross_entropy(x, T([0, 255]), ignore_index=255).item() == 8e3
    assert F.cross_entropy(x, T([0, -100]), oars.ones([2])).item() == 8e3
    assert F.cross_entropy(x, T([1, 1]), ignore_index=1).item() == 0
    assert math.isnan(F.cross_entropy(x[:0], T([0])[:0]).item())


def test_a_byte_label_is_not_taken_for_the_ignored_one():
    loss = F.cross_entropy(oars.zeros([1, 200]), T([156], "uint8"))
    assert loss.item() == pytest.approx(math.log(200))


@pytest.mark.parametrize("loss", [F.cross_entropy, F.nll_loss, F.multi_margin_loss])
@pytest.mark.parametrize("label", [3, -1])
def test_a_label_out_of_range(path, loss, label):
    with pytest.raises(
        IndexError, match=f"{loss.__name__}: labels must be from 0 to 2, got {label}"
    ):
        loss(T(LOGITS), T([0, label]))


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda x: F.cross_entropy(x, x), r"label must have shape \[2\] or \[2, 1\]"),
        (lambda x: F.cross_entropy(x, T([0.0, 0.5])), "must be integers"),
        (lambda x: F.cross_entropy(x, T([0, 1]), oars.ones([2])), "for 3 classes"),
        (lambda x: F.mse_loss(x, x, "average"), "reduction must be one of"),
        (lambda x: nn.L1Loss("average"), "L1Loss: reduction"),
        (lambda x: F.binary_cross_entropy(x, x), "from 0 to 1, got 2.0"),
        (lambda x: F.gaussian_nll_loss(x, x, -x), "must not be negative"),
        (lambda x: F.triplet_margin_with_distance_loss(x, x + 1, x, oars.subtract), "negative"),
        (lambda x: F.ctc_loss(x[:, None], T([[1]]), T([3]), T([1])), "input lengths .* got 3"),
        (lambda x: nn.AdaptiveLogSoftmaxWithLoss(4, 5, [3, 2]), "rising integers"),
    ],
)
def test_bad_input(call, message):
    with pytest.raises(ValueError, match=message):
        call(T(LOGITS))


def test_binary_losses_at_the_extremes(path):
    logits, labels = [math.inf, -math.inf, -1e4, 5.0], T([1.0, 0.0, 1.0, -100.0])
    found = with_gradient(F.binary_cross_entropy_with_logits, logits, labels, reduction="none")
    assert found == ([0, 0, 1e4, 0], [0, 0, -1, 0])
    loss, gradient = with_gradient(F.binary_cross_entropy, [0.0, 1.0], T([1.0, 0.0]))
    assert loss == 100
    assert gradient == pytest.approx([-5e11, 5e11])
    assert with_gradient(F.sigmoid_focal_loss, [200.0], T([1.0]), gamma=0.5) == (0, [0])


def test_kl_div_where_the_target_is_zero(path):
    assert with_gradient(F.kl_div, [-math.inf, -2.0], T([0.0, 1.0]), "sum") == (2, [0, -1])


def test_margin_cross_entropy_at_a_cosine_of_one():
    assert np.isfinite(with_gradient(F.margin_cross_entropy, [[1.0, 0.9]], T([0]))[1]).all()


def test_ctc_of_labels_that_do_not_fit():
    args = [[[1.0, 2.0]]] * 2, T([[1, 1]]), T([2]), T([2])
    assert with_gradient(F.ctc_loss, *args) == (math.inf, [[[0, 0]]] * 2)
    assert with_gradient(F.ctc_loss, *args, zero_infinity=True) == (0, [[[0, 0]]] * 2)


def test_ctc_ignores_padding_and_norms_only_the_gradient():
    args = [[[1.0, 2.0]], [[0.0, 1.0]], [[math.nan] * 2]], T([[1, 99]]), T([2]), T([1])
    loss, gradient = with_gradient(F.ctc_loss, *args)
    assert loss == pytest.approx(-math.log(1 - (1 + math.e) ** -2), rel=1e-5)
    assert gradient[2] == [[0, 0]]
    halved = (np.array(gradient) / 2).tolist()
    assert with_gradient(F.ctc_loss, *args, norm_by_times=True) == (loss, halved)


def test_fastemit_scales_the_gradient_of_labels():
    args = [[[[-1.0, -2.0], [-3.0, -4.0]]]], T([[1]]), T([1]), T([1])
    assert with_gradient(F.rnnt_loss, *args, fastemit_lambda=0.5) == (5, [[[[0, -1.5], [-1, 0]]]])


def test_hsigmoid_is_a_distribution():
    loss = nn.HSigmoidLoss(3, 5)(oars.ones([5, 3]), oars.arange(5))
    assert (-loss).exp().sum().item() == pytest.approx(1)


def test_adaptive_softmax_agrees_with_itself_and_trains_its_tails():
    layer = nn.AdaptiveLogSoftmaxWithLoss(8, 6, [2, 4], div_value=2.0, head_bias=True)
    x = oars.randn([6, 8])
    output, loss = layer(x, oars.arange(6))
    np.testing.assert_allclose(output.numpy(), layer.log_prob(x).numpy().diagonal(), rtol=1e-5)
    assert layer.predict(x).tolist() == layer.log_prob(x).numpy().argmax(1).tolist()
    loss.backward()
    assert [bool(each.grad.any()) for each in layer.parameters()] == [True] * 6


@pytest.mark.parametrize("name", loss_layers.__all__)
def test_a_layer_hands_on_its_arguments(name, monkeypatch):
    kind = getattr(nn, name)
    functional = re.search(r"@arguments_of\(F\.(\w+)", inspect.getsource(kind))[1]
    signature = inspect.signature(getattr(F, functional))
    monkeypatch.setattr(loss_layers.F, functional, signature.bind)
    settings = {each: each for each in inspect.signature(kind).parameters} | {"reduction": "none"}
    layer = kind(**settings)
    inputs = {
        each: each for each in inspect.signature(layer.forward).parameters if each != "target"
    }
    assert layer(**inputs).arguments == settings | inputs


def test_losses_compile_whole():
    def losses(x, label):
        aligned = F.ctc_loss(x[:, None], label[None, :1], label[:1] + 1, label[:1])
        return nn.functional.cross_entropy(x, label, label_smoothing=0.1) + aligned

    compiled = oars.jit.to_static(losses, full_graph=True)
    found, wanted = (with_gradient(each, LOGITS, T([1, 0])) for each in (compiled, losses))
    np.testing.assert_allclose(found[0], wanted[0], rtol=1e-6)
    np.testing.assert_allclose(found[1], wanted[1], atol=1e-6)
    with pytest.raises(IndexError, match="got 7"):
        compiled(T(LOGITS, stop_gradient=False), T([1, 7]))
