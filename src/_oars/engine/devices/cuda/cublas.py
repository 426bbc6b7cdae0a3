"""Matrix products by cuBLAS. `cupy.matmul` would copy its operands, and widen the half types."""

import functools
from typing import Any

import numpy as np

from _oars.engine.core import dtypes
from _oars.engine.core.devices import DeviceArray
from _oars.engine.core.dtypes import BY_NUMPY
from _oars.engine.graph.products import leading_size

# From library_types.h and cublas_api.h.
_TYPES = {
    dtypes.float32: 0,
    dtypes.float64: 1,
    dtypes.float16: 2,
    dtypes.complex64: 4,
    dtypes.complex128: 5,
    dtypes.bfloat16: 14,
}
_COMPUTE_32F, _COMPUTE_64F, _DEFAULT_ALGORITHM, _NO_REDUCED_PRECISION = 68, 70, -1, 16


@functools.cache
def _handle(device: Any) -> int:
    cublas = device.cupy.cuda.cublas
    handle = cublas.create()
    cublas.setMathMode(handle, _NO_REDUCED_PRECISION)
    return handle


def matmul(device: Any, x: DeviceArray, y: DeviceArray) -> DeviceArray | None:
    """Of two stacks of matrices, as a plan lays them out.

    cuBLAS is column-major, so it is asked for the transpose of the result, which is `y.T @ x.T`.
    """
    dtype = BY_NUMPY[x.dtype]
    if dtype not in _TYPES or not x.ndim == y.ndim == 3 or x.shape[0] != y.shape[0]:
        return None
    (count, rows, depth), columns = x.shape, y.shape[2]
    transposes, operands = list[int](), list[int]()
    for each in (y, x):
        strides = tuple(by // dtype.itemsize for by in each.strides)
        layout = leading_size(each.shape, strides)
        if layout is None or max(*each.shape, layout[1]) >= 1 << 31:
            return None
        transposes.append(int(layout[0]))
        operands += device.address(each), _TYPES[dtype], layout[1], strides[0] * (count > 1)
    result = device.empty((count, rows, columns), x.dtype)
    one, zero = (np.array(n, np.float32 if dtype.is_half else x.dtype) for n in (1, 0))
    with device.in_turn():
        device.cupy.cuda.cublas.gemmStridedBatchedEx(
            *(_handle(device), *transposes, columns, rows, depth),
            *(one.ctypes.data, *operands, zero.ctypes.data),
            *(device.address(result), _TYPES[dtype], columns, rows * columns, count),
            _COMPUTE_64F if dtype.real is dtypes.float64 else _COMPUTE_32F,
            _DEFAULT_ALGORITHM,
        )
    return result
