"""Which methods, inputs and outputs a saved layer has. The names and orders are Paddle 3.3.1's."""

import copy

import numpy as np
import pytest
from oars.static import InputSpec

import oars
from oars import nn


def round_trip(layer, folder, *spec, **options):
    oars.jit.save(layer, folder / "m", *spec, **options)
    return oars.jit.load(folder / "m")


def names(loaded):
    return [spec.name for spec in loaded._input_spec()]


class Nested(nn.Layer):
    def forward(self, named, listed, mask=None, scale=2):
        y = named["z"] + named["a"].sum() + listed[0].sum() - listed[1].sum()
        y = y if mask is None else y * mask
        return {"z": y, "b": (y * scale, None, 3, y), "n": named["a"].shape[0]}


def nested_spec():
    return [
        {"z": InputSpec([1]), "a": InputSpec([None]), "u": InputSpec([5])},
        [InputSpec([3])] * 2,
    ]


def test_nested_inputs_and_outputs(tmp_path):
    loaded = round_trip(Nested(), tmp_path, [*nested_spec(), None, 5])
    assert names(loaded) == ["a", "u", "z", "listed_0", "listed_1"]
    named = {"z": oars.ones([1]), "u": oars.ones([5]), "a": oars.ones([2])}
    results = loaded(named, [oars.ones([3]), oars.zeros([3])])
    assert [each.tolist() for each in results] == [[30], [6], 2]


def test_inputs_and_outputs_may_be_chosen(tmp_path):
    loaded = round_trip(
        Nested(), tmp_path, nested_spec(), output_spec=[2], input_names_after_prune=[]
    )
    assert names(loaded) == ["a"]
    assert loaded(oars.ones([4])).item() == 4
    compiled = oars.jit.to_static(Nested(), nested_spec())
    assert names(round_trip(compiled, tmp_path, [{}])) == ["a", "z", "listed_0", "listed_1"]
    chosen = round_trip(compiled, tmp_path, output_spec=compiled.forward.outputs[1:2])
    assert [spec.shape for spec in chosen._output_spec()] == [(1,)]
    with pytest.raises(ValueError, match="save: output_spec"):
        round_trip(compiled, tmp_path, output_spec=[3])
    with pytest.raises(TypeError, match="save: input_spec does not fit"):
        round_trip(Nested(), tmp_path, [InputSpec([1])])


def test_the_declared_spec_holds_where_it_covers_the_given_one(tmp_path):
    layer = oars.jit.to_static(nn.ReLU(), [InputSpec([None], name="rows")])
    (spec,) = round_trip(layer, tmp_path, [oars.ones([2])])._input_spec()
    assert (spec.name, spec.shape) == ("rows", (-1,))
    assert round_trip(layer, tmp_path, [InputSpec([2, 2])])._input_spec()[0].shape == (2, 2)


class Coder(nn.Layer):
    def __init__(self):
        super().__init__()
        self.inner = nn.Linear(2, 2)

    @oars.jit.to_static(input_spec=[InputSpec([None, 2])])
    def forward(self, x):
        return self.encode(x) + 1

    @oars.jit.to_static(input_spec=[InputSpec([None, 2])])
    def encode(self, x):
        return self.inner(x if x.sum() > 0 else -x)


def test_every_compiled_method_is_saved_and_shares_its_weights(tmp_path):
    layer, x = Coder(), -oars.rand([3, 2])
    (tmp_path / "m.config.json").write_text("{}")
    loaded = round_trip(round_trip(layer, tmp_path), tmp_path / "again")
    files = ["m.encode.json", "m.encode.pdiparams", "m.json", "m.pdiparams"]
    assert sorted(each.name for each in (tmp_path / "again").iterdir()) == files
    np.testing.assert_allclose(loaded.encode(x), layer.encode(x), 1e-5, 1e-6)
    assert len(loaded.parameters()) == 2
    loaded.parameters()[0].set_value(np.ones((2, 2), "float32"))
    np.testing.assert_allclose(loaded(x), loaded.encode(x) + 1, 1e-5)


def test_what_libraries_read_from_a_compiled_method(tmp_path):
    layer, other, x = Coder(), Coder(), np.ones((1, 2), "float32")
    method, _ = layer.encode, other.encode.main_program
    assert method.function_spec.args_name == ["x"]
    assert method._input_spec == [InputSpec([None, 2])]
    program = method.main_program.clone()._prune(method.outputs)
    assert "pd_op.matmul" in [op.name() for op in program.global_block().ops]
    (got,) = oars.static.Executor().run(program, {"x": x}, method.concrete_program.outputs)
    np.testing.assert_allclose(got, layer.inner(oars.to_tensor(x)), 1e-5, 1e-6)
    assert copy.deepcopy(layer).encode.main_program is not method.main_program
    assert method.rollback() == layer.encode
    assert not hasattr(layer.encode, "rollback")
    assert hasattr(other.encode, "rollback")
