"""Runs every example in the source."""

import doctest
import importlib
import pkgutil

import numpy as np
import pytest

import oars
from oars.engine.runtime.ops import OPS

MODULES = [
    each.name
    for each in pkgutil.walk_packages(oars.__path__, "oars.")
    if "__main__" not in each.name
]


@pytest.mark.parametrize("name", MODULES)
def test_examples(name):
    outcome = doctest.testmod(importlib.import_module(name), extraglobs={"oars": oars, "np": np})
    assert not outcome.failed


def test_every_op_has_an_example():
    ops = [each for each in OPS if each.recorded]
    assert not [each.name for each in ops if ">>>" not in (each.function.__doc__ or "")]
