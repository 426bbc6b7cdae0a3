import pytest

import oars


@pytest.fixture(autouse=True)
def on_references():
    """The formulas are made of ops, whose kernels the table of ops checks."""
    with oars.testing.jit("0"):
        yield
