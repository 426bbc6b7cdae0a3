"""`make test-cupy` runs these, in a process of their own, since the mock cannot be taken out."""

import pytest

import oars
from tests.driver import mock_driver


@pytest.fixture(autouse=True)
def driver(eager_mode):
    oars.set_device("gpu:0")
    mock_driver.events.clear()
    mock_driver.faults.clear()
    mock_driver.copied_to_host.clear()
    yield mock_driver
    assert not mock_driver.faults


@pytest.fixture
def counting(driver, monkeypatch):
    """Nothing is computed, so work of any size is quick."""
    monkeypatch.setattr(driver.settings, "computes", False)
    return driver
