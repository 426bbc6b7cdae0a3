"""A model draws anew on each run, from the distribution that its code asked for."""

import numpy as np
import pytest
from oars.nn import functional as F
from oars.static import InputSpec

import oars
from tests.export.test_saving import round_trip
from tests.export.test_sizes import operators

# Each has the operator that it becomes, and is given a vector of 0.25.
DRAWS = {
    "rand": ("uniform", lambda x: oars.rand(x.shape)),
    "uniform": ("uniform", lambda x: oars.uniform(x.shape, min=-3, max=1)),
    "randn": ("gaussian", lambda x: oars.randn_like(x)),
    "normal": ("gaussian", lambda x: oars.normal(2.0, 3.0, x.shape)),
    "randint": ("randint", lambda x: oars.randint(-2, 5, x.shape)),
    "randperm": ("randperm", lambda x: oars.randperm(4000)),
    "randperm of a size": ("uniform", lambda x: oars.randperm(x.shape[0])),
    "bernoulli": ("bernoulli", oars.bernoulli),
    "multinomial": ("multinomial", lambda x: oars.multinomial(x.cumsum(), 4000, True)),
    "poisson": ("poisson", oars.poisson),
    "dropout": ("uniform", lambda x: F.dropout(x, 0.3, training=True)),
    "alpha_dropout": ("randint", lambda x: F.alpha_dropout(x, 0.3, training=True)),
    "exponential_": ("randint", lambda x: x.clone().exponential_(2.0)),
}


@pytest.mark.parametrize("name", DRAWS)
def test_a_draw(name, tmp_path):
    (operator, function), x = DRAWS[name], oars.full([4000], 0.25)
    loaded = round_trip(lambda x: [function(x), function(x)], [InputSpec([None])], tmp_path)
    assert operator in operators(tmp_path)
    oars.seed(0)
    wanted, (first, second), (third, _) = function(x).numpy(), loaded(x), loaded(x)
    assert (first.dtype, first.shape) == (function(x).dtype, [4000])
    assert not (first.equal_all(second) or first.equal_all(third))
    got = first.numpy()
    moments = [[each.mean(), each.std()] for each in (got, wanted)]
    np.testing.assert_allclose(*moments, atol=0.1 * wanted.std())


def test_a_seed_gives_the_eager_numbers(tmp_path):
    def function(x):
        return oars.uniform(x.shape, seed=5)

    loaded, x = round_trip(function, [InputSpec([None])], tmp_path), oars.ones([50])
    assert loaded(x).tolist() == function(x).tolist()
