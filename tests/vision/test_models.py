import io

import numpy as np
import oars.testing
import pytest
from oars.vision import models

import oars
from tests.utils.serving import publish, server  # noqa: F401
from tests.vision.fingerprints import OUTPUTS, STATES, outputs, state


@pytest.mark.parametrize("name", STATES)
def test_keys_and_shapes_are_paddles(name):
    assert state(oars, name) == STATES[name]


@pytest.mark.parametrize("name", OUTPUTS)
def test_results_are_paddles(name):
    size, options, expected = OUTPUTS[name]
    with oars.testing.jit("0"):
        np.testing.assert_allclose(outputs(oars, name, size, options), expected, 2e-3)


def test_without_a_head_a_model_gives_features():
    model = models.mobilenet_v3_small(scale=0.5, num_classes=0, with_pool=False)
    assert model(oars.rand([2, 3, 33, 32])).shape == [2, 288, 2, 1]


def test_gradients_reach_every_parameter():
    model = models.LeNet(3)
    model(oars.rand([2, 1, 28, 28])).sum().backward()
    assert all(each.grad.abs().sum() > 0 for each in model.parameters())


def test_pretrained_weights_are_downloaded_and_loaded(server, monkeypatch):  # noqa: F811
    published = models.mobilenet_v3_small(num_classes=2).state_dict()
    oars.save(published, file := io.BytesIO())
    served = publish(server, "small.pdparams", file.getvalue())
    monkeypatch.setitem(models.mobilenetv3.model_urls, "mobilenet_v3_small_x1.0", served)
    for name, value in models.mobilenet_v3_small(True, num_classes=2).state_dict().items():
        np.testing.assert_array_equal(value, published[name])
    with pytest.raises(AssertionError, match="mobilenet_v2: no weights are published"):
        models.mobilenet_v2(pretrained=True, scale=0.5)


def test_a_resnet_makes_further_stages_for_its_subclasses():
    model, x = models.resnet18(num_classes=0), oars.rand([2, 4, 4, 4])
    for dilate, size in [(False, 2), (True, 4)]:
        model.inplanes = 4
        stage = model._make_layer(models.resnet.BottleneckBlock, 2, 3, stride=2, dilate=dilate)
        assert (len(stage), stage(x).shape) == (3, [2, 8, size, size])
    assert (model.inplanes, model.dilation) == (8, 2)


def test_intermediate_results():
    model, x = models.LeNet(3), oars.rand([2, 1, 28, 28])
    getter = models._utils.IntermediateLayerGetter
    assert list(getter(model, {"features": "map"})) == ["features"]
    found = getter(model, {"fc": "logits", "features": "map"})(x)
    assert found["map"].shape == [2, 16, 5, 5]
    np.testing.assert_array_equal(found["logits"].numpy(), model(x).numpy())
