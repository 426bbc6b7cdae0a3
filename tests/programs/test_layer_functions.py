"""Each row has what Paddle 3.3.1 gives with its older IR: a checksum, and the parameters."""

import numpy as np
import pytest
from oars.static import nn

import oars
from oars import static
from tests.programs.test_scopes import attr, losses, near, wave

pytestmark = pytest.mark.usefixtures("program")


def checksum(array):
    return array.ravel() @ np.cos(np.arange(array.size))


def nce(x):
    options = {"num_neg_samples": 2, "sampler": "custom_dist", "custom_dist": [0.0, 1.0, 0.0]}
    return nn.nce(x[0, 0], oars.ones([4, 1], "int64"), 3, None, attr(3, 4), **options)


# fmt: off
CASES = [
    (lambda x: nn.conv2d(x, 4, 3, 1, 1, 1, 2, attr(4, 1, 3, 3), act="relu"), 0.873, "conv2d", 2),
    (lambda x: nn.conv2d_transpose(x, 3, [9, 9], stride=2, param_attr=attr(2, 3, 3, 3)),
     0.714, "conv2d_transpose", 2),
    (lambda x: nn.conv3d(x.unsqueeze(2), 2, 1, param_attr=attr(2, 2, 1, 1, 1)), 0.273, "conv3d", 2),
    (lambda x: nn.conv3d_transpose(x.unsqueeze(2), 2, None, 2, param_attr=attr(2, 2, 2, 2, 2)),
     -4.04, "conv3d_transpose", 2),
    (lambda x: nn.deform_conv2d(x, x * 0 + 0.3, None, 3, 1, weight_attr=attr(3, 2, 1, 1)),
     -0.642, "deformable_conv", 2),
    (lambda x: nn.row_conv(x[0], 2, attr(3, 4)), 0.506, "row_conv", 1),
    (lambda x: nn.batch_norm(x, "relu"), 1.02, "batch_norm", 4),
    (lambda x: nn.group_norm(x, 2, 1e-5, attr(2), attr(2)), 0.477, "group_norm", 2),
    (nn.instance_norm, 0.552, "instance_norm", 0),
    (lambda x: nn.layer_norm(x, begin_norm_axis=2), 0.552, "layer_norm", 2),
    (lambda x: nn.prelu(x, "channel"), 0.677, "prelu", 1),
    (lambda x: nn.prelu(x, "element"), 0.677, "prelu", 1),
    (lambda x: nn.bilinear_tensor_product(x[0, 0], x[0, 1], 2, param_attr=attr(2, 4, 4)),
     -0.492, "bilinear_tensor_product", 2),
    (lambda x: nn.embedding((x[0, 0] > 0).astype("int64"), [3, 2], False, False, -3, attr(3, 2)),
     0.0144, "embedding", 1),
    (nce, checksum(np.array([0.652, 0.649, 0.651, 0.66])), "nce", 2),
]
# fmt: on


@pytest.mark.parametrize(("layer", "expected", "kind", "count"), CASES, ids=[x[2] for x in CASES])
def test_as_in_paddle(program, layer, expected, kind, count):
    with oars.utils.unique_name.guard(), oars.testing.jit("0"):
        y = layer(static.data("x", [None, 2, 4, 4]))
        [found] = static.Executor().run(feed={"x": wave(2, 2, 4, 4)}, fetch_list=y)
    assert checksum(found) == pytest.approx(expected, rel=5e-3, abs=1e-3)
    assert [x.name.split(".")[0] for x in program.all_parameters()] == [f"{kind}_0"] * count


@pytest.mark.parametrize("sampler", ["uniform", "log_uniform"])
def test_nce_learns_for_batches_of_any_size(sampler):
    loss = nn.nce(
        static.data("x", [None, 3]), oars.to_tensor([[0], [3]]), 5, sampler=sampler, seed=1
    )
    oars.optimizer.SGD(1.0).minimize(loss := loss.mean())
    with oars.testing.jit("0"):
        seen = losses(loss, 4)
    assert seen == sorted(seen, reverse=True) and seen[-1] < seen[0]


def test_a_normalised_weight_starts_as_the_plain_one(program):
    normalised = static.WeightNormParamAttr(1, "w", attr(3, 4).initializer)
    loss = oars.nn.Linear(3, 4, normalised, False)(static.data("x", [2, 3])).square().mean()
    assert {x.name: x.shape for x in program.all_parameters()} == {"w_v": [3, 4], "w_g": [1, 4]}
    assert losses(loss) == near(np.square(wave(2, 3) @ wave(3, 4) / 2).mean())


def test_a_parameter_needs_known_sizes():
    with pytest.raises(ValueError, match="conv2d: its parameters need known sizes"):
        nn.conv2d(static.data("x", [1, None, 4, 4]), 2, 3)
