"""Generated convolutions against the references, on small integers, so that sums are exact."""

import numpy as np
import oars.nn.functional as F
import pytest
from oars.testing import jit

import oars

CHANNELS = [1, 2, 3, 8, 17, 24, 40, 128]


def integers(rng, dims, dtype="float32"):
    return rng.integers(-2, 3, dims).astype(dtype)


def random_convolution(rng, transposed):
    rank = int(rng.choice([1, 2, 2, 2, 3]))
    kernel, stride, dilation = (rng.integers(1, most, rank).tolist() for most in (5, 4, 3))
    inputs, outputs = rng.choice(CHANNELS[: None if rank < 3 else 5], 2).tolist()
    groups = int(rng.choice([1, 1, 2, 3]))
    if rng.random() < 0.3:
        groups, inputs, outputs = int(rng.choice([2, 16, 19, 70])), 1, int(rng.choice([1, 1, 2]))
    padding = rng.integers(0, 4, 2 * rank).tolist()
    sizes = [d * k + int(rng.integers(7, [40, 18, 10][rank - 1])) for k, d in zip(kernel, dilation)]
    weight = (groups * inputs, outputs) if transposed else (groups * outputs, inputs)
    channels_last = rng.random() < 0.3
    formats = [("NCL", "NLC"), ("NCHW", "NHWC"), ("NCDHW", "NDHWC")][rank - 1]
    batch = int(rng.integers(1, 4))
    x = (batch, *sizes, groups * inputs) if channels_last else (batch, groups * inputs, *sizes)
    options = {"stride": stride, "padding": padding, "dilation": dilation, "groups": groups}
    options["data_format"] = formats[channels_last]
    function = getattr(F, f"conv{rank}d{'_transpose' * transposed}")
    return function, [x, (*weight, *kernel), (groups * outputs,)], options


def value_and_gradients(function, arrays):
    tensors = [oars.to_tensor(each, stop_gradient=False) for each in arrays]
    result = function(*tensors)
    seed = integers(np.random.default_rng(0), result.shape, arrays[0].dtype)
    results = [result, *oars.grad(result, tensors, oars.to_tensor(seed))]
    assert all(each.is_contiguous() for each in results)
    return [each.numpy() for each in results]


def assert_paths_agree(function, arrays, note=""):
    with jit("0"):
        expected = value_and_gradients(function, arrays)
    with jit("always"):
        got = value_and_gradients(oars.jit.to_static(function), arrays)
    np.testing.assert_equal(got, expected, note)


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize("transposed", [False, True])
def test_random_geometry(transposed, seed):
    rng = np.random.default_rng(seed)
    for _ in range(10):
        convolve, shapes, options = random_convolution(rng, transposed)
        arrays = [integers(rng, dims, "float32" if seed else "float64") for dims in shapes]
        assert_paths_agree(
            lambda *xs, f=convolve, o=options: F.relu(f(*xs, **o)), arrays, f"{shapes} {options}"
        )


@pytest.mark.parametrize("transposed", [False, True])
def test_random_geometry_with_packed_weights(transposed):
    rng = np.random.default_rng(9)
    for _ in range(16):
        convolve, shapes, options = random_convolution(rng, transposed)
        x, weight, bias = (oars.to_tensor(integers(rng, dims)) for dims in shapes)
        weight.persistable = True
        with jit("0"):
            expected = convolve(x, weight, bias, **options).numpy()
        with jit("always"):
            got = convolve(x, weight, bias, **options).numpy()
        np.testing.assert_array_equal(got, expected, f"{shapes} {options}")


def frozen(array):
    weight = oars.to_tensor(array)
    weight.persistable = True
    return weight


def with_frozen_weights(convolve, x, weight, **options):
    results = []
    for mode in ("0", "always"):
        with jit(mode):
            results.append(convolve(oars.to_tensor(x), frozen(weight), **options).numpy())
    return results


@pytest.mark.parametrize(
    ("images", "filters", "padding"),
    [
        ((1, 32, 10, 10), 16, 1),
        ((2, 37, 13, 17), 24, [0, 2, 1, 3]),
        ((3, 64, 11, 12), 300, 2),
        ((1, 384, 4, 71), 17, 0),
    ],
)
def test_winograd_is_exact_on_small_integers(images, filters, padding):
    rng = np.random.default_rng(0)
    x, weight = integers(rng, images), integers(rng, (filters, images[1], 3, 3))
    np.testing.assert_array_equal(*with_frozen_weights(F.conv2d, x, weight, padding=padding))


def test_winograd_is_as_accurate_as_a_direct_sum_and_spreads_no_value():
    rng = np.random.default_rng(0)
    x, weight = rng.normal(size=(1, 96, 14, 14)), rng.normal(size=(32, 96, 3, 3))
    x[0, 0, 5, 6] = 1e30
    x, weight = x.astype("float32"), weight.astype("float32")
    exact = F.conv2d(oars.to_tensor(x, "float64"), oars.to_tensor(weight, "float64")).numpy()
    is_clear = np.ones((12, 12), bool)
    is_clear[3:6, 4:7] = False
    results = with_frozen_weights(F.conv2d, x, weight)
    direct, generated = (abs(each - exact)[..., is_clear].mean() for each in results)
    assert 0 < generated < 2 * direct and not np.array_equal(*results)


@pytest.mark.parametrize("special", [np.inf, np.nan])
def test_winograd_leaves_what_is_not_finite_to_the_reference(special):
    x, weight = np.ones((1, 32, 12, 12), "float32"), np.ones((16, 32, 3, 3), "float32")
    x[0, 3, 4, 5] = special
    np.testing.assert_array_equal(*with_frozen_weights(F.conv2d, x, weight))


@pytest.mark.parametrize(("taps", "stride"), [(2, 1), (3, 2), (5, 1), (7, 2), (9, 1)])
def test_depthwise_lines_that_are_taken_in_bands(taps, stride):
    rng = np.random.default_rng(taps)
    arrays = [integers(rng, (2, 260, 4, 99)), integers(rng, (260, 1, taps, taps))]
    options = {"stride": stride, "padding": taps // 2, "groups": 260}
    assert_paths_agree(lambda x, w: F.conv2d(x, w, **options), arrays)


@pytest.mark.parametrize(
    ("sizes", "kernel", "options"),
    [
        ((5, 6), (2, 2), {"stride": 2}),
        ((5, 6), (1, 3), {"stride": (1, 3)}),
        ((5, 6, 7), (2, 2, 2), {"stride": 2}),
        ((5, 6), (4, 6), {"stride": 2, "padding": [1, 0, 3, 0], "output_padding": 1}),
        ((5, 1), (3, 20), {"stride": (1, 3), "padding": (0, 2), "output_padding": (0, 2)}),
    ],
)
def test_a_transposed_convolution_whose_phases_become_channels(sizes, kernel, options):
    rng, convolve = np.random.default_rng(0), getattr(F, f"conv{len(kernel)}d_transpose")
    arrays = [integers(rng, (2, 9, *sizes)), integers(rng, (9, 2, *kernel))]
    assert_paths_agree(lambda x, w: convolve(x, w, **options), arrays)
    np.testing.assert_array_equal(*with_frozen_weights(convolve, *arrays, **options))


def test_a_window_as_wide_as_its_input_meets_no_padding_in_the_gradient():
    x, w = oars.ones([2, 64, 30, 1]), oars.ones([64, 1, 3, 64])
    plan = str(oars.jit.explain(F.conv2d_transpose, x, w))
    assert "convolve" in plan and "convolve_input" not in plan
