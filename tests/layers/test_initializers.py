import math

import numpy as np
import pytest
from oars.nn import initializer as init
from scipy import stats

import oars


def filled(initializer, shape, dtype="float32"):
    oars.seed(0)
    return oars.create_parameter(shape, dtype, default_initializer=initializer).numpy()


def within(limit):
    return stats.uniform(-limit, 2 * limit)


@pytest.mark.parametrize(
    ("initializer", "shape", "law"),
    [
        (init.KaimingNormal(), [50, 200], stats.norm(0, 0.2)),
        (init.KaimingNormal(mode="fan_out"), [50, 200], stats.norm(0, 0.1)),
        (init.KaimingNormal(), [200, 2, 5, 5], stats.norm(0, 0.2)),
        (init.KaimingUniform(6), [50, 200], within(1)),
        (init.KaimingUniform(None, 1, "leaky_relu"), [75, 100], within(0.2)),
        (init.XavierNormal(gain=2), [50, 150], stats.norm(0, 0.2)),
        (init.XavierUniform(), [50, 100], within(0.2)),
        (init.TruncatedNormal(1, 2, 0, 3), [9000], stats.truncnorm(-0.5, 1, 1, 2)),
        (init.TruncatedNormal(std=0.02), [9000], stats.norm(0, 0.02)),
        (init.Normal(3, 2), [9000], stats.norm(3, 2)),
        (init.Uniform(), [9000], within(1)),
    ],
)
def test_draws_follow_their_law(initializer, shape, law):
    assert stats.kstest(filled(initializer, shape).ravel(), law.cdf).pvalue > 1e-3


@pytest.mark.parametrize("shape", [[3, 5], [5, 3], [4, 2, 3]])
def test_orthogonal(shape):
    matrix = filled(init.Orthogonal(2), shape).reshape(shape[0], -1)
    np.testing.assert_allclose(np.linalg.svd(matrix)[1], 2, rtol=1e-6)


def test_dirac_passes_channels_in_each_group():
    ones = np.argwhere(filled(init.Dirac(2), [6, 2, 4, 3]))
    assert ones.tolist() == [[0, 0, 2, 1], [1, 1, 2, 1], [3, 0, 2, 1], [4, 1, 2, 1]]


@pytest.mark.parametrize("tent", [[0.5, 1, 0.5], [0.25, 0.75, 0.75, 0.25]])
def test_bilinear_is_a_product_of_tents(tent):
    filters = filled(init.Bilinear(), [2, 1, len(tent), len(tent)])
    np.testing.assert_array_equal(filters[1, 0], np.outer(tent, tent))


def test_a_subclass_may_define_forward():
    class Count(init.Initializer):
        def forward(self, param, block=None):
            param[:] = oars.arange(3.0)

    assert filled(Count(), [3]).tolist() == [0, 1, 2]


def test_gains():
    assert init.calculate_gain("relu") == math.sqrt(2)
    assert init.calculate_gain("conv2d_transpose") == 1
    with pytest.raises(ValueError, match="got 'swish'"):
        init.calculate_gain("swish")
    with pytest.raises(ValueError, match="fan_out"):
        init.KaimingNormal(3, mode="fan_out")


def test_assign_copies_and_brings_its_own_shape():
    source = np.ones([2, 3], "float32")
    parameter = oars.create_parameter([1], "float32", default_initializer=init.Assign(source))
    source[:] = 0
    assert parameter.tolist() == [[1, 1, 1]] * 2 and parameter.trainable
