"""Resizing, and sampling on a grid."""

import math
from types import SimpleNamespace as Arguments
from typing import Any

import numpy as np

from _oars.engine.core import dtypes
from _oars.engine.core.dim import is_known, largest, surely
from _oars.engine.core.primitive import Spec
from _oars.engine.runtime.trees import leaves
from _oars.onnx.emitter import Emitter
from _oars.onnx.indexing import element
from _oars.onnx.shaping import iota, take
from _oars.onnx.tables import alike, plain, require, writes
from _oars.onnx.terms import Term
from _oars.onnx.windows import Image
from _oars.ops import nn as F


def _numbers(given: Any, count: int) -> list[Any]:
    """From tensors and numbers that have one for each axis, or one for all."""
    found: list[Any] = []
    for each in leaves(given):
        if isinstance(each, Term):
            require(is_known(*each.dims))
            known = None if each.value is None else each.value.ravel().tolist()
            found += known or [element(each, n) for n in range(math.prod(each.dims))]
        else:
            found += np.ravel(each).tolist() if is_known(each) else [each]
    return (found * count)[:count]


def _resized(image: Image, factors: list[float] | None, counts: list[int], **options: Any) -> Term:
    e = image.x.e
    nothing = e.constant(np.zeros(0, np.float32))  # opset 11 lets no input be left out
    if factors:
        return image.apply(
            "Resize", nothing, e.constant(np.array([1, 1, *factors], "f")), **options
        )
    return image.apply(
        "Resize", nothing, nothing, e.integers([*image.x.dims[:2], *counts]), **options
    )


def _nearest(image: Image, counts: list[int], ratios: list[float]) -> Term:
    """Resize rounds positions in another way than Paddle, so it serves for whole factors only."""
    e, x = image.x.e, image.x
    if is_known(*ratios) and all(ratio > 0 and 1 / ratio % 1 == 0 for ratio in ratios):
        require(x.dtype is dtypes.float32)
        options = {"coordinate_transformation_mode": "asymmetric", "nearest_mode": "floor"}
        return _resized(image, [1 / ratio for ratio in ratios], counts, **options)
    repeats = e.number(sum(1 / ratio % 1 for ratio in ratios) == 0)
    keeps = e.number(sum(abs(n - size) for n, size in zip(counts, image.sizes)) == 0)
    for axis, (size, count, ratio) in enumerate(zip(image.sizes, counts, ratios), 2):
        positions = iota(e, count)
        index = (positions.cast(dtypes.float32) * ratio).cast(dtypes.int64).at_most(size - 1)
        x = take(x, (repeats | keeps).choose(positions * size / largest(count, 1), index), axis)
    return image.restored(x)


@writes(F.interpolate)
def _interpolate(e: Emitter, like: Spec, a: Arguments) -> Term:
    mode = a.mode.lower()
    require(mode != "area", type(a.align_mode) is int, not a.antialias)
    image, factors = Image(like, a), None
    if a.size is None:
        factors = _numbers(a.scale_factor, image.rank)
        counts = [math.floor(size * factor) for size, factor in zip(image.sizes, factors)]
        factors = None if a.recompute_scale_factor else factors
    else:
        counts = [math.floor(each) for each in _numbers(a.size, image.rank)]
    if mode == "nearest":
        ratios = [size / largest(count, 1) for size, count in zip(image.sizes, counts)]
        return _nearest(image, counts, [1 / each for each in factors] if factors else ratios)
    require(alike(a.x))
    if a.align_corners:
        factors, positions = None, "align_corners"
    elif mode == "bicubic":
        require(*(surely(count != 1) for count in counts))  # where Paddle takes the start
        positions = "half_pixel"
    elif a.align_mode:
        positions = "asymmetric"
    else:  # they differ where an axis shrinks to 1
        positions = "pytorch_half_pixel" if image.rank == 2 else "half_pixel"
    # Resize works out its result's size in float32, where only a short factor is exact.
    require(plain(factors) and all(each * 256 % 1 == 0 for each in factors or ()))
    kind = "cubic" if mode == "bicubic" else "linear"
    return _resized(image, factors, counts, mode=kind, coordinate_transformation_mode=positions)


@writes(F.grid_sample)
def _grid_sample(e: Emitter, like: Spec, a: Arguments) -> Term:
    require(e.opset >= 16, alike(a.x, a.grid), a.x.ndim == 4)
    options = {"padding_mode": a.padding_mode, "align_corners": int(a.align_corners)}
    options |= {"mode": "nearest"} if a.mode == "nearest" else {}  # opset 20 renames the default
    return e.op("GridSample", a.x, a.grid, dims=like.dims, **options)
