"""Files that are damaged, or made to do harm."""

import collections
import io
import os
import pickle
import subprocess
import sys

import numpy as np
import pytest

import oars
from tests.export.test_loading import FIXTURES


class Call:
    def __init__(self, *reduced):
        self.reduced = reduced

    def __reduce__(self):
        return self.reduced


def doubled(kind, times):
    nest = kind([1])
    for _ in range(times):
        nest = kind([nest, nest])
    return nest


def loaded(data):
    return oars.load(io.BytesIO(data), return_numpy=True)


@pytest.mark.skipif(sys.platform != "linux", reason="caps its memory")
def test_mutated_files_are_read_or_refused():
    command = [sys.executable, "-m", "tests.formats.fuzzing", "1000"]
    settings = os.environ | {"OPENBLAS_NUM_THREADS": "1"}  # each thread's buffer counts to the cap
    done = subprocess.run(command, capture_output=True, text=True, env=settings)
    assert (done.returncode, done.stdout) == (0, ""), done.stderr
    assert done.stderr.startswith("{") and "'read'" in done.stderr


@pytest.mark.parametrize(
    "data",
    [
        pickle.dumps(Call(bytearray, (1 << 36,))),
        pickle.dumps(Call(collections.deque, (range(1 << 60), 0))),
        pickle.dumps(Call(str, (doubled(list, 60),))),
        pickle.dumps(Call(set, ([doubled(tuple, 60)],))),
        pickle.dumps(Call(np.dtype, ("f4", False, True), (3, "<", ("f8", (9,)), None, None, 4))),
        b"\x80\x04})" + b"\x85" * 500_000 + b"Ns.",  # a key that is nested too deeply to hash
        b"\x80\x04]q\x00h\x00a.",  # a list within itself
    ],
    ids=range(7),
)
def test_a_few_bytes_cannot_ask_for_much(data):
    with pytest.raises(ValueError, match="damaged"):
        loaded(data)


def test_what_a_file_claims_of_its_memo_or_a_dtypes_flags_is_ignored():
    assert loaded(b"\x80\x04K\x07r\xff\xff\xff\x7f.") == 7
    forged = Call(np.dtype, ("f4", False, True), (3, "<", None, None, None, -1, -1, 63))
    assert not loaded(pickle.dumps(forged)).hasobject


def test_a_name_that_is_no_text(tmp_path):
    data = (FIXTURES / "legacy.pdmodel").read_bytes()
    (tmp_path / "model.pdmodel").write_bytes(data.replace(b"conv2d", b"conv2\xff", 1))
    with pytest.raises(ValueError, match="a name is not text"):
        oars.jit.load(tmp_path / "model")


def test_shared_parts_stay_shared():
    first, second = loaded(pickle.dumps(doubled(list, 60)))
    assert first is second


@pytest.mark.parametrize("protocol", [2, 4, 5])
def test_unusual_but_honest_values_are_read(protocol):
    dtypes = [">f8", "U3", "S2", "M8[3ms]", "M8", "m8[D]", "i1,f8", [("a", ">i2", (2,))], "V3"]
    dtypes.append(np.dtype("i1,f8", align=True))
    arrays = [np.zeros(2, each) for each in dtypes] + [np.zeros((0, 2)), np.ones((2, 3)).T]
    others = [each[0] for each in arrays[:4]] + [np.str_(""), bytearray(b"ab"), b"", range(9)]
    others += [collections.defaultdict(list, a=[1]), collections.OrderedDict(a=frozenset({1}))]
    found = loaded(pickle.dumps(arrays + others, protocol))
    for got, want in zip(found, arrays):
        np.testing.assert_array_equal(got, want)
        assert got.dtype.newbyteorder("=") == want.dtype.newbyteorder("=")
    assert found[len(arrays) :] == others


def test_paths_with_spaces_accents_and_cjk(tmp_path):
    prefix, net, x = tmp_path / "mes modèles" / "模型 v1.0", oars.nn.Linear(2, 3), oars.ones([1, 2])
    oars.save(net.state_dict(), f"{prefix}.pdparams")
    net.set_state_dict(oars.load(f"{prefix}.pdparams"))
    oars.jit.save(net, prefix, [oars.static.InputSpec([None, 2], name="<b>入</b>")])
    predictor = oars.inference.create_predictor(oars.inference.Config(str(prefix.parent)))
    assert predictor.get_input_names() == ["<b>入</b>"]
    np.testing.assert_allclose(predictor.run([x])[0], net(x), 1e-6)
    layer = oars.jit.load(prefix)
    layer.__name__ = "<script>名</script>"
    oars.jit.explain(layer, x).save(page := prefix.parent / "rapport é.html")
    text = page.read_text("utf-8")
    assert "&lt;script&gt;名" in text and "<script>" not in text and "<b>" not in text


def test_a_random_generator_cannot_point_outside_its_state():
    make, arguments, state = np.random.RandomState(1).__reduce__()
    state["state"]["pos"] = -(1 << 30)
    with pytest.raises(ValueError, match="position is out of range"):
        loaded(pickle.dumps(Call(make, arguments, state)))
