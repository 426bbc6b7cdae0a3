import numpy as np
import pytest

import oars
from _oars.engine.core.errors import Untraceable
from _oars.engine.graph.tracing import trace


def test_constructors():
    made = [oars.Tensor(2, np.int64(3)), oars.Tensor([1]), oars.Tensor(), oars.LongTensor(2)]
    made += [oars.Tensor(np.arange(2), oars.CPUPlace()), oars.BoolTensor([2]), oars.tensor(1)]
    dtypes = ["float32"] * 3 + ["int64", "int64", "bool", "int64"]
    assert [x.shape for x in made] == [[2, 3], [1], [0], [2], [2], [1], []]
    assert [x.dtype.label for x in made] == dtypes
    with pytest.raises(ValueError, match="cannot convert"):
        oars.asarray(np.zeros(1), dtype="int8", copy=False)


def test_casts_give_the_tensor_itself_if_they_can():
    x = oars.ones([2], requires_grad=True)
    assert x is x.float() is x.cpu() is x.to("cpu") is x.to(x) is x.contiguous() is x.value()
    assert x.to(x.device, copy=True) is not x
    others = [x.long(), x.bfloat16(), x.to(x.place, np.float64, True), x.type_as(x > 0)]
    assert [each.dtype for each in others] == [oars.long, oars.bfloat16, oars.double, oars.bool]
    x.to(dtype="float64").backward()
    assert x.grad.tolist() == [1, 1]


def test_other_devices_are_refused():
    assert (oars.device("cuda", 1), oars.device("gpu:2").index) == ("cuda:1", 2)
    for move in (lambda x: x.cuda(99), lambda x: x.to(oars.device(99)), lambda x: x.to("flaot32")):
        with pytest.raises(ValueError, match="is not available"):
            move(oars.ones([1]))


def test_layout():
    x = oars.ones([2, 3], "float64")
    part = x[1:, ::2]
    assert (part.offset, part.data_ptr() - x.data_ptr(), part.stride(-1)) == (24, 24, 2)
    part[0] = 0
    assert (x.inplace_version, part.contiguous().stride()) == (1, [2, 1])


def test_data_shares_memory_and_keeps_the_tensor_trainable():
    x, other = oars.to_tensor([1.0, 2.0], stop_gradient=False), oars.ones([2])
    y = x * x
    x.data = other
    other[0] = 5
    y.backward()
    assert (x.tolist(), x.grad.tolist(), x.data.stop_gradient) == ([5, 1], [2, 4], True)
    x.data = oars.ones([3], "float64")
    assert x.grad is None
    x.sum().backward()
    assert x.grad.tolist() == [1, 1, 1]


def test_copy_is_off_the_tape():
    x = oars.zeros([2], requires_grad=True)
    view = x.detach()
    assert x.copy_(x + 1) is x
    assert (view.tolist(), x.is_leaf, x.stop_gradient) == ([1, 1], True, False)
    assert view.copy_(oars.ones([3])).shape == [3]
    with pytest.raises(RuntimeError, match="expected float32, got int64"):
        x.copy_(oars.arange(2))


def test_apply_and_get_tensor():
    x = oars.ones([2])
    assert x.apply_(lambda x: x * 3) is x
    assert np.array(x.get_tensor()).tolist() == [3, 3]
    x.get_tensor().set(np.arange(3), oars.CPUPlace())
    assert x.tolist() == [0, 1, 2]


@pytest.mark.parametrize(
    "use",
    [
        lambda x: setattr(x, "data", x),
        lambda x: x.reconstruct_from_(x),
        lambda x: x.offset,
        oars.Tensor.data_ptr,
        oars.Tensor.numpy,
        oars.Tensor.item,
        oars.to_dlpack,
    ],
)
def test_raw_memory_is_untraceable(use):
    outside = oars.ones([1])
    for function in (use, lambda x: use(outside)):
        with pytest.raises(Untraceable):
            trace(function, [oars.ones([1])])


def test_limits():
    assert oars.iinfo(oars.int64).max == 2**63 - 1
    assert repr(oars.finfo("complex64")) == (
        "paddle.finfo(min=-3.40282e+38, max=3.40282e+38, eps=1.19209e-07, resolution=1e-06, "
        "smallest_normal=1.17549e-38, tiny=1.17549e-38, bits=32, dtype=float32)"
    )
    with pytest.raises(ValueError, match="integer dtype"):
        oars.iinfo("bool")


def test_a_shape_tensor_serves_as_sizes_in_a_program():
    oars.enable_static()
    with oars.static.program_guard(program := oars.static.Program()):
        x = oars.static.data("x", [None, 2])
        y = oars.ones([oars.shape(x)[0], x.numel()])
        with pytest.raises(TypeError, match="int32, int64"):
            oars.check_shape(x, "ones")
    (got,) = oars.static.Executor().run(program, {"x": np.ones((3, 2), "float32")}, [y])
    assert got.shape == (3, 6)
