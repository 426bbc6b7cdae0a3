"""Small programs that Paddle 1.8, 2.6 and 3.3 exported and ran, as tools/sweep recorded them."""

import base64
import json
import lzma
import os
from pathlib import Path

import numpy as np
import pytest

import oars
from _oars.engine.runtime.replay import Runner
from _oars.export.loading import load_program
from _oars.formats.model_files import read_model

CASES = {
    f"{file.stem[-1]}: {name}": case
    for file in sorted(Path(__file__).with_name("fixtures").glob("sweep_*.xz"))
    for name, case in json.loads(lzma.decompress(file.read_bytes())).items()
}
# Compiling them all takes a minute, which `make sweep` spends.
PLANNED = ["2: branches", "2: decoder", "2: list_in_a_branch", "1: static_rnn"]


def unpacked(dtype, shape, data, lod):
    return np.frombuffer(base64.b64decode(data), dtype).reshape(shape)


def model_of(name):
    return read_model(*(each.encode("latin-1") for each in CASES[name]["files"]))


def check(name):
    loaded = load_program(model_of(name), None)
    fetches = [*loaded.outputs.values(), *loaded.output_lods.values()]
    runner = Runner(loaded.program.calls_for(fetches), fetches, expects_new_sizes=True)
    for inputs, outputs in CASES[name]["runs"]:
        given = {key: unpacked(*each) for key, each in inputs.items()}
        given |= {f"{key}.lod": each[3][0] for key, each in inputs.items() if each[3]}
        runner(values := {x: oars.to_tensor(given[x.name]) for x in loaded.program.feeds})
        for n, (output, wanted) in enumerate(zip(loaded.outputs, outputs, strict=True)):
            got, label = values[loaded.outputs[output]].numpy(), f"output {n}"
            tolerances = (1e-4, 1e-5) if got.dtype.kind == "f" else (0, 0)
            np.testing.assert_allclose(
                got, unpacked(*wanted), *tolerances, err_msg=label, strict=True
            )
            if wanted[3] and output in loaded.output_lods:
                assert [values[loaded.output_lods[output]].tolist()] == wanted[3], label


@pytest.mark.parametrize("name", CASES, ids=lambda name: name[:40])
def test_call_by_call(name):
    with oars.testing.jit("0"):
        check(name)


@pytest.mark.parametrize("name", CASES if os.environ.get("OARS_SWEEP") else PLANNED)
def test_planned(name):
    check(name)
