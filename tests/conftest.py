import oars.testing
import pytest

import oars


def pytest_addoption(parser):
    parser.addoption("--place", default="cpu", help="the default device of every test")


@pytest.fixture(autouse=True)
def eager_mode(request):
    """The mode, the Scope, the default dtype and the device are process-wide: none may leak."""
    oars.set_device(request.config.getoption("place"))
    oars.seed(0)
    with oars.static.scope_guard(oars.static.Scope()):
        yield
    oars.disable_static()
    oars.set_default_dtype("float32")


@pytest.fixture(params=["0", "always"], ids=["numpy", "compiled"])
def path(request):
    """Runs the test once on the references and once on generated code."""
    with oars.testing.jit(request.param):
        yield request.param
