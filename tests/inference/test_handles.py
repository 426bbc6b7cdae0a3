from pathlib import Path

import numpy as np
import pytest

import oars
from oars import inference

FIXTURES = Path(__file__).parents[1] / "export" / "fixtures"
GRID = np.arange(54, dtype="float32").reshape(9, 6)
ARRAYS = {
    "stepped": GRID[::2, ::2],
    "reversed": GRID[::-1, 2::-1],
    "transposed": GRID[:3].T,
    "broadcast": np.broadcast_to(GRID[0, :3], (4, 3)),
    "big-endian": GRID[:, :3].astype(">f4"),
    "unaligned": np.frombuffer(b"\0" + GRID.tobytes(), "float32", offset=1).reshape(-1, 3),
    "empty": GRID[:0, :3],
}
TWO = np.array([2], "float32")


def handles(predictor):
    outputs = map(predictor.get_output_handle, predictor.get_output_names())
    return *map(predictor.get_input_handle, "xy"), *outputs


@pytest.mark.parametrize("array", ARRAYS.values(), ids=ARRAYS)
def test_any_layout_of_an_array(predictor, array, path):
    x, y, product, _ = handles(predictor)
    x.copy_from_cpu(array)
    y.copy_from_cpu(TWO)
    predictor.run()
    np.testing.assert_array_equal(product.copy_to_cpu(), 2 * array, strict=True)
    np.testing.assert_array_equal(predictor.run([array, TWO])[0], 2 * array)


def test_a_strided_tensor_gives_the_bits_of_a_dense_one():
    predictor = inference.create_predictor(inference.Config(FIXTURES / "images"))
    x = oars.rand([2, 80, 160, 3]).transpose([0, 3, 1, 2])[..., ::2]
    x.stop_gradient = False
    for got, wanted in zip(predictor.run([x]), predictor.run([x.numpy()]), strict=True):
        assert got.stop_gradient
        np.testing.assert_array_equal(got, wanted)


@pytest.mark.parametrize("rows", [2, 1 << 14])
def test_nothing_shares_memory(predictor, rows):
    x, y, product, same = handles(predictor)
    x.copy_from_cpu(array := np.ones((rows, 3), "float32"))
    y.copy_from_cpu(TWO)
    array[:] = 7
    predictor.run()
    product.copy_to_cpu()[:] = 7
    first = [product.copy_to_cpu(), same.copy_to_cpu()]
    second = predictor.run([given := oars.full([rows, 3], 3.0), TWO])
    given.zero_()
    predictor.run([given, TWO])
    assert [set(np.unique(each)) for each in (*first, *second)] == [{2}, {1}, {6}, {3}]


@pytest.mark.parametrize("form", [lambda x: x, lambda x: x.get_tensor()])
def test_each_run_reads_a_shared_tensor_anew(predictor, form):
    x, y, _, same = handles(predictor)
    x.share_external_data(form(shared := oars.ones([1, 3])))
    y.copy_from_cpu(TWO)
    predictor.run()
    shared.add_(shared)
    assert same.copy_to_cpu().tolist() == [[1, 1, 1]]
    predictor.run()
    assert same.copy_to_cpu().tolist() == [[2, 2, 2]]


def test_reshape(predictor):
    x, y, product, _ = handles(predictor)
    assert (x.shape(), x.type(), int(x.type())) == ([-1, 3], inference.DataType.FLOAT32, 0)
    x.copy_from_cpu(GRID.ravel())
    y.copy_from_cpu(TWO)
    x.reshape([18, 3])
    predictor.run()
    assert product.shape() == [18, 3]
    x.reshape([1, 3])
    assert x.shape() == [1, 3]
    with pytest.raises(ValueError, match=r"run: the inputs \['x'\] have no value"):
        predictor.run()


def test_static_mode_changes_nothing(predictor):
    given = [oars.ones([1, 3]), oars.full([1], 2.0)]
    oars.enable_static()
    assert predictor.run(given)[0].tolist() == [[2, 2, 2]]
    assert not oars.static.default_main_program().calls


def test_whole_numbers_of_any_dtype_do_for_an_integer_input(tmp_path):
    spec = [oars.static.InputSpec([None], "int64")]
    oars.jit.save(oars.jit.to_static(lambda x: x * 2, spec), tmp_path / "model")
    config = inference.Config(tmp_path / "model.json", tmp_path / "model.pdiparams")
    run = inference.create_predictor(config).run
    for fed in np.int32([0, -3]), np.float32([0, -3]):
        assert run([fed])[0].tolist() == [0, -6]
    with pytest.raises(ValueError, match=r"is int64 of shape \[-1\], but got float32"):
        run([np.float32([0.5])])


def test_only_paddles_own_models_take_other_sizes_than_they_declare(predictor, tmp_path):
    with pytest.raises(ValueError, match=r"'y' is float32 of shape \[1\], but got .* \[3\]$"):
        predictor.run([GRID[:, :3], GRID[0, :3]])
    text = (FIXTURES / "images.json").read_text()
    (tmp_path / "fixed.json").write_text(text.replace("[-1,3,-1,-1]", "[1,3,32,32]"))
    config = inference.Config(tmp_path / "fixed.json", FIXTURES / "images.pdiparams")
    fixed, stored = inference.create_predictor(config), np.load(FIXTURES / "images.npz")
    assert fixed.get_input_handle("x").shape() == [1, 3, 32, 32] != list(stored["x1"].shape)
    wanted = next(stored[key] for key in stored if key.startswith("y1"))
    np.testing.assert_allclose(fixed.run([stored["x1"]])[0], wanted, 1e-4, 1e-5)


MISTAKES = {
    "copy_from_cpu: expected a NumPy array, got list": lambda p, x, out: x.copy_from_cpu([1.0]),
    "copy_from_cpu: .* <U1": lambda p, x, out: x.copy_from_cpu(np.array(["a"])),
    "copy_from_cpu: .* is an output": lambda p, x, out: out.copy_from_cpu(TWO),
    "share_external_data: .* got ndarray": lambda p, x, out: x.share_external_data(TWO),
    "copy_to_cpu: .* until a run": lambda p, x, out: out.copy_to_cpu(),
    "reshape: expected a list": lambda p, x, out: x.reshape(3),
    r"get_input_handle: .* 'z'; it has \['x', 'y'\]": lambda p, x, out: p.get_input_handle("z"),
    r"run: the inputs \['x', 'y'\] have no value": lambda p, x, out: p.run(),
    "run: the model takes .* but got 1": lambda p, x, out: p.run([TWO]),
    "run: expected a list": lambda p, x, out: p.run(TWO),
    "Predictor.register_output_hook: .* fused": lambda p, x, out: p.register_output_hook(print),
}


@pytest.mark.parametrize("message", MISTAKES)
def test_a_mistake_is_named(predictor, message):
    x, _, product, _ = handles(predictor)
    with pytest.raises((TypeError, ValueError, RuntimeError), match=message):
        MISTAKES[message](predictor, x, product)
