"""What libraries for speech, graphs, point clouds and compression need."""

import socket
import threading

import pytest
from oars.distributed.fleet.base.private_helper_function import wait_server_ready
from oars.quantization.quanters import FakeQuanterWithAbsMaxObserver

import oars
from oars import nn


def test_the_root_holds_itself():
    assert oars.paddle is oars


def test_layers_take_the_positions_of_earlier_paddles():
    conv = nn.Conv1D(2, 2, 3, 1, 1, 1, 1, "reflect", None, False, "NLC")
    assert (conv._padding_mode, conv.bias, conv._data_format) == ("reflect", None, "NLC")
    norm = nn.LayerNorm(2, 1e-5, nn.initializer.Constant(3.0), False, None)
    assert (norm.weight.tolist(), norm.bias) == ([3, 3], None)
    assert nn.GroupNorm(1, 2, 1e-5, False, None, "NHWC")._data_format == "NHWC"


def test_the_passes_of_static_quantization_import_but_refuse():
    from oars.static.quantization import PostTrainingQuantization, quant_config

    assert not quant_config.SUPPORT_QUANTIZATION_OP_DICT
    with pytest.raises(NotImplementedError, match=r"use paddle\.quantization"):
        type("Subclass", (PostTrainingQuantization,), {})()


def test_a_subclass_of_qat_takes_its_steps_apart():
    config = oars.quantization.QuantConfig(FakeQuanterWithAbsMaxObserver(), None)
    qat, model = oars.quantization.QAT(config), nn.Sequential(nn.Linear(2, 2), nn.ReLU())
    config._specify(model)
    qat._convert_to_quant_layers(model, config)
    assert [type(each).__name__ for each in model] == ["QuantedLinear", "ReLU"]
    qat._insert_activation_observers(model, config)
    assert [type(each).__name__ for each in model] == ["QuantedLinear", "ObserveWrapper"]


class Doubling(nn.Layer):
    @oars.jit.to_static(input_spec=[oars.static.InputSpec([None])])
    def twice(self, x):
        return x + x


def test_saved_methods_give_lists_through_the_deployment_layer(tmp_path):
    oars.jit.save(Doubling(), tmp_path / "model", skip_forward=True)
    layer = oars.jit.layer.Layer()
    layer.load(tmp_path / "model", oars.CPUPlace())
    assert [each.tolist() for each in layer.twice(oars.ones([2]))] == [[2, 2]]


def test_a_compiled_function_shows_its_code():
    assert Doubling().twice.code.endswith("def twice(self, x):\n    return x + x\n")


def test_waiting_for_a_server():
    with socket.socket() as server:
        server.bind(("127.0.0.1", 0))
        endpoints = [f"127.0.0.1:{server.getsockname()[1]}"]
        waiting = threading.Thread(target=wait_server_ready, args=[endpoints], daemon=True)
        waiting.start()
        waiting.join(0.05)
        assert waiting.is_alive()
        server.listen()
        waiting.join(10)
        assert not waiting.is_alive()


def test_a_calibrated_model_is_converted_without_saving():
    ptq = oars.quantization.ImperativePTQ()
    model = ptq.quantize(nn.Sequential(nn.Linear(2, 2)).eval())
    model(oars.ones([1, 2]))
    ptq._convert(model)
    assert isinstance(model[0], nn.quant.quant_layers.QuantizedLinear)
