"""Cutting images into patches, and adding patches back up."""

from __future__ import annotations

import math

from _oars.engine import prims
from _oars.engine.core.primitive import Spec
from _oars.engine.core.shapes import Shape
from _oars.engine.core.tensor import Tensor
from _oars.engine.prims.convolution import window_counts
from _oars.engine.runtime.ops import op
from _oars.ops.arguments import IntsLike, as_ints
from _oars.ops.nn.spatial import channels_first, framed, per_axis, taken
from _oars.utils.docstrings import arguments_of

__all__ = ["fold", "unfold"]

SINGULARS = {
    name: f"{name}s" for name in ("output_size", "kernel_size", "stride", "padding", "dilation")
}


class _Patches:
    """`index`, of [elements of a patch, patches], points into the flattened `padded` image."""

    def __init__(
        self,
        sizes: Shape,
        kernel_sizes: IntsLike,
        strides: IntsLike,
        paddings: IntsLike,
        dilations: IntsLike,
    ) -> None:
        kernel = per_axis(kernel_sizes, 2, "kernel_sizes")
        steps, gaps = per_axis(strides, 2, "strides"), per_axis(dilations, 2, "dilations")
        margins = as_ints(paddings, "paddings")
        margins = per_axis(margins * 2 if len(margins) == 2 else margins, 4, "paddings", least=0)
        self.padding = tuple(zip(margins[:2], margins[2:]))
        self.padded = tuple(size + sum(pair) for size, pair in zip(sizes, self.padding))
        counts = window_counts(sizes, kernel, steps, self.padding, gaps)
        if any(count < 1 for count in counts):
            raise ValueError(
                f"a kernel of {list(kernel)}, dilated by {list(gaps)}, does not fit "
                f"an image of padded size {list(self.padded)}"
            )
        dims = kernel + counts
        row, column = (
            prims.positions(dims, axis) * gaps[axis] + prims.positions(dims, axis + 2) * steps[axis]
            for axis in range(2)
        )
        self.index = prims.reshape(
            row * self.padded[1] + column, dims=(math.prod(kernel), math.prod(counts))
        )


@op(public=False)
def unfold(
    x: Tensor,
    kernel_sizes: IntsLike,
    strides: IntsLike = 1,
    paddings: IntsLike = 0,
    dilations: IntsLike = 1,
    name: str | None = None,
) -> Tensor:
    """Each patch of an image as a column: `[N, C * elements of a patch, patches]`.

    Args:
        x: Images of `[N, C, H, W]`.
        kernel_sizes: A patch's height and width, or one size for both.
        strides: The steps between patches, likewise.
        paddings: The zeros around an image: one size, one for each axis, or
            `[top, left, bottom, right]`.
        dilations: The steps between a patch's elements, or one for both axes.

    >>> oars.nn.functional.unfold(oars.to_tensor([[[[1, 2, 3]]]]), [1, 2]).tolist()
    [[[1, 2], [2, 3]]]
    """
    batch, channels, *sizes = channels_first(x, 2).dims
    patches = _Patches(tuple(sizes), kernel_sizes, strides, paddings, dilations)
    flat = prims.reshape(
        framed(x, patches.padding), dims=(batch, channels, math.prod(patches.padded))
    )
    elements, count = patches.index.dims
    columns = taken(flat, 2, patches.index)
    return prims.reshape.apply(
        columns, {"dims": (batch, channels * elements, count)}, temporary=True
    )


@arguments_of(unfold)
@op(public=False, spellings=SINGULARS)
def fold(
    x: Tensor,
    output_sizes: IntsLike,
    kernel_sizes: IntsLike,
    strides: IntsLike = 1,
    paddings: IntsLike = 0,
    dilations: IntsLike = 1,
    name: str | None = None,
) -> Tensor:
    """The adjoint of `unfold`: images of `[N, C, H, W]`, in which overlapping patches add up.

    Args:
        x: The patches as columns: `[N, C * elements of a patch, patches]`.
        output_sizes: The images' height and width, or one size for both.

    >>> oars.nn.functional.fold(oars.to_tensor([[[1, 2], [2, 3]]]), [1, 3], [1, 2]).tolist()
    [[[[1, 4, 3]]]]
    """
    sizes = per_axis(output_sizes, 2, "output_sizes")
    patches = _Patches(sizes, kernel_sizes, strides, paddings, dilations)
    elements, count = patches.index.dims
    if x.ndim != 3 or x.dims[1] % elements != 0 or x.dims[2] != count:
        raise ValueError(f"x must be [batch, channels * {elements}, {count}], got {list(x.dims)}")
    planes = x.dims[0], x.dims[1] // elements
    parts = prims.transpose(prims.reshape(x, dims=(*planes, elements, count)), perm=(2, 3, 0, 1))
    blank = prims.filled(Spec((math.prod(patches.padded), *planes), x.dtype), 0)
    total = prims.reshape(
        prims.scatter_add(blank, parts, patches.index), dims=patches.padded + planes
    )
    for axis, (size, (before, _)) in enumerate(zip(sizes, patches.padding)):
        total = prims.narrow(total, axis, before, size)
    return prims.copy(prims.transpose(total, perm=(2, 3, 0, 1)))
