import hashlib
import io

import numpy as np
import pytest
from oars.vision import models

import oars
from _oars.vision.models import pretrained
from tests.utils.serving import server  # noqa: F401


# The counts, keys and shapes are those of Paddle 3.3.1's models.
@pytest.mark.parametrize(
    ("build", "keys", "elements", "key", "shape"),
    [
        (models.LeNet, 10, 61610, "fc.1.weight", [120, 84]),
        (models.resnet18, 102, 11699112, "layer3.1.bn1._mean", [256]),
        (models.resnext50_32x4d, 267, 25097128, "layer3.3.bn2._mean", [512]),
        (models.mobilenet_v2, 262, 3538984, "features.12.conv.1.1._variance", [576]),
        (models.mobilenet_v3_small, 210, 2554968, "blocks.7.linear_conv.1.weight", [48]),
        (models.mobilenet_v3_large, 266, 5507432, "blocks.10.linear_conv.1.weight", [112]),
    ],
)
def test_state_dicts_are_paddles(build, keys, elements, key, shape):
    state = build().state_dict()
    assert (len(state), sum(each.size for each in state.values())) == (keys, elements)
    assert state[key].shape == shape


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
    server.files["mobilenet_v3_small_x1.0.pdparams"] = file.getvalue()
    sums = {"mobilenet_v3_small_x1.0": hashlib.md5(file.getvalue()).hexdigest()}
    monkeypatch.setattr(pretrained, "_FOLDER", server.url)
    monkeypatch.setattr(pretrained, "_MD5_SUMS", sums)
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
