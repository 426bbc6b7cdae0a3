import pytest

import oars
from oars import nn


def convnet():
    return nn.Sequential(
        nn.Conv2D(4, 6, 3, groups=2),
        nn.BatchNorm2D(6),
        nn.Silu(),
        nn.AdaptiveAvgPool2D(2),
        nn.Flatten(),
        nn.Linear(24, 5),
    )


def test_flops(capsys):
    def count_silu(layer, inputs, output):
        layer.total_ops += output.numel()

    maps = 6 * 4 * 4
    by_hand = maps * (2 * 9 + 1) + maps * 2 + 24 * (4 + 1) + 24 * 5
    assert oars.flops(convnet(), [1, 4, 6, 6]) == by_hand
    assert "rule: Flatten, Silu" in capsys.readouterr().out
    assert oars.flops(convnet(), [1, 4, 6, 6], {nn.Silu: count_silu}, True) == by_hand + maps
    assert "[1, 6, 4, 4]" in capsys.readouterr().out


def test_summary_counts_shared_and_frozen_parameters_once():
    shared = nn.Linear(2, 2)
    shared.bias.trainable = False
    counts = oars.summary(nn.Sequential(shared, shared), (1, 2))
    assert counts == {"total_params": 6, "trainable_params": 4}


def test_summary_of_several_inputs(capsys):
    class Pair(nn.Layer):
        def __init__(self):
            super().__init__()
            self.words = nn.Embedding(3, 4)

        def forward(self, ids, x):
            return self.words(ids) + x

    specs = [oars.static.InputSpec([None, 7], "int64"), oars.static.InputSpec([4])]
    assert oars.Model(Pair(), specs).summary() == oars.summary(
        Pair(), [(1, 7), (4,)], ["int64", "float32"]
    )
    assert "words: Embedding  [1, 7]  [1, 7, 4]  12" in capsys.readouterr().out


@pytest.mark.parametrize("report", [oars.summary, oars.flops])
def test_a_report_leaves_the_network_as_it_was_even_if_it_fails(report):
    net = convnet()
    net[1].eval()
    report(net, [1, 4, 6, 6])
    with pytest.raises(ValueError, match="conv2d"):
        report(net, [1, 3, 6, 6])
    assert [each.training for each in net[:3]] == [True, False, True]
    assert not any(each._forward_post_hooks or each._buffers for each in net)
