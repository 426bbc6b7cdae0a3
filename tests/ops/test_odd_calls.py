"""Odd calls, and what Paddle 3.3.1 gives for each."""

import numpy as np
import pytest

import oars

# Each call, then the dtype and the elements of its result.
CALLS = [
    ("x.argmax(dim=0, keepdims=True)", "int64", [[1, 0]]),
    ("x.cumsum(np.array([1]))", "float32", [[1, 5], [3, 5]]),
    ("x.cumsum_()", "float32", [1, 5, 8, 10]),
    ("oars.ones([256, 256]).cumsum_()[-1]", "float32", 65536),
    ("oars.assign(x, oars.tensor.create_tensor('float32'))", "float32", [[1, 4], [3, 2]]),
    ("x.copy_(other=x * 2)", "float32", [[2, 8], [6, 4]]),
    ("x.to(dtype=None)", "float32", [[1, 4], [3, 2]]),
    ("x @ (x > 2)", "float32", [[4, 1], [2, 3]]),
    ("oars.inner(x, t([1, 10]))", "float32", [41, 23]),
    ("oars.einsum('aA->a', x)", "float32", [1, 2]),
    ("oars.einsum('aB', x)", "float32", [[1, 4], [3, 2]]),
    ("oars.fft.rfft(x, axis=None)", "complex64", [[5, -3], [5, 1]]),
    ("oars.fft.rfftfreq(4.0)", "float32", [0, 0.25, 0.5]),
    ("oars.signal.stft(x, t([2]), t(1), center=False)", "complex64", [[[5], [-3]], [[5], [1]]]),
    ("oars.trapezoid(x, dx=np.array(2.0))", "float32", [5, 5]),
    ("oars.linalg.matrix_exp([[0.0, 3.0], [0.0, 0.0]])", "float32", [[1, 3], [0, 1]]),
    ("oars.hstack(row for row in x)", "float32", [1, 4, 3, 2]),
    ("oars.polar(t([2.0]), t([0]))", "complex64", [2]),
    ("oars.range(0, 0.3, np.float32(0.1))", "float32", [0, 0.1, 0.2, 0.3]),
    ("t([-5 + 1j, 2.5, 7 - 2j]) % t([1 + 2j, 1, 3])", "complex64", [1j, -0.5, 1 + 1j]),
    ("oars.assign(2)", "int64", [2]),
    ("oars.assign([0.5])", "float64", [0.5]),
    ("t([np.ones(1, 'uint8')], device='cpu')", "uint8", [[1]]),
    ("t((1,) + x.shape)", "int64", [1, 2, 2]),
    ("t(list(range(t(2.0))))", "int64", [0, 1]),
    ("oars.Tensor(data=[1])", "float32", [1]),
    ("oars.tensor.uniform_(x, min=3, max=3)", "float32", [[3, 3], [3, 3]]),
    ("oars.topk(x[0], 1, out=(x[1, :1], t([0]))).values", "float32", [4]),
    ("oars.compat.max(t(1.0), 0).indices", "int64", 0),
    ("oars.compat.nanmedian(t([[np.nan, np.nan], [2, 1]]), 1).indices", "int64", [0, 1]),
]


@pytest.mark.parametrize(("call", "dtype", "elements"), CALLS, ids=[row[0] for row in CALLS])
def test_as_in_paddle(call, dtype, elements):
    x = oars.to_tensor([[1.0, 4.0], [3.0, 2.0]])
    result = eval(call, {"oars": oars, "np": np, "t": oars.to_tensor, "x": x}).numpy()
    assert (result.dtype, result.shape) == (dtype, np.shape(elements))
    np.testing.assert_allclose(result, elements, atol=1e-6)


def test_the_private_members_that_libraries_use():
    x, y = oars.ones([3], requires_grad=True), oars.ones([3], requires_grad=True)
    x._set_grad_ivar(oars.arange(3.0))
    y._copy_gradient_from(x)
    x._zero_grads()
    assert (x.grad.tolist(), y.grad.tolist()) == ([0, 0, 0], [0, 1, 2])
    x._share_underline_tensor_to(shared := oars.Tensor())
    part = shared._slice(1, 3).zero_()
    assert (x.tolist(), part._offset(), x._inplace_version()) == ([1, 0, 0], 4, 1)


def test_compat_max_gives_the_gradient_to_the_first_that_ties():
    x = oars.ones([1, 2], requires_grad=True)
    oars.compat.max(x, 1).values.backward()
    assert x.grad.tolist() == [[1, 0]]


@pytest.mark.parametrize("call", [{"dim": 0.5}, {"keepdim": True}, {"other": 1}])
def test_compat_max_refuses_a_mixture_of_its_forms(call):
    with pytest.raises(TypeError, match="max: after the input"):
        oars.compat.max(oars.ones([2]), **call)
