import pytest
from oars.nn import functional as F

import oars
from oars import nn


def looked_up(ids, **options):
    weight = oars.to_tensor([[3.0, 4.0], [6.0, 8.0], [0.5, 0.0]])
    layer = nn.Embedding(3, 2, _weight=weight, **options)
    rows = layer(oars.to_tensor(ids))
    rows.sum().backward()
    return rows.tolist(), layer.weight.tolist(), layer.weight.grad[:, 0].tolist()


def test_padding_gives_zeros_and_gets_no_gradient(path):
    rows, _, gradient = looked_up([0, 0, 2], padding_idx=-1)
    assert (rows[2], gradient) == ([0, 0], [2, 0, 0])
    assert looked_up([-1])[::2] == ([[0, 0]], [0, 0, 0])
    assert nn.Embedding(3, 2, padding_idx=1).weight[1].tolist() == [0, 0]


def test_max_norm_shrinks_only_the_long_rows_that_are_named(path):
    rows, weight, _ = looked_up([0, 0, 2], max_norm=2.5)
    assert (rows[0], weight) == ([1.5, 2], [[1.5, 2], [6, 8], [0.5, 0]])


def test_gradient_by_frequency(path):
    rows, _, gradient = looked_up([0, 0, 2, -1], scale_grad_by_freq=True)
    assert (rows[0], gradient) == ([3, 4], [1, 0, 1])


@pytest.mark.parametrize("label", [-2, 3])
def test_labels_out_of_range(label, path):
    for function in (nn.Embedding(3, 2), lambda x: F.one_hot(x, 3)):
        with pytest.raises(ValueError, match=f"from 0 to 2, got {label}"):
            function(oars.to_tensor([0, label]))


@pytest.mark.parametrize(("samples", "count"), [(1, 3), (20, 20)])
def test_sampled_classes_hold_every_label(samples, count):
    labels = oars.to_tensor([41, 7, 41, 0], "int32")
    places, classes = F.class_center_sample(labels, 50, samples)
    assert classes[places].tolist() == labels.tolist()
    assert (classes[:3].tolist(), len(set(classes.tolist()))) == ([0, 7, 41], count)
