"""The switches that choose or tune Paddle's own engines. They are remembered, and that is all.

Each of those engines computes the same model, so only the speed could tell them from oars'.
"""

from __future__ import annotations

import warnings
from collections.abc import Callable, Iterable
from typing import Any

from _oars.inference.enums import PrecisionType


def _sets(**values: Any) -> Callable[..., None]:
    """A method that sets these, whatever its arguments."""

    def set_switches(self: Tuning, *args: Any, **kwargs: Any) -> None:
        self._switches |= values

    return set_switches


def _flag(name: str) -> Callable[..., None]:
    def set_flag(self: Tuning, x: bool = True) -> None:
        self._switches[name] = bool(x)

    return set_flag


def _query(name: str, default: Any = False) -> Callable[[Tuning], Any]:
    return lambda self: self._switches.get(name, default)


_no_effect = _sets()


class PassBuilder:
    """A list of names. It starts empty, since oars has none of Paddle's passes."""

    def __init__(self) -> None:
        self._passes: list[str] = []
        self._analysis_passes: list[str] = []

    def all_passes(self) -> list[str]:
        return self._passes.copy()

    def set_passes(self, passes: Iterable[str]) -> None:
        self._passes = list(passes)

    def append_pass(self, name: str) -> None:
        self._passes.append(name)

    def insert_pass(self, position: int, name: str) -> None:
        self._passes.insert(position, name)

    def delete_pass(self, name: str) -> None:
        self._passes = [each for each in self._passes if each != name]

    def analysis_passes(self) -> list[str]:
        return self._analysis_passes.copy()

    def append_analysis_pass(self, name: str) -> None:
        self._analysis_passes.append(name)

    def debug_string(self) -> str:
        return "\n".join(self._passes)

    def turn_on_debug(self) -> None:
        warnings.warn("turn_on_debug: oars has no passes to show", stacklevel=2)


class Tuning:
    def __init__(self) -> None:
        self._switches: dict[str, Any] = {}
        self._passes = PassBuilder()

    def pass_builder(self) -> PassBuilder:
        return self._passes

    def delete_pass(self, name: str) -> None:
        self._passes.delete_pass(name)

    def switch_ir_debug(self, x: bool = True, passes: Iterable[str] = ()) -> None:
        if x:
            warnings.warn("switch_ir_debug: oars has no passes to show", stacklevel=2)

    def enable_profile(self) -> None:
        warnings.warn("enable_profile: for a report, run under paddle.profiler", stacklevel=2)

    switch_ir_optim, ir_optim = _flag("ir_optim"), _query("ir_optim", True)
    enable_new_ir, new_ir_enabled = _flag("new_ir"), _query("new_ir")
    enable_memory_optim, enable_new_executor = _flag("memory_optim"), _flag("new_executor")
    disable_glog_info, glog_info_disabled = _sets(quiet=True), _query("quiet")
    switch_use_feed_fetch_ops = _flag("feed_fetch_ops")
    use_feed_fetch_ops_enabled = _query("feed_fetch_ops")
    switch_specify_input_names, specify_input_name = _flag("input_names"), _query("input_names")
    enable_custom_passes = set_optimization_level = enable_cinn = _no_effect
    set_optim_cache_dir = enable_save_optim_model = use_optimized_model = _no_effect
    exp_disable_mixed_precision_ops = exp_enable_mixed_precision_ops = _no_effect
    exp_enable_use_cutlass = exp_sparse_conv_using_buffer = _no_effect

    enable_mkldnn = enable_onednn = _sets(onednn=True)
    disable_mkldnn = disable_onednn = _sets(onednn=False)
    mkldnn_enabled = onednn_enabled = _query("onednn", True)
    enable_mkldnn_int8 = enable_onednn_int8 = _sets(onednn_int8=True)
    mkldnn_int8_enabled = onednn_int8_enabled = _query("onednn_int8")
    set_mkldnn_cache_capacity = set_mkldnn_op = disable_mkldnn_fc_passes = _no_effect
    set_onednn_cache_capacity = set_onednn_op = disable_onednn_fc_passes = _no_effect
    enable_mkldnn_bfloat16 = enable_onednn_bfloat16 = set_bfloat16_op = _no_effect

    enable_onnxruntime, disable_onnxruntime = _sets(onnxruntime=True), _sets(onnxruntime=False)
    onnxruntime_enabled, enable_ort_optimization = _query("onnxruntime"), _no_effect
    enable_openvino_engine, openvino_engine_enabled = _sets(openvino=True), _query("openvino")
    enable_lite_engine, lite_engine_enabled = _sets(lite=True), _query("lite")

    def enable_tensorrt_engine(
        self,
        workspace_size: int = 1 << 30,
        max_batch_size: int = 1,
        min_subgraph_size: int = 3,
        precision_mode: PrecisionType = PrecisionType.Float32,
        use_static: bool = False,
        use_calib_mode: bool = True,
        use_cuda_graph: bool = False,
    ) -> None:
        self._switches |= {"trt": True, "trt_precision": precision_mode}

    def enable_tuned_tensorrt_dynamic_shape(
        self, shape_range_info_path: str = "", allow_build_at_runtime: bool = True
    ) -> None:
        self._switches |= {
            "trt_tuned": True,
            "shape_ranges": shape_range_info_path,
            "trt_builds_late": allow_build_at_runtime,
        }

    def set_tensorrt_optimization_level(self, level: int) -> None:
        self._switches["trt_level"] = level

    tensorrt_engine_enabled = _query("trt")
    tensorrt_precision_mode = _query("trt_precision", PrecisionType.Float32)
    tensorrt_optimization_level = _query("trt_level", 3)
    tuned_tensorrt_dynamic_shape = _query("trt_tuned")
    trt_allow_build_at_runtime = _query("trt_builds_late")
    shape_range_info_path = _query("shape_ranges", "")
    set_trt_dynamic_shape_info = _sets(trt_dynamic=True)
    tensorrt_dynamic_shape_enabled = _query("trt_dynamic")
    enable_tensorrt_dla, tensorrt_dla_enabled = _sets(trt_dla=True), _query("trt_dla")
    enable_tensorrt_inspector = _sets(trt_inspector=True)
    tensorrt_inspector_enabled = _query("trt_inspector")
    enable_tensorrt_varseqlen = _sets(trt_varseqlen=True)
    tensorrt_varseqlen_enabled = _query("trt_varseqlen")
    enable_tensorrt_explicit_quantization = _sets(trt_quantization=True)
    tensorrt_explicit_quantization_enabled = _query("trt_quantization")
    enable_tensorrt_memory_optim = mark_trt_engine_outputs = exp_disable_tensorrt_ops = _no_effect
    exp_disable_tensorrt_dynamic_shape_ops = exp_disable_tensorrt_subgraph = _no_effect
    exp_specify_tensorrt_subgraph_precision = _no_effect


def get_trt_version() -> tuple[int, int, int]:
    """That of a build without TensorRT."""
    return 0, 0, 0
