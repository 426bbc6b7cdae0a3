import json

import numpy as np
import pytest

import oars
from _oars.formats.records import write_record


class Shifted(oars.nn.Linear):
    def forward(self, shift, x):
        return super().forward(x) + shift


@pytest.mark.parametrize("is_stored", [True, False])
def test_a_persistable_input_may_be_stored_with_the_weights(tmp_path, is_stored):
    net, x, prefix = Shifted(2, 2), oars.ones([1, 2]), str(tmp_path / "net")
    specs = [oars.static.InputSpec([2], name="a"), oars.static.InputSpec([1, 2], name="x")]
    oars.jit.save(net, prefix, specs)
    document = json.loads((program := tmp_path / "net.json").read_text())
    operators = document["program"]["regions"][0]["blocks"][0]["ops"]
    flag = {"N": "persistable", "AT": {"#": "0.a_array", "D": [{"#": "0.a_bool", "D": True}]}}
    next(each for each in operators if each["#"] == "1.data")["OA"].append(flag)
    program.write_text(json.dumps(document))
    stored, fed = np.float32([10, 20]), np.float32([1, 2])
    if is_stored:
        others = (weights := tmp_path / "net.pdiparams").read_bytes()
        with open(weights, "wb") as file:
            write_record(file, stored)
            file.write(others)

    loaded = oars.jit.load(prefix)
    np.testing.assert_allclose(loaded(fed, x), net(oars.to_tensor(fed), x), 1e-6)
    predictor = oars.inference.create_predictor(oars.inference.Config(prefix))
    assert predictor.get_input_names() == (["x"] if is_stored else ["a", "x"])
    if is_stored:
        executor = oars.static.Executor()
        static, _, fetches = oars.static.load_inference_model(prefix, executor)
        for got in loaded(x), predictor.run([x])[0], executor.run(static, {"x": x}, fetches)[0]:
            np.testing.assert_allclose(got, net(oars.to_tensor(stored), x), 1e-6)
