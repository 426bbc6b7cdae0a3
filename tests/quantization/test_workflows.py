"""The numbers here are those of Paddle 3.3.1."""

import numpy as np
import pytest
from oars.quantization import PTQ, QAT, BaseObserver, QuantConfig, quanter
from oars.quantization.observers import AbsmaxObserver, GroupWiseWeightObserver
from oars.quantization.quanters import FakeQuanterWithAbsMaxObserver as Moving

import oars
from oars import nn
from tests.quantization.networks import losses, network, predicted, wave

X = wave(4, 1, 3, 3)


def calibrated(config, model, x):
    ptq = PTQ(config)
    observed = ptq.quantize(model.eval())
    observed(x)
    return ptq.convert(observed)


def test_training_follows_paddle_and_the_converted_model_is_served(tmp_path):
    qat = QAT(QuantConfig(Moving(), Moving(bit_length=4)))
    model = qat.quantize(network())
    np.testing.assert_allclose(losses(model), [1.41232, 0.431601, 0.497243], rtol=1e-4)
    assert {"0.weight", "0.weight_quanter._accum", "1._observer._scale"} < set(model.state_dict())
    converted = qat.convert(model)
    assert set(converted[0].weight.flatten().tolist()) <= set(range(-8, 8))
    assert "0.activation_quanter._quanter._zero_point" in converted.state_dict()
    np.testing.assert_allclose(qat.convert(model, remain_weight=True)(X), converted(X), rtol=1e-5)
    served = predicted(oars.jit.save, converted, tmp_path, X)
    np.testing.assert_allclose(served, converted(X), rtol=1e-5)


def test_a_compiled_model_trains_the_same_way():
    model = oars.jit.to_static(QAT(QuantConfig(Moving(), Moving(bit_length=4))).quantize(network()))
    np.testing.assert_allclose(losses(model), [1.41232, 0.431601, 0.497243], rtol=1e-4)


def test_calibration_follows_paddle():
    converted = calibrated(QuantConfig(AbsmaxObserver(4), AbsmaxObserver()), network(), X)
    np.testing.assert_allclose(converted(X)[0], [-0.798519, 1.37061], rtol=1e-4)


def test_a_name_comes_before_a_type_and_that_before_the_parent():
    model = nn.Sequential(
        nn.Sequential(nn.Linear(1, 1), nn.Linear(1, 1), nn.quant.Stub()), nn.ReLU()
    )
    config = QuantConfig(None, None)
    config.add_layer_config(model[0], Moving(bit_length=2))
    config.add_type_config([nn.Linear], Moving(bit_length=3))
    config.add_name_config(model[0][1].full_name(), Moving(bit_length=4))
    (first, second, stub), last = QAT(config).quantize(model)
    quanters = stub._observer, first.activation_quanter, second.activation_quanter
    assert [each.bit_length() for each in quanters] == [2, 3, 4]
    assert type(last) is nn.ReLU
    assert type(model[0][0]) is nn.Linear


@quanter("Fixed")
class FixedLayer(BaseObserver):
    def __init__(self, layer, scale):
        super().__init__()
        self.scale = scale

    forward = staticmethod(lambda x: x)
    scales, bit_length = lambda self: self.scale, lambda self: 3
    zero_points = quant_axis = cal_thresholds = lambda self: None


def test_a_quanter_of_ones_own():
    x = oars.to_tensor([0.9, 1.2, 7.0])
    config = QuantConfig(globals()["Fixed"](6.0), None)
    assert calibrated(config, nn.Sequential(nn.ReLU()), x)(x).tolist() == [0, 2, 6]


@pytest.mark.parametrize(
    ("observer", "error"),
    [(GroupWiseWeightObserver(8, 4), 1 / 254), (AbsmaxObserver((4, 3)), 1 / 16)],
)
def test_groups_and_float8_keep_small_weights(observer, error):
    model, sizes = nn.Sequential(nn.Linear(8, 2)), oars.to_tensor([[0.01]] * 4 + [[1.0]] * 4)
    model[0].weight.set_value(wave(8, 2) * sizes)
    weight = calibrated(QuantConfig(None, observer), model, oars.eye(8))(oars.eye(8))
    assert 0 < (abs(weight - model[0].weight) / sizes).max() <= error


def test_converting_leaves_a_shared_weight_to_its_other_users():
    model = nn.Sequential(nn.Linear(2, 2), nn.Linear(2, 2))
    model[0].weight.set_value(oars.eye(2) / 2)
    model[1].weight = model[0].weight
    converted = calibrated(QuantConfig(None, AbsmaxObserver()), model, oars.eye(2))
    np.testing.assert_allclose(converted(oars.eye(2)), np.eye(2) / 4, rtol=1e-6)


def test_errors():
    ptq = PTQ(QuantConfig(AbsmaxObserver(), None))
    with pytest.raises(AssertionError, match=r"PTQ\.quantize: the model is training"):
        ptq.quantize(network())
    with pytest.raises(ValueError, match="convert: AbsmaxObserverLayer has no scales yet"):
        ptq.convert(ptq.quantize(network().eval()))
