import threading
import weakref

import pytest
from oars.autograd import saved_tensors_hooks

import oars
from tests.autograd.test_py_layer import Cube, Exp, leaf


def as_numpy():
    return saved_tensors_hooks(oars.Tensor.numpy, oars.to_tensor)


def test_the_backward_pass_uses_what_is_unpacked(path):
    x = leaf()
    with saved_tensors_hooks(oars.Tensor.tolist, lambda values: oars.to_tensor(values) * 10):
        results = (x * x).sum(), Cube.apply(x)
    assert [oars.grad(y, x)[0].tolist() for y in results] == [[20, 40], [300, 1200]]


@pytest.mark.parametrize("function", [oars.exp, Exp.apply])
def test_the_tape_lets_the_memory_go_and_keeps_the_history(function):
    x = leaf(0.0)
    with as_numpy():
        inner = function(x)
        y, array = inner * inner, weakref.ref(inner.array)
    del inner
    assert array() is None
    (slope,) = oars.grad(y, x, create_graph=True)
    assert (slope.item(), oars.grad(slope, x, retain_graph=False)[0].item()) == (2, 4)
    slope.backward()
    with pytest.raises(RuntimeError, match="retain_graph"):
        oars.grad(y, x)


def test_a_tensor_that_the_hook_keeps_is_checked_for_writes():
    x = leaf() * 1
    with saved_tensors_hooks(lambda x: x, lambda x: x):
        y = x * x
    x[0] = 5
    with pytest.raises(RuntimeError, match="overwritten"):
        y.backward()


def test_hooks_nest_and_belong_to_one_thread():
    x, packed = leaf(), []
    with saved_tensors_hooks(packed.append, None):
        with as_numpy():
            x.exp()
        thread = threading.Thread(target=x.exp)
        thread.start()
        thread.join()
        x.exp()
    x.exp()
    assert len(packed) == 1


def test_a_wrong_unpacking_is_refused():
    with saved_tensors_hooks(lambda x: x, lambda x: x[0]):
        y = leaf().exp()
    with pytest.raises(ValueError, match=r"unpack_hook .* shape \[2\]"):
        y.backward()
