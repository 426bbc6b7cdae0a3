"""The operators that sample regions of feature maps, and YOLO's loss."""

import functools
from collections.abc import Callable
from typing import Any

from _oars.engine.core.tensor import Tensor
from _oars.export.operators.table import operator, row
from _oars.ops.vision.deform_conv import deform_conv2d
from _oars.ops.vision.roi_pooling import psroi_pool, roi_align, roi_pool
from _oars.ops.vision.yolo_loss import yolo_loss

_POOLING = "x boxes=ROIs boxes_num=RoisNum ; pooled_height pooled_width"


def _pooled(
    op: Callable[..., Tensor],
    pooled_height: int = 1,
    pooled_width: int = 1,
    output_channels: int = 0,  # follows from the input's
    **arguments: Any,
) -> Tensor:
    return op(output_size=(pooled_height, pooled_width), **arguments)


row(
    "roi_align",
    functools.partial(_pooled, roi_align, aligned=False),
    f"{_POOLING} spatial_scale sampling_ratio aligned",
)
row("roi_pool", functools.partial(_pooled, roi_pool), f"{_POOLING} spatial_scale")
row(
    "psroi_pool",
    functools.partial(_pooled, psroi_pool),
    f"{_POOLING} output_channels spatial_scale",
)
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
