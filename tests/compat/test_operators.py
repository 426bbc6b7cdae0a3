"""Operators by name: `_C_ops`, `_legacy_C_ops` and LayerHelper."""

import numpy as np
import pytest
from oars.common_ops_import import LayerHelper, Variable, check_type, check_variable_and_dtype
from oars.nn import functional as F

import oars
from oars import _C_ops, _legacy_C_ops


@pytest.fixture
def x():
    return oars.to_tensor([[3.0, 1.0, 2.0], [-1.0, 5.0, 4.0]], stop_gradient=False)


def test_arguments_come_in_paddles_order(x):
    assert _C_ops.sum(x, [1], None, True).tolist() == [[6], [8]]
    assert _C_ops.matmul(x, x, False, True).tolist() == [[14, 10], [10, 42]]
    assert _C_ops.slice(x, [1], [1], [2], [1], [1]).tolist() == [1, 5]
    assert [each.shape for each in _C_ops.split_with_num(x, 3, 1)] == [[2, 1]] * 3
    assert _C_ops.full([2], 3, oars.int64, oars.CPUPlace()).tolist() == [3, 3]
    image, weight = oars.ones([1, 2, 4, 4]), oars.ones([2, 1, 2, 2])
    out = _C_ops.conv2d(image, weight, [1, 1], [0, 0], "EXPLICIT", [2, 2], 2, "NCHW")
    assert out.tolist() == F.conv2d(image, weight, dilation=2, groups=2).tolist()
    with pytest.raises(TypeError, match=r"_C_ops\.relu: takes 1 arguments at most, got 2"):
        _C_ops.relu(x, x)


def test_an_underscore_writes_in_place(x):
    y = x + 0
    assert _C_ops.scale_(y, 2.0, 1.0, True) is y
    y.sum().backward()
    assert (y[0].tolist(), x.grad[0].tolist()) == ([7, 3, 5], [2, 2, 2])


def test_dropout_trains():
    ones = oars.ones([200])
    assert set(_C_ops.dropout(ones, None, 0.5, False, "upscale_in_train").tolist()) == {0, 2}
    assert set(_C_ops.dropout(ones, None, 0.5, True, "downgrade_in_infer").tolist()) == {0.5}


def test_cross_entropy_gives_the_softmax_too(x):
    label = oars.to_tensor([[0], [2]])
    softmax, loss = _C_ops.cross_entropy_with_softmax(x, label, False, True, True, -100, -1)
    np.testing.assert_allclose(loss, -np.log(softmax.numpy()[[[0], [1]], label.numpy()]), 1e-6)


def test_legacy_attributes_are_pairs(x):
    values, order = _legacy_C_ops.argsort(x[0], "axis", 0, "descending", True)
    (values * oars.arange(3.0)).sum().backward()
    assert (order.tolist(), x.grad[0].tolist()) == ([0, 2, 1], [0, 2, 1])
    assert _legacy_C_ops.reduce_sum(x).tolist() == [2, 6, 6]
    assert _legacy_C_ops.reshape2(x, None, "shape", [6])[0].shape == [6]
    with pytest.raises(TypeError, match="scale: each attribute needs a name and a value"):
        _legacy_C_ops.scale(x, "scale")


def test_the_two_vocabularies_order_results_differently():
    boxes, counts = oars.to_tensor([[0.0, 0, 16, 16], [0, 0, 8, 8]]), oars.to_tensor([2], "int32")
    assert _C_ops.distribute_fpn_proposals(boxes, counts, 2, 3, 2, 8, False)[2].shape == [2, 1]
    settings = "min_level", 2, "max_level", 3, "refer_level", 2, "refer_scale", 8
    assert _legacy_C_ops.distribute_fpn_proposals(boxes, counts, 2, 2, *settings)[1].shape == [2, 1]


def test_a_helper_makes_parameters_and_runs_operators(x):
    helper = LayerHelper("dense", input=x, name="head", act="relu")
    ones = oars.nn.initializer.Constant(1)
    weight = helper.create_parameter(helper.param_attr, [3, 1], helper.input_dtype(), False, ones)
    out = helper.create_variable_for_type_inference(x.dtype)
    helper.append_op("matmul_v2", {"X": [x], "Y": weight}, {"Out": out}, {"use_mkldnn": False})
    helper.append_activation(out - 7).sum().backward()
    assert weight.name.startswith("head.w_")
    assert (out.tolist(), weight.grad.tolist()) == ([[6], [8]], [[-1], [5], [4]])
    with pytest.raises(NotImplementedError, match="does not have the operator 'batch_norm'"):
        helper.append_op("batch_norm", {"X": x}, {"Y": out})


def test_checks_apply_only_while_a_program_is_built(x):
    assert isinstance(x, Variable)
    check_type(1, "rate", float, "mine")
    oars.enable_static()
    try:
        with oars.static.program_guard(oars.static.Program()):
            ids = oars.static.data("ids", [2], "int64")
            check_variable_and_dtype(ids, "ids", ["int64"], "mine")
            with pytest.raises(TypeError, match="mine: ids has dtype int64"):
                check_variable_and_dtype(ids, "ids", ["float32"], "mine")
            with pytest.raises(TypeError, match="mine: rate must be"):
                check_type(1, "rate", float, "mine")
    finally:
        oars.disable_static()


def test_an_initializer_takes_a_tensors_block():
    weight = oars.nn.Linear(1, 2).weight
    oars.nn.initializer.Constant(3)(weight, weight.block)
    assert weight.tolist() == [[3, 3]]


def test_batch_norm_gives_the_batchs_statistics(x):
    mean, variance = oars.zeros([3]), oars.ones([3])
    settings = 0.5, 0.0, "NCHW", False, False
    y, running, _, measured, gain, _ = _C_ops.batch_norm(
        x, mean, variance, None, None, False, *settings
    )
    assert y.tolist() == [[1, -1, -1], [-1, 1, 1]]
    assert (measured.tolist(), gain.tolist()) == ([1, 3, 3], [0.5, 0.5, 1])
    assert running.tolist() == mean.tolist() == [0.5, 1.5, 1.5]
    _C_ops.batch_norm(x, mean, variance, None, None, True, *settings)
    assert mean.tolist() == [0.5, 1.5, 1.5]


def test_a_legacy_operator_fills_the_outputs_that_it_is_given(x):
    out, scale = oars.base.framework._create_tensor(x.type, "out", x.shape), oars.zeros([2])
    y, _ = _legacy_C_ops.fake_channel_wise_quantize_dequantize_abs_max(
        x, out, scale, "bit_length", 2, "quant_axis", 0
    )
    y.sum().backward()
    assert y.tolist() == out.tolist() == [[3, 0, 3], [0, 5, 5]]
    assert (scale.tolist(), x.grad.sum().item()) == ([3, 5], 6)
