import subprocess
import sys

import pytest

import oars

PROGRAM = """
import importlib.util, sys
import paddle
assert not {"llvmlite", "scipy"} & set(sys.modules)

import paddle.tensor.math
from paddle.tensor.creation import to_tensor, triu
from paddle.tensor.linalg import einsum
assert (paddle.tensor.math.add, triu, einsum) == (paddle.add, paddle.triu, paddle.einsum)

for module in ("paddle", "paddle.static", "paddle.version", "paddle.tensor.math", "paddle.testing"):
    assert not hasattr(eval(module), "absent")
    assert importlib.util.find_spec(f"{module}.absent") is None
    for code, kind in [
        (f"{module}.absent", AttributeError),
        (f"import {module}.absent", ModuleNotFoundError),
        (f"from {module} import absent", ImportError),
    ]:
        try:
            exec(code)
        except kind as error:
            assert f"not have {module}.absent; docs/compatibility.md" in str(error), error
        else:
            sys.exit(code)
"""


def test_imports_and_missing_names():
    run = subprocess.run([sys.executable, "-m", "oars", "-c", PROGRAM], capture_output=True)
    assert run.returncode == 0, run.stderr.decode()


def test_missing_members():
    assert not hasattr(oars.Tensor, "to_sparse_coo")
    with pytest.raises(AttributeError, match=r"does not have paddle\.Tensor\.nnz"):
        oars.ones([1]).nnz()


def test_legacy_dtypes():
    kinds = oars.base.core.VarDesc.VarType
    assert (oars.float32, oars.bfloat16, oars.int64) == (kinds.FP32, kinds.BF16, kinds.INT64)
    assert oars.ones([1]).type == kinds.DENSE_TENSOR


def test_flags_are_set_together_or_not_at_all():
    before = oars.get_flags(["FLAGS_benchmark"])
    for refused in ({"FLAGS_check_nan_inf": True}, {"FLAGS_absent": 1}):
        with pytest.raises(ValueError, match=next(iter(refused))):
            oars.set_flags({"FLAGS_benchmark": 1} | refused)
    assert oars.get_flags("FLAGS_benchmark") == before
    oars.set_flags({"FLAGS_benchmark": 1})
    assert oars.get_flags("FLAGS_benchmark")["FLAGS_benchmark"] is True
    oars.set_flags(before)


def test_utilities(capsys):
    oars.utils.run_check()
    assert "works" in capsys.readouterr().out
    assert list(oars.batch(lambda: range(3), 2, drop_last=True)()) == [[0, 1]]
    with pytest.raises(RuntimeError, match=r"3\.10 or later"):
        oars.utils.require_version("3.10")
    with pytest.raises(ImportError, match="install it"):
        oars.utils.try_import("oars_absent", "install it")
    with pytest.warns(FutureWarning, match="use new"):
        assert oars.utils.deprecated("new", level=1)(abs)(-1) == 1
