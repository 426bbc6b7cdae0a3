import sys

import numpy as np
import pytest

import oars


def test_slices_start_at_a_byte_and_outlive_the_file(tmp_path):
    (path := tmp_path / "data").write_bytes(b"\7" + np.arange(4, dtype="int16").tobytes())
    storage = oars.MmapStorage(str(path), 9)
    x = storage.get_slice(oars.int16, 1, 4)
    assert storage.get_slice("int16", 3).tolist() == [1, 2, 3]
    assert storage.get_slice(start=7, stop=20).tolist() == [3, 0]
    assert storage.get_slice(start=9, stop=9).tolist() == []
    path.write_bytes(b"")
    assert x.tolist() == [0, 1, 2]
    with pytest.raises(ValueError, match=r"get_slice: .* was cut short"):
        storage.get_slice()
    with pytest.raises(ValueError, match="MmapStorage: cannot map 9 bytes"):
        oars.MmapStorage(str(path), 9)


def test_safetensors(tmp_path):
    with pytest.MonkeyPatch.context() as patch:
        patch.setitem(sys.modules, "paddle", oars)
        from safetensors.paddle import load_file, save_file

        kinds = ["bool", "bfloat16", "float8_e4m3fn", "float8_e5m2", "int64"]
        tensors = {kind: oars.arange(6).reshape([2, 3]).astype(kind) for kind in kinds}
        save_file(tensors, path := str(tmp_path / "weights"))
        for kind, x in load_file(path).items():
            assert (x.dtype, x.tolist()) == (tensors[kind].dtype, tensors[kind].tolist())
