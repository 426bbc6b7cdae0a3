"""The operators of detectors: anchors, box coding, proposals and suppression."""

from collections.abc import Sequence
from typing import Any

from _oars.engine.core.tensor import Tensor
from _oars.export.operators.regions import counts_of
from _oars.export.operators.table import operator, row
from _oars.ops.vision import anchors, box_coding, nms, proposals

row("nms", nms.nms, "boxes ; iou_threshold=threshold > KeepBoxesIdxs")
row(
    "anchor_generator",
    anchors.anchor_generator,
    "input ; anchor_sizes aspect_ratios variances stride offset > Anchors Variances",
)
row(
    "yolo_box",
    box_coding.yolo_box,
    """x img_size=ImgSize ; anchors class_num conf_thresh downsample_ratio clip_bbox scale_x_y
    iou_aware iou_aware_factor > Boxes Scores""",
)


@operator(
    "prior_box",
    """input image ; min_sizes max_sizes aspect_ratios variance=variances flip clip step_w step_h
    offset min_max_aspect_ratios_order > Boxes Variances""",
)
def prior_box(step_w: float = 0, step_h: float = 0, **arguments: Any) -> tuple[Tensor, Tensor]:
    arguments = {"flip": True, "clip": True} | arguments
    return anchors.prior_box(steps=(step_w, step_h), **arguments)


@operator(
    "box_coder",
    """prior_box=PriorBox variances=PriorBoxVar target_box=TargetBox ; code_type box_normalized axis
    variance > OutputBox""",
)
def box_coder(
    variances: Tensor | None = None, variance: Sequence[float] = (), **arguments: Any
) -> Tensor:
    units = (variance or None) if variances is None else variances
    return box_coding.box_coder(prior_box_var=units, **arguments)


@operator(
    "multiclass_nms3",
    """bboxes=BBoxes scores rois_num=RoisNum ; score_threshold nms_top_k keep_top_k nms_threshold
    normalized nms_eta background_label @offsets=BBoxes > Out Index NmsRoisNum""",
)
def multiclass_nms(
    rois_num: Tensor | None = None, offsets: Tensor | None = None, **arguments: Any
) -> tuple[Tensor, ...]:
    return nms.multiclass_nms(rois_num=counts_of(rois_num, offsets), **arguments)


@operator(
    "matrix_nms",
    """bboxes=BBoxes scores ; score_threshold nms_top_k keep_top_k post_threshold use_gaussian
    gaussian_sigma background_label normalized > Out Index RoisNum""",
)
def matrix_nms(post_threshold: float = 0, **arguments: Any) -> tuple[Any, ...]:
    found = nms.matrix_nms(post_threshold=post_threshold, return_index=True, **arguments)
    return found[0], found[2], found[1]


@operator(
    "generate_proposals/generate_proposals_v2",
    """scores bbox_deltas=BboxDeltas img_size=ImShape anchors variances ; pre_nms_top_n=pre_nms_topN
    post_nms_top_n=post_nms_topN nms_thresh min_size eta pixel_offset
    > RpnRois RpnRoiProbs RpnRoisNum""",
)
def generate_proposals(pixel_offset: bool = True, **arguments: Any) -> tuple[Any, ...]:
    return proposals.generate_proposals(
        pixel_offset=pixel_offset, return_rois_num=True, **arguments
    )


_LEVELS = """fpn_rois=FpnRois rois_num=RoisNum ; min_level max_level refer_level refer_scale
    pixel_offset > MultiFpnRois"""


@operator("/distribute_fpn_proposals", f"{_LEVELS} RestoreIndex MultiLevelRoIsNum")
def distribute(pixel_offset: bool = True, **arguments: Any) -> tuple[Any, ...]:
    return proposals.distribute_fpn_proposals(pixel_offset=pixel_offset, **arguments)


@operator("distribute_fpn_proposals/", f"{_LEVELS} MultiLevelRoIsNum RestoreIndex")
def distribute_with_counts_first(**arguments: Any) -> tuple[Any, ...]:
    levels, restore, counts = distribute(**arguments)
    return levels, counts, restore
