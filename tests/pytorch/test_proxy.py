"""The torch proxy, beside a stand-in for the real PyTorch."""

import importlib
import importlib.util
import sys

import pytest

import oars

PACKAGES = {
    "torch": "import torch.parts\nis_real = True",
    "torch/parts": "",
    "ported": "import torch, helper\ndef later():\n    import torch\n    return torch",
    "helper": "import torch",
    "stubborn": "import torch",
}


@pytest.fixture(autouse=True)
def packages(tmp_path, monkeypatch):
    for name, source in PACKAGES.items():
        (tmp_path / name).mkdir()
        (tmp_path / name / "__init__.py").write_text(source)
    monkeypatch.syspath_prepend(tmp_path)

    def loaded():
        return [name for name in sys.modules if name.partition(".")[0] in PACKAGES]

    for name in loaded():
        monkeypatch.delitem(sys.modules, name)
    with oars.use_compat_guard(enable=False):
        yield
    for name in loaded():
        del sys.modules[name]


def imported(statement="import torch"):
    exec(statement, found := {})
    return found[statement.split()[-1]]


def test_torch_is_oars_until_the_proxy_is_off():
    real = imported()
    oars.enable_compat()
    torch = imported()
    assert torch.tensor([1.0]).tolist() == [1.0] and torch.relu is oars.nn.functional.relu
    assert importlib.import_module("torch") is torch and importlib.util.find_spec("torch")
    assert imported("from torch.linalg import det") is oars.linalg.det
    assert imported("import torch.nn.functional as F") is torch.nn.functional
    with pytest.raises(ModuleNotFoundError):
        imported("import torch.parts")
    oars.disable_compat()
    assert imported() is real and sys.modules["torch.parts"] is real.parts
    with pytest.warns(UserWarning, match="not on"):
        oars.disable_compat()


def test_pytorchs_layers_replace_paddles():
    with oars.use_compat_guard():
        nn = imported().nn
    assert nn.Linear is oars.compat.nn.Linear and nn.Conv2D is oars.nn.Conv2D
    assert nn.functional.pad is oars.compat.nn.functional.pad


def test_a_scope_covers_its_packages_and_what_they_call():
    oars.enable_compat(scope="ported")
    ported = imported("import ported")
    assert imported().is_real
    assert ported.torch is ported.helper.torch is ported.later() and ported.torch.sin is oars.sin


def test_a_blocked_package_gets_the_real_one():
    oars.enable_compat(blocked_modules="stubborn")
    assert imported().sin is oars.sin
    assert imported("import stubborn").torch.is_real
    assert imported().sin is oars.sin


def test_guards_nest_and_survive_an_error():
    with pytest.raises(KeyError), oars.use_compat_guard():
        with oars.use_compat_guard(enable=False):
            assert imported().is_real
        assert imported().sin is oars.sin
        raise KeyError
    assert imported().is_real
