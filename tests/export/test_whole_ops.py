"""An op that Paddle has an operator for is written as that operator.

tools/compare_exports.py holds the same against real Paddle and paddle2onnx.
"""

import pytest
from oars.nn import functional as F
from oars.static import InputSpec

import oars
from _oars.formats.model_files import locate, read_model
from oars import nn

# Constants, lists, and what finds an input's sizes.
PLUMBING = {"full", "full_int_array", "combine", "split_vector", "shape64", "slice", "stack"}


def written(function, shape, folder):
    oars.jit.save(function, folder / "model", [InputSpec(shape)])
    return list(read_model(*locate(folder / "model")).body.walk())


@pytest.mark.parametrize(
    ("function", "names"),
    [
        (F.elu, "elu"),
        (F.selu, "selu"),
        (F.mish, "mish"),
        (F.hardtanh, "hardtanh"),
        (nn.PReLU(4), "prelu"),
        (nn.GroupNorm(2, 4), "group_norm"),
        (nn.InstanceNorm2D(4), "instance_norm"),
        (nn.BatchNorm2D(4, weight_attr=False), "batch_norm_"),
        (nn.AdaptiveMaxPool2D(1), "max_pool2d_with_index"),
        (nn.PixelShuffle(2), "pixel_shuffle"),
        (nn.Pad2D(1), "pad"),
        (nn.Pad2D(1, "reflect"), "unsqueeze pad3d squeeze"),
        (lambda x: x.clip(0, 1).mean([2, 3]), "clip mean"),
        (lambda x: x.flatten(2).topk(2), "flatten topk"),
        (lambda x: x.roll(1, 2).tile([2, 1]), "roll tile"),
        (lambda x: oars.einsum("bchw,bdhw->bcd", x, x), "einsum"),
        (lambda x: oars.fft.rfft2(x).abs(), "fft_r2c abs"),
    ],
    ids=lambda each: each if isinstance(each, str) else "",
)
def test_an_op_is_written_whole(function, names, tmp_path):
    operators = written(function, [None, 4, None, None], tmp_path)
    assert [each.name for each in operators if each.name not in PLUMBING] == names.split()


def test_a_two_way_layer_is_one_operator(tmp_path):
    operators = written(nn.LSTM(2, 3, 2, "bidirect"), [None, None, 2], tmp_path)
    assert [each.attributes["is_bidirec"] for each in operators if each.name == "rnn"] == [True] * 2


def test_a_double_is_not_rounded_to_fit_an_attribute(tmp_path):
    x = oars.to_tensor([-1.0], "float64")
    oars.jit.save(lambda x: F.elu(x, 0.1), tmp_path / "model", [x])
    assert oars.jit.load(tmp_path / "model")(x).item() == pytest.approx(F.elu(x, 0.1).item(), 1e-14)


def test_what_a_whole_op_does_to_a_size_stays_known(tmp_path):
    def function(x):
        y = F.conv2d(F.pad(x, [0, 2, 0, 0]), oars.ones([1, 1, 1, 3]))
        return y if y.shape == x.shape else None

    assert "if" not in {each.name for each in written(function, [1, 1, 1, None], tmp_path)}


def test_no_branch_yields_an_empty_tensor(tmp_path):
    """Paddle would leave the result of an earlier run in its place."""

    def function(x):
        return x[1:] if x.sum() > 0 else x[2:]

    *_, branch = (each for each in written(function, [None, 2], tmp_path) if each.name == "if")
    for arm in branch.blocks:
        assert [x.name for x in arm.operators if arm.results[0] in x.results] == ["concat"]
    assert oars.jit.load(tmp_path / "model")(oars.ones([1, 2])).shape == [0, 2]
