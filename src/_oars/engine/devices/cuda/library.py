"""The primitives that a GPU leaves to cuFFT, cuSOLVER and CuPy's own kernels.

Any other that has no kernel or form goes to the host and back. So does a matrix that a
factorisation fails on, since the reference has the error or the NaN for that.
"""

import importlib
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from _oars.engine import prims
from _oars.engine.core import dtypes
from _oars.engine.core.devices import DeviceArray
from _oars.engine.core.dtypes import BY_NUMPY, DType
from _oars.engine.core.primitive import Primitive, Spec
from _oars.engine.core.shapes import Shape

Routine = Callable[..., Any]  # of CuPy, the arrays and the params
_WIDE = frozenset({dtypes.float32, dtypes.float64, dtypes.complex64, dtypes.complex128})
_ORDERED = dtypes.INTEGERS | {dtypes.float32, dtypes.float64}
_TOTALS = dtypes.INTEGERS | {dtypes.float64, dtypes.complex128}


def _transform(name: str) -> Routine:
    def run(cupy: Any, x: Any, axes: Shape, norm: str, size: int | None = None) -> Any:
        sizes = None if size is None else [*(x.shape[axis] for axis in axes[:-1]), size]
        return getattr(cupy.fft, name)(x, sizes, axes, norm) if axes and size != 0 else None

    return run


def _factorising(routine: Routine) -> Routine:
    def run(cupy: Any, *arrays: Any, **params: Any) -> Any:
        if not all(cupy.isfinite(each).all() for each in arrays):
            return None
        try:
            with importlib.import_module("cupyx").errstate(linalg="raise"):
                result = routine(cupy, *arrays, **params)
        except np.linalg.LinAlgError:
            return None
        parts = result if isinstance(result, tuple) else [result]
        return result if all(cupy.isfinite(each).all() for each in parts) else None

    return run


def _solve(cupy: Any, a: Any, b: Any, strict: bool) -> Any:
    batch = np.broadcast_shapes(a.shape[:-2], b.shape[:-2])
    return cupy.linalg.solve(*(cupy.broadcast_to(x, batch + x.shape[-2:]) for x in (a, b)))


def _argsort(cupy: Any, x: Any, axis: int, descending: bool, count: int) -> Any:
    """Equal elements keep their order, so a descending sort reverses its input too."""
    if descending:
        order = x.shape[axis] - 1 - cupy.flip(cupy.argsort(cupy.flip(x, axis), axis), axis)
    else:
        order = cupy.argsort(x, axis)
    return order[(slice(None),) * axis + (slice(count),)]


def _sort(cupy: Any, x: Any, axis: int, descending: bool) -> Any:
    ordered = cupy.sort(x, axis)
    return cupy.flip(ordered, axis).copy() if descending else ordered


def _nonzero(cupy: Any, x: Any) -> Any:
    return cupy.argwhere(x).T.copy() if x.ndim else None


def _running(name: str) -> Routine:
    return lambda cupy, x, axis: getattr(cupy, name)(x, axis, x.dtype)


ROUTINES: dict[Primitive, tuple[frozenset[DType], Routine]] = {
    **{
        x: (_WIDE, _transform(x.name)) for x in (prims.fftn, prims.ifftn, prims.rfftn, prims.irfftn)
    },
    prims.solve: (_WIDE, _factorising(_solve)),
    prims.cholesky: (_WIDE, _factorising(lambda cupy, x: cupy.linalg.cholesky(x))),
    prims.log_determinant: (_WIDE, _factorising(lambda cupy, x: tuple(cupy.linalg.slogdet(x)))),
    prims.eigvalsh: (_WIDE, _factorising(lambda cupy, x: cupy.linalg.eigvalsh(x))),
    prims.svdvals: (_WIDE, _factorising(lambda cupy, x: cupy.linalg.svd(x, compute_uv=False))),
    prims.sort: (_ORDERED, _sort),
    prims.argsort: (_ORDERED, _argsort),
    prims.cumulative_sum: (_TOTALS, _running("cumsum")),
    prims.cumulative_product: (_TOTALS, _running("cumprod")),
    prims.concatenate: (dtypes.ALL, lambda cupy, *parts, axis: cupy.concatenate(parts, axis)),
    prims.nonzero: (_ORDERED | {dtypes.bool}, _nonzero),
}


def call_library(
    device: Any, primitive: Primitive, arrays: Sequence[DeviceArray], params: dict[str, Any]
) -> Any:
    allowed, routine = ROUTINES.get(primitive, (frozenset(), None))
    if routine is None or BY_NUMPY[arrays[0].dtype] not in allowed:
        return None
    # cuFFT reads real input as complex, and so needs it aligned as that.
    held = [device.aligned(x) for x in arrays] if primitive is prims.rfftn else arrays
    result = routine(device.cupy, *map(device.typed, held), **params)
    specs = primitive.rule(*(Spec(x.shape, BY_NUMPY[x.dtype]) for x in arrays), **params)
    if isinstance(result, tuple):
        return tuple(device.adopted(each, spec.dtype.numpy) for each, spec in zip(result, specs))
    return None if result is None else device.adopted(result, specs.dtype.numpy)
