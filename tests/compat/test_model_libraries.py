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


def test_a_cache_that_starts_empty_grows_in_a_saved_loop(tmp_path):
    def decode(x, steps):
        cache = oars.zeros([x.shape[0], 0])
        oars.jit.api.set_dynamic_shape(cache, [-1, -1])
        with oars.base.framework._stride_in_no_check_dy2st_diff():
            for _ in range(steps):
                cache = oars.concat([cache, x + cache.sum()], 1)
        return cache

    specs = [oars.static.InputSpec([None, 1]), oars.static.InputSpec([], "int64")]
    oars.jit.save(oars.jit.to_static(decode, specs), path := str(tmp_path / "model"))
    assert oars.jit.load(path)(oars.ones([1, 1]), oars.to_tensor(3)).tolist() == [[1, 2, 4]]


def test_the_guard_of_static_mode():
    with oars.pir_utils.IrGuard():
        with oars.pir_utils.IrGuard():
            pass
        assert not oars.in_dynamic_mode()
    assert oars.in_dynamic_mode()


def test_ranges_of_colour_factors():
    from oars.vision.transforms.transforms import _check_input

    assert _check_input(1.5, "brightness") == (0, 2.5) and _check_input(0, "contrast") is None
    assert _check_input(0.25, "hue", 0, (-0.5, 0.5), clip_first_on_zero=False) == (-0.25, 0.25)
