import pytest

import oars
from oars import nn


def linears(count):
    return [nn.Linear(1, 1) for _ in range(count)]


def test_sequential_by_name_position_and_slice():
    a, b, c = linears(3)
    chain = nn.Sequential(("a", a), ("b", b)).append(c)
    assert [name for name, _ in chain.named_children()] == ["a", "b", "2"]
    assert (chain["a"], chain[-1], chain.b, list(chain[1:])) == (a, c, b, [b, c])
    x = oars.ones([1])
    assert chain(x).item() == c(b(a(x))).item()
    with pytest.raises(IndexError, match="index 3"):
        chain[3]


def test_appending_after_a_deletion_replaces_nothing():
    a, b, c = linears(3)
    chain = nn.Sequential(a, b)
    del chain[0]
    assert list(chain.append(c)) == [b, c]


def test_layer_list_renumbers():
    a, b, c = linears(3)
    layers = nn.LayerList([a, b])
    layers.insert(-1, c)
    assert layers.pop(0) is a
    assert dict(layers.named_children()) == {"0": c, "1": b}
    layers += layers
    assert list(layers + nn.ModuleList([a])) == [c, b, c, b, a]


def test_dicts():
    a, b = linears(2)
    layers = nn.LayerDict([("a", a)])
    layers.update(nn.LayerDict({"keys": b}))
    assert dict(layers) == {"a": a, "keys": b}
    assert layers.pop("a") is a and "a" not in layers
    assert nn.ParameterDict({"w": a.weight})["w"] is a.weight


def test_a_wrong_member_is_refused_and_changes_nothing():
    layers = nn.LayerList(linears(1))
    with pytest.raises(TypeError, match="expected a Layer"):
        layers.insert(0, 3)
    assert len(layers) == 1
    with pytest.raises(TypeError, match="expected a Parameter"):
        nn.ParameterList([oars.ones([1])])
