import pytest

import oars
import oars.testing


@pytest.fixture(autouse=True)
def eager_mode():
    """Static mode and the default dtype are process-wide, so no test may leak them."""
    oars.seed(0)
    yield
    oars.disable_static()
    oars.set_default_dtype("float32")


@pytest.fixture(params=["0", "always"], ids=["numpy", "compiled"])
def path(request):
    """Runs the test once on the references and once on generated code."""
    with oars.testing.jit(request.param):
        yield request.param
