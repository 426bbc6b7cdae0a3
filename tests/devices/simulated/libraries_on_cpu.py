"""cuBLAS and cuDNN, as their headers declare them, over memory that is really the host's."""

import ctypes
import itertools
from collections import Counter
from ctypes import POINTER, c_int, c_size_t, c_void_p
from types import SimpleNamespace

import ml_dtypes
import numpy as np

from _oars.engine import prims

events = Counter()
settings = SimpleNamespace(computes=True)  # otherwise calls are only checked and counted
_BLAS_TYPES = {0: "f4", 1: "f8", 2: "f2", 4: "c8", 5: "c16", 14: ml_dtypes.bfloat16}
_DNN_TYPES = {0: "f4", 1: "f8", 2: "f2", 9: ml_dtypes.bfloat16}


def at(address, dtype, shape=(), strides=None):
    """`strides` count elements."""
    dtype = np.dtype(dtype)
    steps = tuple(by * dtype.itemsize for by in strides) if strides else None
    layout = {"shape": tuple(shape), "strides": steps, "typestr": f"|V{dtype.itemsize}"}
    held = SimpleNamespace(__array_interface__=layout | {"data": (address, False), "version": 3})
    return np.asarray(held).view(dtype)


def _gemm(handle, transposes_a, transposes_b, m, n, k, alpha, *rest):
    a, b, beta, c, (count, compute, algorithm) = rest[:4], rest[4:8], rest[8], rest[9:13], rest[13:]
    assert a[1] == b[1] == c[1] and (compute, algorithm) == (70 if a[1] in (1, 5) else 68, -1)
    dtype = np.dtype(_BLAS_TYPES[a[1]])
    wide = "f4" if dtype.itemsize == 2 else dtype
    assert (at(alpha, wide), at(beta, wide)) == (1, 0)

    def matrices(operand, rows, columns, is_transposed):
        address, _, leading, stride = operand
        rows, columns = (columns, rows) if is_transposed else (rows, columns)
        assert leading >= rows and stride >= 0
        stack = at(address, dtype, (count, rows, columns), (stride, 1, leading))
        return stack.swapaxes(1, 2) if is_transposed else stack

    events[f"gemm {dtype.name}"] += 1
    x, y = matrices(a, m, k, transposes_a), matrices(b, k, n, transposes_b)
    if settings.computes:
        with np.errstate(all="ignore"):
            matrices(c, m, n, False)[...] = x.astype(wide) @ y.astype(wide)


cublas = SimpleNamespace(
    create=lambda: 1, setMathMode=lambda handle, mode: None, gemmStridedBatchedEx=_gemm
)

_objects, _numbers, _NOT_SUPPORTED = {}, itertools.count(1 << 40), 3000
_INTS, cudnn = (
    POINTER(c_int),
    SimpleNamespace(refused=set(), faults=[], cudnnGetVersion=lambda: 91002),
)


def _exports(names, *types):
    """Through ctypes, so that an argument of the wrong width shows."""

    def declare(function):
        def call(name, *arguments):
            try:
                return function(name, *arguments) or 0
            except Exception as error:
                cudnn.faults.append(error)
                return 1

        for name in names.split():
            bound = lambda *arguments, name=name: call(name, *arguments)  # noqa: E731
            setattr(cudnn, f"cudnn{name}", ctypes.CFUNCTYPE(c_int, *types)(bound))

    return declare


_KINDS = ("Tensor", "Filter", "Convolution")


@_exports(" ".join(["Create", *(f"Create{x}Descriptor" for x in _KINDS)]), POINTER(c_void_p))
def _create(name, place):
    place[0] = next(_numbers)
    _objects[place[0]] = SimpleNamespace(kind=name.removeprefix("Create"))


@_exports(" ".join(f"Destroy{x}Descriptor" for x in _KINDS), c_void_p)
def _destroy(name, descriptor):
    del _objects[descriptor]


@_exports("SetStream", c_void_p, c_void_p)
def _set_stream(name, handle, stream):
    assert handle in _objects


@_exports("SetTensorNdDescriptorEx SetFilterNdDescriptor", c_void_p, c_int, c_int, c_int, _INTS)
def _set_array(name, descriptor, first, second, rank, dims):
    layout, dtype = (first, second) if "Tensor" in name else (second, first)
    assert layout == 0 and rank in (4, 5) and _objects[descriptor].kind[:6] == name[3:9]
    vars(_objects[descriptor]).update(dtype=_DNN_TYPES[dtype], shape=tuple(dims[:rank]))


@_exports("SetConvolutionNdDescriptor", c_void_p, c_int, _INTS, _INTS, _INTS, c_int, c_int)
def _set_convolution(name, descriptor, rank, padding, strides, dilations, mode, total):
    assert mode == 1 and total in (0, 1)
    _objects[descriptor].params = {
        "padding": tuple((n, n) for n in padding[:rank]),
        "strides": tuple(strides[:rank]),
        "dilations": tuple(dilations[:rank]),
    }


@_exports("SetConvolutionGroupCount SetConvolutionMathType", c_void_p, c_int)
def _set_number(name, descriptor, number):
    setattr(_objects[descriptor], "groups" if "Group" in name else "math", number)


_FILTERS = {"Forward": 1, "BackwardData": 0, "BackwardFilter": 2}
_QUERIES = " ".join(f"GetConvolution{x}WorkspaceSize" for x in _FILTERS)


@_exports(_QUERIES, *[c_void_p] * 5, c_int, POINTER(c_size_t))
def _workspace(name, handle, a, b, convolution, out, algorithm, size):
    size[0] = 1000
    return _NOT_SUPPORTED * any(each in name for each in cudnn.refused)


_CALLS = " ".join(f"Convolution{x}" for x in _FILTERS)


@_exports(_CALLS, *[c_void_p] * 7, c_int, c_void_p, c_size_t, *[c_void_p] * 3)
def _convolve(name, handle, alpha, of_a, a, of_b, b, how, _, room, size, beta, of_out, out):
    kinds, how = [_objects[x] for x in (of_a, of_b, of_out)], _objects[how]
    direction, dtype = name.removeprefix("Convolution"), np.dtype(kinds[0].dtype)
    assert [x.kind for x in kinds].index("FilterDescriptor") == _FILTERS[direction]
    assert how.math == 3 or dtype.itemsize == 2, "float32 would be rounded to TF32"
    scalar = "f8" if dtype.itemsize == 8 else "f4"
    assert (at(alpha, scalar), at(beta, scalar), size) == (1, 0, 1000)
    events["cudnn"] += 1
    if settings.computes:
        at(room, "u1", [size])[:] = 0
        a, b, out = (at(address, dtype, x.shape) for address, x in zip((a, b, out), kinds))
        params = how.params | {"groups": how.groups}
        if direction == "Forward":
            out[...] = prims.convolve.reference(a, b, **params)
        elif direction == "BackwardData":
            out[...] = prims.convolve_input.reference(b, a, dims=out.shape[2:], **params)
        else:
            out[...] = prims.convolve_weight.reference(a, b, dims=out.shape[2:], **params)
