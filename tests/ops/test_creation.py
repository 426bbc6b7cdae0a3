import pytest

import oars


@pytest.mark.parametrize(
    ("bounds", "dtype", "count"),
    [
        ((1, 1.3, 0.1), "float32", 3),
        ((0, 2.1, 0.7), "float32", 3),
        ((0, 2.1, 0.7), "float64", 4),
        ((1e9, 1e9 + 10, 1), "float32", 10),
        ((0, 2.5, 1), "int64", 2),
        ((2**60, 2**60 + 3, 1), "int64", 3),
    ],
)
def test_arange_counts_in_its_dtype_where_that_is_fine_enough(bounds, dtype, count):
    assert len(oars.arange(*bounds, dtype)) == count


def test_integer_linspace_truncates_its_ends_first():
    assert oars.linspace(0.5, 10.5, 4, "int32").tolist() == [0, 3, 6, 10]
