"""Convolutions by cuDNN 9, through its C interface, since CuPy no longer wraps it."""

from __future__ import annotations

import ctypes
import functools
import importlib
import weakref
from collections.abc import Sequence
from ctypes import byref, c_int, c_size_t, c_void_p
from typing import Any, NamedTuple

import numpy as np

from _oars.engine import prims
from _oars.engine.core import dtypes
from _oars.engine.core.devices import DeviceArray
from _oars.engine.core.dtypes import BY_NUMPY, DType
from _oars.engine.core.primitive import Primitive, Spec
from _oars.engine.core.shapes import Shape

# From cudnn_graph.h.
_TYPES = {dtypes.float32: 0, dtypes.float64: 1, dtypes.float16: 2, dtypes.bfloat16: 9}
_NCHW, _CROSS_CORRELATION, _TENSOR_OP_MATH, _FMA_MATH = 0, 1, 1, 3


class _Direction(NamedTuple):
    name: str
    swaps: bool  # whether cuDNN takes the primitive's inputs in the other order
    filter: int  # which of cuDNN's two inputs and its result that is
    algorithms: tuple[int, ...]  # the direct sums that repeat their results, fastest first


DIRECTIONS = {
    prims.convolve: _Direction("Forward", False, 1, (1, 0)),
    prims.convolve_input: _Direction("BackwardData", True, 0, (1,)),
    prims.convolve_weight: _Direction("BackwardFilter", False, 2, (1,)),
}


class _Call(NamedTuple):
    descriptors: list[c_void_p]  # of the two inputs, the convolution and the result
    algorithm: int
    workspace: int  # bytes


@functools.cache
def library() -> Any:
    """None if it is not installed."""
    finder = importlib.import_module("cuda.pathfinder")  # which comes with CuPy
    try:
        return ctypes.CDLL(finder.load_nvidia_dynamic_lib("cudnn").abs_path)
    except finder.DynamicLibNotFoundError:
        return None


def _ints(values: Sequence[int]) -> Any:
    return (c_int * len(values))(*values)


class _Refused(RuntimeError):
    pass


class Cudnn:
    def __init__(self, device: Any) -> None:
        self._device, self._handle = device, c_void_p()
        self._found = functools.lru_cache(maxsize=4096)(self._find)
        self._do("Create", byref(self._handle))
        self.version: int = library().cudnnGetVersion()

    def _do(self, function: str, *arguments: Any) -> None:
        if status := getattr(library(), f"cudnn{function}")(*arguments):
            raise _Refused(f"cudnn{function} failed with status {status}")

    def _descriptor(self, kind: str, setter: str, *arguments: Any) -> c_void_p:
        descriptor = c_void_p()
        self._do(f"Create{kind}Descriptor", byref(descriptor))
        destroy = getattr(library(), f"cudnnDestroy{kind}Descriptor")
        weakref.finalize(descriptor, destroy, c_void_p(descriptor.value)).atexit = False
        self._do(setter, descriptor, *arguments)
        return descriptor

    def _array(self, dims: Shape, dtype: DType, is_filter: bool) -> c_void_p:
        shape = len(dims), _ints(dims)
        if is_filter:
            return self._descriptor("Filter", "SetFilterNdDescriptor", _TYPES[dtype], _NCHW, *shape)
        return self._descriptor("Tensor", "SetTensorNdDescriptorEx", _NCHW, _TYPES[dtype], *shape)

    def _convolution(self, dtype: DType, extra: int, groups: int, **geometry: Any) -> c_void_p:
        padding = [before for before, _ in geometry["padding"]] + [0] * extra
        steps = [_ints(geometry[key] + (1,) * extra) for key in ("strides", "dilations")]
        total = _TYPES[dtypes.float32 if dtype.is_half else dtype]
        settings = len(padding), _ints(padding), *steps, _CROSS_CORRELATION, total
        descriptor = self._descriptor("Convolution", "SetConvolutionNdDescriptor", *settings)
        self._do("SetConvolutionGroupCount", descriptor, groups)
        # By default, cuDNN would round float32 to TF32.
        math_type = _TENSOR_OP_MATH if dtype.is_half else _FMA_MATH
        self._do("SetConvolutionMathType", descriptor, math_type)
        return descriptor

    def find(self, primitive: Primitive, a: Any, b: Any, params: dict[str, Any]) -> _Call | None:
        """How cuDNN does this call, of row-major arrays; or None if it does not."""
        specs = Spec(a.dims, a.dtype), Spec(b.dims, b.dtype)
        with self._device.current():
            return self._found(primitive, *specs, **dict(sorted(params.items())))

    def _find(self, primitive: Primitive, a: Spec, b: Spec, **params: Any) -> _Call | None:
        direction, dtype = DIRECTIONS[primitive], a.dtype
        specs = [*((b, a) if direction.swaps else (a, b)), primitive.rule(a, b, **params)]
        is_even = all(before == after for before, after in params["padding"])
        is_small = all(np.prod(each.dims) < 1 << 31 for each in specs)
        if dtype not in _TYPES or not (is_even and is_small and 3 <= len(a.dims) <= 5):
            return None
        extra = int(len(a.dims) == 3)  # it needs two spatial axes at least
        for algorithm in direction.algorithms:
            try:
                descriptors = [
                    self._array(each.dims + (1,) * extra, dtype, n == direction.filter)
                    for n, each in enumerate(specs)
                ]
                descriptors.insert(2, self._convolution(dtype, extra, **params))
                size, asking = c_size_t(), f"GetConvolution{direction.name}WorkspaceSize"
                self._do(asking, self._handle, *descriptors, algorithm, byref(size))
            except _Refused:
                continue
            return _Call(descriptors, algorithm, size.value)
        return None

    def convolve(self, primitive: Primitive, *arrays: DeviceArray, **params: Any) -> Any:
        device, direction = self._device, DIRECTIONS[primitive]
        specs = [Spec(x.shape, BY_NUMPY[x.dtype]) for x in arrays]
        if (call := self.find(primitive, specs[0], specs[1], params)) is None:
            return None
        inputs = [device.aligned(device.row_major(x)) for x in arrays]
        result = device.result_of(primitive, arrays, params)
        workspace = device.empty((call.workspace,), np.dtype(np.uint8))
        held = *(inputs[::-1] if direction.swaps else inputs), workspace, result
        a, b, room, out = (c_void_p(device.address(x)) for x in held)
        of_a, of_b, convolution, of_out = call.descriptors
        scalar = ctypes.c_double if specs[0].dtype is dtypes.float64 else ctypes.c_float
        with device.in_turn():
            self._do("SetStream", self._handle, c_void_p(device.stream.ptr))
            self._do(
                f"Convolution{direction.name}",
                *(self._handle, byref(scalar(1)), of_a, a, of_b, b, convolution, call.algorithm),
                *(room, c_size_t(call.workspace), byref(scalar(0)), of_out, out),
            )
        return result
