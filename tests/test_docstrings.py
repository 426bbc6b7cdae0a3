"""Runs every example in the source."""

import doctest
import importlib
import pkgutil

import numpy as np
import pytest

import _oars
import oars
from _oars.engine.runtime.ops import OPS

MODULES = [x.name for x in pkgutil.walk_packages(_oars.__path__, "_oars.") if "hook-" not in x.name]


@pytest.mark.parametrize("name", MODULES)
def test_examples(name):
    outcome = doctest.testmod(importlib.import_module(name), extraglobs={"oars": oars, "np": np})
    assert not outcome.failed


def test_every_op_has_an_example():
    ops = [each for each in OPS if each.recorded]
    assert not [each.name for each in ops if ">>>" not in (each.function.__doc__ or "")]
