"""Odd arguments that Paddle takes give what the plain ones give."""

import numpy as np
import pytest
from oars.nn import functional as F

import oars
from oars import nn

X = oars.to_tensor([[0.5, 2.0, 1.0], [3.0, 0.0, 1.5]])
IMAGE, IDS = X.reshape([1, 1, 2, 3]), oars.to_tensor([1, 0])
CASES = {
    "argmax": (X.argmax, 1.0, 1),
    "concat": (lambda axis: oars.concat([X, X], axis), 1.0, 1),
    "cross_entropy": (lambda label: F.cross_entropy(X, label), IDS.astype("float32"), IDS),
    "cumsum": (X.cumsum, -1.0, -1),
    "embedding": (lambda row: F.embedding(IDS, X, row), oars.zeros([1], "int32"), 0),
    "empty index": (X.__getitem__, oars.to_tensor([]), []),
    "gather": (lambda axis: X.gather(IDS, axis), 1.0, 1),
    "gelu": (lambda approximate: F.gelu(X, approximate), None, False),
    "hstack": (oars.hstack, [X.numpy(), X], [X, X]),
    "interpolate": (lambda size: F.interpolate(IMAGE, size), [4.0, 6.5], [4, 6]),
    "LSTM": (lambda size: nn.LSTM(3, size)(X[None])[0] * 0, np.int64(2), 2),
    "matmul": (X.T.matmul, IDS, IDS.astype("float32")),
    "one_hot": (lambda count: F.one_hot(IDS, count), 3.0, 3),
    "ones": (oars.ones, oars.to_tensor([2.0]), [2]),
    "pad": (lambda pad: F.pad(IMAGE, pad), reversed([0, 0, 0, 1]), [1, 0, 0, 0]),
    "Pad2D": (lambda size: nn.Pad2D(size)(IMAGE), np.int64(1), 1),
    "rot90": (X.rot90, 1.0, 1),
    "vstack": (oars.vstack, X, [X[0], X[1]]),
    "topk": (lambda k: X.topk(k)[0], 2.5, 2),
}


@pytest.mark.parametrize(("call", "odd", "plain"), CASES.values(), ids=CASES)
def test_an_odd_argument_means_the_plain_one(call, odd, plain):
    np.testing.assert_array_equal(call(odd).numpy(), call(plain).numpy(), strict=True)


def test_floats_are_refused_where_paddle_refuses_them():
    with pytest.raises(TypeError, match=r"reshape: .* integer"):
        X.reshape([3.0, 2.0])


def test_what_is_copied_and_what_is_not():
    assert F.dropout(X, 0.0) is X
    assert X.to("float32").data_ptr() != X.data_ptr() == oars.Tensor(X).data_ptr()


def test_an_axis_out_of_range_is_an_index_error_too():
    with pytest.raises(IndexError, match="diagonal: axis 2"):
        X.diagonal(axis2=2)


def test_what_stands_for_an_optional_tensor_is_blamed():
    with pytest.raises(ValueError, match="conv1d: bias must be a Tensor, got list"):
        oars.nn.functional.conv1d(oars.ones([1, 1, 1]), oars.ones([1, 1, 1]), [1.0])
