"""The operators that resize or resample images, in their three generations."""

import math
from collections.abc import Sequence
from typing import Any

from _oars import ops
from _oars.engine.core.dim import is_known, largest, surely
from _oars.engine.core.tensor import Tensor
from _oars.export.operators.networks import format_for
from _oars.export.operators.table import operator, row
from _oars.ops import nn as F
from _oars.ops.arguments import as_ints
from _oars.ops.nn.interpolate import as_factors, resampled
from _oars.ops.nn.spatial import channels_first, in_format

row("grid_sample/grid_sampler", F.grid_sample, "x grid ; mode padding_mode align_corners > Output")


@operator("affine_grid", "theta #out_shape=OutputShape|output_shape ; align_corners > Output")
def affine_grid(theta: Tensor, out_shape: Any, align_corners: bool = True) -> Tensor:
    is_wrapped = isinstance(out_shape, list) and len(out_shape) == 1  # if translated to PIR
    return F.affine_grid(theta, out_shape[0] if is_wrapped else out_shape, align_corners)


_MODES = ("nearest", "linear", "bilinear", "bicubic", "trilinear")
_SIGNATURE = """x #size=OutSize #sizes=SizeTensor #factors=Scale ; scale out_d out_h out_w
    interp_method align_corners align_mode data_format=data_layout"""


def _each_axis(given: Any, rank: int) -> tuple[int, ...]:
    """They are checked later, inside an op, since an export cannot compare sizes outside one."""
    counts = as_ints(given, "size")
    return counts * rank if len(counts) == 1 else counts


def _target(
    rank: int,
    size: Any = None,
    sizes: Any = None,
    factors: Any = None,
    scale: Any = None,
    out_d: int = -1,
    out_h: int = -1,
    out_w: int = -1,
) -> tuple[Any, Any]:
    """The sizes and the factors; either may be None. `size` leaves the factors in force."""
    if sizes is not None:
        return _each_axis(sizes, rank), None
    if factors is None and isinstance(scale, Sequence) and scale:
        factors = scale if min(scale) > 0 else None
    elif factors is None and scale and scale > 0:
        factors = scale
    if size is not None:
        return _each_axis(size, rank), factors
    return (out_d, out_h, out_w)[-rank:] if factors is None else None, factors


@operator(" ".join(f"{mode}_interp/" for mode in _MODES), _SIGNATURE)
def interpolate(
    x: Tensor,
    interp_method: str = "bilinear",
    align_corners: bool = True,
    align_mode: int = 1,
    data_format: str = "NCHW",
    antialias: bool = False,
    **target: Any,
) -> Tensor:
    size, factors = _target(x.ndim - 2, **target)
    layout = format_for(x, data_format)
    if size is not None and factors is not None and not antialias:
        return _legacy(x, True, interp_method, align_corners, align_mode, layout, **target)
    if interp_method == "nearest" and align_corners:
        return _nearest_with_corners(x, F.interpolate(x, size, factors, data_format=layout).dims)
    options = interp_method, align_corners, int(align_mode), layout
    return F.interpolate(x, size, factors, *options, antialias=antialias)


@operator("interp_antialias/", _SIGNATURE)
def interpolate_with_antialias(**arguments: Any) -> Tensor:
    return interpolate(antialias=True, **arguments)


def _nearest_with_corners(x: Tensor, dims: Sequence[int]) -> Tensor:
    """Older models have this, though `F.interpolate` refuses it."""
    for axis, (size, count) in enumerate(zip(x.dims, dims)):
        if not surely(size == count):
            places = ops.arange(count, dtype="float32") * ((size - 1) / largest(count - 1, 1))
            x = x.index_select((places.astype("float64") + 0.5).astype("int64"), axis)
    return x


def _scaled(size: int, factor: float) -> int:
    """Paddle 2 multiplies in float32, where 10 * 0.7 is 7. Veltkamp's split rounds so, by
    arithmetic that a symbolic size can follow."""
    product = size * factor
    if surely(factor * 256 % 1 == 0):  # the product is exact
        return math.floor(product)
    spread = product * (2.0**29 + 1)
    return math.floor(spread - (spread - product))


def _legacy(
    x: Tensor,
    steps_by_factor: bool,
    interp_method: str = "bilinear",
    align_corners: bool = True,
    align_mode: int = 1,
    data_format: str = "NCHW",
    **target: Any,
) -> Tensor:
    rank, layout = x.ndim - 2, format_for(x, data_format)
    options, y = (interp_method, align_corners, align_mode, layout), channels_first(x, rank, layout)
    sizes, (counts, factors) = y.dims[2:], _target(rank, **target)
    factors = None if factors is None else as_factors(factors, rank)
    counts = counts or tuple(map(_scaled, sizes, factors or ()))
    usual: dict[str, Any]
    if factors is None or not steps_by_factor:
        ratios, usual = [n / largest(count, 1) for n, count in zip(sizes, counts)], {"size": counts}
        is_usual = True
    else:
        ratios, usual = [1 / factor for factor in factors], {"factors": factors}
        is_usual = all(surely(c == math.floor(n * f)) for c, n, f in zip(counts, sizes, factors))
        if not is_usual and not is_known(*sizes) and target.get("size") is None:
            # An export needs the op, so the factor grows by the last bit that float32 rounded up.
            pairs: Any = zip(factors, ((c + 1e-9) / n for c, n in zip(counts, sizes)))
            is_usual, usual = True, {"factors": [largest(*pair) for pair in pairs]}
    is_usual = is_usual and (rank == 2 or not any(surely(count == 1) for count in counts))
    if interp_method == "nearest" and align_corners:
        return interpolate(x, *options, size=counts)
    if is_usual:
        return interpolate(x, *options, **usual)
    ratios = [0 if surely(count == 1) else ratio for count, ratio in zip(counts, ratios)]
    return in_format(resampled(y, counts, ratios, *options[:3]), layout)


@operator(" ".join(f"/{mode}_interp_v2" for mode in _MODES), _SIGNATURE)
def interpolate_v2(x: Tensor, **arguments: Any) -> Tensor:
    return _legacy(x, True, **arguments)


@operator(" ".join(f"/{mode}_interp" for mode in _MODES), _SIGNATURE)
def interpolate_v1(x: Tensor, **arguments: Any) -> Tensor:
    """Here a factor gives the sizes and no more: the step between samples follows from those."""
    return _legacy(x, False, **arguments)
