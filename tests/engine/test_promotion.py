import operator

import numpy as np
import pytest

import oars


def ones(dtype, rank):
    return oars.ones([2] * rank, dtype)


@pytest.mark.parametrize(
    ("a", "a_rank", "b", "b_rank", "result"),
    [
        ("float16", 1, "bfloat16", 1, "float32"),
        ("float64", 1, "complex64", 1, "complex128"),
        ("int64", 1, "complex64", 1, "complex64"),
        ("uint8", 1, "int64", 0, "uint8"),
        ("bool", 1, "int16", 0, "int16"),
        ("int64", 1, "float16", 0, "float16"),
        ("float16", 1, "float64", 0, "float16"),
        ("complex64", 1, "complex128", 0, "complex64"),
        ("complex64", 1, "float64", 0, "complex128"),
        ("float32", 1, "complex128", 0, "complex128"),
        ("uint8", 0, "int8", 0, "int16"),
        ("float32", 0, "float64", 0, "float64"),
    ],
)
def test_two_tensors(a, a_rank, b, b_rank, result):
    x, y = ones(a, a_rank), ones(b, b_rank)
    assert (x * y).dtype is (y * x).dtype is getattr(oars, result)


@pytest.mark.parametrize(("a", "b"), [("int32", "int64"), ("int64", "float32"), ("bool", "uint8")])
def test_tensors_with_dimensions_rarely_promote(a, b):
    with pytest.raises(TypeError, match=f"multiply: dtypes {a} and {b} do not promote"):
        ones(a, 1) * ones(b, 1)


@pytest.mark.parametrize(
    ("dtype", "apply", "number", "result"),
    [
        ("bool", operator.mul, True, "bool"),
        ("bool", operator.add, 2, "int64"),
        ("bool", operator.pow, 2, "int64"),
        ("int8", operator.mul, 2, "int8"),
        ("int64", operator.truediv, 2, "float32"),
        ("int64", operator.pow, 0.5, "float32"),
        ("int32", operator.floordiv, 2.5, "float32"),
        ("bfloat16", operator.add, 0.1, "bfloat16"),
        ("float16", operator.mul, 2j, "complex64"),
        ("float64", operator.pow, 2j, "complex128"),
    ],
)
def test_numbers_are_weak(dtype, apply, number, result):
    oars.set_default_dtype("float64")
    assert apply(ones(dtype, 1), number).dtype is getattr(oars, result)


def test_a_number_is_not_rounded_or_wrapped_first(path):
    assert (oars.to_tensor([0.5], "float16") * 1e5).item() == np.float16(5e4)
    assert (oars.to_tensor([100], "int8") // 300).item() == 0
    assert (oars.to_tensor([1]) * (2**53 + 1)).item() == 2**53 + 1
    assert (oars.to_tensor([255], "uint8") > -1).item()
    assert (oars.to_tensor([2**53 + 1]) != float(2**53)).item()
    assert oars.pow(oars.to_tensor([1e10], "float64"), 0.1).item() == pytest.approx(10, 1e-15)


def test_errors_name_the_op_the_rule_and_the_values(path):
    message = r"multiply: shapes \[200, 5\] and \[200\] do not broadcast \(5 vs 200 in the last"
    with pytest.raises(ValueError, match=message):
        oars.multiply(oars.ones([200, 5]), oars.ones([200]))
    with pytest.raises(ValueError, match="exp: x must be a Tensor, got ndarray"):
        oars.exp(np.ones(2))
    with pytest.raises(RuntimeError, match="real: x has dtype float32"):
        oars.real(oars.ones([2]))


def test_other_spellings():
    x, y = oars.to_tensor([2.0]), oars.to_tensor([3.0])
    assert oars.multiply(input=x, other=y).item() == 6
    assert oars.pow(input=x, exponent=y).item() == 8
    assert (np.array([2.0], "float32") * y).item() == 6
    with pytest.raises(ValueError, match="both x and its alias input"):
        oars.multiply(x=x, input=x, y=y)
