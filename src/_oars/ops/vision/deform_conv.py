"""Deformable convolution: each tap reads the image at a learned offset from its usual place."""

from __future__ import annotations

from _oars.engine import prims
from _oars.engine.core import dtypes
from _oars.engine.core.shapes import Shape, differ
from _oars.engine.core.tensor import Tensor
from _oars.engine.runtime.ops import op
from _oars.ops.arguments import IntsLike, as_int, as_working, require
from _oars.ops.nn.spatial import per_axis

__all__ = ["deform_conv2d"]


def _check_shape(tensor: Tensor | None, dims: Shape, what: str) -> None:
    if tensor is not None and differ(tensor.dims, dims):
        raise ValueError(f"{what} must have shape {list(dims)}, got {list(tensor.dims)}")


def _neighbours(at: Tensor, size: int) -> tuple[Tensor, Tensor, Tensor]:
    """Along one axis: the weights of the two pixels around each point, and their bounds."""
    inside = (at > -1) & (at < size)
    at = prims.select(inside, at, -2)  # where both neighbours are outside
    below = prims.floor(prims.detach(at))
    share, first = (at - below)[..., None], prims.cast(below, dtypes.int64)
    return prims.select(prims.iota(size=2) == 0, 1 - share, share), first, first + 2


@op(public=False)
def deform_conv2d(
    x: Tensor,
    offset: Tensor,
    weight: Tensor,
    bias: Tensor | None = None,
    stride: IntsLike = 1,
    padding: IntsLike = 0,
    dilation: IntsLike = 1,
    deformable_groups: int = 1,
    groups: int = 1,
    mask: Tensor | None = None,
    name: str | None = None,
) -> Tensor:
    """Convolve with taps that are moved for each pixel, sampling bilinearly with zeros outside.

    Args:
        x: Images, `[N, C, height, width]`.
        offset: For each pixel of the result, a y and an x for each tap: `[N, deformable_groups *
            taps * 2, rows, columns]`.
        weight: `[out_channels, C // groups, kernel height, kernel width]`.
        bias: `[out_channels]`, or None.
        stride: The step from one window to the next: one number, or one for each axis.
        padding: The margin of zeros at both ends of each axis.
        dilation: The step from one tap to the next.
        deformable_groups: Into how many runs the channels are cut, each with its own offsets and
            mask.
        groups: Into how many runs the channels are cut, each with its own filters.
        mask: A factor for each tap, `[N, deformable_groups * taps, rows, columns]`; by default, 1.

    >>> x, shift = oars.to_tensor([[[[2.0, 4.0]]]]), oars.to_tensor([[[[0.0, 0]], [[0.5, 0.5]]]])
    >>> oars.vision.ops.deform_conv2d(x, shift, oars.ones([1, 1, 1, 1])).tolist()
    [[[[3.0, 2.0]]]]
    """
    if x.ndim != 4 or weight.ndim != 4:
        shapes = f"{list(x.dims)} and {list(weight.dims)}"
        raise ValueError(f"x and weight must have 4 dimensions, got shapes {shapes}")
    (count, channels, *sizes), (outputs, per_group, *kernel) = x.dims, weight.dims
    groups, parts = as_int(groups, "groups"), as_int(deformable_groups, "deformable_groups")
    if groups < 1 or per_group * groups != channels or outputs % groups != 0:
        raise ValueError(
            f"a weight of shape {list(weight.dims)} does not fit {channels} channels "
            f"in {groups} groups"
        )
    if parts < 1 or channels % parts != 0:
        raise ValueError(f"deformable_groups must divide the {channels} channels, got {parts}")
    strides, dilations = per_axis(stride, 2, "stride"), per_axis(dilation, 2, "dilation")
    pads = per_axis(padding, 2, "padding", least=0)
    grid = [
        (size + 2 * pad - gap * (taps - 1) - 1) // step + 1
        for size, pad, gap, taps, step in zip(sizes, pads, dilations, kernel, strides)
    ]
    taps, source = kernel[0] * kernel[1], as_working(require(x, dtypes.FLOATS))
    _check_shape(offset, (count, 2 * parts * taps, *grid), "offset")
    _check_shape(mask, (count, parts * taps, *grid), "mask")

    # A sample for each image, pixel of the result, tap and deformable group.
    dims = (count, *grid, *kernel, parts)
    pixels = count * grid[0] * grid[1]
    total = pixels * taps * parts

    def by_sample(values: Tensor, depth: int) -> Tensor:
        values = prims.reshape(
            prims.cast(values, source.dtype), dims=(count, parts, *kernel, depth, *grid)
        )
        return prims.transpose(values, perm=(4, 0, 5, 6, 2, 3, 1))

    shifts, axes = by_sample(offset, 2), []
    for n in range(2):
        usual = prims.positions(dims, 1 + n) * strides[n] - pads[n]
        usual = usual + prims.positions(dims, 3 + n) * dilations[n]
        at = prims.cast(usual, source.dtype) + shifts[n]
        axes.append(_neighbours(prims.reshape(at, dims=(total, 1)), sizes[n]))
    (rows, *down), (columns, *across) = axes
    if mask is not None:
        rows = rows * prims.reshape(by_sample(mask, 1), dims=(total, 1, 1))
    images = prims.positions(dims, 0) * parts + prims.positions(dims, 5)
    images = prims.reshape(prims.broadcast(images, dims=dims), dims=(total,))
    maps = prims.reshape(source, dims=(count * parts, channels // parts, *sizes))
    samples = prims.region_sum(prims.move_axis(maps, 1, 3), rows, columns, images, *down, *across)

    samples = prims.move_axis(prims.reshape(samples, dims=(pixels, taps, groups, per_group)), 2, 0)
    filters = prims.cast(require(weight, dtypes.FLOATS, "weight"), source.dtype)
    filters = prims.reshape(filters, dims=(groups, outputs // groups, per_group, taps))
    depth = taps * per_group
    product = prims.matmul(
        prims.reshape(samples, dims=(groups, pixels, depth)),
        prims.reshape(
            prims.transpose(filters, perm=(0, 3, 2, 1)), dims=(groups, depth, outputs // groups)
        ),
    )
    product = prims.reshape(product, dims=(groups, count, *grid, outputs // groups))
    result = prims.reshape(
        prims.transpose(product, perm=(1, 0, 4, 2, 3)), dims=(count, outputs, *grid)
    )
    if bias is not None:
        result = result + prims.flattened(prims.cast(bias, source.dtype))[:, None, None]
    return prims.cast(prims.copy(result), x.dtype)
