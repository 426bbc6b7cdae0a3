"""The bodies of branches and loops run where their tensors are."""

import numpy as np

import oars
from _oars.engine.runtime import control, subplans


def test_a_recurrent_layer_and_a_branch_in_a_loop(place, monkeypatch):
    def results():
        oars.seed(0)
        net, x = oars.nn.GRU(2, 3), oars.rand([3, 4, 2])

        def body(n, y):
            return [n + 1, *control.cond(n == 1, lambda: [y * 2], lambda: [y.sin()])]

        start = [oars.zeros([], "int64"), net(x)[0]]
        _, y = control.while_loop(lambda n, y: n < 3, body, start)
        return [y, *oars.grad(y.sum(), net.parameters())]

    with oars.device_guard("cpu"):
        wanted = results()
    devices, device_of = set(), subplans.device_of
    monkeypatch.setattr(subplans, "device_of", lambda x: devices.add(d := device_of(x)) or d)
    for got, want in zip(results(), wanted, strict=True):
        np.testing.assert_allclose(got.numpy(), want.numpy(), atol=1e-5)
    assert devices == {place.device}
