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
