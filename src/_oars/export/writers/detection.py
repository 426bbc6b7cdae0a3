"""A detector's boxes, regions and suppression as Paddle's operators."""

import functools
from types import SimpleNamespace as Arguments
from typing import Any

from _oars.engine.core import dtypes
from _oars.engine.core.dim import unknown
from _oars.engine.core.primitive import Spec
from _oars.export import primitives
from _oars.export.emitter import Emitter, Term
from _oars.export.writers.table import alike, numbers, plain, require, settings, writes
from _oars.ops.nn.spatial import per_axis
from _oars.ops.vision.anchors import prior_box
from _oars.ops.vision.box_coding import box_coder, yolo_box
from _oars.ops.vision.nms import matrix_nms, multiclass_nms, nms
from _oars.ops.vision.proposals import distribute_fpn_proposals, generate_proposals
from _oars.ops.vision.roi_pooling import psroi_pool, roi_align, roi_pool


def _int32(*dims: int) -> Spec:
    return Spec((unknown(), *dims), dtypes.int32)


def _counts(e: Emitter, given: Term | None) -> Term | None:
    return given and e.cast(given, dtypes.int32)


_RANKING = {
    "score_threshold": float,
    "nms_top_k": int,
    "keep_top_k": int,
    "normalized": bool,
    "background_label": int,
}


@writes(multiclass_nms)
def _multiclass_nms(e: Emitter, like: list[Spec], a: Arguments) -> list[Term]:
    require(alike(a.bboxes, a.scores))
    options = settings(a, **_RANKING, nms_threshold=float, nms_eta=float)
    inputs = [a.bboxes, a.scores, _counts(e, a.rois_num) if a.scores.ndim == 2 else None]
    return e.several("multiclass_nms3", inputs, like, **options)


@writes(matrix_nms)
def _matrix_nms(e: Emitter, like: Any, a: Arguments) -> list[Term]:
    require(alike(a.bboxes, a.scores))
    options = settings(a, **_RANKING, post_threshold=float, use_gaussian=bool, gaussian_sigma=float)
    specs = [Spec((unknown(), 6), a.bboxes.dtype), _int32(1), _int32()]
    table, index, counts = e.several("matrix_nms", [a.bboxes, a.scores], specs, **options)
    return [table, *[counts] * bool(a.return_rois_num), *[index] * bool(a.return_index)]


@writes(nms)
def _nms(e: Emitter, like: Spec, a: Arguments) -> Term:
    """Paddle's operator takes the boxes best first, and knows no categories."""
    require(alike(a.boxes), a.scores is None or a.category_idxs is None, plain(a.iou_threshold))
    if a.scores is None:
        return e.op("nms", [a.boxes], like, threshold=float(a.iou_threshold))
    gather, count = primitives.WRITERS["gather"], a.scores.dims[0]
    order = primitives.WRITERS["argsort"](e, like, a.scores, axis=0, descending=True, count=count)
    kept = e.op("nms", [gather(e, a.boxes, a.boxes, order)], like, threshold=float(a.iou_threshold))
    return gather(e, like, order, kept)


@writes(generate_proposals)
def _generate_proposals(e: Emitter, like: list[Spec], a: Arguments) -> list[Term]:
    inputs = [a.scores, a.bbox_deltas, a.img_size, a.anchors, a.variances]
    require(alike(*inputs))
    counts = {"pre_nms_top_n": int, "post_nms_top_n": int}
    options = settings(a, **counts, nms_thresh=float, min_size=float, eta=float, pixel_offset=bool)
    return e.several("generate_proposals", inputs, [*like[:2], _int32()], **options)[: len(like)]


@writes(distribute_fpn_proposals)
def _distribute(e: Emitter, like: list[Spec], a: Arguments) -> list[Term]:
    require(alike(a.fpn_rois), a.rois_num)
    levels = dict.fromkeys(("min_level", "max_level", "refer_level", "refer_scale"), int)
    options, count = settings(a, **levels, pixel_offset=bool), len(like) // 2
    specs = [like[:count], like[count + 1 :], like[count]]
    inputs = [a.fpn_rois, _counts(e, a.rois_num)]
    boxes, counts, restore = e.several("distribute_fpn_proposals", inputs, specs, **options)
    return [*boxes, restore, *counts]


def _roi_pooling(name: str, e: Emitter, like: Spec, a: Arguments) -> Term:
    require(alike(a.x), plain(a.output_size, a.spatial_scale))
    attributes: dict[str, Any] = dict(
        zip(("pooled_height", "pooled_width"), per_axis(a.output_size, 2, "output_size"))
    )
    attributes["spatial_scale"], results = float(a.spatial_scale), [like]
    if name == "roi_align":
        attributes |= {"sampling_ratio": int(a.sampling_ratio), "aligned": bool(a.aligned)}
    elif name == "roi_pool":
        results.append(Spec(like.dims, dtypes.int64))  # where each maximum was
    else:
        require(plain(like.dims[1]))
        attributes["output_channels"] = like.dims[1]
    inputs = [a.x, e.cast(a.boxes, like.dtype), e.cast(a.boxes_num, dtypes.int32)]
    return e.several(name, inputs, results, **attributes)[0]


for pooling in (roi_align, roi_pool, psroi_pool):
    writes(pooling)(functools.partial(_roi_pooling, pooling.__name__))


def _floats(given: Any) -> list[float]:
    return [] if given is None else [float(each) for each in numbers(given)]


@writes(yolo_box)
def _yolo_box(e: Emitter, like: list[Spec], a: Arguments) -> list[Term]:
    require(a.x.dtype is dtypes.float32, a.img_size.dtype.is_integer)
    options = settings(
        a,
        anchors=lambda x: list(map(int, numbers(x))),
        class_num=int,
        conf_thresh=float,
        downsample_ratio=int,
    )
    options |= settings(a, clip_bbox=bool, scale_x_y=float, iou_aware=bool, iou_aware_factor=float)
    return e.several("yolo_box", [a.x, e.cast(a.img_size, dtypes.int32)], like, **options)


@writes(prior_box)
def _prior_box(e: Emitter, like: list[Spec], a: Arguments) -> list[Term]:
    require(a.input.dtype is dtypes.float32, alike(a.input, a.image), plain(a.variance, a.steps))
    options = settings(a, min_sizes=_floats, max_sizes=_floats, aspect_ratios=_floats, offset=float)
    options |= settings(a, flip=bool, clip=bool, min_max_aspect_ratios_order=bool)
    options |= dict(zip(("step_w", "step_h"), _floats(a.steps)), variances=_floats(a.variance))
    return e.several("prior_box", [a.input, a.image], like, **options)


@writes(box_coder)
def _box_coder(e: Emitter, like: Spec, a: Arguments) -> Term:
    units = a.prior_box_var if isinstance(a.prior_box_var, Term) else None
    require(like.dtype is dtypes.float32, alike(a.prior_box, units, a.target_box))
    require(units or plain(a.prior_box_var))
    options = settings(a, code_type=str, box_normalized=bool, axis=int)
    options["variance"] = [] if units else _floats(a.prior_box_var)
    return e.op("box_coder", [a.prior_box, units, a.target_box], like, **options)
