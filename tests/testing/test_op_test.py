"""OpTest passes right ops, and notices each kind of wrong one."""

import numpy as np
import pytest
from oars.testing import OpTest, check_gradients, convert_float_to_uint16, convert_uint16_to_float
from scipy.integrate import trapezoid

import oars
from _oars.engine.core.context import local

RNG = np.random.default_rng(3)
X, Y = RNG.uniform(1, 2, (2, 3, 4))
Z = X + 1j * Y


def case(api, inputs, output, **attrs):
    test = OpTest()
    test.python_api, test.attrs = api, attrs
    test.inputs, test.outputs = dict(zip("XY", inputs)), {"Out": output}
    return test


def with_gradient_of(value, carrier):
    return value.detach() + (carrier - carrier.detach())


def test_a_right_op_passes_every_check():
    test = case(oars.trapezoid, [X, Y], trapezoid(X, Y, axis=0), axis=0, use_onednn=False)
    test.check_output(check_pir=True)
    test.check_grad(["X", "Y"], "Out", check_prim=True)
    test.check_prim()


def test_lists_of_inputs():
    test = case(oars.concat, [[("a", X), ("b", Y)]], np.concatenate([X, Y], 1), axis=1)
    test.check_output()
    test.check_grad(["b"], "Out")


def test_bfloat16_as_bits():
    x, y = convert_float_to_uint16(X), convert_float_to_uint16(Y)
    power = convert_uint16_to_float(x) ** convert_uint16_to_float(y)
    test = case(oars.pow, [x, y], convert_float_to_uint16(power))
    test.check_output()
    test.check_grad(["X", "Y"], "Out", check_prim=True)


WRONG_OUTPUTS = {
    "value": lambda x: x * 2.000001,
    "shape": lambda x: (x * 2).unsqueeze(0),
    "dtype": lambda x: (x * 2).astype("float32"),
    "static": lambda x: x * (2 if oars.in_dynamic_mode() else 3),
    "compiled": lambda x: x * (2 if local.context.compile_from else 3),
    "strided": lambda x: x * (2 if x.is_contiguous() else 3),
}


@pytest.mark.parametrize("fault", WRONG_OUTPUTS)
def test_a_wrong_output_is_noticed(fault):
    with pytest.raises(AssertionError, match="Out"):
        case(WRONG_OUTPUTS[fault], [X], X * 2).check_output()


def test_a_wrong_decomposition_is_noticed():
    test = case(lambda x: x * (2 if local.context.interpreter is None else 3), [X], X * 2)
    with pytest.raises(AssertionError, match="decomposed"):
        test.check_prim()


WRONG_GRADIENTS = {
    "scaled": (lambda x: with_gradient_of(x * x, x * x * 1.001), X),
    "missing": (lambda x: x * x.detach(), X),
    "permuted": (lambda x: with_gradient_of(x, x[::-1]), X),  # right for a seed of ones
    "conjugated": (lambda x: with_gradient_of(x * x, (x * x).conj()), Z),  # right for a real seed
}


@pytest.mark.parametrize("fault", WRONG_GRADIENTS)
def test_a_wrong_gradient_is_noticed(fault):
    api, x = WRONG_GRADIENTS[fault]
    with pytest.raises(AssertionError, match="gradient of input 0"):
        case(api, [x], None).check_grad(["X"], "Out")


def test_given_gradients_are_those_of_the_mean():
    test = case(oars.square, [X], X * X)
    test.check_grad(["X"], "Out", user_defined_grads=[2 * X / X.size])
    with pytest.raises(AssertionError):
        test.check_grad(["X"], "Out", user_defined_grads=[2 * X])


def test_a_wrong_second_derivative_is_noticed():
    def square(x):
        return with_gradient_of(x * x, 2 * x.detach() * x)

    check_gradients(square, [X])
    with pytest.raises(AssertionError):
        check_gradients(square, [X], order=2)
