"""What libraries of pretrained models use to import and to load their weights."""

from collections import OrderedDict, namedtuple

import pytest

import oars


def test_a_parameter_takes_over_a_loaded_tensors_memory():
    layer, stored = oars.nn.Linear(2, 2), oars.ones([2, 2])
    stored.stop_gradient = False
    loaded = stored._copy_to(oars.CPUPlace(), True)
    assert loaded.stop_gradient and loaded.data_ptr() != stored.data_ptr()
    address = loaded.data_ptr()
    layer.weight.get_tensor()._share_data_with(loaded.value().get_tensor())
    loaded.value().get_tensor()._clear()
    assert (layer.weight.data_ptr(), layer.weight.stop_gradient, loaded.size) == (address, False, 0)
    assert layer(oars.ones([2])).tolist() == [2, 2]


def test_map_structure_keeps_the_containers():
    Pair = namedtuple("Pair", "a b")
    mapped = oars.utils.map_structure(str, OrderedDict(z=Pair(1, [None]), y=(2,)))
    assert repr(mapped) == repr(OrderedDict(z=Pair("1", ["None"]), y=("2",)))


def test_only_saving_is_declarative(tmp_path):
    is_declarative, seen = oars.nn.layer.layers.in_declarative_mode, []

    def double(x):
        seen.append(is_declarative())
        return 2 * x

    oars.jit.to_static(double)(oars.ones([1]))
    oars.jit.save(double, tmp_path / "double", [oars.static.InputSpec([1])])
    assert (seen[0], seen[-1], is_declarative()) == (False, True, False)


def test_refused_classes_can_be_tested_for_but_not_made():
    parallel = oars.distributed.fleet.meta_parallel
    assert not isinstance(oars.nn.Layer(), parallel.LocalSharedLayerDesc)
    with pytest.raises(NotImplementedError, match="one stage of a pipeline"):
        parallel.LocalSharedLayerDesc(oars.nn.Layer(), None)
