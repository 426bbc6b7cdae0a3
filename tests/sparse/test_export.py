"""Saving sparse networks, and loading Paddle's operators on sparse tensors."""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose
from oars.static import InputSpec

import oars
from oars import sparse

FIXTURE = Path(__file__).parents[1] / "export" / "fixtures" / "sparse"


def round_trip(function, specs, folder):
    oars.jit.save(function, folder / "model", specs)
    return oars.jit.load(folder / "model")


def test_a_network_that_paddle_exported():
    values, indices, wanted = np.load(f"{FIXTURE}.npz").values()
    model = oars.jit.load(FIXTURE)
    assert_allclose(model(values, indices).numpy(), wanted, 1e-5, 1e-6, strict=True)
    assert not model(values[:0], indices[:, :0]).any()


@pytest.mark.parametrize(
    ("operator", "message"),
    [("1.relu", "relu of a sparse tensor"), ("1.relu_coo_sp", "gives a sparse tensor")],
)
def test_a_loaded_sparse_tensor_never_passes_for_a_dense_one(operator, message, tmp_path):
    program = json.loads(FIXTURE.with_suffix(".json").read_text())
    operators = program["program"]["regions"][0]["blocks"][0]["ops"]
    relu = next(each for each in operators if each["#"] == "1.relu_coo_sp")
    relu["#"], operators[-1]["I"] = operator, relu["I"]
    (tmp_path / "model.json").write_text(json.dumps(program))
    shutil.copy(FIXTURE.with_suffix(".pdiparams"), tmp_path / "model.pdiparams")
    with pytest.raises(ValueError, match=message):
        oars.jit.load(tmp_path / "model")


def test_convolutions_take_any_number_of_sites(tmp_path):
    first, second = sparse.nn.SubmConv3D(2, 2, [1, 1, 3]), sparse.nn.MaxPool3D([1, 1, 2])

    def network(values, indices):
        x = sparse.sparse_coo_tensor(indices, values, [1, 1, 2, 4, 2])
        return second(sparse.add(first(x), x)).to_dense()

    model = round_trip(network, [InputSpec([None, 2]), InputSpec([4, None], "int64")], tmp_path)
    indices = oars.to_tensor([[0] * 4, [0] * 4, [1, 0, 0, 0], [3, 1, 0, 2]])
    for count in 4, 1:
        inputs = oars.arange(2.0 * count).reshape([-1, 2]), indices[:, :count]
        assert_allclose(model(*inputs).numpy(), network(*inputs).numpy(), 1e-6, 1e-6)


def test_saved_entries_keep_their_order_and_multiply(tmp_path):
    def function(values, indices, dense):
        x = sparse.sparse_coo_tensor(indices, values, [2, 3])
        return sparse.square(x).values(), sparse.mv(x, dense)

    specs = [InputSpec([None]), InputSpec([2, None], "int64"), InputSpec([None])]
    inputs = [1.0, 2.0, 3.0, 4.0], [[1, 0, 1, 0], [2, 1, 2, 0]], [1.0, 10.0, 100.0]
    for run in function, round_trip(function, specs, tmp_path):
        results = run(*map(oars.to_tensor, inputs))
        assert [each.tolist() for each in results] == [[16, 4, 16], [24, 400]]
