"""Old models of sequences, against what Paddle gave."""

import numpy as np
import pytest

from oars import inference
from tests.export.test_sweep import CASES, unpacked

WITH_LOD = [name for name, case in CASES.items() if any(x[3] for x in case["runs"][0][0].values())]


def predictor_for(name):
    program, weights = (each.encode("latin-1") for each in CASES[name]["files"])
    config = inference.Config()
    config.set_model_buffer(program, len(program), weights, len(weights))
    return inference.create_predictor(config)


@pytest.mark.parametrize("name", WITH_LOD[:4])
def test_lods_go_in_and_come_out(name):
    predictor = predictor_for(name)
    for inputs, outputs in CASES[name]["runs"]:
        assert set(predictor.get_input_names()) == set(inputs)
        for key, given in inputs.items():
            predictor.get_input_handle(key).set_lod(given[3])
            predictor.get_input_handle(key).copy_from_cpu(unpacked(*given))
        predictor.run()
        for key, wanted in zip(predictor.get_output_names(), outputs, strict=True):
            handle = predictor.get_output_handle(key)
            np.testing.assert_allclose(handle.copy_to_cpu(), unpacked(*wanted), 1e-4, 1e-5)
            assert handle.lod() == wanted[3] or not wanted[3]


def test_a_lod_that_is_missing_or_stale_is_named():
    predictor = predictor_for(WITH_LOD[0])
    inputs, _ = CASES[WITH_LOD[0]]["runs"][0]
    handles = list(map(predictor.get_input_handle, inputs))
    for handle in handles:
        handle.copy_from_cpu(unpacked(*inputs[handle.name()]))
    with pytest.raises(ValueError, match=r"run: the input .* needs one level from set_lod"):
        predictor.run()
    for handle in handles:
        handle.set_lod([[0, 1000]])
    with pytest.raises(ValueError, match=r"run: the LoD of .* ends at 1000"):
        predictor.run()
    with pytest.raises(ValueError, match="set_lod: offsets start at 0"):
        handles[0].set_lod([[3, 2]])
    assert handles[0].lod() == [[0, 1000]]
