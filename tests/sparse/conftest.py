import oars.testing
import pytest


@pytest.fixture(autouse=True)
def on_the_references():
    """These functions are made of ops, whose kernels have their own tests."""
    with oars.testing.jit("0"):
        yield
