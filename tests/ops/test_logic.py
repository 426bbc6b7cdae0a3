import pytest

from oars import to_tensor as tensor


def test_shift_operators(path):
    x = tensor([1, 3], "uint8")
    assert (x << 2).tolist() == [4, 12]
    assert (2 << x).tolist() == [4, 16]
    assert (x >> 1).tolist() == [0, 1]
    assert (x << 256).tolist() == [0, 0]
    with pytest.raises(TypeError, match="must be integers"):
        x << 2.0


def test_in_place_bit_operations_take_a_name_after_the_operands():
    x = tensor([12])
    x.bitwise_and_(tensor([10]), "mask").bitwise_invert_("flip")
    assert x.tolist() == [-9]
