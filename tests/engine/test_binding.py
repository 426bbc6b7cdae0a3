"""One plan for all sizes, and its kernels run as batches."""

import numpy as np
import oars.nn.functional as F
import pytest
from oars.jit import to_static
from oars.testing import jit

import oars
from _oars.engine.runtime import plan, symbolic_plan
from oars import nn


class Network(nn.Layer):
    def __init__(self):
        super().__init__()
        self.down = nn.Conv2D(3, 32, 3, 2, 1)
        self.mix = nn.Sequential(nn.Conv2D(32, 32, 5, 1, 2, groups=32), nn.Conv2D(32, 32, 3, 1, 1))
        self.up = nn.Conv2DTranspose(32, 5, 3, 2)

    def forward(self, x):
        y = self.mix(F.hardswish(self.down(x)))
        y = y * F.adaptive_avg_pool2d(y, 1) + F.interpolate(y, scale_factor=2)[..., ::2, ::2]
        y = F.avg_pool2d(self.up(y), 2)
        sizes = oars.shape(y)
        y = y.reshape([sizes[0], sizes[1], sizes[2] * sizes[3]])
        return F.softmax(y.transpose([0, 2, 1]) @ y), y.sum([0, 2])


def test_a_loaded_model_is_planned_once_for_all_its_sizes(tmp_path, monkeypatch):
    oars.seed(0)
    (net := Network()).eval()
    oars.jit.save(net, tmp_path / "model", [oars.static.InputSpec([None, 3, None, None])])
    loaded, simplify, planned = oars.jit.load(tmp_path / "model"), plan.simplify, []
    monkeypatch.setattr(plan, "simplify", lambda *args: planned.append(n) or simplify(*args))
    for n in range(2 * symbolic_plan.PLAIN_BINDINGS):
        x = oars.to_tensor(np.random.default_rng(n).random([2, 3, 67 + n % 3, 90 + n], "float32"))
        with oars.no_grad():
            got = loaded(x)
            with jit("0"):
                want = net(x)
        for ours, theirs in zip(got, want):
            np.testing.assert_allclose(ours, theirs, rtol=1e-3, atol=1e-4)
    assert planned[-1] <= 3  # a size that just happens to equal another has a plan of its own


def test_a_result_does_not_depend_on_the_sizes_that_came_before():
    def attend(x):
        return F.softmax(x @ x.T).sum(0) + (x * x).sum()

    compiled, x = to_static(attend), oars.rand([700, 48])
    for rows in range(300, 700, 23):
        got, fresh = compiled(x[:rows]), to_static(attend)(x[:rows])
        np.testing.assert_array_equal(got, fresh)


def test_a_batch_is_redone_step_by_step_if_a_kernel_gives_up():
    @to_static(full_graph=True)
    def quotients(x, y):
        return ((x - x.min()) // (y - y.min(1, keepdim=True) + y[0, 0])).max(0) + x.sum()

    x, y = oars.arange(12).reshape([3, 4]), oars.arange(1, 13).reshape([3, 4])
    assert quotients(x, y).tolist() == quotients.dygraph_function(x, y).tolist()
    with pytest.raises(ZeroDivisionError):
        quotients(x, y - 1)
