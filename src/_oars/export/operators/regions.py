"""The operators that sample regions of feature maps, and YOLO's loss."""

import functools
from collections.abc import Callable
from typing import Any

from _oars import ops
from _oars.engine.core.tensor import Tensor
from _oars.export.operators.table import operator, row
from _oars.ops.vision.deform_conv import deform_conv2d
from _oars.ops.vision.roi_pooling import psroi_pool, roi_align, roi_pool
from _oars.ops.vision.yolo_loss import yolo_loss


def counts_of(counts: Tensor | None, offsets: Tensor | None) -> Tensor | None:
    """How many boxes each image has. Models before Paddle 2 say so by LoD."""
    return offsets.diff().astype("int32") if counts is None and offsets is not None else counts


def offsets_of(counts: Tensor) -> Tensor:
    return ops.concat([ops.zeros([1], "int64"), counts.astype("int64").cumsum()])


def _pooled(
    op: Callable[..., Tensor],
    pooled_height: int = 1,
    pooled_width: int = 1,
    output_channels: int = 0,  # follows from the input's
    boxes_num: Tensor | None = None,
    offsets: Tensor | None = None,
    given: Tensor | None = None,
    **arguments: Any,
) -> Tensor:
    counts = counts_of(boxes_num, offsets if given is None else given)
    if counts is None:
        raise ValueError("the boxes have neither a LoD nor a count for each image")
    return op(boxes_num=counts, output_size=(pooled_height, pooled_width), **arguments)


for name, function, more in (
    (
        "roi_align",
        functools.partial(_pooled, roi_align, aligned=False),
        "{} sampling_ratio aligned",
    ),
    ("roi_pool", functools.partial(_pooled, roi_pool), "{}"),
    ("psroi_pool", functools.partial(_pooled, psroi_pool), "output_channels {}"),
):
    attributes = "pooled_height pooled_width " + more.format("spatial_scale")
    row(f"{name}/", function, f"x boxes boxes_num ; {attributes}")
    inputs = "x boxes=ROIs boxes_num=RoisNum given=RoisLod"
    row(f"/{name}", function, f"{inputs} ; {attributes} @offsets=ROIs")
row(
    "yolo_loss/yolov3_loss",
    yolo_loss,
    """x gt_box=GTBox gt_label=GTLabel gt_score=GTScore ; anchors anchor_mask class_num
    ignore_thresh downsample_ratio use_label_smooth scale_x_y > Loss""",
)


@operator(
    "deformable_conv /deformable_conv_v1",
    """x=Input offset weight=Filter mask ; stride=strides padding=paddings dilation=dilations
    deformable_groups groups im2col_step > Output""",
)
def deformable_conv(im2col_step: int = 1, **arguments: Any) -> Tensor:
    return deform_conv2d(**arguments)
