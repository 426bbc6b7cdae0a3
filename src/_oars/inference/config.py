"""Where a model is, and where and how it is to run."""

from __future__ import annotations

import contextlib
import copy
import operator
import os
import warnings

from _oars.device.selection import is_compiled_with_cuda
from _oars.engine.core import dtypes
from _oars.engine.core.places import as_place
from _oars.formats.model import Model
from _oars.formats.model_files import PathLike, locate, read_model
from _oars.inference.enums import PrecisionType
from _oars.inference.refusals import with_refusals
from _oars.inference.tuning import Tuning

_HALF_TYPES = {PrecisionType.Half: dtypes.float16, PrecisionType.Bfloat16: dtypes.bfloat16}


def _leading(buffer: bytes | str, size: int, what: str) -> bytes:
    data = buffer.encode() if isinstance(buffer, str) else buffer
    try:
        return bytes(memoryview(data))[:size]
    except TypeError:
        raise TypeError(f"set_model_buffer: expected the {what} as bytes, and a size") from None


@with_refusals
class Config(Tuning):
    """Which model a Predictor runs, and where. Its methods set the rest.

    Args:
        model: The program's file, a folder with the model, or a Config to copy.
        weights: The weights' file or, in that folder, the start of both files' names.
    """

    Precision = PrecisionType
    Float32, Int8, Half, Bfloat16 = PrecisionType

    def __init__(self, model: PathLike | Config = "", weights: PathLike = "") -> None:
        super().__init__()
        self._buffers: tuple[bytes, bytes] | None = None
        self._folder = self._prefix = self._program = self._weights = ""
        self.place, self._precision = as_place("cpu"), PrecisionType.Float32
        self.thread_limit: int | None = None
        if isinstance(model, Config):
            vars(self).update(vars(model))
            self._switches, self._passes = model._switches.copy(), copy.deepcopy(model._passes)
        elif model:
            self.set_model(model, weights)

    def set_model(self, model: PathLike, weights: PathLike = "") -> None:
        model, weights, self._buffers = os.fspath(model), os.fspath(weights), None
        self._folder = self._prefix = self._program = self._weights = ""
        if weights and not os.path.isdir(model):
            self._program, self._weights = model, weights
            return
        self._folder, self._prefix = model, os.path.join(model, weights)
        with contextlib.suppress(ValueError):  # the files may be named later, or `read` raises it
            self._program, self._weights = map(str, locate(self._prefix))

    def set_prog_file(self, path: PathLike) -> None:
        self._program, self._buffers = os.fspath(path), None

    def set_params_file(self, path: PathLike) -> None:
        self._weights = os.fspath(path)

    def set_model_buffer(
        self, program: bytes | str, program_size: int, weights: bytes, weights_size: int
    ) -> None:
        """Take a copy of what the two files would hold."""
        self._buffers = (
            _leading(program, program_size, "program"),
            _leading(weights, weights_size, "weights"),
        )

    def model_dir(self) -> str:
        return self._folder

    def prog_file(self) -> str:
        return self._program

    def params_file(self) -> str:
        return self._weights

    def model_from_memory(self) -> bool:
        return self._buffers is not None

    def read(self) -> Model:
        if self._buffers:
            return read_model(*self._buffers)
        if not (self._program or self._prefix):
            raise ValueError("the Config names no model")
        program = self._program or locate(self._prefix)[0]
        return read_model(program, self._weights or locate(program)[1])

    def set_cpu_math_library_num_threads(self, count: int) -> None:
        """The most threads that a run may use. Unless this is called, it may use all of oars'."""
        if not hasattr(count, "__index__"):
            raise TypeError(f"set_cpu_math_library_num_threads: expected an integer, got {count!r}")
        self.thread_limit = operator.index(count)

    def cpu_math_library_num_threads(self) -> int:
        return 1 if self.thread_limit is None else self.thread_limit

    def enable_use_gpu(
        self,
        memory_pool_init_size_mb: int = 100,
        device_id: int = 0,
        precision_mode: PrecisionType = PrecisionType.Float32,
    ) -> None:
        """With no GPU the model stays on the CPU, as in Paddle."""
        if not is_compiled_with_cuda():
            warnings.warn("enable_use_gpu: there is no GPU to use, so the CPU runs", stacklevel=2)
            return
        self.place, self._precision = as_place(f"gpu:{device_id}"), precision_mode
        self._switches["gpu_pool_mb"] = memory_pool_init_size_mb

    def enable_custom_device(
        self, device_type: str, device_id: int = 0, precision: PrecisionType = PrecisionType.Float32
    ) -> None:
        self.place, self._precision = as_place(f"{device_type}:{device_id}"), precision

    def disable_gpu(self) -> None:
        self.place, self._precision = as_place("cpu"), PrecisionType.Float32

    def use_gpu(self) -> bool:
        return self.place.is_gpu_place()

    def gpu_device_id(self) -> int:
        return self.place.get_device_id() if self.use_gpu() else 0

    def memory_pool_init_size_mb(self) -> int:
        return self._switches.get("gpu_pool_mb", 100)

    def fraction_of_gpu_memory_for_pool(self) -> float:
        """Nothing is reserved ahead."""
        return 0.0

    def use_xpu(self) -> bool:
        return False

    use_opencl = use_xpu

    def xpu_device_id(self) -> int:
        return 0

    def enable_low_precision_io(self, x: bool = True) -> None:
        """On a device with a half precision, float32 inputs and outputs take that dtype."""
        self._switches["low_precision_io"] = bool(x)

    def io_dtype(self) -> dtypes.DType:
        """What stands for float32 in inputs and outputs."""
        is_low = self._switches.get("low_precision_io")
        return _HALF_TYPES.get(self._precision, dtypes.float32) if is_low else dtypes.float32

    def collect_shape_range_info(self, path: PathLike) -> None:
        """Keep the range of the inputs' shapes in this file."""
        self._switches |= {"collects_shapes": True, "shape_ranges": os.fspath(path)}

    def shape_range_info_collected(self) -> bool:
        return self._switches.get("collects_shapes", False)

    def summary(self) -> str:
        entries = {"program": self._program, "weights": self._weights, "place": self.place}
        entries["threads"] = "all" if self.thread_limit is None else self.thread_limit
        return "\n".join(f"{name}: {value}" for name, value in (entries | self._switches).items())
