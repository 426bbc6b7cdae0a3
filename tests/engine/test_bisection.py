import numpy as np
import pytest

import oars


@pytest.mark.parametrize("side", ["left", "right"])
@pytest.mark.parametrize("size", [0, 1, 5, 8])
def test_many_short_rows_are_searched_as_one_is(size, side):
    rng, pool = np.random.default_rng(0), [-np.inf, -1, -0.0, 0, 2, np.inf, np.nan]
    ordered, values = np.sort(rng.choice(pool, (70, size))), rng.choice(pool, (70, 3))
    found = oars.searchsorted(*map(oars.to_tensor, (ordered, values)), right=side == "right")
    assert found.tolist() == [x.searchsorted(y, side).tolist() for x, y in zip(ordered, values)]
