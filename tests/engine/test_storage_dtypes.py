"""float8 and the wide unsigned types, which are cast and moved but have no arithmetic."""

import copy
import io
import pickle

import numpy as np
import pytest

import oars

FLOAT8S = [oars.float8_e4m3fn, oars.float8_e5m2]
each_dtype = pytest.mark.parametrize(
    "dtype", [*FLOAT8S, oars.uint16, oars.uint32, oars.uint64], ids=str
)


def patterns(dtype):
    """A 2 by 4 tensor whose elements have their top bits set, and the same bytes as signed ints."""
    size = dtype.itemsize
    bits = oars.to_tensor(np.arange(-20, -12, dtype=f"i{size}").reshape(2, 4))
    return bits.view(dtype), bits


def assert_same(x, y):
    assert (x.dtype, x.shape) == (y.dtype, y.shape)
    assert x.numpy().tobytes() == y.numpy().tobytes()


@pytest.mark.parametrize("dtype, largest", [(FLOAT8S[0], 448), (FLOAT8S[1], 57344)], ids=str)
def test_float8_rounds_to_even_and_saturates(dtype, largest, path):
    info = oars.finfo(dtype)
    ties = [1 + info.eps / 2, 1 + 3 * info.eps / 2]
    x = oars.to_tensor([*ties, -0.3, largest * 1.05, -np.inf, np.nan]).astype(dtype)
    expected = [1, 1 + 2 * info.eps, -0.3125, largest, -largest, np.nan]
    np.testing.assert_array_equal(x.astype("float32").numpy(), expected)
    np.testing.assert_array_equal(x.tolist(), expected)
    assert (info.max, x.numpy().dtype) == (largest, np.int8)
    assert "[-0.3125]" in repr(x[2:3])


def test_gradients_pass_through_float8():
    x = oars.ones([2], requires_grad=True)
    (x.astype("float8_e4m3fn").astype("float32") * 0.3).sum().backward()
    assert x.grad.tolist() == [0.3125, 0.3125]


@pytest.mark.parametrize("dtype", [oars.uint16, oars.uint32, oars.uint64], ids=str)
def test_unsigned_casts(dtype, path):
    largest = oars.iinfo(dtype).max
    x = oars.to_tensor([-1.7, 2.9]).astype(dtype)
    assert x.tolist() == oars.to_tensor([largest, 2], dtype).tolist() == [largest, 2]
    assert x.astype("float64").tolist() == [float(largest), 2]
    assert oars.full([1], largest, dtype).item() == largest


def test_uint16_by_name_is_bfloat16():
    bits = np.array([0x3F80], np.uint16)
    made = [oars.to_tensor(bits), oars.asarray(bits, copy=False), oars.ones([1], "uint16")]
    for x in [*made, oars.ones([1], np.uint16), oars.ones([1]).to("uint16")]:
        assert (x.dtype, x.item()) == (oars.bfloat16, 1)
    assert oars.to_tensor(bits, oars.uint16).item() == 0x3F80


def rearranged(x):
    y = oars.concat([x, x.flip(0)]).T.reshape([2, 8]).clone()
    y[0, 1:3] = x[1, :2]
    return oars.where(oars.arange(8) > 2, y[oars.to_tensor([1, 0])], y)


@each_dtype
def test_elements_move(dtype, path):
    x, bits = patterns(dtype)
    for function in (rearranged, oars.jit.to_static(rearranged, full_graph=True)):
        assert_same(function(x).view(bits.dtype), rearranged(bits))


@each_dtype
def test_arithmetic_is_refused(dtype, path):
    x, _ = patterns(dtype)
    for function in (lambda x: x < x, lambda x: x // 2, oars.max, oars.argsort, oars.cumsum):
        with pytest.raises(RuntimeError, match=dtype.label):
            function(x)
    with pytest.raises(TypeError, match="do not promote"):
        oars.ones([4], "int32") + x


@each_dtype
def test_exchange_keeps_the_dtype(dtype):
    x, _ = patterns(dtype)
    shared = oars.from_dlpack(oars.to_dlpack(x))
    read = oars.base.core.frombuffer(x.numpy().tobytes(), dtype).reshape(x.shape)
    for twin in (pickle.loads(pickle.dumps(x)), copy.deepcopy(x), shared, read):
        assert_same(twin, x)


def reloaded(obj, options, **load_options):
    oars.save(obj, file := io.BytesIO(), **options)
    file.seek(0)
    return oars.load(file, **load_options)


@each_dtype
def test_files_keep_the_dtype(dtype):
    x, _ = patterns(dtype)
    for options in ({}, {"protocol": 2}, {"safetensors": True}):
        assert_same(reloaded({"x": x}, options)["x"], x)
    assert_same(reloaded([x], {}, trusted=True)[0], x)
    assert_same(reloaded(x, {"use_binary_format": True}), x)
    array = reloaded(x, {}, return_numpy=True)
    assert (array.dtype, array.dtype.metadata) == (x.numpy().dtype, None)


@each_dtype
def test_bare_bits_load_into_a_layer(dtype):
    x, _ = patterns(dtype)
    for bits in (x.numpy(), oars.to_tensor(x.numpy())):
        layer, y = oars.nn.Layer(), oars.zeros_like(x)
        layer.register_buffer("table", oars.zeros_like(x))
        layer.set_state_dict({"table": bits})
        y.set_value(bits)
        assert_same(layer.table, x)
        assert_same(y, x)


def test_a_saved_numpy_generator_still_loads():
    state = reloaded({"state": np.random.RandomState(0).get_state()}, {})["state"]
    assert isinstance(state[1], np.ndarray)
