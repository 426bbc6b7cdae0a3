import pytest

import oars
from tests.ops.probes import gradient


def test_tied_extremes_share_the_gradient(path):
    assert gradient(oars.max, [2.0, 2.0, 1.0]) == [0.5, 0.5, 0]
    assert gradient(oars.min, [2.0, 1.0, 1.0]) == [0, 0.5, 0.5]


@pytest.mark.parametrize("shape", [[2], [1, 2, 3]])
def test_reduce_as_refuses_a_target_that_does_not_broadcast(shape):
    with pytest.raises(ValueError, match="must broadcast to"):
        oars.reduce_as(oars.ones([2, 3]), oars.ones(shape))
