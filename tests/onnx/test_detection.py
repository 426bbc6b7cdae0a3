"""Suppression and RoI pooling, on boxes that tie, have no area, or are inside out."""

import numpy as np
import pytest
from oars.static import InputSpec
from oars.vision import ops

from _oars.ops.vision.nms import multiclass_nms
from tests.onnx.running import Exported, assert_agree


def draw(rng, images, count, smallest):
    corners = rng.integers(0, 12, (images, count, 2)) * 0.75
    boxes = np.concatenate([corners, corners + rng.integers(smallest, 9, corners.shape)], 2)
    return boxes.astype("float32"), (rng.integers(0, 30, (images, 3, count)) / 30).astype("float32")


SUPPRESSIONS = {
    "plain": lambda x, s: multiclass_nms(x, s, None, 0.2, 30, 12, 0.4),
    "pixels": lambda x, s: multiclass_nms(x, s, None, 0.2, -1, -1, 0.3, False, 1.0, -1),
    "adaptive": lambda x, s: multiclass_nms(x, s, None, 0.2, 30, 25, 0.9, True, 0.8),
    "nothing": lambda x, s: multiclass_nms(x, s, None, 2.0, 30, 12),
    "linear": lambda x, s: ops.matrix_nms(x, s, 0.2, 0.11, 30, 12, return_index=True),
    "gaussian": lambda x, s: ops.matrix_nms(x, s, 0.2, 0.11, -1, -1, True, normalized=False),
    "one class": lambda x, s: ops.nms(x[0], 0.5, s[0, 0]),
}


@pytest.mark.parametrize("name", SUPPRESSIONS)
def test_the_same_boxes_survive(name, tmp_path):
    function, rng = SUPPRESSIONS[name], np.random.default_rng(0)
    model = Exported(function, [InputSpec([None, None, 4]), InputSpec([None, 3, None])], tmp_path)
    assert ("NonMaxSuppression" in model.operators) == (name in ("plain", "nothing", "one class"))
    for smallest in (1, 0, -2):
        for images, count in (2, 60), (1, 1), (3, 9), (1, 0):
            assert_agree(model, function, *draw(rng, images, count, smallest))


POOLINGS = {
    "aligned": ("RoiAlign", lambda *given: ops.roi_align(*given, (2, 3), 0.7)),
    "unaligned": ("RoiAlign", lambda *given: ops.roi_align(*given, 2, 0.5, 2, False)),
    "largest": ("MaxRoiPool", lambda *given: ops.roi_pool(*given, (3, 2), 0.7)),
}


@pytest.mark.parametrize("name", POOLINGS)
def test_regions_are_pooled_alike(name, tmp_path):
    (operator, function), rng = POOLINGS[name], np.random.default_rng(0)
    specs = [InputSpec([None, 2, None, None]), InputSpec([None, 4]), InputSpec([None], "int32")]
    model, x = Exported(function, specs, tmp_path), rng.normal(size=(3, 2, 7, 6)).astype("float32")
    assert operator in model.operators
    for counts in [20, 0, 30], [0, 0, 0]:
        for smallest in (1, 0, -4):
            boxes = draw(rng, 1, sum(counts), smallest)[0][0] - np.float32(1.87)
            assert_agree(model, function, x, boxes, np.int32(counts))
