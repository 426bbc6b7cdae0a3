import pytest
from oars.nn import functional as F

import oars


def permuted(routes, counts, **options):
    x, chances = oars.to_tensor([[5.0], [7.0]]), oars.ones([2, 1])
    return F.moe_permute(x, None, oars.to_tensor(routes), chances, 2, counts, 1, **options)[0]


def test_a_buffer_size_takes_the_place_of_the_counts():
    assert permuted([[1], [0]], [], override_buffer_size=3).tolist() == [[7], [5], [0]]
    with pytest.raises(ValueError, match="rows must be below 1"):
        permuted([[1], [0]], [], override_buffer_size=1)


@pytest.mark.parametrize(("expert", "words"), [(2, "from -1 to 1"), (0, r"must be \[1, 1\]")])
def test_routes_that_do_not_fit(expert, words):
    with pytest.raises(ValueError, match=words):
        permuted([[expert], [0]], [1, 1])
