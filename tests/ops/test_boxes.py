"""What the table's rows for the box ops cannot show: many tiles, polygons, memory and errors."""

import tracemalloc

import numpy as np
import pytest
from oars.vision import ops

import oars
from _oars.engine.prims import suppression
from _oars.engine.prims.overlaps import pairwise_iou
from tests.ops.cases import boxes as reference
from tests.ops.table import Draw


@pytest.fixture
def small_tiles(monkeypatch):
    monkeypatch.setattr(suppression, "_ROWS", 5)
    monkeypatch.setattr(suppression, "_COLUMNS", 3)


@pytest.mark.parametrize("eta", [1.0, 0.96875])
def test_greedy_suppression_across_tiles(small_tiles, eta):
    draw = Draw("float64")
    given = reference.boxes(draw, 1, 60), reference.scores(draw, 1, 2, 60)
    settings = None, 0.0, -1, -1, 0.625, True, eta, -1
    got = oars._C_ops.multiclass_nms3(*map(oars.to_tensor, given), *settings)
    for result, wanted in zip(got, reference.multiclass(*given, *settings), strict=True):
        np.testing.assert_array_equal(result, wanted)


def test_matrix_suppression_across_tiles(small_tiles):
    draw = Draw("float64")
    given = reference.boxes(draw, 1, 23) + draw(1, 23, 4, low=0, high=0.5), draw(1, 1, 23, low=0)
    settings = 0.0, 0.0, -1, -1, False, 2.0, -1, True, True
    got = ops.matrix_nms(*map(oars.to_tensor, given), *settings)
    np.testing.assert_allclose(got[0], reference.matrix(*given, *settings)[0])


def test_suppression_takes_linear_memory():
    low = np.arange(3000, dtype="float32")[:, None].repeat(2, 1)
    boxes = oars.to_tensor(np.concatenate([low, low + 1], 1))
    tracemalloc.start()
    kept = ops.nms(boxes)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert len(kept) == 3000
    assert peak < 3000**2 / 2


def test_polygons_overlap_by_area_whichever_way_they_wind():
    square = [0, 0, 2, 0, 2, 2, 0, 2]
    diamond, dart = [1, 0, 0, 1, 1, 2, 2, 1], [0, 0, 1, 1, 0, 2, 2, 1]
    across, apart = [1, 1, 2, 0, 3, 1, 2, 2], [5, 5, 6, 5, 6, 6, 5, 6]
    others = np.float64([square, diamond, dart, across, apart]).T
    with np.errstate(all="ignore"):
        iou = pairwise_iou(np.float64([square]).T, others, 0)
    np.testing.assert_allclose(iou, [[1, 1 / 2, 1 / 4, 1 / 5, 0]])
    polygons, scores = oars.to_tensor(others.T[None]), oars.ones([1, 1, 5], "float64")
    found = oars._C_ops.multiclass_nms3(polygons, scores, None, 0.0, -1, -1, 0.4, True, 1.0, -1)
    assert found[1].flatten().tolist() == [0, 2, 3, 4]


def test_points_suppress_each_other_in_detections_only():
    points = oars.ones([2, 4])
    assert ops.nms(points).tolist() == [0, 1]
    settings = None, 0.0, -1, -1, 0.5, True, 1.0, -1
    found = oars._C_ops.multiclass_nms3(points[None], oars.ones([1, 1, 2]), *settings)
    assert found[2].tolist() == [1]


def test_no_gradient_passes_through_boxes():
    x = oars.ones([1, 6, 1, 1])
    boxes = oars.to_tensor([[0.0, 0, 2, 2]])
    x.stop_gradient = boxes.stop_gradient = False
    assert ops.box_coder(boxes, boxes + 1, boxes).stop_gradient
    assert ops.yolo_box(x, oars.to_tensor([[8, 8]]), [2, 2], 1, 0.0, 8)[0].stop_gradient
    assert ops.distribute_fpn_proposals(boxes, 2, 3, 4, 224)[0][0].stop_gradient


def test_half_boxes_give_half_results():
    boxes = oars.to_tensor([[0.0, 0, 600, 600], [0, 0, 600, 590]], "float16")
    assert ops.nms(boxes).tolist() == [0]  # their areas are beyond float16
    assert ops.box_coder(boxes, None, boxes).dtype == oars.float16


def test_errors_name_the_op_and_the_argument():
    boxes = oars.ones([3, 4])
    with pytest.raises(ValueError, match=r"nms: scores must have shape \[3\], got \[2\]"):
        ops.nms(boxes, 0.5, oars.ones([2]))
    with pytest.raises(ValueError, match=r"yolo_box: x must have shape \[images, 12, "):
        ops.yolo_box(oars.ones([1, 6, 1, 1]), oars.ones([1, 2], "int32"), [1, 1, 2, 2], 1, 0.1, 8)
    with pytest.raises(ValueError, match="distribute_fpn_proposals: rois_num must not add up to"):
        ops.distribute_fpn_proposals(boxes, 2, 3, 2, 8, rois_num=oars.to_tensor([2, 2]))
