import functools
import importlib
import importlib.util
import subprocess
import sys

import pytest

import oars
from _oars.compat import modules, table
from _oars.utils import flags

PROGRAM = """
import importlib.util, sys
import paddle
assert not {"llvmlite", "scipy", "_oars.layers"} & set(sys.modules)

import paddle.tensor.math
from paddle.nn.functional.activation import relu
from paddle.optimizer.adamw import AdamW
assert paddle.tensor.math.add is paddle.add and AdamW is paddle.optimizer.AdamW

for module in ("paddle", "paddle.static", "paddle.version", "paddle.tensor.math", "paddle.testing"):
    assert not hasattr(eval(module), "absent")
    for code, kind in [
        (f"{module}.absent", AttributeError),
        (f"import {module}.absent", ModuleNotFoundError),
        (f"from {module} import absent", ImportError),
    ]:
        try:
            exec(code)
        except kind as error:
            assert "absent" in str(error), error
        else:
            sys.exit(code)
"""


def test_imports_and_missing_names():
    run = subprocess.run([sys.executable, "-m", "oars", "-c", PROGRAM], capture_output=True)
    assert run.returncode == 0, run.stderr.decode()


def test_every_declared_name_is_there():
    for path in table.modules():
        module = importlib.import_module(path.replace("paddle", "oars", 1))
        assert table.names(path).keys() <= vars(module).keys() & set(dir(module))


@pytest.mark.parametrize(
    "statement",
    [
        "from oars.tensor.stat import conv2d",
        "from oars.nn.functional.loss import relu",
        "from oars.nn.layer.common import Conv2D",
        "from oars.optimizer.adam import AdamW",
        "from oars import layers",
        "import oars.tensor.arithmetic",
    ],
)
def test_a_name_is_not_where_paddle_lacks_it(statement):
    with pytest.raises(ImportError):
        exec(statement)


def test_a_missing_name_points_to_the_docs():
    assert importlib.util.find_spec("oars.nn.absent") is None
    with pytest.raises(AttributeError, match=r"not have paddle\.nn\.absent; docs/compatibility"):
        oars.nn.absent()


def test_importing_a_module_does_not_hide_its_function():
    importlib.import_module("oars.amp.auto_cast")
    assert callable(oars.amp.auto_cast)


def test_star_import_leaves_the_built_ins_that_paddle_leaves():
    exec("from oars import *", found := {})
    assert "matmul" in found and not {"int", "nn"} & found.keys()


def test_a_name_can_be_replaced(monkeypatch):
    original = oars.nn.ReLU
    with monkeypatch.context() as patch:
        patch.setattr(oars.nn, "ReLU", oars.nn.Tanh)
        assert vars(oars.nn)["ReLU"] is oars.nn.Tanh
    assert oars.nn.ReLU is original


def test_a_refused_name_raises_only_when_it_is_used():
    refused = modules._refusing(table.Refusal("paddle.Engine", "oars has no such engine"))

    class Derived(refused):
        pass

    assert not isinstance(1, refused)
    for use in (refused, Derived):
        with pytest.raises(NotImplementedError, match=r"paddle\.Engine: oars has no such engine"):
            use(1)


def test_missing_members():
    assert not hasattr(oars.Tensor, "set_vocab")
    with pytest.raises(AttributeError, match=r"does not have paddle\.Tensor\.set_vocab"):
        oars.ones([1]).set_vocab()


def test_legacy_dtypes():
    kinds = oars.base.core.VarDesc.VarType
    assert (oars.float32, oars.bfloat16, oars.int64) == (kinds.FP32, kinds.BF16, kinds.INT64)
    assert oars.ones([1]).type == kinds.DENSE_TENSOR


def test_flags_start_from_the_environment(monkeypatch):
    monkeypatch.setenv("FLAGS_search_cache_max_number", "7")
    monkeypatch.setattr(flags, "_flags", functools.cache(flags._flags.__wrapped__))
    assert oars.get_flags("FLAGS_search_cache_max_number") == {"FLAGS_search_cache_max_number": 7}
    with pytest.warns(UserWarning, match="FLAGS_set_to_1d"):
        oars.set_flags({"FLAGS_set_to_1d": True})


def test_flags_are_set_together_or_not_at_all():
    before = oars.get_flags(["FLAGS_benchmark"])
    with pytest.raises(ValueError, match="FLAGS_absent"):
        oars.set_flags({"FLAGS_benchmark": 1, "FLAGS_absent": 1})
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
