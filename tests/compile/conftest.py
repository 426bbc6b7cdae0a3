import pytest

import oars


@pytest.fixture(autouse=True)
def compiling():
    with oars.testing.jit("1"):
        yield
