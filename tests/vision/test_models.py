import pytest
from oars.vision import models

import oars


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


@pytest.mark.parametrize("build", [models.resnet50, models.mobilenet_v2, models.mobilenet_v3_large])
def test_pretrained_weights_are_refused(build):
    with pytest.raises(NotImplementedError, match="set_state_dict"):
        build(pretrained=True)
