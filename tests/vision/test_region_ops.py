"""What the op table leaves out of RoI pooling and deformable convolution."""

import numpy as np
import pytest
from oars.static import InputSpec
from oars.vision import ops

import oars
from _oars.engine.devices.cpu.kernels import compiled_loops
from _oars.testing import modes

POOLINGS = [ops.roi_align, ops.roi_pool, ops.psroi_pool]
BOXES = [[1.0, 2.0, 9.0, 14.0], [0.0, 0.0, 20.0, 9.0], [3.0, 3.0, 8.0, 8.0]]


class Head(oars.nn.Layer):
    def __init__(self):
        super().__init__()
        self.unit = ops.ConvNormActivation(3, 27)
        self.deformable = ops.DeformConv2D(3, 8, 3, padding=1)
        self.pools = oars.nn.LayerList(
            [ops.RoIAlign(2, 0.5), ops.RoIPool((2, 3)), ops.PSRoIPool(2)]
        )

    def forward(self, x, boxes, counts):
        shifts = self.unit(x)
        x = self.deformable(x, shifts[:, :18], shifts[:, 18:])
        return [pool(x, boxes, counts) for pool in self.pools]


def test_layers_have_paddles_keys_and_export_with_unknown_sizes(tmp_path):
    head = Head().eval()
    assert {"unit.0.weight", "unit.1._mean", "deformable.bias"} < head.state_dict().keys()
    assert "unit.0.bias" not in head.state_dict()
    specs = [InputSpec([None, 3, None, None]), InputSpec([None, 4]), InputSpec([None], "int32")]
    oars.jit.save(head, path := str(tmp_path / "head"), specs)
    inputs = oars.randn([2, 3, 9, 11]), oars.to_tensor(BOXES), oars.to_tensor([2, 1], "int32")
    with modes.jit("0"):
        for got, want in zip(oars.jit.load(path)(*inputs), head(*inputs), strict=True):
            np.testing.assert_allclose(got.numpy(), want.numpy(), 1e-5, 1e-5)


def test_other_boxes_compile_nothing():
    rng, compiles = np.random.default_rng(0), []
    for count, longest in [(40, 5), (53, 300), (71, 40)]:
        x, corners = oars.randn([1, 32, 36, 44]), rng.uniform(0, 30, (count, 2))
        boxes = oars.to_tensor(np.hstack([corners, corners + rng.uniform(1, longest, (count, 2))]))
        ops.roi_align(x, boxes, oars.to_tensor([count]), 7)
        compiles.append(compiled_loops.cache_info().misses)
    assert compiles[0] == compiles[-1]


@pytest.mark.parametrize("pool", POOLINGS)
def test_boxes_get_no_gradient_and_any_box_gives_finite_values(pool):
    x = oars.ones([1, 4, 5, 5])
    boxes = oars.to_tensor([[np.nan] * 4, [0, 0, np.inf, 2], [-1e30, 0, 1e30, 9], [1, 1, 1, 1]])
    x.stop_gradient = boxes.stop_gradient = False
    (pooled := pool(x, boxes, oars.to_tensor([4]), 2)).sum().backward()
    assert pooled.isfinite().all() and x.grad.isfinite().all() and boxes.grad is None


@pytest.mark.parametrize("pool", POOLINGS)
@pytest.mark.parametrize(
    "counts, message", [([3], "1 counts, for 2"), ([1, 1], "add up"), ([4, -1], "negative")]
)
def test_counts_must_fit_the_boxes(pool, counts, message):
    with pytest.raises(ValueError, match=f"{pool.__name__}: .*{message}"):
        pool(oars.ones([2, 4, 5, 5]), oars.to_tensor(BOXES), oars.to_tensor(counts), 2)


def test_offsets_of_zero_get_the_slope_ahead_except_in_the_padding():
    """Offsets start at zero, where each sample is on a kink."""
    x, offset = oars.to_tensor([[[[1.0, 3.0]]]]), oars.zeros([1, 2, 1, 4])
    offset.stop_gradient = False
    ops.deform_conv2d(x, offset, oars.ones([1, 1, 1, 1]), padding=[0, 1]).sum().backward()
    assert offset.grad[0, :, 0].tolist() == [[0, -1, -3, 0], [0, 2, -3, 0]]


def test_an_offset_of_the_wrong_shape_is_named():
    with pytest.raises(ValueError, match=r"deform_conv2d: offset must have shape \[1, 18, 3, 3\]"):
        ops.DeformConv2D(1, 1, 3)(oars.ones([1, 1, 5, 5]), oars.ones([1, 18, 5, 5]))


def test_counts_may_be_tensors_and_categories_any_collection():
    x, one, ops = oars.ones([1, 1, 1, 1]), oars.to_tensor(1), oars.vision.ops
    assert ops.deform_conv2d(x, oars.zeros([1, 2, 1, 1]), x, deformable_groups=one).item() == 1
    scores, kinds = oars.to_tensor([0.1, 0.9]), oars.to_tensor([0, 1])
    assert ops.nms(oars.ones([2, 4]), 0.5, scores, kinds, {0.0}).tolist() == [0]
