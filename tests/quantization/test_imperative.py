"""The losses and the threshold of KL here are those of Paddle 3.3.1."""

import numpy as np
import pytest
from oars.nn.quant.lsq import FakeQuantActLSQPlus

import oars
from oars import nn, quantization
from tests.quantization.networks import losses, network, predicted, wave

X = wave(4, 1, 3, 3)


@pytest.mark.parametrize(
    ("weights", "activations", "expected"),
    [
        ("abs_max", "moving_average_abs_max", [1.96598, 0.88457, 0.705095]),
        ("channel_wise_abs_max", "moving_average_abs_max", [1.89289, 0.868822, 0.728088]),
        ("channel_wise_lsq_weight", "lsq_act", [1.21986, 1.68139, 1.08039]),
    ],
)
def test_training_follows_paddle_and_the_model_is_served(weights, activations, expected, tmp_path):
    aware = quantization.ImperativeQuantAware(["Conv2D", nn.Linear], weights, activations, 4)
    model = aware.quantize(network())
    np.testing.assert_allclose(losses(model), expected, rtol=1e-4)
    assert {"0._layer.weight", "1._ma_output_scale._scale"} < set(model.state_dict())
    served = predicted(aware.save_quantized_model, model, tmp_path, X)
    np.testing.assert_allclose(served, model.eval()(X), rtol=1e-5)


def test_a_learned_step_and_offset_have_the_gradients_of_the_papers():
    layer, x = FakeQuantActLSQPlus(2).eval(), oars.to_tensor([-5, 0.3, 9.0], stop_gradient=False)
    layer(x).sum().backward()
    assert (x.grad.tolist(), layer.beta.grad.item()) == ([0, 1, 0], 2)
    assert layer.s.grad.item() == pytest.approx(-2 - 0.3 + 1)


def test_thresholds():
    batches = [wave(2000, pace=size) ** 9 * size for size in (1, 3, 2)]
    quantizers = quantization.KLQuantizer(), quantization.HistQuantizer(hist_percent=0.9)
    for quantizer in quantizers:
        for batch in batches:
            quantizer.sample_data(None, (batch,))
        quantizer.cal_thresholds()
    assert quantizers[0].thresholds == pytest.approx([2.9751], rel=1e-4)
    assert quantizers[1].thresholds == pytest.approx([np.quantile(np.abs(batches), 0.9)], abs=0.01)


def test_calibration_folds_norms_and_saves_a_close_model(tmp_path):
    model = nn.Sequential(*network(), nn.BatchNorm1D(2))
    model(X)
    config = quantization.PTQConfig(*[quantization.AbsmaxQuantizer()] * 2)
    ptq = quantization.ImperativePTQ(config)
    sampling = ptq.quantize(model, fuse=True, fuse_list=[["3", "4"]])
    exact = model.eval()(X)
    np.testing.assert_allclose(sampling(X), exact, atol=1e-5)
    assert (
        1e-4 < abs(predicted(ptq.save_quantized_model, sampling, tmp_path, X) - exact).max() < 0.1
    )
    assert sampling[0]._fake_quant_input._scale.item() == abs(X).max().item()


def test_folding_starts_a_new_bias_from_zero_whatever_the_global_initializer():
    convolution = oars.nn.Conv2D(1, 1, 1, bias_attr=False)
    model, x = oars.nn.Sequential(convolution, oars.nn.BatchNorm2D(1)).eval(), oars.ones([1] * 4)
    ones = oars.nn.initializer.Constant(1.0)
    oars.nn.initializer.set_global_initializer(ones, ones)
    try:
        folded = oars.quantization.ImperativePTQ().quantize(model, False, True, [["0", "1"]])
    finally:
        oars.nn.initializer.set_global_initializer(None)
    assert folded(x).item() == pytest.approx(model(x).item(), abs=1e-6)
