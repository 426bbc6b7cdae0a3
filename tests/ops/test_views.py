import numpy as np
import pytest
from oars.testing import check_gradients

import oars
from _oars.testing import modes

# Each view of a [3, 4] tensor, and the same view in NumPy.
VIEWS = {
    "diagonal": (lambda x: x.diagonal(1), lambda x: x.reshape(-1)[1::5]),
    "diagonal of a reversal": (lambda x: x[::-1].diagonal(), lambda x: x.reshape(-1)[8:0:-3]),
    "unfold": (lambda x: x.unfold(1, 2, 2), lambda x: x.reshape(3, 2, 2)),
    "view": (lambda x: x.view(2, -1)[1], lambda x: x.reshape(2, 6)[1]),
    "T": (lambda x: x.T[1], lambda x: x.T[1]),
    "unbind": (lambda x: x.unbind(1)[2], lambda x: x[:, 2]),
    "narrow": (lambda x: x.narrow(1, 1, 2), lambda x: x[:, 1:3]),
    "as_complex": (lambda x: x[:, 1:3].as_complex(), lambda x: x[:, 1:3].view("complex128")),
    "as_real": (lambda x: x.view("complex128")[:, 1].as_real(), lambda x: x[:, 2:]),
}
MODES = {"eager": modes.eagerly, "compiled": modes.compiled, "fused": modes.decomposed}
MATRIX = np.arange(1.0, 13).reshape(3, 4)


@pytest.mark.parametrize("name", VIEWS)
def test_a_write_to_a_view_reaches_its_base_with_the_gradient(name):
    ours, numpys = VIEWS[name]

    def squared_in_place(x):
        y = x.clone()
        ours(y)[...] = ours(x) * ours(x)
        return y

    want = MATRIX.copy()
    numpys(want)[...] **= 2
    for mode, run in MODES.items():
        modes.assert_close(run(squared_in_place, [MATRIX])[0], want, mode)
    check_gradients(squared_in_place, [MATRIX], 2, modes=MODES)


@pytest.mark.parametrize("run", MODES.values(), ids=MODES)
@pytest.mark.parametrize("dtype", ["uint8", "int32", "int64"])
def test_a_view_as_another_dtype_shows_the_same_bytes(run, dtype):
    def changed(x):
        y = x * 2
        bits = y[1:].view(dtype)
        bits[0] = bits[1] + 1
        return y, bits + 0

    want = MATRIX.astype("float32") * 2
    bits = want[1:].view(dtype)
    bits[0] = bits[1] + 1
    got = run(changed, [MATRIX.astype("float32")])
    modes.assert_close(got[0], want, rtol=0, atol=0)
    modes.assert_close(got[1], bits)


def test_a_wider_view_may_start_between_its_own_elements(path):
    values = np.arange(81, dtype="int32")
    got = oars.to_tensor(values)[1:].view("int64") + 1
    assert got.tolist() == (values[1:].view("int64") + 1).tolist()


def test_bit_patterns_have_no_gradient():
    assert oars.ones([2], requires_grad=True).view("float64").stop_gradient


@pytest.mark.parametrize(
    ("target", "message"),
    [([6], "no view as shape"), ("int16", "no view as int16"), ("complex128", "whole complex128")],
)
def test_view_refuses_to_copy(target, message):
    with pytest.raises(ValueError, match=message):
        oars.ones([2, 3]).T.view(target)


def test_overlapping_windows_add_their_gradients(path):
    x = oars.ones([6], requires_grad=True)
    x.unfold(0, 4, 1).sum().backward()
    assert x.grad.tolist() == [1, 2, 3, 3, 2, 1]


def test_set_and_a_shrinking_resize_keep_sharing_memory():
    source, x = oars.arange(6), oars.zeros([1], "int64")
    x.set_(source, [2, 2], [2, 1], offset=8).resize_([3]).fill_(-1)
    assert source.tolist() == [0, -1, -1, -1, 4, 5]
    assert x._is_shared_buffer_with(source)
    assert x.set_().shape == [0]
