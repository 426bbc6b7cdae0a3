import numpy as np
import pytest

import oars
from oars import inference

Config, PrecisionType = inference.Config, inference.PrecisionType

INPUTS = [np.ones((2, 3), "float32"), np.array([2], "float32")]

# A setter and its arguments, then its getter with what that gives before and after.
SWITCHES = [
    ("disable_mkldnn", (), "onednn_enabled", True, False),
    ("enable_onednn_int8", ({"conv2d"},), "mkldnn_int8_enabled", False, True),
    ("switch_ir_optim", (0,), "ir_optim", True, False),
    ("enable_new_ir", (), "new_ir_enabled", False, True),
    ("enable_onnxruntime", (), "onnxruntime_enabled", False, True),
    ("enable_tensorrt_engine", (), "tensorrt_engine_enabled", False, True),
    ("set_tensorrt_optimization_level", (5,), "tensorrt_optimization_level", 3, 5),
    ("enable_tuned_tensorrt_dynamic_shape", ("a",), "shape_range_info_path", "", "a"),
    ("set_cpu_math_library_num_threads", (np.int32(4),), "cpu_math_library_num_threads", 1, 4),
]


@pytest.mark.parametrize(("setter", "arguments", "getter", "before", "after"), SWITCHES)
def test_a_switch_is_reported_and_changes_no_result(
    saved, setter, arguments, getter, before, after
):
    config = Config(original := Config(saved))
    getattr(config, setter)(*arguments)
    assert [getattr(each, getter)() for each in (original, config)] == [before, after]
    assert inference.create_predictor(config).run(INPUTS)[0].tolist() == [[2] * 3] * 2


def test_passes_are_a_list():
    config = Config()
    config.pass_builder().set_passes(["a", "b"])
    config.pass_builder().insert_pass(0, "c")
    Config(config).delete_pass("b")
    config.delete_pass("a")
    assert config.pass_builder().all_passes() == ["c", "b"]


def test_another_accelerator_is_refused():
    with pytest.raises(NotImplementedError, match=r"Config\.enable_xpu: oars does not run on XPUs"):
        Config().enable_xpu(1 << 20)


@pytest.mark.skipif(oars.is_compiled_with_cuda(), reason="needs a machine with no GPU")
def test_without_a_gpu_the_cpu_runs(saved):
    config = Config(saved)
    with pytest.warns(UserWarning, match="no GPU"):
        config.enable_use_gpu(200, 0, PrecisionType.Half)
    config.enable_low_precision_io()
    assert not config.use_gpu()
    assert inference.create_predictor(config).run(INPUTS)[0].dtype == oars.float32


def test_low_precision_inputs_and_outputs(saved):
    config = Config(saved)
    config.enable_custom_device("cpu", 0, PrecisionType.Half)
    config.enable_low_precision_io()
    product, _ = inference.create_predictor(config).run([x.astype("float16") for x in INPUTS])
    np.testing.assert_array_equal(product, np.full((2, 3), 2, "float16"), strict=True)


@pytest.mark.parametrize("form", [bytearray, memoryview, bytes.decode])
def test_a_buffer_is_copied(saved, form):
    buffer = bytearray(saved.with_suffix(".json").read_bytes())
    config = Config()
    config.set_model_buffer(
        form(bytes(buffer) if form is bytes.decode else buffer), len(buffer), b"", 0
    )
    buffer[0] = 0
    assert config.model_from_memory()
    assert inference.create_predictor(config).get_input_names() == ["x", "y"]


def test_files_may_be_named_after_a_folder_without_a_model(saved, tmp_path):
    config = Config(tmp_path)
    with pytest.raises(ValueError, match="there is no model at"):
        inference.create_predictor(config)
    config.set_prog_file(saved.with_suffix(".json"))
    assert inference.create_predictor(config).get_input_names() == ["x", "y"]


def test_shape_ranges(saved, tmp_path):
    config = Config(saved)
    config.collect_shape_range_info(tmp_path / "ranges")
    predictor = inference.create_predictor(config)
    for rows in (4, 7, 2):
        predictor.run([np.ones((rows, 3), "float32"), INPUTS[1]])
    words = " ".join((tmp_path / "ranges").read_text().split())
    assert 'name: "x" min_shape: 2 min_shape: 3 max_shape: 7 max_shape: 3' in words


def test_shrinking_frees_idle_buffers(predictor):
    predictor.run([np.ones((1 << 16, 3), "float32"), INPUTS[1]])
    predictor.run(INPUTS)
    assert predictor.try_shrink_memory() >= 12 << 16
    assert predictor.try_shrink_memory() == 0


def test_a_pool(saved):
    pool = inference.PredictorPool(Config(saved), 2)
    assert pool.retrieve(0) is pool.retrive(0) is not pool.retrieve(1)
    with pytest.raises(IndexError, match="retrieve: the pool has 2"):
        pool.retrieve(2)
