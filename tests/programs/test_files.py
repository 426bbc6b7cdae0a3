import io
import json

import numpy as np
import pytest

import oars
from oars import static

FEED = {"x": np.float32([[1, 2]])}


@pytest.fixture
def total(program):
    ones = oars.nn.initializer.Constant(1.0)
    result = static.nn.fc(static.data("x", [None, 2]), 3, weight_attr=ones).sum()
    static.Executor().run(static.default_startup_program())
    return result


def test_a_saved_program_takes_its_weights_from_the_scope_or_a_state(program, total, tmp_path):
    oars.save(program, path := tmp_path / "main.pdmodel")
    state, run = program.state_dict(), static.Executor().run
    assert run(oars.load(path), FEED, [total.name]) == [9]
    with static.scope_guard(static.Scope()):
        loaded = oars.load(path)
        with pytest.raises(RuntimeError, match="no weights yet for fc_"):
            run(loaded, FEED, [total.name])
        loaded.set_state_dict({name: x.numpy() * 2 for name, x in state.items()})
        assert run(loaded, FEED, [total.name]) == [18]
    assert run(program, FEED, [total]) == [9]


def test_a_program_that_marks_no_outputs_loads_as_paddle_saves_it(program, total):
    oars.save(program, buffer := io.BytesIO())
    document = json.loads(buffer.getvalue())
    block = document["program"]["regions"][0]["blocks"][0]
    block["ops"] = [each for each in block["ops"] if each["#"] != "1.fetch"]
    loaded = oars.load(io.BytesIO(json.dumps(document).encode()))
    [name] = [x.name for x in loaded.list_vars() if x.name.startswith("output_")]
    assert static.Executor().run(loaded, FEED, [name]) == [9]


def test_a_program_that_trains_is_refused_and_the_old_file_stays(program, total, tmp_path):
    (path := tmp_path / "main.pdmodel").write_text("old")
    oars.optimizer.SGD().minimize(total)
    with pytest.raises(ValueError, match=r"save: .*clone\(for_test=True\)"):
        oars.save(program, path)
    assert path.read_text() == "old"


def test_an_empty_dense_tensor_is_filled_and_fed(program):
    changed = static.setitem(static.data("x", [None, 2]), (0, 1), 5.0)
    fed = oars.base.core.DenseTensor()
    assert not fed._is_initialized()
    fed.set(FEED["x"], oars.CPUPlace())
    assert static.Executor().run(program, {"x": fed}, [changed])[0].tolist() == [[1, 5]]
