"""The operators of detectors: anchors, box coding, proposals and suppression."""

import functools
from collections.abc import Callable, Sequence
from typing import Any

from _oars import ops
from _oars.engine.core.tensor import Tensor
from _oars.export.operators.regions import counts_of, offsets_of
from _oars.export.operators.table import F, operator, row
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


def _counting(modern: str, legacy: str, signature: str, *slots: str) -> Callable[[F], F]:
    """For an operator whose last result counts each image's rows. In a legacy model, those counts
    are also the LoD of the `slots`."""

    def add(function: F) -> F:
        @functools.wraps(function)
        def with_lods(**arguments: Any) -> tuple[Tensor, ...]:
            results = function(**arguments)
            return *results, *[offsets_of(results[-1])] * len(slots)

        row(f"{modern}/", function, signature)
        row(f"/{legacy}", with_lods, " @".join([signature, *slots]))
        return function

    return add


@_counting(
    "multiclass_nms3",
    "multiclass_nms3",
    """bboxes=BBoxes scores rois_num=RoisNum ; score_threshold nms_top_k keep_top_k nms_threshold
    normalized nms_eta background_label @offsets=BBoxes > Out Index NmsRoisNum""",
    "Out",
)
def multiclass_nms(
    rois_num: Tensor | None = None, offsets: Tensor | None = None, **arguments: Any
) -> tuple[Tensor, ...]:
    return nms.multiclass_nms(rois_num=counts_of(rois_num, offsets), **arguments)


@_counting(
    "matrix_nms",
    "matrix_nms",
    """bboxes=BBoxes scores ; score_threshold nms_top_k keep_top_k post_threshold use_gaussian
    gaussian_sigma background_label normalized > Out Index RoisNum""",
    "Out",
)
def matrix_nms(post_threshold: float = 0, **arguments: Any) -> tuple[Any, ...]:
    found = nms.matrix_nms(post_threshold=post_threshold, return_index=True, **arguments)
    return found[0], found[2], found[1]


@_counting(
    "generate_proposals",
    "generate_proposals_v2",
    """scores bbox_deltas=BboxDeltas img_size=ImShape anchors variances ; pre_nms_top_n=pre_nms_topN
    post_nms_top_n=post_nms_topN nms_thresh min_size eta pixel_offset
    > RpnRois RpnRoiProbs RpnRoisNum""",
    "RpnRois",
    "RpnRoiProbs",
)
def generate_proposals(pixel_offset: bool = True, **arguments: Any) -> tuple[Any, ...]:
    return proposals.generate_proposals(
        pixel_offset=pixel_offset, return_rois_num=True, **arguments
    )


_LEVELS = """fpn_rois=FpnRois rois_num=RoisNum ; min_level max_level refer_level refer_scale
    pixel_offset"""


@operator(
    "/distribute_fpn_proposals",
    f"""{_LEVELS} @offsets=FpnRois
    > MultiFpnRois RestoreIndex MultiLevelRoIsNum @MultiFpnRois""",
)
def distribute(
    rois_num: Any = None, offsets: Any = None, pixel_offset: bool = True, **arguments: Any
) -> tuple[Any, ...]:
    levels, restore, counts = proposals.distribute_fpn_proposals(
        pixel_offset=pixel_offset, rois_num=counts_of(rois_num, offsets), **arguments
    )
    lods = [offsets_of(each) for each in counts or (ops.shape(x)[:1] for x in levels)]
    return levels, restore, counts, lods


@operator("distribute_fpn_proposals/", f"{_LEVELS} > MultiFpnRois MultiLevelRoIsNum RestoreIndex")
def distribute_with_counts_first(**arguments: Any) -> tuple[Any, ...]:
    levels, restore, counts, _ = distribute(**arguments)
    return levels, counts, restore
