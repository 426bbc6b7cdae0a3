"""A detector's suppression and proposals as Paddle's operators. Their primitives have none."""

from types import SimpleNamespace as Arguments
from typing import Any

from _oars.engine.core import dtypes
from _oars.engine.core.dim import unknown
from _oars.engine.core.primitive import Spec
from _oars.export import primitives
from _oars.export.emitter import Emitter, Term
from _oars.export.whole_ops import alike, plain, require, writes
from _oars.ops.vision.nms import matrix_nms, multiclass_nms, nms
from _oars.ops.vision.proposals import distribute_fpn_proposals, generate_proposals


def _settings(a: Arguments, **kinds: type) -> dict[str, Any]:
    """The arguments that are attributes of the same name."""
    require(plain(*(getattr(a, name) for name in kinds)))
    return {name: kind(getattr(a, name)) for name, kind in kinds.items()}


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
    settings = _settings(a, **_RANKING, nms_threshold=float, nms_eta=float)
    inputs = [a.bboxes, a.scores, _counts(e, a.rois_num) if a.scores.ndim == 2 else None]
    return e.several("multiclass_nms3", inputs, like, **settings)


@writes(matrix_nms)
def _matrix_nms(e: Emitter, like: Any, a: Arguments) -> list[Term]:
    require(alike(a.bboxes, a.scores))
    settings = _settings(
        a, **_RANKING, post_threshold=float, use_gaussian=bool, gaussian_sigma=float
    )
    specs = [Spec((unknown(), 6), a.bboxes.dtype), _int32(1), _int32()]
    table, index, counts = e.several("matrix_nms", [a.bboxes, a.scores], specs, **settings)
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
    settings = _settings(
        a, **counts, nms_thresh=float, min_size=float, eta=float, pixel_offset=bool
    )
    return e.several("generate_proposals", inputs, [*like[:2], _int32()], **settings)[: len(like)]


@writes(distribute_fpn_proposals)
def _distribute(e: Emitter, like: list[Spec], a: Arguments) -> list[Term]:
    require(alike(a.fpn_rois), a.rois_num)
    levels = dict.fromkeys(("min_level", "max_level", "refer_level", "refer_scale"), int)
    settings, count = _settings(a, **levels, pixel_offset=bool), len(like) // 2
    specs = [like[:count], like[count + 1 :], like[count]]
    inputs = [a.fpn_rois, _counts(e, a.rois_num)]
    boxes, counts, restore = e.several("distribute_fpn_proposals", inputs, specs, **settings)
    return [*boxes, restore, *counts]
