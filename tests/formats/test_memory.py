"""Loading holds one copy of the weights, and depends on the file no longer than it runs."""

import argparse
import io
import json
import pickle
import subprocess
import sys

import numpy as np
import pytest

import oars

FORMATS = {"pickle": {}, "protocol 2": {"protocol": 2}, "safetensors": {"safetensors": True}}
MEASURE = """
import json, re, sys, oars
from safetensors import safe_open
sys.modules["paddle"] = oars

def status(field):
    return int(re.search(field + r":\\s*(\\d+)", open("/proc/self/status").read())[1]) * 1024

def built():
    def fill(layer):
        for weight in layer.parameters(include_sublayers=False):
            weight.set_value(oars.normal(0.0, 0.02, weight.shape))
    return oars.nn.Sequential(*[oars.nn.Linear(512, 512) for _ in range(32)]).apply(fill)

def filled(read):
    net, state = built(), read()
    net.set_state_dict(state)
    return net, state

def by_the_library():
    with safe_open("safetensors", "paddle") as file:
        return {key: file.get_tensor(key) for key in file.keys()}

ways = {name: lambda name=name: filled(lambda: oars.load(name)) for name in sys.argv[1:]}
ways["the library"] = lambda: filled(by_the_library)
ways["jit.load"] = lambda: oars.jit.load("net")
ways["record"] = lambda: oars.load("record")
built(), oars.jit.load, oars.load  # imports are not what is measured
kept, peaks = [], {}  # kept, so that no way finds memory that another has freed
for name, way in ways.items():
    open("/proc/self/clear_refs", "w").write("5")
    before = status("VmRSS")
    kept.append(way())
    peaks[name] = (status("VmHWM") - before) / (32 << 20)
print(json.dumps(peaks))
"""


@pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")
def test_building_and_loading_peak_at_one_copy_of_the_weights(tmp_path):
    net = oars.nn.Sequential(*[oars.nn.Linear(512, 512) for _ in range(32)])
    for name, options in FORMATS.items():
        oars.save(net.state_dict(), tmp_path / name, **options)
    oars.jit.save(net, tmp_path / "net", [oars.static.InputSpec([1, 512])])
    oars.save(oars.ones([8 << 20]), tmp_path / "record", use_binary_format=True)
    script = f"import os; os.chdir({str(tmp_path)!r})\n{MEASURE}"
    done = subprocess.run([sys.executable, "-c", script, *FORMATS], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    peaks = json.loads(done.stdout)
    assert len(peaks) == 6 and all(0.7 < copies < 1.3 for copies in peaks.values()), peaks


@pytest.mark.parametrize("options", FORMATS.values(), ids=FORMATS)
def test_tensors_and_their_file_are_apart(tmp_path, options):
    state = {"a": oars.ones([3], "int8"), "weight": oars.ones([256, 256], "float64")}
    oars.save(state, path := tmp_path / "net", **options)
    stored, net = path.read_bytes(), oars.nn.Linear(256, 256).double()
    first, second = oars.load(path), oars.load(path)
    first["weight"].zero_()
    assert path.read_bytes() == stored
    net.weight.set_value(second["weight"])
    path.write_bytes(b"")
    assert net.weight.array.flags.aligned and net.weight.sum().item() == 1 << 16
    assert (second["weight"].numpy() == 1).all()


@pytest.mark.parametrize("protocol", [2, 4, 5])
def test_a_tensor_shares_nothing_that_its_pickle_shared(protocol):
    array = np.ones(1000, "float32")
    names = {"StructuredToParameterName@@": {"a": "a", "b": "b"}}
    data = pickle.dumps(
        {"a": array, "b": array, "c": argparse.Namespace(x=array)} | names, protocol
    )
    found = oars.load(io.BytesIO(data))
    found["a"].zero_(), found["b"].add_(found["b"])
    assert (found["a"].max(), found["b"].min(), found["c"].x.min()) == (0, 2, 1)


@pytest.mark.parametrize(
    "entries",
    [
        {"a": ([1 << 40], [0, 1 << 40])},
        {"a": ([4], [0, 4]), "b": ([4], [0, 4])},
        {"a": ([4], [0, 4])},
        {"a": ([-8], [0, 8])},
        {"a": (["x", 1 << 60], [0, 8])},
    ],
    ids=["huge", "overlapping", "trailing", "negative", "text"],
)
def test_a_safetensors_header_must_describe_its_data(entries):
    header = {k: {"dtype": "U8", "shape": a, "data_offsets": b} for k, (a, b) in entries.items()}
    text = json.dumps(header).encode()
    with pytest.raises(ValueError, match="cut off, damaged"):
        oars.load(io.BytesIO(len(text).to_bytes(8, "little") + text + bytes(8)))
