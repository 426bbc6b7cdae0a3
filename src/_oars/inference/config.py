"""Where a model is, and the switches of Paddle's own engine."""

from __future__ import annotations

import enum
import os
from collections.abc import Callable
from typing import Any

from _oars.engine.core.places import as_place
from _oars.formats.model import Model
from _oars.formats.model_files import PathLike, locate, read_model


class PrecisionType(enum.Enum):
    Float32 = 0
    Int8 = 1
    Half = 2
    Bfloat16 = 3


class PlaceType(enum.Enum):
    UNK = -1
    CPU = 0
    GPU = 1
    XPU = 2
    CUSTOM = 4


def _switch(name: str, value: Any = None) -> Callable[..., None]:
    """A method that has no effect but to set what a query returns: to `value`, or its argument."""

    def set_switch(self: Config, *args: Any, **kwargs: Any) -> None:
        self._switches[name] = (*args, *kwargs.values(), True)[0] if value is None else value

    return set_switch


def _query(name: str, default: Any) -> Callable[[Config], Any]:
    return lambda self: self._switches.get(name, default)


def _no_effect(self: Config, *args: Any, **kwargs: Any) -> None:
    """It tunes Paddle's own engine, and has no effect here."""


class Config:
    """`Config(program_file, weights_file)`, `Config(folder, prefix)`, or `Config(folder)`.

    The switches that choose or tune Paddle's engines are accepted, and have no effect.
    """

    Precision = PrecisionType
    Float32, Int8, Half, Bfloat16 = PrecisionType

    def __init__(self, model: PathLike | Config = "", weights: PathLike = "") -> None:
        self._switches: dict[str, Any] = {}
        self._buffers: tuple[bytes, bytes] | None = None
        self._folder = self._program = self._weights = ""
        self.place = as_place("cpu")
        if isinstance(model, Config):
            vars(self).update(vars(model), _switches=model._switches.copy())
        elif model:
            self.set_model(model, weights)

    def set_model(self, model: PathLike, weights: PathLike = "") -> None:
        model, weights, self._buffers = os.fspath(model), os.fspath(weights), None
        if weights and not os.path.isdir(model):
            self._folder, self._program, self._weights = "", model, weights
        else:
            self._folder = model
            self._program, self._weights = map(str, locate(os.path.join(model, weights)))

    def set_prog_file(self, path: PathLike) -> None:
        self._program = os.fspath(path)

    def set_params_file(self, path: PathLike) -> None:
        self._weights = os.fspath(path)

    def set_model_buffer(
        self, program: bytes | str, program_size: int, weights: bytes, weights_size: int
    ) -> None:
        data = program.encode() if isinstance(program, str) else bytes(program)
        self._buffers = data[:program_size], bytes(weights[:weights_size])

    def model_dir(self) -> str:
        return self._folder

    def prog_file(self) -> str:
        return self._program

    def params_file(self) -> str:
        return self._weights

    def model_from_memory(self) -> bool:
        return self._buffers is not None

    def read(self) -> Model:
        if not (self._buffers or self._program):
            raise ValueError("create_predictor: the Config names no model")
        return read_model(*self._buffers or (self._program, self._weights))

    def enable_use_gpu(
        self, memory_pool_init_size_mb: int = 0, device_id: int = 0, precision_mode: Any = None
    ) -> None:
        self.place = as_place(f"gpu:{device_id}")

    def enable_custom_device(
        self, device_type: str, device_id: int = 0, precision_mode: Any = None
    ) -> None:
        self.place = as_place(f"{device_type}:{device_id}")

    def disable_gpu(self) -> None:
        self.place = as_place("cpu")

    def use_gpu(self) -> bool:
        return self.place.is_gpu_place()

    def gpu_device_id(self) -> int:
        return self.place.get_device_id()

    def pass_builder(self) -> Config:
        """The Config takes `delete_pass` itself."""
        return self

    def summary(self) -> str:
        entries = {"program": self._program, "weights": self._weights, "place": self.place}
        return "\n".join(f"{name}: {value}" for name, value in (entries | self._switches).items())

    enable_mkldnn = enable_onednn = _switch("onednn", True)
    disable_mkldnn = disable_onednn = _switch("onednn", False)
    mkldnn_enabled = onednn_enabled = _query("onednn", False)
    switch_ir_optim, ir_optim = _switch("ir_optim"), _query("ir_optim", True)
    enable_new_ir, new_ir_enabled = _switch("new_ir"), _query("new_ir", True)
    disable_glog_info, glog_info_disabled = _switch("quiet", True), _query("quiet", False)
    set_cpu_math_library_num_threads = _switch("threads")
    cpu_math_library_num_threads = _query("threads", 1)
    switch_use_feed_fetch_ops = _switch("feed_fetch")
    use_feed_fetch_ops_enabled = _query("feed_fetch", False)
    use_xpu = tensorrt_engine_enabled = onnxruntime_enabled = _query("absent", False)

    delete_pass = enable_custom_passes = switch_ir_debug = switch_specify_input_names = _no_effect
    enable_memory_optim = enable_new_executor = enable_cinn = enable_profile = _no_effect
    set_optimization_level = set_optim_cache_dir = use_optimized_model = _no_effect
    enable_save_optim_model = enable_low_precision_io = _no_effect
    set_mkldnn_cache_capacity = set_mkldnn_op = disable_mkldnn_fc_passes = _no_effect
    set_onednn_cache_capacity = set_onednn_op = disable_onednn_fc_passes = _no_effect
    enable_mkldnn_bfloat16 = enable_onednn_bfloat16 = set_bfloat16_op = _no_effect
    enable_mkldnn_int8 = enable_onednn_int8 = _no_effect
    enable_onnxruntime = disable_onnxruntime = enable_ort_optimization = _no_effect
    enable_tensorrt_engine = enable_tensorrt_memory_optim = exp_disable_tensorrt_ops = _no_effect
    set_trt_dynamic_shape_info = enable_tuned_tensorrt_dynamic_shape = _no_effect
    collect_shape_range_info = exp_disable_mixed_precision_ops = _no_effect
