"""The fixed boxes, around each cell of a feature map, from which a detector predicts."""

from __future__ import annotations

import math
from collections.abc import Sequence

import numpy as np

from _oars import ops
from _oars.engine import prims
from _oars.engine.core.tensor import Tensor
from _oars.engine.runtime.ops import op
from _oars.ops.vision.boxes import checked, rounded_like

_SAME_RATIO = 1e-6


def _numbers(values: Sequence[float] | float, what: str, count: int = 0) -> list[float]:
    numbers = np.ravel(values).astype(float).tolist()
    if count and len(numbers) != count:
        raise ValueError(f"{what} must be {count} numbers, got {numbers}")
    return numbers


def _positive(values: Sequence[float] | float, what: str) -> list[float]:
    numbers = _numbers(values, what)
    if not numbers or min(numbers) <= 0:
        raise ValueError(f"{what} must be one or more positive numbers, got {numbers}")
    return numbers


def _cells(input: Tensor) -> list[Tensor]:
    """Each cell's column and row, as [height, width, 1]."""
    features = checked(input, "input", "images", "channels", "height", "width")
    dims = (*features.dims[2:], 1)
    return [
        prims.broadcast(prims.cast(prims.positions(dims, axis), features.dtype), dims=dims)
        for axis in (1, 0)
    ]


def _around(centres: list[Tensor], sizes: list[tuple[float, float]]) -> list[Tensor]:
    reaches = [ops.to_tensor(each, centres[0].dtype) / 2 for each in zip(*sizes)]
    return [centre + sign * reach for sign in (-1, 1) for centre, reach in zip(centres, reaches)]


def _with_variances(
    boxes: Tensor, variance: Sequence[float] | float, like: Tensor
) -> tuple[Tensor, Tensor]:
    boxes = rounded_like(boxes, like)
    variances = ops.to_tensor(_numbers(variance, "variance", 4), boxes.dtype)
    return boxes, prims.copy(prims.broadcast(variances, dims=boxes.dims))


@op(public=False)
def prior_box(
    input: Tensor,
    image: Tensor,
    min_sizes: Sequence[float] | float,
    max_sizes: Sequence[float] | float | None = None,
    aspect_ratios: Sequence[float] | float = (1.0,),
    variance: Sequence[float] | float = (0.1, 0.1, 0.2, 0.2),
    flip: bool = False,
    clip: bool = False,
    steps: Sequence[float] | float = (0.0, 0.0),
    offset: float = 0.5,
    min_max_aspect_ratios_order: bool = False,
    name: str | None = None,
) -> tuple[Tensor, Tensor]:
    """SSD's boxes as fractions of the image, `[height, width, priors, 4]`, and their variances.

    Args:
        input: A feature map, `[N, C, height, width]`, each of whose cells gets the same priors.
        image: The images, `[N, C, H, W]`. Only their size counts.
        min_sizes: In pixels. Each gives a square, and a box of that area for each other ratio.
        max_sizes: One for each of `min_sizes`, to add a square whose side is their geometric mean.
        aspect_ratios: Widths over heights. 1 is always among them.
        variance: Four numbers, which are repeated for each box.
        flip: Whether the ratios' inverses are added.
        clip: Whether coordinates are clipped to lie from 0 to 1.
        steps: A cell's width and height in pixels. If either is 0, the cells cover the image.
        offset: Where a box's centre lies in its cell, from 0 to 1.
        min_max_aspect_ratios_order: Whether the larger square comes second, as in Caffe, and not
            last.

    >>> oars.vision.ops.prior_box(oars.ones([1, 1, 1, 1]), oars.ones([1, 3, 8, 8]), [4])[0].tolist()
    [[[[0.25, 0.25, 0.75, 0.75]]]]
    """
    smallest = _positive(min_sizes, "min_sizes")
    largest = _numbers(() if max_sizes is None else max_sizes, "max_sizes")
    if largest and len(largest) != len(smallest):
        raise ValueError(f"max_sizes {largest} must have one size for each of min_sizes {smallest}")
    ratios = [1.0]
    for ratio in _numbers(aspect_ratios, "aspect_ratios"):
        if all(abs(ratio - other) >= _SAME_RATIO for other in ratios):
            ratios += _positive(ratio, "aspect_ratios") + [1 / ratio] * bool(flip)
    sizes = []
    for n, size in enumerate(smallest):
        own = [(size * math.sqrt(ratio), size / math.sqrt(ratio)) for ratio in ratios]
        if largest:
            side = math.sqrt(size * largest[n])
            own.insert(1 if min_max_aspect_ratios_order else len(own), (side, side))
        sizes += own
    cells, strides = _cells(input), _numbers(steps, "steps", 2)
    extent = checked(image, "image", "images", "channels", "height", "width").dims[:1:-1]
    centres = [
        (cell + offset) * stride if all(strides) else (cell + offset) * whole / count
        for cell, stride, whole, count in zip(cells, strides, extent, input.dims[:1:-1])
    ]
    boxes = ops.stack(
        [edge / whole for edge, whole in zip(_around(centres, sizes), extent * 2)], -1
    )
    return _with_variances(boxes.clip(0, 1) if clip else boxes, variance, input)


@op(public=False)
def anchor_generator(
    input: Tensor,
    anchor_sizes: Sequence[float],
    aspect_ratios: Sequence[float],
    variances: Sequence[float] = (0.1, 0.1, 0.2, 0.2),
    stride: Sequence[float] = (16.0, 16.0),
    offset: float = 0.5,
) -> tuple[Tensor, Tensor]:
    """Faster R-CNN's anchors in pixels, [height, width, ratios * sizes, 4], and their variances.

    >>> settings = "anchor_sizes", [32.0], "aspect_ratios", [1.0]
    >>> oars._legacy_C_ops.anchor_generator(oars.ones([1, 1, 1, 1]), *settings)[0].tolist()
    [[[[-8.0, -8.0, 23.0, 23.0]]]]
    """
    across, down = strides = _numbers(stride, "stride", 2)
    sizes = []
    for ratio in _positive(aspect_ratios, "aspect_ratios"):
        width = math.floor(math.sqrt(across * down / ratio) + 0.5)
        height = math.floor(np.float32(width) * np.float32(ratio) + 0.5)
        for size in _positive(anchor_sizes, "anchor_sizes"):
            sizes.append((size / across * width - 1, size / down * height - 1))
    centres = [cell * step + offset * (step - 1) for cell, step in zip(_cells(input), strides)]
    return _with_variances(ops.stack(_around(centres, sizes), -1), variances, input)


def density_prior_box(
    input: Tensor,
    image: Tensor,
    densities: Sequence[int],
    fixed_sizes: Sequence[float],
    fixed_ratios: Sequence[float],
    variances: Sequence[float] = (0.1, 0.1, 0.2, 0.2),
    clip: bool = True,
    step_w: float = 0.0,
    step_h: float = 0.0,
    offset: float = 0.5,
    flatten_to_2d: bool = False,
) -> tuple[Tensor, Tensor]:
    """FaceBoxes' priors: each size and ratio on a grid of `density` by `density` in each cell."""
    extent = checked(image, "image", "images", "channels", "height", "width").dims[:1:-1]
    steps = [step_w, step_h]
    steps = steps if all(steps) else [n / count for n, count in zip(extent, input.dims[:1:-1])]
    side, sizes, shifts = math.floor((steps[0] + steps[1]) / 2), [], []
    for size, density in zip(fixed_sizes, densities, strict=True):
        marks = [(n + 0.5) * (side // density) - side / 2 for n in range(density)]
        for ratio in _positive(fixed_ratios, "fixed_ratios"):
            sizes += [(size * math.sqrt(ratio), size / math.sqrt(ratio))] * density**2
            shifts += [(across, down) for down in marks for across in marks]
    centres = [
        ops.concat([(cell + offset) * step + each for each in shift], -1)
        for cell, step, shift in zip(_cells(input), steps, zip(*shifts))
    ]
    edges = [edge / whole for edge, whole in zip(_around(centres, sizes), extent * 2)]
    boxes = ops.stack(
        [*(x.clip(min=0) for x in edges[:2]), *(x.clip(max=1) for x in edges[2:])], -1
    )
    boxes = boxes.clip(0, 1) if clip else boxes
    return _with_variances(boxes.reshape([-1, 4]) if flatten_to_2d else boxes, variances, input)
