"""What work costs in launches and in copies to the host."""

import functools

import oars.nn.functional as F
import pytest

import oars
from _oars.engine.devices.cuda import cudnn
from benchmarks import networks


def calls_for_a_convolution(batch, events):
    x, w = oars.ones([batch, 64, 56, 56]), oars.ones([64, 64, 3, 3])
    x.stop_gradient = w.stop_gradient = False
    y = F.conv2d(x, w, padding=1)
    seed = oars.ones_like(y)
    events.clear()
    oars.grad(F.conv2d(x, w, padding=1), [x, w], seed)
    return events["launches"], events["gemm float32"], events["cudnn"]


def test_a_convolution_costs_the_same_calls_for_any_batch(counting):
    launches, products, _ = calls = calls_for_a_convolution(64, counting.events)
    assert calls == calls_for_a_convolution(2, counting.events)
    assert products == 3 and launches <= 12


def test_cudnn_is_used_where_it_is_installed(counting, monkeypatch):
    gpu = oars.set_device("gpu:1").device  # which has no plans for convolutions yet
    monkeypatch.setattr(cudnn, "library", lambda: counting.libraries_on_cpu.cudnn)
    monkeypatch.setattr(gpu, "cudnn", cudnn.Cudnn(gpu))
    assert calls_for_a_convolution(64, counting.events) == (0, 0, 3)
    assert oars.get_cudnn_version() == 91002


def test_only_an_old_card_widens_bfloat16(counting):
    for card, dtype in enumerate(["bfloat16", "float32"]):
        counting.events.clear()
        x = oars.ones([64, 64], "bfloat16", device=f"gpu:{card}")
        assert (x @ x).dtype == oars.bfloat16 and counting.events[f"gemm {dtype}"] == 1


def mobilenet(lib):
    return lib.classification(networks.mobilenet(lib), lib.random(2, 3, 64, 64))


def language_model(lib):
    embed, lstm = lib.layer("Embedding", 100, 32), lib.layer("LSTM", 32, 32)
    head, words = lib.layer("Linear", 32, 10), oars.randint(100, shape=[8, 5])
    return lib.classification(lambda x: head(lstm(embed(x))[0].mean(1)), words)


MODELS = {name: make for name, make in networks.NETWORKS.items() if "training" in name}
MODELS |= {"MobileNet": mobilenet, "LSTM": language_model}


@pytest.mark.parametrize("compiled", [False, True], ids=["eager", "compiled"])
@pytest.mark.parametrize("name", MODELS)
def test_a_training_step_copies_only_its_loss(name, compiled, counting, monkeypatch):
    lib, losses = networks.Library("oars", compiled), []

    def noted(loss):
        losses.append(loss())
        return losses[-1]

    monkeypatch.setattr(
        lib, "training", lambda loss, f=lib.training: f(functools.partial(noted, loss))
    )
    step = MODELS[name](lib)
    for _ in range(2):
        counting.copied_to_host.clear()
        step()
        losses.pop().item()
        assert counting.copied_to_host == [4]
